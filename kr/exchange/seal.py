"""What an export states of itself, so that `kr import` can tell an edit or a loss from a copy that was saved again.

A run's own digests are of exact values, and rdflib's Turtle keeps seven digits. These are of the values so rounded.
Like those, they find mistakes and not forgery.
"""

import json
from math import isnan
from typing import Any

from kr import digest
from kr.errors import Refusal, listing
from kr.ontology.catalogue import catalogue
from kr.ontology.graph import Graph, ntriples_term
from kr.store.commit import as_quads
from kr.store.record import Record
from kr.store.row_table import Column, RowTable
from kr.syntax.marks import marks_of
from kr.syntax.records import read_fields
from kr.terms import IRI, KR, RDF, RDFS

NAMING_KEYS = ("study", "id")  # `kr import --as` changes these
_ROUNDED = "%e"


def seal_iri(run: IRI) -> IRI:
    return run.child("seal")


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_rounded(member) for member in value]
    return _ROUNDED % (value + 0.0) if type(value) in (int, float) else str(value)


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


def values_digest(table: RowTable, study: IRI) -> str:
    """Of every cell but the rows' classes, to which OWL's tools add. The study's IRI, which `--as` changes, is left out."""

    def texts(column: Column) -> list[str]:
        if column.terms is None:
            return ["" if isnan(number) else _ROUNDED % (number + 0.0) for number in column.cells]
        spelt = ["" if value is None else _cell_text(value, study) for value in column.values()]
        return list(map(spelt.__getitem__, column.cells))

    digests = []
    for predicate in sorted(set(table.predicates) - {RDF.type}):
        columns = list(map(texts, table.columns_of([predicate])))
        by_row = columns[0] if len(columns) == 1 else [" ".join(sorted(row)) for row in zip(*columns, strict=True)]
        digests.append([predicate, digest.of_bytes("\n".join(by_row).encode())])
    return digest.of_data(digests)[:16]


def _cell_text(value: Any, study: IRI) -> str:
    if isinstance(value, IRI):
        return f"<{value.removeprefix(study)}>"
    is_number = type(value) is float or (type(value) is int and value.bit_length() <= 64)
    return _rounded(value) if is_number else json.dumps(str(value))


def _values(record: Record) -> dict[str, str]:
    tables = (graph.table(record.packed(graph)) for graph in record.commit.graphs if graph.role == "rows")
    return {table.iri.removeprefix(f"{record.run}/"): values_digest(table, record.commit.study) for table in tables}


def seal_quads(record: Record) -> bytes:
    """None for a run of format 1, whose export stays as 0.1.0 reads it."""
    if record.commit.format_version == 1:
        return b""
    seal = digest.canonical({"settings": _settings(record), "cells": _cells(record), "values": _values(record)})
    return as_quads([f"<{seal_iri(record.run)}> <{KR.seal}> {ntriples_term(seal.decode())}"], record.run)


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
    """Refuse a record whose results are not those that were exported."""
    counts = _cells(record)
    for table, sealed in _sealed(seal, "cells", int).items():
        if (missing := sealed - counts.get(table, 0)) > 0:
            raise Refusal(
                f"The record is damaged: the table {_name(table)} lacks {missing} of its {sealed} statements."
            )
    now, sealed_values = _values(record), _sealed(seal, "values", str)
    if edited := sorted(_name(table) for table in {*now, *sealed_values} if now.get(table) != sealed_values.get(table)):
        raise Refusal(
            f"Results were edited after the export, in {listing(edited, 4)}. "
            "Ask for the export as it was written, or compute them again with `kr reproduce`."
        )


def _name(table: str) -> str:
    return ".".join(table.split("/")[-2:])
