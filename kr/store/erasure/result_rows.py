"""Takes a person out of a graph of result rows, as text and a block at a time. Only rows that may be theirs are parsed."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kr.ontology.graph import ntriples_term
from kr.store.commit import StoredGraph, as_quads, ending, parse, whole_lines
from kr.store.erasure.person import Person
from kr.terms import IRI, KR, RDF

_BLOCK_BYTES = 2**22
_FEW_NODES = 64  # up to which a search for each is quicker than listing every link
_ROW = re.compile(rb"(<[^>]*/(\d+)> ).*\n(?:\1.*\n)*")
_LINK = re.compile(rb"> <([^>]*)> <[^>]*> \.\n")
_IS_RESULT = f"> <{RDF.type}> <{KR.Result}> ".encode()
_OF_ONE = [f'> <{KR.n}> "{one}"'.encode() for one in ("1", "1.0")]
_UP_TO_DATE, _OUTDATED = (f"<{KR.outdated}> {ntriples_term(mark)}".encode() for mark in (False, True))


def blocks(packed: bytes) -> Iterator[bytes]:
    """A packed graph's text in pieces of whole rows. A row's lines always stand together."""
    rest = b""
    for more in whole_lines(packed, _BLOCK_BYTES):
        text = rest + more
        last_line = text.rfind(b"\n", 0, -1) + 1
        last_row = text.index(text[last_line : text.index(b" ", last_line) + 1] + b"<")
        last_row = text.rfind(b"\n", 0, last_row) + 1
        if last_row:
            yield text[:last_row]
        rest = text[last_row:]
    if rest:
        yield rest


@dataclass
class RowErasure:
    """`reached` says that the person's data may be in the rows of groups, and `pooled` that they bear on every row."""

    stored: StoredGraph
    packed: bytes
    person: Person
    their_comparisons: set[IRI]
    reached: bool
    pooled: bool
    deleted: list[int] = field(default_factory=list)
    linked_by_deleted: set[IRI] = field(default_factory=set)
    redacted: dict[int, bytes] = field(default_factory=dict)
    group_rows: int = 0

    def __post_init__(self) -> None:
        self._whose = [f"> <{term}> ".encode() for term in self.person.code_terms]
        stem = self.stored.iri.replace("/rows/", "/stage/").rpartition("/")[0]
        compared = [f"<{node}>".encode() for node in self.their_comparisons if node.startswith(f"{stem}/")]
        self._needles = [*self.person.needles, *compared]
        for block in blocks(self.packed):
            self._search(block)
        self.deleted.sort()

    def _search(self, block: bytes) -> None:
        needles = [needle for needle in self._needles if needle in block]
        if self.reached:
            of_groups = block.count(_IS_RESULT) - max(map(block.count, self._whose))
            self.group_rows += of_groups
            needles += [needle for needle in _OF_ONE if of_groups and self.person.keys and needle in block]
        for row in _ROW.finditer(block) if needles else ():
            if any(map(row[0].__contains__, needles)):
                self._judge(int(row[2]), row[0])

    def _judge(self, number: int, text: bytes) -> None:
        graph = parse(text)
        ((row, facts),) = graph.facts.items()
        of_group = self.reached and facts.keys().isdisjoint(self.person.code_terms)
        if self._is_theirs(facts) or (of_group and facts.get(KR.n) == [1]):
            self.deleted.append(number)
            self.group_rows -= of_group
            self.linked_by_deleted |= {cell for cells in facts.values() for cell in cells if isinstance(cell, IRI)}
        elif KR.notEstimable in facts:
            message = self.person.redacted(row, KR.notEstimable, facts[KR.notEstimable][0])
            if [message] != facts[KR.notEstimable]:
                facts[KR.notEstimable] = [message]
                self.redacted[number] = as_quads(graph.lines(), self.stored.iri)

    def _is_theirs(self, facts: dict[IRI, list[Any]]) -> bool:
        """Whether a result row names the person: in a cell, or as a level that it compares."""
        cells = (cell for term, values in facts.items() if term not in (KR.step, KR.output) for cell in values)
        return (
            any(map(self.person.in_cell, cells))
            or self.person.has_code(facts)
            or not self.their_comparisons.isdisjoint(facts.get(KR.testsComparison, ()))
            or any(map(self.person.in_text, facts.get(KR.comparedLevels, ())))  # all that a row of format 1 has
        )

    def outdates(self, row_count: int) -> bool:
        """Whether any row that stays rests on the person's data."""
        return row_count > len(self.deleted) and (self.pooled or self.group_rows > 0)

    def place(self, row: IRI) -> IRI | None:
        """A row's new IRI. Rows are numbered without gaps, so those that stay move up."""
        number = int(row.leaf)
        before = bisect(self.deleted, number)
        return None if before and self.deleted[before - 1] == number else self.stored.iri.child(number - before)

    def rewritten(self, marked: bool) -> Iterator[bytes]:
        """The rows that stay. If they are `marked`, each says whether it is outdated."""
        deleted, stem, end = set(self.deleted), self.stored.iri.encode(), ending(self.stored.iri).encode()
        for block in blocks(self.packed):
            kept = []
            for row in _ROW.finditer(block):
                number = int(row[2])
                if number in deleted:
                    continue
                text = self.redacted.get(number, row[0])
                if marked:
                    outdated = self.pooled or not any(map(text.__contains__, self._whose))
                    if _OUTDATED not in text and _UP_TO_DATE not in text:
                        text += row[1] + _UP_TO_DATE + end
                    text = text.replace(_UP_TO_DATE, _OUTDATED) if outdated else text
                if before := bisect(self.deleted, number):
                    text = text.replace(row[1] + b"<", b"<%s/%d> <" % (stem, number - before))
                kept.append(text)
            yield b"".join(kept)


def unlinked(nodes: set[IRI], graphs: list[bytes]) -> set[IRI]:
    """Those of `nodes` to which no row of the packed graphs links."""
    unseen = {node.encode() for node in nodes}
    for block in (block for packed in graphs if unseen for block in blocks(packed)):
        if len(unseen) > _FEW_NODES:
            unseen.difference_update(_LINK.findall(block))
        else:
            unseen = {node for node in unseen if b"<%s>" % node not in block}
        if not unseen:
            break
    return {IRI(node.decode()) for node in unseen}
