"""Takes a person out of a table of results. Each distinct cell is judged once, however many rows have it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from kr.ontology.graph import ntriples_term
from kr.store.erasure.person import Person
from kr.store.row_table import Column, RowTable
from kr.terms import IRI, KR

_MARKS = [ntriples_term(False), ntriples_term(True)]


class RowErasure:
    """`reached` says that the person's data may be in the rows of groups, and `pooled` that they bear on every row.

    `left` is the table without them, or the very same table if it stays as it is. `outdates` says whether any row
    of that rests on their data.
    """

    def __init__(self, table: RowTable, person: Person, their_comparisons: set[IRI], reached: bool, pooled: bool):
        self.person, self.their_comparisons = person, their_comparisons
        of_group = ~table.any_of(map(table.having, person.code_terms))
        deleted = table.any_of(self._naming_them(column) for column in table.columns if self._may_name(column))
        if reached and person.keys:
            deleted |= of_group & table.any_of(column.where(lambda n: n == 1) for column in table.columns_of([KR.n]))
        self.deleted = deleted.nonzero()[0]
        left = self._redacted(table.taken(~deleted) if deleted.any() else table)
        outdated = (pooled | (reached & of_group))[~deleted]
        self.outdates = bool(outdated.any())
        self.left = _marked(left, outdated) if self.outdates else left

    def _may_name(self, column: Column) -> bool:
        if column.terms is None:
            return column.predicate in self.person.code_terms
        return column.predicate not in (KR.step, KR.output)

    def _naming_them(self, column: Column) -> np.ndarray:
        """The rows that name the person: in a cell, or as a level that they compare."""
        person, predicate = self.person, column.predicate
        tests: list[Callable[[Any], bool]] = [person.in_cell]
        if predicate in person.code_terms[1:]:
            tests.append(person.is_name)
        if predicate == KR.testsComparison:
            tests.append(self.their_comparisons.__contains__)
        if predicate == KR.comparedLevels:  # all that a row of format 1 has
            tests.append(person.in_text)
        return column.where(lambda cell: any(test(cell) for test in tests))

    def _redacted(self, table: RowTable) -> RowTable:
        """Without the messages that name them."""
        for column in table.columns_of([KR.notEstimable]):
            messages = column.values()
            redacted = [self.person.redacted(table.iri, column.predicate, message) for message in messages]
            if redacted != messages:
                versions = zip(column.terms or (), messages, redacted, strict=True)
                terms = [term if old == new else ntriples_term(new) for term, old, new in versions]
                clean = Column.of_terms(column.predicate, terms, column.as_array())
                table = replace(table, columns=[clean if other is column else other for other in table.columns])
        return table


def _marked(table: RowTable, outdated: np.ndarray) -> RowTable:
    """Each row says whether it is outdated. One that was so before stays so."""
    marks = outdated | table.having(KR.outdated, _MARKS[1:])
    others = [column for column in table.columns if column.predicate != KR.outdated]
    return replace(table, columns=[*others, Column.of_terms(KR.outdated, _MARKS, marks.astype(np.uint8))])
