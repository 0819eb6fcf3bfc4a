"""The properties and terms that a study's tables have in RDF."""

import re
from collections.abc import Collection
from math import isnan
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.terms import IRI, KR, RDFS, SH, camel

if TYPE_CHECKING:
    from kr.values.packing import Columns

# Name, property and type. The type is one of packing.DTYPES.
Layout = list[tuple[str, IRI, str]]
_RESERVED = {KR.run, KR.study, KR.step, KR.output, KR.sha256, KR.name, KR.position, KR.testsComparison}


def clashing(columns: Collection[str], catalogue: Catalogue) -> set[str]:
    """Those of a study's own columns whose names kr uses for something else, such as `size` or `status`."""
    graph = catalogue.graph
    taken = {*graph.facts, *(graph.one(shape, SH.path) for shape in graph.subjects(SH.path))} - {KR.age}
    keys = {*catalogue.columns_with(KR.Source), *catalogue.columns_with(KR.Measured)}
    return {column for column in columns if column not in keys and _plain_property(column) in taken}


def _plain_property(column: str) -> IRI:
    return KR[quote(camel(column), safe="")]


def own_property(column: str) -> IRI:
    return IRI(_plain_property(column) + "Label")


class Vocabulary:
    """Turns the cells of one study's tables into RDF, and gathers the labels of the IRIs that it makes.

    The columns that stand `apart` get a property of their own, whatever their name.
    """

    def __init__(self, study: IRI, factors: list[str], catalogue: Catalogue, apart: Collection[str] = ()) -> None:
        self.study, self.catalogue, self.apart = study, catalogue, apart
        self.names = Graph()
        # A session or a task is the same thing whether or not the study makes a factor of it.
        keys = catalogue.columns_with(KR.Source, KR.Measured)
        self.factors = [name for name in factors if name not in keys or catalogue.columns[name].yields_to_study]

    @classmethod
    def of(cls, description: Graph, study: IRI, catalogue: Catalogue) -> "Vocabulary":
        """The one in which a stored description speaks of its participants, whichever terms kr had at the time."""
        people = description.all(study, KR.hasParticipant)
        used = {term for person in people for term in description.facts.get(person, ())}
        files = description.all(study, KR.hasCovariateFile)
        columns = {column for file in files for column in description.all(file, KR.hasColumn)}
        return cls(study, [], catalogue, {column for column in columns if own_property(column) in used})

    def property(self, column: str) -> IRI:
        """A column's property: the ontology's, or else one made from its name that clashes with none of kr's."""
        if column in self.catalogue.columns and column not in self.apart:
            return self.catalogue.columns[column].property
        term = _plain_property(column)
        is_taken = column in self.apart or term in _RESERVED or self.catalogue.graph.one(term, KR.columnName)
        if is_taken or not re.match("[a-z]", column):
            term = own_property(column)
        if term not in self.catalogue.graph.facts:
            self.names.facts[term] = {RDFS.label: [column]}
        return term

    def value(self, column: str, cell: Any) -> Any:
        """A cell as RDF: an IRI if it names a level or a thing such as a channel, and otherwise the cell itself."""
        declared = self.catalogue.columns.get(column)
        if not isinstance(cell, str) or not (column in self.factors or (declared and declared.names_things)):
            return cell
        if declared and cell in declared.terms and column not in self.factors:
            return declared.terms[cell]
        owner = (
            self.study.child("factor", column, "level")
            if column in self.factors
            else self.study.child(column.removesuffix("_2"))
        )
        iri = owner.child(cell)
        self.names.facts[iri] = {RDFS.label: [cell]}
        return iri

    def level(self, factor: str, level: str) -> IRI:
        """The node of a factor's level, also where its cells are plain text, as those of `run` are."""
        node = self.value(factor, level)
        if not isinstance(node, IRI):
            node = self.study.child("factor", factor, "level", level)
            self.names.facts[node] = {RDFS.label: [level]}
        return node

    def facts(self, keys: dict[str, Any]) -> dict[IRI, Any]:
        """A row's key columns as properties and values, without those that are NaN."""
        present = {column: cell for column, cell in keys.items() if not (isinstance(cell, float) and isnan(cell))}
        return {self.property(column): self.value(column, cell) for column, cell in present.items()}

    def layout(self, columns: "Columns") -> Layout:
        from kr.values.packing import type_of

        layout: Layout = []
        for name, column in columns.items():
            term = self.property(name)
            if term == KR.age and type_of(column) == "text":
                term = own_property(name)
            taken = any(term == other for _, other, _ in layout)
            layout.append((name, IRI(f"{term}{len(layout)}") if taken else term, type_of(column)))
        return layout


def rows_iri(stage: IRI, output: str) -> IRI:
    """The graph of an output's rows, which is also the stem of their IRIs."""
    return IRI("/rows/".join(stage.rsplit("/stage/", 1))).child(output)


def cell_of(value: Any, catalogue: Catalogue) -> Any:
    """The table cell that an RDF value stands for."""
    return (catalogue.words.get(value) or value.leaf) if isinstance(value, IRI) else value
