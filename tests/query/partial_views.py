"""A view beside the least of it that `needs_of` allows for a query."""

import re
from collections import Counter
from dataclasses import replace

import pyoxigraph as ox

from kr.query.index import Reader
from kr.query.needs import needs_of
from kr.query.table_parts import as_viewed, can_be_split, columns_of, rows_named_in, table_of, triples_in
from kr.query.view_graphs import View
from kr.terms import PREFIXES


def quads_in(blocks):
    return set(ox.parse(b"".join(blocks), ox.RdfFormat.N_TRIPLES, lenient=True))


def answer_of(graph, query):
    answer = graph.query(query, prefixes=PREFIXES)
    if isinstance(answer, ox.QueryBoolean):
        return Counter([True] * bool(answer))
    rows = (" ".join(map(str, row)) for row in answer)
    # Neither the order in a GROUP_CONCAT nor the last digits of a sum are defined.
    is_loose = re.search("GROUP_CONCAT|AVG", query)
    return Counter("".join(sorted(re.sub(r"(\.\d{8})\d+", r"\1", row))) if is_loose else row for row in rows)


class PartialViews:
    """`rest` is all of the `whole` view but `tables`, which are pairs of a ViewGraph and its RowTable."""

    def __init__(self, whole, rest, tables):
        self.whole, self.rest, self.tables = (
            whole,
            rest,
            {table.iri: as_viewed(graph, table) for graph, table in tables},
        )
        named = rows_named_in(rest.dump(format=ox.RdfFormat.N_QUADS))
        self.columns = [column for table in self.tables.values() for column in columns_of(table)]
        self.always = self.of_rows(named)
        rest.extend(self.always)
        self.quads = {col: quads_in(triples_in(self.tables[col.table], [col], [])) for col in self.columns}

    @classmethod
    def of(cls, store, scope):
        view = View.of(store, scope)
        tables = [(graph, store.table(graph.stored)) for graph in view.graphs if can_be_split(graph)]
        others = replace(view, graphs=[graph for graph in view.graphs if not can_be_split(graph)], key="rest")
        return cls(Reader()._in_memory(view), Reader()._in_memory(others), tables)

    def of_rows(self, rows):
        rows = [row for row in rows if table_of(row) in self.tables]
        return quads_in(block for row in rows for block in triples_in(self.tables[table_of(row)], [], [row]))

    def compare(self, query, extra=()):
        """Holds the two answers equal, with any `extra` columns in view. Gives the answer, and the columns needed."""
        columns, constants = needs_of(query, self.columns)
        rows = self.of_rows(rows_named_in(" ".join(constants).encode()))
        added = rows.union(*map(self.quads.get, [*columns, *extra])) - self.always
        self.rest.extend(added)
        answer = answer_of(self.rest, query)
        for quad in added:
            self.rest.remove(quad)
        assert answer == answer_of(self.whole, query), query
        return answer, columns
