"""Tells whether an answer has anything of single participants, by asking the query again with each one left out.

No reading of the query's text could tell: its variables may have any names, and its paths may pass through a person
without naming them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

import pyoxigraph as ox

from kr.query.sparql import evaluate
from kr.store.erasure.roster import key_of
from kr.terms import DATA, IRI, KR, RDF, RDFS, XSD
from kr.values.people import possible_people_column

_OWNED = re.compile(rf"({re.escape(DATA)}/study/[^/]+)/(?:participant|recording|visit|series)/([^/]+)")
Person = tuple[str, str]  # their study's IRI, and their name as it is joined on
Answer = Counter[tuple[object, ...]]


def _person_at(iri: str) -> Person | None:
    match = _OWNED.match(iri)
    return (match[1], key_of(unquote(match[2]).partition("/")[0])) if match else None


def _links(view: ox.Store) -> set[str]:
    """The properties that say whose a thing is. That of a column such as `subject` has the heading as its label."""
    labels = view.quads_for_pattern(None, ox.NamedNode(RDFS.label), None)
    headings = ((term.value, heading.value) for term, _, heading, _ in labels if term.value.startswith(KR[""]))
    return {KR.participant, KR.recording, *(term for term, heading in headings if possible_people_column([heading]))}


def _owners(view: ox.Store) -> dict[str, Person]:
    """The person of each result, execution, exclusion and raw file that has one."""
    owners: dict[str, Person] = {}
    for link in _links(view):
        for subject, _, value, _ in view.quads_for_pattern(None, ox.NamedNode(link), None):
            if person := _person_at(value.value):
                owners[subject.value] = person
            elif isinstance(value, ox.Literal):
                for study in view.quads_for_pattern(subject, ox.NamedNode(KR.study), None):
                    owners[subject.value] = study.object.value, key_of(value.value)  # type: ignore[union-attr]
    for holder, _, file, _ in view.quads_for_pattern(None, ox.NamedNode(KR.hasFile), None):
        if person := _person_at(holder.value):
            owners[file.value] = person
    return owners


def _sorted_by_person(view: ox.Store, skipped_study: IRI) -> tuple[ox.Store, dict[Person, list[ox.Quad]]]:
    """The facts that are nobody's, and each person's own."""
    owners, common = _owners(view), ox.Store()
    personal: dict[Person, list[ox.Quad]] = {}

    def owner(term: object) -> Person | None:
        if not isinstance(term, ox.NamedNode):
            return None
        execution = re.match(r".*/on/[^/]+", term.value)
        return owners.get(execution[0] if execution else term.value) or _person_at(term.value)

    for quad in view:
        person = owner(quad.subject) or owner(quad.object)
        if person and person[0] != skipped_study:
            personal.setdefault(person, []).append(quad)
        else:
            common.add(quad)
    return common, personal


def _answer(view: ox.Store, query: str) -> Answer:
    return Counter(tuple(row) for row in evaluate(view, query))


@contextmanager
def _with(view: ox.Store, quads: list[ox.Quad]) -> Iterator[None]:
    view.extend(quads)
    yield
    for quad in quads:
        view.remove(quad)


def _mentions(answer: Answer, name: str) -> int:
    word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
    cells = (cell for row in answer.elements() for cell in row if isinstance(cell, ox.Literal))
    return sum(len(word.findall(cell.value)) for cell in cells if cell.datatype.value in (XSD.string, RDF.langString))


def tells_of_one_person(view: ox.Store, query: str, skipped_study: IRI) -> bool:
    """Whether a SELECT query's answer has a row, a value or a name that is one participant's.

    A count or a mean over several is not. The query must have been answered in a worker, which shows that it is safe.
    """
    whole = _answer(view, query)
    working, personal = _sorted_by_person(view, skipped_study)
    if _answer(working, query) == whole:
        return False
    alone: dict[Person, Answer] = {}
    for person, quads in personal.items():
        with _with(working, quads):
            alone[person] = _answer(working, query)
    working.extend(quad for quads in personal.values() for quad in quads)
    for person, quads in personal.items():
        for quad in quads:
            working.remove(quad)
        without = _answer(working, query)
        working.extend(quads)
        lost_a_row = without.total() < whole.total()
        gave_a_row_alone = bool((whole - without) & alone[person])
        gave_their_name = _mentions(without, person[1]) < _mentions(whole, person[1])
        if lost_a_row or gave_a_row_alone or gave_their_name:
            return True
    return False
