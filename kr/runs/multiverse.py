"""A run's hypotheses across its universes."""

from typing import Any, TypedDict

from kr.errors import Refusal, unknown
from kr.ontology.graph import Graph
from kr.rows import Rows
from kr.runs.recorded import Evidence, RecordedRun, Stage
from kr.syntax.records import in_order
from kr.terms import IRI, KR, RDFS, SKOS

_STATISTICS = ("estimate", "ci_low", "ci_high", "p", "p_adjusted", "bayes_factor", "n", "unit")


class OptionSummary(TypedDict):
    """The universes that took one option: their mean z, their number, and the share that support the hypothesis."""

    option: str
    mean_z: float | None
    universes: int
    supported: float


class ChoiceSummary(TypedDict):
    choice: str
    influence: float | None
    options: list[OptionSummary]


class EstimateRange(TypedDict):
    """Over the universes whose estimates share a scale."""

    scale: str | None
    universes: int
    least: float
    median: float
    greatest: float


class Robustness(TypedDict):
    """How far one test of a hypothesis survives the choices. `reason` says why there is no joint test."""

    hypothesis: str
    step: str
    universes: int
    supported: float
    same_sign: float | None
    same_verdict: float
    mean_t: float | None
    joint_p: float | None
    arrangements: int | None
    reason: str | None
    ranges: list[EstimateRange]
    choices: list[ChoiceSummary]
    suspicions: list[str]
    iri: str


def specifications(run: RecordedRun, hypothesis: str | None = None) -> Rows:
    """Each hypothesis's result in every universe, the primary one first."""
    by_stage: dict[Stage, list[dict[str, Any]]] = {}
    for evidence in run.evidence:
        by_stage.setdefault(evidence.stage, []).append(_test(evidence))
    records = [
        {"universe": universe.name} | universe.choices | test
        for universe in run.all_universes
        for stage in universe.stages
        for test in by_stage.get(stage, [])
    ]
    if not records:
        raise Refusal(f"Run {run.id} tests no hypothesis. Give the study `hypotheses`, and a step `tests: all`.")
    tested = dict.fromkeys(evidence.name for evidence in run.evidence)
    if hypothesis and hypothesis not in tested:
        raise unknown("tested hypothesis", hypothesis, tested)
    choices = [choice for universe in run.all_universes for choice in universe.choices]
    statistics = [name for name in _STATISTICS if any(name in record for record in records)]
    columns = dict.fromkeys(["hypothesis", "step", "universe", *choices, *statistics, "verdict", "scale", "result"])
    return Rows.of((record for record in records if hypothesis in (None, record["hypothesis"])), list(columns))


def _test(evidence: Evidence) -> dict[str, Any]:
    stage, result = evidence.stage, evidence.result
    scale = stage.run.graph.one(stage.iri, KR.scale)
    test = {"hypothesis": evidence.name, "step": stage.name, "verdict": evidence.word, "scale": scale}
    if not result:
        return test
    statistics = {name: result.cell(name) for name in _STATISTICS if name in result.output.columns}
    return test | statistics | {"result": result.iri}


def robustness(run: RecordedRun) -> list[Robustness]:
    """One summary for each test of a hypothesis, with the choices by falling influence."""
    graph, summaries = run.graph, []
    for node in graph.instances(KR.Robustness):
        choices = [_choice(graph, choice) for choice in graph.all(node, KR.hasInfluence)]
        summary = Robustness(
            hypothesis=graph.one(node, RDFS.label),
            step=graph.one(node, KR.name),
            universes=graph.one(node, KR.universeCount),
            supported=graph.one(node, KR.supportedShare),
            same_sign=graph.one(node, KR.signAgreement),
            same_verdict=graph.one(node, KR.verdictAgreement),
            mean_t=graph.one(node, KR.meanT),
            joint_p=graph.one(node, KR.jointPValue),
            arrangements=graph.one(node, KR.arrangements),
            reason=graph.one(node, KR.reason),
            ranges=[_range(graph, scale) for scale in in_order(graph, graph.all(node, KR.hasRange))],
            choices=sorted(choices, key=lambda choice: -(choice["influence"] or 0)),
            suspicions=[run.ontology.one(guard, SKOS.definition, guard) for guard in graph.all(node, KR.suspects)],
            iri=node,
        )
        summaries.append(summary)
    return summaries


def _choice(graph: Graph, node: IRI) -> ChoiceSummary:
    options = [
        OptionSummary(
            option=graph.one(option, KR.option),
            mean_z=graph.one(option, KR.meanZ),
            universes=graph.one(option, KR.universeCount),
            supported=graph.one(option, KR.supportedShare),
        )
        for option in in_order(graph, graph.all(node, KR.hasOption))
    ]
    return ChoiceSummary(choice=graph.one(node, KR.name), influence=graph.one(node, KR.influence), options=options)


def _range(graph: Graph, node: IRI) -> EstimateRange:
    return EstimateRange(
        scale=graph.one(node, KR.scale),
        universes=graph.one(node, KR.universeCount),
        least=graph.one(node, KR.least),
        median=graph.one(node, KR.median),
        greatest=graph.one(node, KR.greatest),
    )
