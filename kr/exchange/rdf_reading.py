"""The commit that an RDF export holds. A triple's graph follows from its subject, so Turtle loses nothing."""

import codecs
import io
import json
import os
import re
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal
from kr.exchange.annotations import take_annotations
from kr.exchange.archive import GRAPH, RAISE_LIMIT, open_crate
from kr.exchange.rdf_files import PROV_CLASSES, syntax_of
from kr.exchange.seal import seal_iri
from kr.exchange.vetting import commit_of, may_keep_shared, name_study, require_own_links, require_own_rows
from kr.ontology.graph import native, ntriples_term
from kr.progress import doing
from kr.store.commit import Commit, Draft, as_quads, moved, parse
from kr.store.identities import mint
from kr.store.row_table import RowTable
from kr.terms import DATA, IRI, KR, RDF, RDFS, SKOS

DEFAULT_MB = 500
_MAX_DEPTH = 64
_MAX_IRI = 500
_MAX_SAVING = 10  # what rows may save by being columns; it bounds the time that a file of long prefixes can take
_BLOCK_BYTES = 2**21
_QUOTED = "It has quoted triples, which no export of kr has."


def size_limit() -> int:
    """How large an export's graph may be, unpacked and with its prefixes written out. No file can raise it."""
    stated = os.environ.get("KR_IMPORT_MB", str(DEFAULT_MB))
    if not stated.isdecimal() or not int(stated):
        raise Refusal("KR_IMPORT_MB must be a whole number of megabytes.")
    return int(stated) * 10**6


def read_export(path: Path, rename: str | None = None) -> Draft:
    """The commit that an exported file holds. `rename` gives its study another name."""
    syntax = syntax_of(path)
    if not path.is_file():
        raise Refusal("There is no such file.", file=str(path))
    limit = size_limit()
    try:
        if path.suffix.lower() == ".zip":
            with open_crate(path) as crate:
                content = crate.read(GRAPH, limit)
        else:
            _require_below(path.stat().st_size, limit)
            content = path.read_bytes()
        content = content.removeprefix(codecs.BOM_UTF8)
        # The parser recurses into both of these, and would crash rather than refuse.
        if syntax == ox.RdfFormat.JSON_LD:
            _require_shallow(json.loads(content))
        elif content.count(b"<<") > _MAX_DEPTH:
            raise Refusal(_QUOTED)
        quads = ox.parse(content, syntax, rename_blank_nodes=True)
        return draft_from(quads, rename, limit) if syntax.supports_datasets else _drafted(quads, rename, limit)
    except (SyntaxError, json.JSONDecodeError) as error:
        raise Refusal(f"This is not valid {syntax.name}: {error.msg}", file=str(path), line=error.lineno) from None
    except (RecursionError, UnicodeDecodeError):
        raise Refusal(
            f"This is not valid {syntax.name}: it is nested too deeply, or not UTF-8.", file=str(path)
        ) from None
    except Refusal as refusal:
        refusal.file = str(path)
        raise


def _require_shallow(data: Any) -> None:
    level = [data]
    for _ in range(_MAX_DEPTH):
        members = (
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        )
        level = [member for children in members for member in children]
    if level:
        raise RecursionError


def _require_below(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(f"Written out, it passes the limit of {limit // 10**6} MB. {RAISE_LIMIT}")


class _Sorter:
    """A file to write N-Triples to. It keeps result rows as tables, and only the other lines as text."""

    def __init__(self, limit: int) -> None:
        from kr.store.row_reading import RowReader  # loads NumPy

        self.limit, self.size = limit, 0
        self.rows, self.text, self._waiting = RowReader(entailed=PROV_CLASSES), io.BytesIO(), io.BytesIO()

    def write(self, chunk: bytes) -> int:
        self.size += len(chunk)
        self._waiting.write(chunk)
        _require_below(self._waiting.tell(), self.limit)
        if self._waiting.tell() > _BLOCK_BYTES and b"\n" in chunk:
            self.flush()
        return len(chunk)

    def flush(self) -> None:
        lines, line_end, rest = self._waiting.getvalue().rpartition(b"\n")
        self.text.write(self.rows.take(lines + line_end))
        self._waiting = io.BytesIO()
        self._waiting.write(rest)
        _require_below(max(self.text.tell() + self.rows.size, self.size // _MAX_SAVING), self.limit)


def draft_from(quads: Iterable[ox.Quad], rename: str | None = None, limit: int | None = None) -> Draft:
    """The commit that an export's triples make. `rename` gives the study another name."""
    return _drafted(map(attrgetter("triple"), quads), rename, limit or size_limit())


def _drafted(triples: Iterable[ox.Triple] | Iterable[ox.Quad], rename: str | None, limit: int) -> Draft:
    sorter = _Sorter(limit)
    with doing("Reading statements"):
        ox.serialize(triples, sorter, ox.RdfFormat.N_TRIPLES)  # type: ignore[arg-type]
        sorter.flush()
    return _draft_of(sorter.text.getvalue(), sorter.rows.tables(), rename)


def _draft_of(text: bytes, tables: list[RowTable], rename: str | None) -> Draft:
    """`text` has the N-Triples that are not about result rows."""
    if b"> <<(" in text and re.search(rb"^\S+ \S+ <<", text, re.MULTILINE):
        raise Refusal(_QUOTED)
    if b"_:" in text:
        text = _without_blank_nodes(text)
    subjects = _by_subject(text)
    runs = [subject for subject, lines in subjects.items() if f"<{subject}> <{RDF.type}> <{KR.Run}>" in lines]
    if len(runs) != 1 or not re.fullmatch(re.escape(DATA) + r"/run/[\w-]{1,64}", runs[0]):
        raise Refusal(f"An export of kr holds one run, and this has {len(runs)}.")
    commit = commit_of(parse(as_quads(subjects[runs[0]], runs[0])), runs[0])
    name_study(commit, parse(as_quads(subjects.get(commit.study, ()), commit.study)))
    if rename and rename != commit.study_name:
        study = mint(rename, commit.version)
        renamed = moved(_renamed(text, commit, rename), commit.study, study)
        return _draft_of(renamed, [table.moved(commit.study, study) for table in tables], None)
    require_own_links(commit, text)
    annotations = take_annotations(subjects, commit)
    draft = _partitioned(commit, runs[0], subjects)
    for table in tables:
        require_own_rows(commit, table)
        draft.add_rows("universes" if table.iri.startswith(f"{commit.run}/alt/") else "current", table)
    draft.annotations = [annotation.encode() for annotation in annotations]
    return draft


def _without_blank_nodes(triples: bytes) -> bytes:
    """A list or map that was written by hand gets IRIs under the thing that has it."""
    links: dict[bytes, list[bytes]] = {}
    for subject, blank in re.findall(rb"^(\S+) \S+ (_:\S+) \.$", triples, re.MULTILINE):
        links.setdefault(subject, []).append(blank)
    names: dict[bytes, bytes] = {}
    for owner in (subject for subject in links if subject.startswith(b"<")):
        reached = list(links[owner])
        for index, blank in enumerate(reached):
            if blank not in names:
                names[blank] = b"%s/_node/%d>" % (owner[:-1][:_MAX_IRI], index)
                reached += links.get(blank, [])

    def named(match: re.Match[bytes]) -> bytes:
        if match[2] not in names:
            raise Refusal("It describes a blank node that belongs to neither its run nor its study.")
        return match[1] + names[match[2]]

    for place in (rb"^(\S+ \S+ )(_:\S+)", rb"^()(_:\S+)"):
        triples = re.sub(place, named, triples, flags=re.MULTILINE)
    return triples


def _by_subject(triples: bytes) -> dict[IRI, dict[str, None]]:
    subjects: dict[IRI, dict[str, None]] = {}
    lines: dict[str, None] = {}
    start = "\n"
    for line in (encoded[:-3].decode() for encoded in io.BytesIO(triples)):
        if not line.startswith(start):
            start = line[: line.index(">") + 1]
            lines = subjects.setdefault(IRI(start[1:-1]), {})
        lines[line] = None
    return subjects


def _renamed(text: bytes, commit: Commit, name: str) -> bytes:
    """The triples of a study of its own: it has another name, and no id."""
    study = commit.study
    for term in (KR.name, RDFS.label):
        old, new = (f"<{study}> <{term}> {ntriples_term(label)} .".encode() for label in (commit.study_name, name))
        text = text.replace(old, new)
    return re.sub(b"(?m)^" + re.escape(f"<{study}> <{KR.studyId}> ".encode()) + b".*\n", b"", text)


def _partitioned(commit: Commit, run: IRI, subjects: dict[IRI, dict[str, None]]) -> Draft:
    """Sort an export's triples back into the graphs and files of a commit."""
    draft = Draft(commit)
    graphs: dict[tuple[IRI, str, str], list[str]] = {}
    files: dict[str, dict[str, bytes]] = {}
    typed = [f"> <{RDF.type}> <{kind}>" for kind in PROV_CLASSES]
    for subject, lines in subjects.items():
        if subject.startswith(f"{run}/content/"):
            content = native(next(ox.parse(f"{next(iter(lines))} .", ox.RdfFormat.N_TRIPLES)).object)
            name, _, number = subject.removeprefix(f"{run}/content/").partition("/")
            files.setdefault(name, {})[number] = content if isinstance(content, bytes) else b"?"
        elif subject == seal_iri(run):
            draft.seal = str(parse(as_quads(lines, run)).one(subject, KR.seal))
        elif f"{subject}/".startswith((f"{run}/", f"{commit.study}/")) or may_keep_shared(subject, lines):
            for tail in typed:
                lines.pop(f"<{subject}{tail}", None)  # a view entails these
            graphs.setdefault(_home(commit, run, subject, lines), []).extend(lines)
    for name, pieces in files.items():
        whole = b"".join(pieces[number] for number in sorted(pieces))
        if digest.of_bytes(whole) != name:
            raise Refusal(f"The stored file {name} does not match its hash.")
        draft.add_file(whole)
    for (iri, role, scope), graph_lines in graphs.items():
        draft.add_quads(iri, role, scope, as_quads(graph_lines, iri))
    return draft


def _home(commit: Commit, run: IRI, subject: IRI, lines: dict[str, None]) -> tuple[IRI, str, str]:
    """The graph of a subject's triples, with its role and scope."""
    if f"{subject}/".startswith(f"{run}/"):
        graph, scope = (IRI(f"{run}/alt"), "universes") if subject.startswith(f"{run}/alt/") else (run, "current")
        if subject.startswith(f"{graph}/rows/"):
            raise Refusal(f"The record is damaged: <{subject}> is no row of a table.")
        return graph, "run", scope
    namings = tuple(f"<{subject}> <{term}> " for term in (RDFS.label, SKOS.notation, SKOS.closeMatch))
    if all(line.startswith(namings) for line in lines):
        return run.child("names"), "names", "current"
    return commit.version, "description", "current"
