"""An analysis: its YAML form, its RDF form, and the checked steps that both stand for."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

from kr.errors import Place, Refusal, unknown
from kr.ontology.catalogue import Catalogue, StepType
from kr.ontology.checking import check, check_fields, with_defaults
from kr.ontology.graph import Graph
from kr.syntax.records import in_order, read_fields, write_fields
from kr.terms import IRI, KR, RDF, RDFS

MAX_VARIANTS = 10_000


@dataclass(eq=False)
class Step:
    """One variant of one named step. `chosen` are the parameters that the analyst gave.

    `because` says in words why the step is there, and `rule` is the design rule that added it, if one did.
    """

    name: str
    position: int
    variant: int
    type: StepType
    parameters: dict[str, Any]
    chosen: list[str]
    source: str | None = None
    tests: list[str] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)
    iri: IRI = field(default_factory=IRI)
    waive: dict[str, str] = field(default_factory=dict)
    because: str | None = None
    rule: IRI | None = None

    @property
    def tests_all(self) -> bool:
        """Whether it tests every hypothesis whose comparison it makes, and not only those that it names."""
        return self.tests == ["all"]

    @property
    def at(self) -> Place:
        """Where the step stands in its file."""
        return (
            "analysis",
            "steps",
            self.name,
            *(("vary", self.choices[self.name]) if self.name in self.choices else ()),
        )


@dataclass
class Analysis:
    settings: dict[str, Any]
    steps: list[Step]

    @property
    def name(self) -> str:
        return self.settings["analysis"]


def _settings(stated: dict[str, Any], catalogue: Catalogue) -> dict[str, Any]:
    shape = catalogue.shape(KR.Plan)
    for key in stated:
        if key not in shape.fields:
            raise unknown("key", key, [*shape.fields, "steps"], ("analysis", key))
    return with_defaults(shape, check_fields(shape, stated, ("analysis",)), ("analysis",))


def resolve_step(step: Step, stated: dict[str, Any]) -> Step:
    """Check the step's parameters, and fill in the defaults."""
    if not step.name or "." in step.name or step.name == "study":
        raise Refusal("A step's name cannot be empty, be 'study' or hold a full stop.", at=step.at)
    for key in stated:
        if key not in step.type.fields:
            raise unknown(
                f"{step.type.name} parameter", key, [*step.type.fields, "from", "tests", "waive"], (*step.at, key)
            )
    step.parameters = with_defaults(step.type, check_fields(step.type, stated, step.at), step.at)
    return step


def from_data(data: dict[str, Any], catalogue: Catalogue) -> Analysis:
    """The analysis that a YAML file describes, with each `vary` written out as variants."""
    settings = _settings({key: value for key, value in data.items() if key != "steps"}, catalogue)
    if not isinstance(data.get("steps"), dict) or not data["steps"]:
        raise Refusal("An analysis needs `steps:`, with a line `NAME: {use: STEP}` for each.", at=("analysis", "steps"))
    steps = []
    for position, (name, body) in enumerate(data["steps"].items()):
        for variant, (choices, keys) in enumerate(_variants(name, body, ("analysis", "steps", name))):
            at = ("analysis", "steps", name, *(("vary", choices[name]) if name in choices else ()))
            if "use" not in keys:
                raise Refusal("Say which step this is with `use:`. `kr steps` lists them.", at=at)
            kind = catalogue.step(check(catalogue.shape(KR.Text), keys.pop("use"), (*at, "use")), (*at, "use"))
            source, tests, waive, because = (
                check(catalogue.shape(shape), keys.pop(key), (*at, key)) if key in keys else None
                for key, shape in (("from", KR.Text), ("tests", KR.Values), ("waive", KR.Waivers), ("because", KR.Text))
            )
            step = Step(name, position, variant, kind, {}, list(keys), source, tests or [], choices, waive=waive or {})
            step.because = because
            steps.append(resolve_step(step, keys))
    return Analysis(settings, steps)


def _variants(name: str, body: Any, at: Place) -> list[tuple[dict[str, str], dict[str, Any]]]:
    """Each combination of a step's alternatives, as its choices and its keys. The first is primary."""
    if not isinstance(body, dict):
        raise Refusal(
            f"A step is a map, such as `{name}: {{use: {body if isinstance(body, str) else 'STEP'}}}`.", at=at
        )
    if "vary" in body:
        options, shared = body["vary"], {key: value for key, value in body.items() if key != "vary"}
        if (
            not options
            or not isinstance(options, dict)
            or not all(isinstance(option, dict) for option in options.values())
        ):
            raise Refusal(
                "A step's `vary` maps names to steps: {tddr: {use: tddr}, none: {use: skip}}.", at=(*at, "vary")
            )
        return [
            ({name: label} | choices, keys)
            for label, option in options.items()
            for choices, keys in _variants(name, shared | option, (*at, "vary", label))
        ]
    varied = {key: value["vary"] for key, value in body.items() if isinstance(value, dict) and "vary" in value}
    count = 1
    for key, values in varied.items():
        if not values or not isinstance(values, list) or len(body[key]) > 1:
            raise Refusal("A parameter's `vary` is a list of values, and nothing else: {vary: [a, b]}.", at=(*at, key))
        if len({_label(value) for value in values}) < len(values):
            raise Refusal("`vary` lists the same value twice.", at=(*at, key))
        count *= len(values)
        if count > MAX_VARIANTS:
            raise Refusal(f"The step has more variants than the limit of {MAX_VARIANTS}.", at=at)
    combinations = (dict(zip(varied, values, strict=True)) for values in product(*varied.values()))
    return [
        ({f"{name}.{key}": _label(value) for key, value in combination.items()}, body | combination)
        for combination in combinations
    ]


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_label(entry)}" for key, entry in value.items()) + "}"
    return "[" + ", ".join(map(_label, value)) + "]" if isinstance(value, list) else str(value)


def write_plan(graph: Graph, run: IRI, analysis: Analysis, catalogue: Catalogue) -> IRI:
    """State the analysis as the plan of `run`. Each value stands once, so an edit to it changes what is computed."""
    plan = graph.describe(run.child("plan"), KR.Plan, analysis.name)
    write_fields(graph, plan, catalogue.shape(KR.Plan), analysis.settings)
    for step in analysis.steps:
        node = run.child("alt", "step", step.name, step.variant) if step.variant else run.child("step", step.name)
        facts = {KR.name: step.name, KR.position: step.position, KR.variant: step.variant, KR["from"]: step.source}
        facts |= {KR.because: step.because, KR.chosenByRule: step.rule}
        graph.describe(node, step.type.node, step.name, facts | {KR.inPlan: plan, KR.run: run, KR.tests: step.tests})
        write_fields(graph, node, step.type, step.parameters)
        write_fields(graph, node, catalogue.shape(KR.StepWaivers), {"waive": step.waive or None})
        for key, shape in step.type.fields.items():
            origin = KR.Chosen if key in step.chosen else KR.Default
            facts = {KR.name: key, KR.property: shape.path, KR.unit: shape.unit, KR.origin: origin}
            graph.add(node, KR.hasParameter, graph.describe(node.child("parameter", key), KR.Parameter, None, facts))
        for position, (question, option) in enumerate(step.choices.items()):
            facts = {KR.name: question, KR.option: option, KR.position: position}
            graph.add(node, KR.hasChoice, graph.describe(choice_iri(node, question), KR.Choice, None, facts))
    return plan


def choice_iri(step: IRI, question: str) -> IRI:
    return step.child("choice", question)


def read_plan(graph: Graph, plan: IRI, catalogue: Catalogue, strict: bool = False) -> Analysis:
    """The analysis that RDF states. Its steps are all that have a kr:position and a kr:inPlan."""
    settings = _settings(read_fields(graph, plan, catalogue.shape(KR.Plan), ("analysis",), strict), catalogue)
    steps = [_read_step(graph, node, catalogue, strict) for node in graph.subjects(KR.inPlan, plan)]
    if not steps:
        raise Refusal("The plan has no steps. Link each to it with kr:inPlan.", at=("analysis",))
    return Analysis(settings, sorted(steps, key=lambda step: (step.position, step.variant)))


def _read_step(graph: Graph, node: IRI, catalogue: Catalogue, strict: bool) -> Step:
    name = graph.one(node, KR.name) or graph.one(node, RDFS.label)
    position, variant = graph.one(node, KR.position), graph.one(node, KR.variant, 0)
    if not (isinstance(name, str) and isinstance(position, int) and isinstance(variant, int)):
        raise Refusal(f"The step <{node}> needs a kr:name and a whole number as its kr:position.", at=("analysis",))
    kind = _step_type(graph.all(node, RDF.type), catalogue, ("analysis", "steps", name))
    choices = {
        graph.need(choice, KR.name): graph.need(choice, KR.option)
        for choice in in_order(graph, graph.all(node, KR.hasChoice))
    }
    tests = sorted(graph.all(node, KR.tests))
    step = Step(name, position, variant, kind, {}, [], graph.one(node, KR["from"]), tests, choices, node)
    waivers = catalogue.shape(KR.StepWaivers)
    step.waive = check_fields(waivers, read_fields(graph, node, waivers, step.at), step.at).get("waive", {})
    step.because, step.rule = graph.one(node, KR.because), graph.one(node, KR.chosenByRule)
    reserved = {KR.name, KR.variant, KR["from"], KR.tests, KR.waive, KR.inPlan, KR.hasChoice}
    reserved |= {KR.because, KR.chosenByRule}
    parameters_only = Graph()
    parameters_only.facts = graph.facts | {node: {p: v for p, v in graph.facts[node].items() if p not in reserved}}
    stated_parameters = read_fields(parameters_only, node, kind, step.at, strict)
    if graph.one(node, KR.run):
        recorded = [graph.one(parameter, KR.name) for parameter in graph.all(node, KR.hasParameter)]
        stated_parameters = kind.former_values(recorded) | stated_parameters
    defaults = {
        graph.one(parameter, KR.name)
        for parameter in graph.all(node, KR.hasParameter)
        if graph.one(parameter, KR.origin) == KR.Default
    }
    step.chosen = [key for key in stated_parameters if key not in defaults]
    return resolve_step(step, stated_parameters)


def _step_type(classes: list[IRI], catalogue: Catalogue, at: Place) -> StepType:
    """The first of a node's classes that is an installed step."""
    for iri in classes:
        if iri in catalogue.types and catalogue.types[iri].name:
            return catalogue.types[iri]
    stated = classes[0] if classes else ""
    installed = [step_type.node.rpartition("#")[2] for step_type in catalogue.steps.values()]
    refusal = unknown("installed step class", stated.rpartition("#")[2], installed, at)
    if not stated.startswith(KR[""]):
        refusal.cause += " If it is a plug-in's, name its file with --plugin."
    raise refusal
