"""The steps and table columns that the installed ontologies define."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from kr.errors import Place, unknown
from kr.ontology.files import ontology
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.ontology.shapes import Shape
from kr.terms import DCTERMS, IRI, KR, RDF, RDFS, SH, SKOS


@dataclass(frozen=True)
class Port:
    """A named input or output. An output with no kinds is of its input's kind."""

    name: str
    kinds: tuple[IRI, ...]


@dataclass(frozen=True)
class Column:
    """A column that the ontology knows."""

    name: str
    property: IRI
    roles: tuple[IRI, ...]
    order: int
    names_things: bool
    terms: dict[str, IRI]


class StepType(Shape):
    """One block of the catalogue. Its `fields` are its parameters."""

    @cached_property
    def lineage(self) -> list[IRI]:
        return ancestors(self.graph, self.node)

    def inherited(self, predicate: IRI) -> list[Any]:
        """The values of the nearest class that states `predicate`."""
        return next((values for kind in self.lineage if (values := self.graph.all(kind, predicate))), [])

    @property
    def name(self) -> str:
        return self._get(SKOS.notation)

    @property
    def label(self) -> str:
        return self._get(RDFS.label)

    @property
    def definition(self) -> str:
        return self._get(SKOS.definition)

    @property
    def citation(self) -> str | None:
        return self._get(DCTERMS.bibliographicCitation)

    def _ports(self, predicate: IRI) -> list[Port]:
        nodes = sorted(self.inherited(predicate), key=lambda node: self.graph.one(node, SH.order, 0))
        return [Port(self.graph.need(node, KR.name), tuple(self.graph.all(node, KR.kind))) for node in nodes]

    @cached_property
    def inputs(self) -> list[Port]:
        """The first is what `from` feeds. Each other is fed by the parameter of its name."""
        return self._ports(KR.takes)

    @cached_property
    def outputs(self) -> list[Port]:
        """The first is what the next step reads."""
        return self._ports(KR.gives)

    @cached_property
    def facts(self) -> list[str]:
        """The study facts that the function is handed, by argument name."""
        nodes = {node for kind in self.lineage for node in self.graph.all(kind, KR.reads)}
        return sorted(self.graph.need(node, SKOS.notation) for node in nodes)

    @cached_property
    def function(self) -> Callable[..., Any]:
        module, _, name = self.graph.need(self.node, KR.implementedBy).partition(":")
        return getattr(import_module(module), name)


class Catalogue:
    """Built from installed ontologies alone: a data file can never point kr at code."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.types = {node: StepType(graph, node) for node in [*graph.subjects(KR.implementedBy), KR.Skip]}
        self.steps = {step.name: step for step in self.types.values() if step.name}

    def step(self, name: str, at: Place = ()) -> StepType:
        if name not in self.steps:
            raise unknown("step", name, sorted(self.steps), at)
        return self.steps[name]

    def shape(self, kind: IRI) -> Shape:
        return Shape(self.graph, kind)

    def is_a(self, kind: IRI, parent: IRI) -> bool:
        return parent in ancestors(self.graph, kind)

    def label(self, term: IRI) -> str:
        return self.graph.one(term, RDFS.label, term)

    @cached_property
    def signal_kinds(self) -> dict[str, IRI]:
        """The class of a signal, by its `quantity`."""
        return {self.graph.need(kind, SKOS.notation): kind for kind in self.graph.subjects(RDFS.subClassOf, KR.Signal)}

    @cached_property
    def columns(self) -> dict[str, Column]:
        """By name, in the order in which tables show them."""
        graph, found = self.graph, []
        for node in graph.subjects(KR.columnName):
            values = graph.instances(kind) if (kind := graph.one(node, KR.valuesFrom)) else []
            found.append(
                Column(
                    name=graph.one(node, KR.columnName),
                    property=node,
                    roles=tuple(graph.all(node, KR.columnRole)),
                    order=graph.one(node, SH.order),
                    names_things=any(kind.endswith("#ObjectProperty") for kind in graph.all(node, RDF.type)),
                    terms={graph.need(value, SKOS.notation): value for value in values},
                )
            )
        return {column.name: column for column in sorted(found, key=lambda column: column.order)}

    @cache  # noqa: B019 (a catalogue lives as long as the process)
    def columns_with(self, *roles: IRI) -> tuple[str, ...]:
        return tuple(name for name, column in self.columns.items() if set(roles) & set(column.roles))


@cache
def catalogue() -> Catalogue:
    return Catalogue(ontology())
