"""The steps and table columns that the installed ontologies define."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import import_module
from inspect import signature
from typing import Any

from kr.errors import Place, Refusal, unknown
from kr.ontology import plugins
from kr.ontology.files import ontology
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.ontology.plugins import Origin, Plugin
from kr.ontology.shape_vetting import vet_shapes
from kr.ontology.shapes import Shape
from kr.terms import DCTERMS, IRI, KR, RDF, RDFS, SH, SKOS

# What an analysis file, or a recorded plan, says of a step beside its parameters.
_RESERVED_KEYS = ("use", "from", "tests", "waive", "because", "vary")
_RESERVED_PATHS = (KR.name, KR.position, KR.variant, KR["from"], KR.tests, KR.waive, KR.run, KR.inPlan, KR.study)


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
    yields_to_study: bool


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
        link = self.graph.need(self.node, KR.implementedBy)
        function = self.plugin.function(link) if self.plugin else _imported(link)
        if driver := self._get(KR.calledThrough):
            function = _imported(driver)(function)
        if self.plugin:
            self._require_callable(function, self.plugin)
        return function

    def _require_callable(self, function: Callable[..., Any], plugin: Plugin) -> None:
        """A function names its inputs, and whichever of the step's other arguments it needs."""
        named = signature(function).parameters
        takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in named.values())
        inputs = [port.name for port in self.inputs]
        passed = [name for name in self.arguments if takes_any or name in named or name in inputs]
        try:
            signature(function).bind(**dict.fromkeys(passed))
        except TypeError as error:
            cause = f"The function of {self.name} can take {', '.join(self.arguments)}: {error}."
            raise Refusal(cause, file=plugin.file) from None

    @property
    def arguments(self) -> list[str]:
        """What the function may take; it is given those that it names. The engine itself applies `where`."""
        names = [*(port.name for port in self.inputs), *self.fields, *self.facts]
        return [name for name in dict.fromkeys(names) if name != "where"]


def _imported(link: str) -> Any:
    module, _, name = link.partition(":")
    return getattr(import_module(module), name)


class Catalogue:
    """Built from installed ontologies alone: a data file can never point kr at code."""

    def __init__(self, graph: Graph, added: Sequence[Plugin] = ()) -> None:
        self.graph, self.plugins = graph, tuple(added)
        self.types = {node: StepType(graph, node) for node in [*graph.subjects(KR.implementedBy), KR.Skip]}
        self.steps = {step.name: step for step in self.types.values() if step.name}
        for plugin in added:
            try:
                self._admit(plugin)
            except Refusal as refusal:
                refusal.file = plugin.file
                raise

    def _admit(self, plugin: Plugin) -> None:
        stated = plugin.graph()
        for node in stated.subjects(KR.implementedBy):
            if not stated.one(node, SKOS.notation):
                raise Refusal(f"<{node}> needs a skos:notation, which is its name after `use:`.")
            if stated.one(node, SKOS.notation) in self.steps:
                raise Refusal(
                    f"There is already a step {stated.one(node, SKOS.notation)}. Give it a name that no other step has."
                )
        if taken := [term for term in stated.facts if term in self.graph.facts]:
            raise Refusal(
                f"It makes statements about <{taken[0]}>, which is already defined. Use a namespace of your own."
            )
        self.graph.facts |= stated.facts
        vet_shapes(stated, self.graph)
        for node in stated.subjects(KR.implementedBy):
            step = self.types[node] = StepType(self.graph, node, plugin)
            if step.name in self.steps:
                raise Refusal(f"<{node}> needs a skos:notation that no other step has.")
            if KR.Step not in step.lineage or not step.inputs or not step.outputs:
                raise Refusal(f"{step.name} must be a subclass of kr:SignalStep or kr:TableStep, with a kr:gives.")
            for key, field in step.fields.items():
                if key in _RESERVED_KEYS or field.path in _RESERVED_PATHS:
                    raise Refusal(
                        f"kr itself uses the word `{key}` of every step. Rename that parameter of {step.name}."
                    )
            self.steps[step.name] = step

    def step(self, name: str, at: Place = ()) -> StepType:
        if name not in self.steps:
            raise unknown("step", name, sorted(self.steps), at)
        return self.steps[name]

    def shape(self, kind: IRI) -> Shape:
        return Shape(self.graph, kind)

    def reads_signal(self, step: StepType) -> bool:
        """Such a step runs once for each recording."""
        return any(self.is_a(main.kinds[0], KR.Signal) for main in step.inputs[:1])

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
                    terms={graph.one(value, SKOS.notation) or graph.need(value, RDFS.label): value for value in values},
                    yields_to_study=graph.one(node, KR.yieldsToStudy, False),
                )
            )
        return {column.name: column for column in sorted(found, key=lambda column: column.order)}

    @cached_property
    def words(self) -> dict[IRI, str]:
        """What tables call the terms that stand in their cells."""
        return {term: word for column in self.columns.values() for word, term in column.terms.items()}

    @cache  # noqa: B019 (a catalogue lives as long as the process)
    def columns_with(self, *roles: IRI) -> tuple[str, ...]:
        return tuple(name for name, column in self.columns.items() if set(roles) & set(column.roles))


@lru_cache(maxsize=16)
def _with(added: tuple[Plugin, ...]) -> Catalogue:
    graph = Graph()
    graph.facts = dict(ontology().facts)
    return Catalogue(graph, added)


def catalogue(named: Sequence[Origin] = ()) -> Catalogue:
    """kr's own steps, and those of the installed and the `named` plug-ins as their code is now."""
    return _with(tuple(map(plugins.read, dict.fromkeys([*plugins.installed(), *named]))))
