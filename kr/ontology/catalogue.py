"""The steps and table columns that the installed ontologies define."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from inspect import signature
from typing import Any

from kr.errors import Place, Refusal, unknown
from kr.ontology import plugins
from kr.ontology.files import ontology, parse
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.ontology.plugins import Plugin
from kr.ontology.shapes import Shape
from kr.terms import DCTERMS, IRI, KR, RDF, RDFS, SH, SKOS


@dataclass(frozen=True)
class Port:
    """A named input or output. An output with no kinds is of its input's kind. `node` has what else is said of it."""

    name: str
    kinds: tuple[IRI, ...]
    node: IRI


@dataclass(frozen=True)
class Column:
    """A column that the ontology knows."""

    name: str
    property: IRI
    roles: tuple[IRI, ...]
    order: int
    names_things: bool
    terms: dict[str, IRI]


@dataclass(frozen=True)
class StepType(Shape):
    """One block of the catalogue. Its `fields` are its parameters."""

    plugin: Plugin | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker loads the function for itself."""
        return {key: value for key, value in vars(self).items() if key != "function"}

    @cached_property
    def lineage(self) -> list[IRI]:
        return ancestors(self.graph, self.node)

    def inherited(self, predicate: IRI) -> list[Any]:
        """The values of the nearest class that states `predicate`."""
        return next((values for kind in self.lineage if (values := self.graph.all(kind, predicate))), [])

    def parameter(self, role: IRI) -> str | None:
        """The key of the parameter that has a role of ontologies/roles.ttl, if the step has one."""
        return self._keys_by_role.get(role)

    def setting(self, role: IRI, parameters: Mapping[str, Any], default: Any = None) -> Any:
        """The value in `parameters` of the parameter with that role, or `default` if there is none or it is unset."""
        value = parameters.get(self._keys_by_role.get(role, ""))
        return default if value is None else value

    @cached_property
    def _keys_by_role(self) -> dict[IRI, str]:
        keys: dict[IRI, str] = {}
        for key, field in self.fields.items():
            for role in self.graph.all(field.node, KR.parameterRole) or self.graph.subjects(KR.playedBy, field.path):
                keys.setdefault(role, key)
        return keys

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
        return [Port(self.graph.need(node, KR.name), tuple(self.graph.all(node, KR.kind)), node) for node in nodes]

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
        if not self.plugin:
            return getattr(import_module(module), name)
        try:
            function = getattr(self.plugin.module(module), name)
        except Exception as error:
            cause = f"The function {module}:{name} of {self.name} cannot be loaded: {type(error).__name__}: {error}"
            raise Refusal(cause, file=str(self.plugin.turtle)) from error
        named = signature(function).parameters
        inputs = [port.name for port in self.inputs]
        try:
            signature(function).bind(**{name: None for name in self.arguments if name in named or name in inputs})
        except TypeError as error:
            cause = f"The function of {self.name} must take {', '.join(self.arguments)}, or its input and some of the rest: {error}."
            raise Refusal(cause, file=str(self.plugin.turtle)) from None
        return function

    @property
    def arguments(self) -> list[str]:
        """What the function may take; it is given those that it names. The engine itself applies `where`."""
        names = [*(port.name for port in self.inputs), *self.fields, *self.facts]
        return [name for name in dict.fromkeys(names) if name != "where"]


class Catalogue:
    """Built from installed ontologies alone: a data file can never point kr at code."""

    def __init__(self, graph: Graph, added: Sequence[Plugin] = ()) -> None:
        self.graph, self.plugins = graph, tuple(added)
        self.types = {node: StepType(graph, node) for node in [*graph.subjects(KR.implementedBy), KR.Skip]}
        self.steps = {step.name: step for step in self.types.values() if step.name}
        for plugin in added:
            self._admit(plugin)

    def _admit(self, plugin: Plugin) -> None:
        own = Graph(parse(plugin.turtle))
        if taken := [term for term in own.facts if term in self.graph.facts]:
            cause = f"It makes statements about <{taken[0]}>, which is already defined. Use a namespace of your own."
            raise Refusal(cause, file=str(plugin.turtle))
        self.graph.facts |= own.facts
        for node in own.subjects(KR.implementedBy):
            step = self.types[node] = StepType(self.graph, node, plugin)
            if not step.name or step.name in self.steps:
                raise Refusal(f"<{node}> needs a skos:notation that no other step has.", file=str(plugin.turtle))
            if KR.Step not in step.lineage or not step.inputs or not step.outputs:
                cause = f"{step.name} must be a subclass of kr:SignalStep or kr:TableStep, with a kr:gives."
                raise Refusal(cause, file=str(plugin.turtle))
            self.steps[step.name] = step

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
def _installed() -> Catalogue:
    return _with(plugins.installed())


def _with(chosen: Sequence[Plugin]) -> Catalogue:
    graph = Graph()
    graph.facts = dict(ontology().facts)
    return Catalogue(graph, chosen)


def catalogue(named: Sequence[Plugin] = ()) -> Catalogue:
    """kr's own steps, those of installed plug-ins, and those of the `named` ones as their files are now."""
    return _with([*_installed().plugins, *named]) if named else _installed()
