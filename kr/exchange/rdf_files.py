"""Writes a run as one RDF file."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO

import pyoxigraph as ox

from kr.errors import Refusal, listing
from kr.exchange.seal import seal_quads
from kr.ontology.files import ontology
from kr.ontology.graph import ntriples_term
from kr.ontology.hierarchy import ancestors
from kr.progress import doing
from kr.store import atomic
from kr.store.commit import as_quads, parse
from kr.store.record import Record
from kr.terms import IRI, KR, PREFIXES, PROV, RDF, RDFS

_PIECE_BYTES = 12_288
PROV_CLASSES = (PROV.Entity, PROV.Activity, PROV.Agent)
_TYPED = re.compile(rb'> <%s> <([^>"]*)>( <[^>"]*> \.\n)' % re.escape(RDF.type.encode()))
OWL_SUFFIX = ".owl"
FORMATS = {
    ".nq": ox.RdfFormat.N_QUADS,
    ".trig": ox.RdfFormat.TRIG,
    ".ttl": ox.RdfFormat.TURTLE,
    ".jsonld": ox.RdfFormat.JSON_LD,
    ".zip": ox.RdfFormat.TURTLE,
}


def syntax_of(path: Path) -> ox.RdfFormat:
    if path.suffix.lower() == OWL_SUFFIX:
        raise Refusal("An .owl export is for OWL's tools. To read a run back, export it as .ttl.", file=str(path))
    if path.suffix.lower() not in FORMATS:
        raise Refusal(f"The name of an export ends in one of {listing([*FORMATS, OWL_SUFFIX])}.", file=str(path))
    return FORMATS[path.suffix.lower()]


def export_quads(record: Record) -> bytes:
    """The run, its study's description and its stored files, each fact once."""
    return b"".join(_export_blocks(record))


def _export_blocks(record: Record) -> Iterator[bytes]:
    graphs = [graph for graph in record.commit.graphs if graph.role != "names"]
    with doing("Writing statements", sum(graph.triples for graph in graphs)) as task:
        for block in chain.from_iterable(map(record.blocks, graphs)):
            yield block
            task.advance(block.count(b"\n"))
    for graph in record.commit.graphs:
        if graph.role == "names":
            labels = parse(record.quads(graph))
            labels.facts = {iri: facts for iri, facts in labels.facts.items() if iri not in record.description.facts}
            yield as_quads(labels.lines(), graph.iri)
    files = record.run.child("content")
    for name in record.commit.files:
        pieces = _pieces(files.child(name), record.file(name), record.commit.format_version)
        yield as_quads((f"<{node}> <{KR.content}> {ntriples_term(piece)}" for node, piece in pieces), files)


def _pieces(node: IRI, content: bytes, format_version: int) -> list[tuple[IRI, bytes]]:
    """Some parsers take quadratic time over a long literal. An export of format 1 stays as 0.1.0 reads it."""
    if format_version == 1 or len(content) <= _PIECE_BYTES:
        return [(node, content)]
    starts = range(0, len(content), _PIECE_BYTES)
    return [(node.child(f"{index:06}"), content[start : start + _PIECE_BYTES]) for index, start in enumerate(starts)]


def write_rdf(record: Record, file: IO[bytes], syntax: ox.RdfFormat) -> None:
    """Write a run's export. Each entity, activity and agent is stated to be one, for PROV readers that do not reason."""
    blocks = chain(map(_classed, _export_blocks(record)), [seal_quads(record), record.annotation_quads])
    if syntax == ox.RdfFormat.N_QUADS:
        file.writelines(blocks)
        return
    quads = chain.from_iterable(ox.parse(block, ox.RdfFormat.N_QUADS, lenient=True) for block in blocks)
    ox.serialize(
        quads if syntax.supports_datasets else map(attrgetter("triple"), quads), file, syntax, prefixes=PREFIXES
    )


def _classed(quads: bytes) -> bytes:
    """The lines, and after each that gives a thing its class, the classes of PROV that follow from that."""

    def with_prov(typed: re.Match[bytes]) -> bytes:
        subject, kind, end = quads[quads.rfind(b"\n", 0, typed.start()) + 1 : typed.start()], typed[1], typed[2]
        stated = (f"> <{RDF.type}> <{prov_class}>".encode() for prov_class in _prov_classes(kind.decode()))
        return typed[0] + b"".join(subject + statement + end for statement in stated)

    return _TYPED.sub(with_prov, quads)


@cache
def _prov_classes(kind: str) -> list[IRI]:
    return [ancestor for ancestor in ancestors(ontology(), IRI(kind))[1:] if ancestor in PROV_CLASSES]


def write_export(record: Record, path: Path) -> None:
    """Write a run to a file, in the syntax that its suffix names."""
    syntax = syntax_of(path)
    with atomic.replacing(path) as file:
        write_rdf(record, file, syntax)


def write_owl(record: Record, path: Path) -> None:
    """Write a run together with the ontology, as one document of OWL 2 DL."""
    from kr.ontology.release import OwlDocument, version_iri

    document = OwlDocument()
    document.add_facts(parse(export_quads(record) + record.annotation_quads))
    with atomic.replacing(path) as file:
        file.write(document.as_xml(record.run.child("owl"), {RDFS.isDefinedBy: version_iri()}))
