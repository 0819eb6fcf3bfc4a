"""Whether a run that is imported is one that the store has."""

import re
from typing import Any

import pyoxigraph as ox

from kr.exchange.rdf_files import PROV_CLASSES
from kr.exchange.seal import values_digest
from kr.ontology.graph import Graph
from kr.store.commit import ending
from kr.store.record import Record
from kr.terms import DATA, IRI, KR, RDFS

_OF_PARTICIPANT = re.compile(rb"<%s/study/[^/]+/participant/[^/>]+> <([^>]*)>" % re.escape(DATA.encode()))


def same_facts(first: Record, second: Record, roles: tuple[str, ...] = ("run", "rows")) -> bool:
    """Whether two records state the same in their graphs of these roles, however numbers and times are spelt."""
    tables = (iri for iri, graph in first.graphs.items() if graph.role == "rows" and "rows" in roles)
    alike = {iri for iri in tables if iri in second.graphs and _digest(first, iri) == _digest(second, iri)}

    def facts(record: Record) -> set[bytes]:
        graphs = (graph for graph in record.commit.graphs if graph.role in roles and graph.iri not in alike)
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


def _digest(record: Record, iri: IRI) -> str:
    """Only tables that differ in this need be compared line by line."""
    stored = record.graphs[iri]
    return values_digest(stored.table(record.packed(stored)), record.commit.study)


def _participant_terms(lines: set[bytes]) -> set[bytes]:
    return {match[1] for match in map(_OF_PARTICIPANT.match, lines) if match}


def _values(lines: set[bytes]) -> set[tuple[Any, ...]]:
    """Doubles to the seven digits that rdflib's Turtle keeps. An import may drop or move labels, classes and shared terms."""
    graph = Graph(ox.parse(b" .\n".join([*lines, b""]), ox.RdfFormat.N_TRIPLES, lenient=True))
    return {
        (subject, term, f"{value:e}" if isinstance(value, float) else value)
        for subject, term, value in graph
        if term != RDFS.label and value not in PROV_CLASSES and subject.startswith((f"{DATA}/run/", f"{DATA}/study/"))
    }
