"""Recognises one participant in IRIs, text and tables, and takes them out of a graph."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from kr.ontology.catalogue import catalogue
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import drop_unused_terms
from kr.store.erasure.roster import Roster, key_of
from kr.store.rows import Vocabulary
from kr.terms import DATA, IRI, KR, RDF, RDFS
from kr.values.comparison import Comparison
from kr.values.packing import Columns, length, type_of
from kr.values.people import code_of, is_distinct

NOBODY = "[forgotten]"
_WITHHELD = "A message that named a forgotten participant was removed."
_MESSAGES = (KR.warning, KR.reason, KR.failure, KR.repair, KR.notEstimable)
_REPRODUCTION = re.compile(re.escape(DATA) + "/run/[^/]+/comparison")  # a reproduction quotes the cells that differ
Facts = dict[IRI, list[Any]]
_WHO = ("participant", "recording")


class Person:
    """A name such as `1` or `left` may also be a marker's or a session's. It counts only where a person is meant."""

    def __init__(self, roster: Roster, names: set[str]) -> None:
        study, things = roster.study, roster.graph.facts
        self.study, self.keys = study, {key_of(name) for name in names}
        self.columns = (*_WHO, *sorted(roster.other_code_columns))
        self.code_terms = [KR.participant, *code_terms(roster)]
        who = "|".join(re.escape(quote(column, safe="")) for column in self.columns)
        self._clause = re.compile(f"/(_entry/({who})$|_?where/({who})(/|$))")
        spellings = names | self.keys | {f"sub-{key}" for key in self.keys}
        self._owned = re.compile(
            rf"(?:{re.escape(study)}/(?:participant|recording|visit|series)|{re.escape(DATA)}/run/.*/on)/(?!table(?:/|$))([^/]+)"
        )
        self._owns: dict[IRI, bool] = {}
        taken = {iri.leaf for iri in things if iri.startswith(DATA) and not self._owned.match(iri)}
        self.distinct = set(filter(is_distinct, spellings - taken))
        self._anywhere, self._in_messages = _words(self.distinct), _words(names | self.distinct)
        terms = [f"{who}[{name}]" for who in self.columns for name in spellings] + [
            f"[{name}]" for name in self.distinct
        ]
        self._term = re.compile("|".join(map(re.escape, terms)) or "(?!)")

    def is_name(self, name: Any) -> bool:
        """Whether this is the name of the person, or of a recording of theirs."""
        code = code_of(name)
        return code is not None and key_of(code.partition("/")[0]) in self.keys

    def has_code(self, facts: Facts) -> bool:
        """Whether a row or an exclusion is theirs by a column such as `subject`."""
        return any(self.is_name(cell) for term in self.code_terms[1:] for cell in facts.get(term, ()))

    def owns(self, value: Any) -> bool:
        """Whether this is the IRI of the person, of a recording or visit of theirs, or of work on one."""
        if not isinstance(value, IRI):
            return False
        if value not in self._owns:
            match = self._owned.match(value)
            self._owns[value] = bool(match and self.is_name(unquote(match[1])))
        return self._owns[value]

    def in_cell(self, cell: Any) -> bool:
        if isinstance(cell, IRI):
            return self.owns(cell)
        return isinstance(cell, str) and bool(cell.partition("/")[0] in self.distinct or self._term.search(cell))

    def in_comparison(self, comparison: Comparison) -> bool:
        """Whether the person is one of the levels that are compared, or the level at which the effect is taken."""
        levels = [(predictor.column, level) for predictor in comparison.term for level in predictor.levels]
        levels += [(other.column, other.at) for other in comparison.held if isinstance(other.at, str)]
        return any(self.is_name(level) if column in self.columns else self.in_text(level) for column, level in levels)

    def in_text(self, text: Any) -> bool:
        """Whether a name of theirs that nothing else shares stands in it as a word."""
        return isinstance(text, str) and bool(self._anywhere.search(text))

    def in_clause(self, subject: IRI, predicate: IRI, value: Any) -> bool:
        named = type(value) is str and predicate != KR.key and self.is_name(value)
        return named and bool(self._clause.search(subject))

    def redacted(self, subject: IRI, predicate: IRI, value: Any) -> Any:
        """A value without their name. A message that names them goes whole, as it may quote their numbers."""
        if type(value) is not str or predicate == KR.frozenRows or not any(map(value.__contains__, self.keys)):
            return value
        if predicate in _MESSAGES or (_REPRODUCTION.match(subject) and predicate == RDFS.comment):
            return _WITHHELD if self._in_messages.search(value) else value
        return NOBODY if self.in_clause(subject, predicate, value) else self._anywhere.sub(NOBODY, value)

    def remove_from_table(self, table: Columns) -> Columns:
        """The table without their rows, and without a column that is named after them."""
        keep = np.ones(length(table), dtype=bool)
        for name, cells in table.items():
            has_codes = name.removesuffix("_2") in self.columns
            if has_codes or type_of(cells) == "text":
                test = self.is_name if has_codes else self.in_cell
                theirs = {cell for cell in set(cells.tolist()) if test(cell)}
                for cell in theirs:
                    keep &= cells != cell
        return {name: cells[keep] for name, cells in table.items() if not self.in_cell(name)}

    def remove_from_graph(self, graph: Graph, gone: set[IRI]) -> None:
        """Delete their nodes and those in `gone`, the parts of these, and what nothing else refers to."""
        gone = gone | self._rules(graph)
        gone |= {
            node for node in graph.instances(KR.Change) if self._in_messages.search(graph.one(node, RDFS.label, ""))
        }
        for subject, facts in graph.facts.items():
            whose = (*facts.get(KR.participant, ()), *facts.get(KR.recording, ()))
            if self.owns(subject) or any(map(self.owns, whose)) or self.has_code(facts):
                gone.add(subject)
        gone |= {subject for subject in graph.facts if subject not in gone and _under(subject, gone)}
        referred = _referred(graph.facts[subject] for subject in gone & graph.facts.keys())
        theirs = {
            node
            for node in referred
            if KR.File in graph.all(node, RDF.type) or graph.facts.get(node, {}).keys() == {RDFS.label}
        }
        still_referred = _referred(facts for subject, facts in graph.facts.items() if subject not in gone)
        gone |= theirs - still_referred
        cut = gone | set(filter(self.owns, still_referred))
        before = graph.facts
        left = ((node, self._without(node, facts, cut)) for node, facts in before.items() if node not in gone)
        graph.facts = {subject: facts for subject, facts in left if facts}
        # A diagnosis that is described, and that nobody has, was theirs.
        drop_unused_terms(graph, (term for node in gone for term in before.get(node, {}).get(KR.hasDiagnosis, ())))

    def _without(self, subject: IRI, facts: Facts, nodes: set[IRI]) -> Facts:
        """A subject's facts without their name, and without links to these nodes."""
        kept: Facts = {}
        for predicate, values in facts.items():
            for value in values:
                if type(value) is str:
                    value = self.redacted(subject, predicate, value)
                elif value is None or (type(value) is IRI and value in nodes):
                    continue
                kept.setdefault(predicate, []).append(value)
        return kept

    def _rules(self, graph: Graph) -> set[IRI]:
        """Take the exclusions that are about them alone, whose reasons are personal, out of the study's list."""
        stem = self.study.child("_exclude")
        for predicate, values in graph.facts.get(self.study, {}).items():
            if values[0] == stem.child("list", 0):
                rules = graph.members(values[0])
                theirs = {rule for rule in rules if self._alone_in(graph, rule)}
                for cell in (stem.child("list", index) for index in range(len(rules))):
                    del graph.facts[cell]
                graph.facts[self.study][predicate] = [graph.add_list(stem, [r for r in rules if r not in theirs])]
                return theirs
        return set()

    def _alone_in(self, graph: Graph, rule: IRI) -> bool:
        named = [
            value
            for subject, facts in graph.facts.items()
            if subject.startswith(f"{rule}/") and self._clause.search(subject) and "/_not" not in subject
            for value in (*facts.get(RDF.value, ()), *facts.get(RDF.first, ()))
            if type(value) is str and value != NOBODY
        ]
        return bool(named) and all(map(self.is_name, named))


def code_terms(roster: Roster) -> list[IRI]:
    """The properties of the study's columns of people, other than `participant`."""
    return [Vocabulary(roster.study, [], catalogue()).property(name) for name in sorted(roster.other_code_columns)]


def _words(names: set[str]) -> re.Pattern[str]:
    either = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    # A name is not part of a longer word, of a decimal number, or of a channel such as S1_D1.
    return re.compile(rf"(?<![^\W_])(?<!\d\.)(?!(?<=\d_)D\d)(?:{either})(?![^\W_]|\.\d|_D\d)")


def _under(subject: str, owners: set[IRI]) -> bool:
    """Whether the IRI is that of a part of one of `owners`."""
    parent = subject.rpartition("/")[0]
    while len(parent) > len(DATA):
        if parent in owners:
            return True
        parent = parent.rpartition("/")[0]
    return False


def _referred(referring: Iterable[Facts]) -> set[IRI]:
    return {value for facts in referring for values in facts.values() for value in values if type(value) is IRI}
