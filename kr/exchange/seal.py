"""What an export states of itself, so that `kr import` can tell an edit or a loss from a copy that was saved again.

A run's own digests are of exact values, and rdflib's Turtle keeps seven digits. These are of the values so rounded.
Like those, they find mistakes and not forgery.
"""

import json
from typing import Any

from kr import digest
from kr.errors import Refusal
from kr.ontology.catalogue import catalogue
from kr.ontology.graph import Graph, ntriples_term
from kr.store.commit import as_quads
from kr.store.record import Record
from kr.syntax.marks import marks_of
from kr.syntax.records import read_fields
from kr.terms import IRI, KR, RDF, RDFS

NAMING_KEYS = ("study", "id")  # `kr import --as` changes these


def seal_iri(run: IRI) -> IRI:
    return run.child("seal")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_rounded(member) for member in value]
    return f"{value + 0.0:e}" if type(value) in (int, float) else str(value)


def _step_facts(graph: Graph, step: IRI, study: IRI) -> list[str]:
    """As they are stated, so that the step's plug-in need not be installed."""
    return sorted(
        f"{subject} {term} {_rounded(value)}".replace(study, "")
        for subject, facts in graph.facts.items()
        if f"{subject}/".startswith(f"{step}/")
        for term in facts.keys() - {RDF.type, RDFS.label}
        for value in facts[term]
    )


def _settings(record: Record) -> dict[str, str]:
    """A digest for each step, and for each key of the study file."""
    graph, study = record.graph, record.commit.study
    declared = read_fields(record.description, study, catalogue().shape(KR.Study), ("study",))
    stated = {f"the study's {key}": _rounded(value) for key, value in declared.items() if key not in NAMING_KEYS}
    if "marks" in declared:
        recordings = sorted(record.description.all(study, KR.hasRecording))
        marks = [[node.leaf, *mark.effect] for node in recordings for mark in marks_of(record.description, node)]
        stated["the study's marks"] = _rounded(marks)
    stated |= {graph.one(step, KR.name): _step_facts(graph, step, study) for step in graph.subjects(KR.inPlan)}
    return {name: digest.of_data(value)[:8] for name, value in stated.items()}


def _cells(record: Record) -> dict[str, int]:
    """How many statements each table's rows have."""
    rows = (graph for graph in record.commit.graphs if graph.role == "rows")
    return {graph.iri.removeprefix(f"{record.run}/"): graph.triples for graph in rows}


def seal_quads(record: Record) -> bytes:
    """None for a run of format 1, whose export stays as 0.1.0 reads it."""
    if record.commit.format_version == 1:
        return b""
    node, seal = seal_iri(record.run), digest.canonical({"settings": _settings(record), "cells": _cells(record)})
    return as_quads([f"<{node}> <{KR.seal}> {ntriples_term(seal.decode())}"], record.run)


def _sealed(seal: str, part: str, kind: type) -> dict[str, Any]:
    try:
        stated = dict(json.loads(seal)[part])
    except (ValueError, TypeError, KeyError, RecursionError):
        stated = {part: None}
    if not all(type(value) is kind for value in stated.values()):
        raise Refusal("The record is damaged: its seal cannot be read.")
    return stated


def edited_settings(record: Record, seal: str) -> list[str]:
    """The steps and the study's keys that are no longer as they were exported."""
    now = _settings(record)
    return [name for name, sealed in _sealed(seal, "settings", str).items() if now.get(name) != sealed]


def require_every_cell(record: Record, seal: str) -> None:
    now = _cells(record)
    for table, sealed in _sealed(seal, "cells", int).items():
        if (missing := sealed - now.get(table, 0)) > 0:
            name = ".".join(table.split("/")[-2:])
            raise Refusal(f"The record is damaged: the table {name} lacks {missing} of its {sealed} statements.")
