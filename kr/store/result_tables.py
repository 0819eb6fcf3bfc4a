"""A step's table as the table of its results, whose cells are RDF, and back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import ntriples_term
from kr.store.row_reading import require_dense
from kr.store.row_table import NO_VALUE, Column, RowTable
from kr.store.rows import Vocabulary, cell_of
from kr.terms import IRI, KR, RDF
from kr.values.packing import DTYPES, Columns, encoded, length

_MISSING = {"double": np.nan, "text": None, "boolean": False}


def as_results(
    iri: IRI, table: Columns, vocabulary: Vocabulary, shared: Mapping[IRI, Any], links: Mapping[IRI, np.ndarray]
) -> RowTable:
    """Row i has its cells, the `shared` facts, and the i-th target of each of `links`, unless that is None."""
    row_count, facts = length(table), {RDF.type: KR.Result, **shared}
    columns = [Column.constant(predicate, ntriples_term(value), row_count) for predicate, value in facts.items()]
    columns += [_of_values(predicate, *encoded(targets)) for predicate, targets in links.items()]
    for name, predicate, kind in vocabulary.layout(table):
        if kind in ("double", "integer"):
            columns.append(Column.of_numbers(predicate, table[name]))
        else:
            cells, places = encoded(table[name])
            columns.append(_of_values(predicate, [vocabulary.value(name, cell) for cell in cells], places))
    return RowTable(iri, row_count, [column for column in columns if column.having().any()])


def _of_values(predicate: IRI, values: list[Any], places: np.ndarray) -> Column:
    return Column.of_terms(predicate, [NO_VALUE if value is None else ntriples_term(value) for value in values], places)


def as_columns(results: RowTable, layout: str, row_count: int, catalogue: Catalogue) -> Columns:
    """The step's table again. `layout` is its output's JSON list of each column's name, property and type."""
    stated, present = json.loads(layout), int(results.having(RDF.type).sum())
    if not row_count == present == results.row_count:
        count = results.row_count if present == row_count else present
        raise Refusal(f"The record is damaged: <{results.iri}> should have {row_count} rows, and has {count}.")
    require_dense(results.iri, row_count * len(stated), results.count())
    by_predicate = {column.predicate: column for column in results.columns}
    table = {}
    for name, predicate, kind in stated:
        column = by_predicate.get(predicate) or Column.constant(predicate, NO_VALUE, row_count)
        try:
            table[name] = _cells(column, kind, catalogue) if row_count else np.empty(0, DTYPES[kind])
        except (TypeError, ValueError, SyntaxError):
            raise Refusal(f"The record is damaged: column '{name}' of <{results.iri}> is not all {kind}.") from None
    return table


def _cells(column: Column, kind: str, catalogue: Catalogue) -> np.ndarray:
    if column.terms is None and column.as_array().dtype == DTYPES[kind]:
        return column.as_array()
    values, places = column.distinct()
    if kind == "text":
        values = [cell_of(value, catalogue) for value in values]
    return np.array([_MISSING.get(kind) if value is None else value for value in values], DTYPES[kind])[places]
