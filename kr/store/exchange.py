"""A run as one RDF file, and back. A triple's graph follows from its subject, so Turtle loses nothing."""

import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal, listing
from kr.ontology.graph import native, spell
from kr.store import atomic
from kr.store.commit import FORMAT_VERSION, Commit, Draft, as_quads, ending, parse
from kr.store.record import Record
from kr.terms import DATA, IRI, KR, PREFIXES, PROV, RDF, RDFS, study_iri

FORMATS = {
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    ".ttl": ox.RdfFormat.TURTLE,
    ".jsonld": ox.RdfFormat.JSON_LD,
}


def _format(path: Path) -> ox.RdfFormat:
    if path.suffix.lower() not in FORMATS:
        raise Refusal(f"The name of an export ends in one of {listing(FORMATS)}.", file=str(path))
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
    contents = (f"<{files.child(name)}> <{KR.content}> {spell(record.file(name))}" for name in record.commit.files)
    return b"".join([*parts, as_quads(contents, files)])


def write_export(record: Record, path: Path) -> None:
    syntax = _format(path)
    quads = ox.parse(export_quads(record), ox.RdfFormat.N_QUADS, lenient=True)
    with atomic.replacing(path) as file:
        ox.serialize(quads if syntax.supports_datasets else (q.triple for q in quads), file, syntax, prefixes=PREFIXES)


def read_export(path: Path, rename: str | None = None) -> Draft:
    syntax = _format(path)
    if not path.is_file():
        raise Refusal("There is no such file.", file=str(path))
    try:
        return draft_from(ox.parse(path=path, format=syntax), rename)
    except SyntaxError as error:
        raise Refusal(f"This is not valid {syntax.name}: {error.msg}", file=str(path), line=error.lineno) from None
    except Refusal as refusal:
        refusal.file = str(path)
        raise


def draft_from(quads: Iterable[ox.Quad], rename: str | None = None) -> Draft:
    """The commit that an export's triples make. `rename` gives the study another name."""
    text = ox.serialize((quad.triple for quad in quads), format=ox.RdfFormat.N_TRIPLES) or b""
    if re.search(rb"^(_:|\S+ \S+ (_:|<<))", text, re.MULTILINE):
        raise Refusal("It has blank nodes or quoted triples, which no export of kr has.")
    subjects = _by_subject(text)
    runs = [subject for subject, lines in subjects.items() if f"<{subject}> <{RDF.type}> <{KR.Run}>" in lines]
    if len(runs) != 1 or not re.fullmatch(re.escape(DATA) + r"/run/[\w-]+", runs[0]):
        raise Refusal(f"An export of kr holds one run, and this has {len(runs)}.")
    run = runs[0]
    head = parse(as_quads(subjects[run], run))
    if (version := head.one(run, KR.formatVersion)) != FORMAT_VERSION:
        raise Refusal(f"This export has format {version}, and this kr reads {FORMAT_VERSION}. Upgrade kr.")
    commit = Commit(head.need(run, PROV.endedAtTime), head.need(run, KR.study), head.need(run, KR.studyVersion), run)
    commit.analysis, commit.status = head.need(run, KR.analysis), head.need(run, KR.status)
    commit.reproduces = head.one(run, KR.reproduces)
    timed = isinstance(commit.time, datetime) and commit.time.tzinfo is not None
    if not (timed and isinstance(commit.study, IRI) and commit.study == study_iri(commit.study.leaf)):
        raise Refusal("The record is damaged: the run has no valid end time or study.")
    if rename and rename != commit.study.leaf:
        return draft_from(ox.parse(_renamed(text, commit.study, rename), ox.RdfFormat.N_TRIPLES))
    return _partitioned(commit, run, subjects)


def _by_subject(triples: bytes) -> dict[IRI, dict[str, None]]:
    subjects: dict[IRI, dict[str, None]] = {}
    for line in triples.decode().split(" .\n")[:-1]:
        subjects.setdefault(IRI(line[1 : line.index(">")]), {})[line] = None
    return subjects


def _renamed(text: bytes, study: IRI, name: str) -> bytes:
    for term in (KR.name, RDFS.label):
        old, new = (f"<{study}> <{term}> {spell(each)} .".encode() for each in (study.leaf, name))
        text = text.replace(old, new)
    return re.sub(re.escape(f"<{study}".encode()) + rb"(?=[/>])", f"<{study_iri(name)}".encode(), text)


def _partitioned(commit: Commit, run: IRI, subjects: dict[IRI, dict[str, None]]) -> Draft:
    draft = Draft(commit)
    graphs: dict[tuple[IRI, str, str], list[str]] = {}
    for subject, lines in subjects.items():
        if subject.startswith(f"{run}/content/"):
            content = native(next(ox.parse(f"{next(iter(lines))} .", ox.RdfFormat.N_TRIPLES)).object)
            if not isinstance(content, bytes) or digest.of_bytes(content) != subject.leaf:
                raise Refusal(f"The stored file {subject.leaf} does not match its hash.")
            draft.add_file(content)
        else:
            graphs.setdefault(_home(commit, run, subject, lines), []).extend(lines)
    for (iri, role, scope), own in graphs.items():
        draft.add_quads(iri, role, scope, as_quads(own, iri))
    return draft


def _home(commit: Commit, run: IRI, subject: IRI, lines: dict[str, None]) -> tuple[IRI, str, str]:
    """The graph of a subject's triples, with its role and scope."""
    if f"{subject}/".startswith(f"{run}/"):
        own = run.child("alt") if subject.startswith(f"{run}/alt/") else run
        scope = "current" if own == run else "universes"
        return (
            (IRI(subject.rpartition("/")[0]), "rows", scope)
            if subject.startswith(f"{own}/rows/")
            else (own, "run", scope)
        )
    if subject.startswith(DATA) and not f"{subject}/".startswith(f"{commit.study}/"):
        raise Refusal(f"It makes statements about <{subject}>, which belongs to neither its run nor its study.")
    if all(line.startswith(f"<{subject}> <{RDFS.label}> ") for line in lines):
        return run.child("names"), "names", "current"
    return commit.version, "description", "current"


def same_facts(first: Record, second: Record) -> bool:
    """Whether two records state the same plan, provenance and rows."""

    def facts(record: Record) -> set[bytes]:
        own = (graph for graph in record.commit.graphs if graph.role in ("run", "rows"))
        return {line for graph in own for line in record.quads(graph).split(ending(graph.iri).encode())}

    return facts(first) == facts(second)
