"""A run as one RDF file, and back. A triple's graph follows from its subject, so Turtle loses nothing."""

import codecs
import io
import json
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import IO, Any

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal, listing
from kr.exchange.annotations import take_annotations
from kr.exchange.archive import GRAPH, RAISE_LIMIT, open_crate
from kr.exchange.seal import seal_iri, seal_quads
from kr.exchange.vetting import commit_of, may_keep_shared, name_study, require_own_links
from kr.ontology.files import ontology
from kr.ontology.graph import Graph, native, ntriples_term
from kr.ontology.hierarchy import ancestors
from kr.store import atomic
from kr.store.commit import Commit, Draft, as_quads, ending, moved, parse
from kr.store.identities import mint
from kr.store.record import Record
from kr.terms import DATA, IRI, KR, PREFIXES, PROV, RDF, RDFS, SKOS

DEFAULT_MB = 500
_MAX_DEPTH = 64
_MAX_IRI = 500
_PIECE_BYTES = 12_288
_QUOTED = "It has quoted triples, which no export of kr has."
_PROV_CLASSES = (PROV.Entity, PROV.Activity, PROV.Agent)
_TYPED = re.compile(rb"^(<[^>]*> <%s>) <([^>]*)>( .*\n)" % re.escape(RDF.type.encode()), re.MULTILINE)
_OF_PARTICIPANT = re.compile(rb"<%s/study/[^/]+/participant/[^/>]+> <([^>]*)>" % re.escape(DATA.encode()))
OWL_SUFFIX = ".owl"
FORMATS = {
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    ".ttl": ox.RdfFormat.TURTLE,
    ".jsonld": ox.RdfFormat.JSON_LD,
    ".zip": ox.RdfFormat.TURTLE,
}


def _format(path: Path) -> ox.RdfFormat:
    if path.suffix.lower() == OWL_SUFFIX:
        raise Refusal("An .owl export is for OWL's tools. To read a run back, export it as .ttl.", file=str(path))
    if path.suffix.lower() not in FORMATS:
        raise Refusal(f"The name of an export ends in one of {listing([*FORMATS, OWL_SUFFIX])}.", file=str(path))
    return FORMATS[path.suffix.lower()]


def export_quads(record: Record) -> bytes:
    """The run, its study's description and its stored files, each fact once."""
    parts = [record.quads(graph) for graph in record.commit.graphs if graph.role != "names"]
    for graph in record.commit.graphs:
        if graph.role == "names":
            labels = parse(record.quads(graph))
            labels.facts = {iri: facts for iri, facts in labels.facts.items() if iri not in record.description.facts}
            parts.append(as_quads(labels.lines(), graph.iri))
    files = record.run.child("content")
    contents = (
        f"<{node}> <{KR.content}> {ntriples_term(piece)}"
        for name in record.commit.files
        for node, piece in _pieces(files.child(name), record.file(name), record.commit.format_version)
    )
    return b"".join([*parts, as_quads(contents, files)])


def _pieces(node: IRI, content: bytes, format_version: int) -> list[tuple[IRI, bytes]]:
    """Some parsers take quadratic time over a long literal. An export of format 1 stays as 0.1.0 reads it."""
    if format_version == 1 or len(content) <= _PIECE_BYTES:
        return [(node, content)]
    starts = range(0, len(content), _PIECE_BYTES)
    return [(node.child(f"{index:06}"), content[start : start + _PIECE_BYTES]) for index, start in enumerate(starts)]


def write_rdf(record: Record, file: IO[bytes], syntax: ox.RdfFormat) -> None:
    """Write a run's export. Each entity, activity and agent is stated to be one, for PROV readers that do not reason."""

    def classed(match: re.Match[bytes]) -> bytes:
        subject, kind, end = match.groups()
        return match[0] + b"".join(
            b"%s <%s>%s" % (subject, prov_class.encode(), end) for prov_class in _prov_classes(kind.decode())
        )

    text = _TYPED.sub(classed, export_quads(record)) + seal_quads(record) + record.annotation_quads
    quads = ox.parse(text, ox.RdfFormat.N_QUADS, lenient=True)
    ox.serialize(quads if syntax.supports_datasets else (q.triple for q in quads), file, syntax, prefixes=PREFIXES)


@cache
def _prov_classes(kind: str) -> list[IRI]:
    return [ancestor for ancestor in ancestors(ontology(), IRI(kind))[1:] if ancestor in _PROV_CLASSES]


def write_export(record: Record, path: Path) -> None:
    """Write a run to a file, in the syntax that its suffix names."""
    syntax = _format(path)
    with atomic.replacing(path) as file:
        write_rdf(record, file, syntax)


def write_owl(record: Record, path: Path) -> None:
    """Write a run together with the ontology, as one document of OWL 2 DL."""
    from kr.ontology.release import OwlDocument, version_iri

    document = OwlDocument()
    document.add_facts(parse(export_quads(record) + record.annotation_quads))
    with atomic.replacing(path) as file:
        file.write(document.as_xml(record.run.child("owl"), {RDFS.isDefinedBy: version_iri()}))


def size_limit() -> int:
    """How large an export's graph may be, unpacked and with its prefixes written out. No file can raise it."""
    stated = os.environ.get("KR_IMPORT_MB", str(DEFAULT_MB))
    if not stated.isdecimal() or not int(stated):
        raise Refusal("KR_IMPORT_MB must be a whole number of megabytes.")
    return int(stated) * 10**6


def read_export(path: Path, rename: str | None = None) -> Draft:
    """The commit that an exported file holds. `rename` gives its study another name."""
    syntax = _format(path)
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


class _Bounded(io.BytesIO):
    limit = 0

    def write(self, chunk: Any) -> int:
        _require_below(self.tell() + len(chunk), self.limit)
        return super().write(chunk)


def draft_from(quads: Iterable[ox.Quad], rename: str | None = None, limit: int | None = None) -> Draft:
    """The commit that an export's triples make. `rename` gives the study another name."""
    return _drafted((quad.triple for quad in quads), rename, limit or size_limit())


def _drafted(triples: Iterable[ox.Triple] | Iterable[ox.Quad], rename: str | None, limit: int) -> Draft:
    buffer = _Bounded()
    buffer.limit = limit
    ox.serialize(triples, buffer, ox.RdfFormat.N_TRIPLES)
    text = buffer.getvalue()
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
        return draft_from(ox.parse(_renamed(text, commit, rename), ox.RdfFormat.N_TRIPLES))
    require_own_links(commit, text)
    annotations = take_annotations(subjects, commit)
    draft = _partitioned(commit, runs[0], subjects)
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
    """The triples of a study of its own: it has another name and IRI, and no id."""
    study = commit.study
    for term in (KR.name, RDFS.label):
        old, new = (f"<{study}> <{term}> {ntriples_term(label)} .".encode() for label in (commit.study_name, name))
        text = text.replace(old, new)
    text = re.sub(b"(?m)^" + re.escape(f"<{study}> <{KR.studyId}> ".encode()) + b".*\n", b"", text)
    return moved(text, study, mint(name, commit.version))


def _partitioned(commit: Commit, run: IRI, subjects: dict[IRI, dict[str, None]]) -> Draft:
    """Sort an export's triples back into the graphs and files of a commit."""
    draft = Draft(commit)
    graphs: dict[tuple[IRI, str, str], list[str]] = {}
    files: dict[str, dict[str, bytes]] = {}
    typed = [f"> <{RDF.type}> <{kind}>" for kind in _PROV_CLASSES]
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
        if role == "rows" and commit.format_version > 1:
            from kr.store.row_reading import read_rows

            blocks = (as_quads(graph_lines[at : at + 10_000], iri) for at in range(0, len(graph_lines), 10_000))
            draft.add_rows(scope, read_rows(iri, blocks, ending(iri)))
        else:
            draft.add_quads(iri, role, scope, as_quads(graph_lines, iri))
    return draft


def _home(commit: Commit, run: IRI, subject: IRI, lines: dict[str, None]) -> tuple[IRI, str, str]:
    """The graph of a subject's triples, with its role and scope."""
    if f"{subject}/".startswith(f"{run}/"):
        graph, scope = (IRI(f"{run}/alt"), "universes") if subject.startswith(f"{run}/alt/") else (run, "current")
        if subject.startswith(f"{graph}/rows/"):
            return IRI(subject.rpartition("/")[0]), "rows", scope
        return graph, "run", scope
    namings = tuple(f"<{subject}> <{term}> " for term in (RDFS.label, SKOS.notation, SKOS.closeMatch))
    if all(line.startswith(namings) for line in lines):
        return run.child("names"), "names", "current"
    return commit.version, "description", "current"


def same_facts(first: Record, second: Record, roles: tuple[str, ...] = ("run", "rows")) -> bool:
    """Whether two records state the same in their graphs of these roles, however numbers and times are spelt."""

    def facts(record: Record) -> set[bytes]:
        graphs = (graph for graph in record.commit.graphs if graph.role in roles)
        return {line for graph in graphs for line in record.quads(graph).split(ending(graph.iri).encode()) if line}

    old, new = facts(first), facts(second)
    only_old, only_new = _values(old - new), _values(new - old)
    # An export has only the participant columns that its run needed.
    in_both = _participant_terms(old) & _participant_terms(new)
    people = f"{first.commit.study}/participant/"
    return all(
        term == KR.hasColumn or (subject.startswith(people) and term.encode() not in in_both)
        for subject, term, _ in only_old ^ only_new
    )


def _participant_terms(lines: set[bytes]) -> set[bytes]:
    return {match[1] for match in map(_OF_PARTICIPANT.match, lines) if match}


def _values(lines: set[bytes]) -> set[tuple[Any, ...]]:
    """Doubles to the seven digits that rdflib's Turtle keeps. An import may drop or move labels, classes and shared terms."""
    graph = Graph(ox.parse(b" .\n".join([*lines, b""]), ox.RdfFormat.N_TRIPLES, lenient=True))
    return {
        (subject, term, f"{value:e}" if isinstance(value, float) else value)
        for subject, term, value in graph
        if term != RDFS.label and value not in _PROV_CLASSES and subject.startswith((f"{DATA}/run/", f"{DATA}/study/"))
    }
