"""States each participant's age, sex, handedness and diagnosis in terms that studies share."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from kr.annotation.dictionaries import age_heading
from kr.annotation.inventory import Inventory
from kr.errors import Refusal, listing, unknown
from kr.ontology.graph import Graph
from kr.ontology.lookup import folded
from kr.readers.bids.metadata import ColumnMeaning, Level
from kr.readers.sidecars import marker_text
from kr.terms import IRI, KR, RDFS, SKOS
from kr.values.missing import is_missing

_OLDEST_YEARS = 122
_SNOMED = "http://purl.bioontology.org/ontology/SNOMEDCT/"  # as Neurobagel expands its prefix
_WITHHELD = {"u", "unknown", "undisclosed", "notreported", "prefernottosay", "missing", "na"}
_NO_DIAGNOSES = {"yes", "no", "true", "false", "none", "other", "patient", "patients", "pat", "case"}
_NEGATIONS = {"not", "non", "no", "or", "to"}


@dataclass(frozen=True)
class _Column:
    """A column of covariates. `cells` are by participant, and `variable` is what the study file says of it."""

    name: str
    cells: dict[IRI, Any]
    meaning: ColumnMeaning
    variable: dict[str, Any]


def add_traits(graph: Graph, inventory: Inventory) -> None:
    study, ontology = inventory.study, inventory.study.catalogue.graph
    columns = _columns(graph, inventory)
    _check_variables(inventory, columns)
    _add_ages(graph, inventory, columns)
    for trait in ontology.instances(KR.Trait):
        kind = ontology.one(trait, KR.valuesFrom)
        candidates = list(_columns_about(trait, columns, inventory)) if kind else []
        for column in candidates:
            terms = _Decoder(inventory, kind, column).terms()
            for person, cell in column.cells.items():
                graph.add(person, ontology.need(trait, KR.statedBy), terms.get(marker_text(cell)))
            if terms:
                _note_column(graph, study.iri, trait, column.name)
            if terms and kind != KR.Diagnosis:  # a person may have several diagnoses
                break


def age_of(row: Mapping[str, Any], inventory: Inventory) -> float | None:
    """The age in years among a participant's or a recording's covariates, if it can be one."""
    column = age_heading(row)
    age = row.get(column)
    if column in inventory.placeholders or not isinstance(age, int | float) or not 0 <= age <= _OLDEST_YEARS:
        return None
    if age == 0:  # among adults, it stands for unknown
        ages = [age for table in inventory.tables.values() for age in table.get(column, ()) if isinstance(age, float)]
        return None if median([age for age in ages if not is_missing(age)] or [0]) > 5 else age
    return age


def _note_column(graph: Graph, study: IRI, trait: IRI, column: str) -> None:
    """An export that leaves the column behind must know what follows from it."""
    node = graph.describe(study.child("trait", column), None, None, {KR.isAbout: trait, KR.name: column})
    graph.add(study, KR.hasTraitColumn, node)


def _columns(graph: Graph, inventory: Inventory) -> dict[str, _Column]:
    study = inventory.study
    rows = {
        person: inventory.covariates.of_row({"participant": person.leaf})
        for person in graph.all(study.iri, KR.hasParticipant)
    }
    columns: dict[str, _Column] = {}
    for file in study.covariates:
        meanings = {name.strip().casefold(): meaning for name, meaning in inventory.meanings.get(file.path, {}).items()}
        headings = {reading.name: reading.heading for reading in file.readings}
        for name in (name for name in file.columns if name not in columns and name != "participant"):
            cells = {person: row[name] for person, row in rows.items() if not is_missing(row.get(name))}
            meaning = meanings.get(headings.get(name, name).casefold(), ColumnMeaning())
            columns[name] = _Column(name, cells, meaning, study.declared.get("variables", {}).get(name, {}))
    return columns


def _check_variables(inventory: Inventory, columns: dict[str, _Column]) -> None:
    for name, variable in inventory.study.declared.get("variables", {}).items():
        at = ("study", "variables", name)
        if "about" in variable and name not in columns:
            raise unknown("column of the participants' tables", name, columns, at)
        if "codes" in variable and not any(
            column.name == name
            for trait in inventory.study.catalogue.graph.subjects(KR.statedBy)
            if trait != KR.AgeTrait
            for column in _columns_about(trait, columns, inventory)
        ):
            raise Refusal("Say what the codes are `about`: sex, handedness or diagnosis.", at=(*at, "codes"))


def _add_ages(graph: Graph, inventory: Inventory, columns: dict[str, _Column]) -> None:
    study, column = inventory.study.iri, columns.get(age_heading(columns))
    if not column:
        return
    for person, cell in column.cells.items():
        graph.facts[person].pop(KR.age, None)
        if marker_text(cell) not in column.meaning.missing_values:
            graph.add(person, KR.age, age_of({column.name: cell}, inventory))
    if any(graph.one(person, KR.age) is not None for person in column.cells):
        _note_column(graph, study, KR.AgeTrait, column.name)
        if "unit" in column.variable:  # the column has been converted, and so has what is computed from it
            graph.facts[study.child("target", column.name)][KR.unit] = ["years"]


def _columns_about(trait: IRI, columns: dict[str, _Column], inventory: Inventory) -> Iterator[_Column]:
    """Those that the study file names, else those that a dictionary does, else those with a usual heading."""
    ontology, factors = inventory.study.catalogue.graph, inventory.study.declared.get("factors", {})
    stated = [column for column in columns.values() if column.variable.get("about") == ontology.one(trait, RDFS.label)]
    yield from stated
    others = [] if stated else [column for column in columns.values() if "about" not in column.variable]
    yield from (column for column in others if column.meaning.about in ontology.all(trait, KR.outsideCode))
    for heading in (*ontology.all(trait, RDFS.label), *ontology.all(trait, SKOS.altLabel)):
        for column in others:
            # The hand that someone was told to use is not the one that they prefer.
            is_assigned = factors.get(column.name, {}).get("role") == "manipulated"
            if folded(column.name) == folded(heading) and not column.meaning.about and not is_assigned:
                yield column


class _Decoder:
    """Finds the members of `kind` that a column's codes stand for. It never guesses what a number means."""

    def __init__(self, inventory: Inventory, kind: IRI, column: _Column) -> None:
        self.vocabulary, self.kind, self.column = inventory.terms, kind, column
        self.glossary = inventory.terms.glossary(kind)
        codes = dict.fromkeys(map(marker_text, column.cells.values()))
        self.codes = [
            code for code in codes if folded(code) not in _WITHHELD and code not in column.meaning.missing_values
        ]
        self.stated = {marker_text(code): name for code, name in column.variable.get("codes", {}).items()}

    def terms(self) -> dict[str, IRI]:
        meanings = {code: self._stated(code, name) for code, name in self.stated.items()}
        open_codes = [code for code in self.codes if code not in meanings]
        # Beside a letter that is not known, the known ones are in doubt: with H for hombre, M is mujer.
        trusts_letters = all(self.glossary.find(code) for code in open_codes if len(code) == 1 and code.isalpha())
        terms = {code: self._term(code, trusts_letters) for code in open_codes} | meanings
        if unread := sorted(code for code in open_codes if not terms[code]):
            name, label = self.column.name, self.glossary.label(self.kind)
            example = f'variables: {{{name}: {{about: {label}, codes: {{"{unread[0]}": …}}}}}}'
            self.vocabulary.warnings.append(
                f"Column '{name}' does not say which {label} is meant by {listing(unread, 4)}, and kr does not guess. "
                f"Add, say, `{example}`."
            )
        return {code: term for code, term in terms.items() if term}

    def _stated(self, code: str, name: str) -> IRI | None:
        if folded(name) in _WITHHELD:
            return None
        if self.kind == KR.Diagnosis:
            return self._diagnosis(Level(term_url=name)) or self.vocabulary.find_or_create(self.kind, name)
        return self.vocabulary.require(self.kind, name, ("study", "variables", self.column.name, "codes", code))

    def _term(self, code: str, trusts_letters: bool) -> IRI | None:
        level = self.column.meaning.level(code)
        if self.kind == KR.Diagnosis:
            return self._diagnosis(Level(level.description or code, level.term_url))
        term = self._by_outside_code(level.term_url) or self._described(level.description)
        is_plain = len(code) > 1 or (trusts_letters and not level.description) or not code.isascii()
        return term or (self.glossary.find(code) if is_plain else None)

    def _by_outside_code(self, url: str) -> IRI | None:
        for term in self.glossary.members if url else ():
            for code in self.vocabulary.graph.all(term, KR.outsideCode):
                if url == code or re.split("[/#_:]", url)[-1] == code.partition(":")[2]:
                    return term
        return None

    def _described(self, description: str) -> IRI | None:
        """The term that a level's description is or, as in "female participant", the only one that it names."""
        words = re.findall(r"\w{2,}", description.casefold())
        named = set() if _NEGATIONS.intersection(words) else set(filter(None, map(self.glossary.find, words)))
        return self.glossary.find(description) or (named.pop() if len(named) == 1 else None)

    def _diagnosis(self, level: Level) -> IRI | None:
        if known := self._by_outside_code(level.term_url):
            return known
        name, vocabulary = level.description, self.vocabulary
        prefix, _, rest = level.term_url.partition(":")
        url = _SNOMED + rest if prefix.lower() == "snomed" else level.term_url
        if term := vocabulary.loaded.iri(url):
            if name and term not in vocabulary.graph.facts and not any(vocabulary.loaded.with_ancestors([term])):
                vocabulary.state(term, RDFS.label, name)
            return vocabulary.find(KR.Diagnosis, term)
        if not re.search(r"[^\W\d]{2}", name) or folded(name) in _NO_DIAGNOSES:
            return None
        return vocabulary.find_or_create(KR.Diagnosis, name)
