"""Puts together what there is to say about a hypothesis, a result or a step."""

from dataclasses import dataclass, field
from typing import Any

from kr.hypotheses.matching import orientation
from kr.interpretation.anatomy_text import whereabouts
from kr.interpretation.cautions import cautions
from kr.interpretation.compared import significant_interactions
from kr.interpretation.comparison_text import place, subject
from kr.interpretation.permitted import permitted_interpretation, reading
from kr.interpretation.plausibility import plausibility
from kr.interpretation.result_text import conclusion, finding, origin, p_value
from kr.interpretation.robustness import robustness, standing, summary_of
from kr.interpretation.study_section import expectation
from kr.interpretation.table_text import TableSummary, further_tables, row_count, summarise
from kr.interpretation.text import Text, joined, quoted, say
from kr.interpretation.threats import rivals, threats
from kr.interpretation.wording import upstream
from kr.planning.hypothesis import Hypothesis
from kr.runs.recorded import Evidence, RecordedRun, Stage
from kr.runs.results import Output, Result
from kr.terms import KR

_UNPLANNED = "A result on which no hypothesis was tested is exploratory."
_SAID_ONCE = ("Standing", "Robustness", "Cautions", "Open threats")


@dataclass
class Explanation:
    """What kr says of a hypothesis, a result or a step.

    For a hypothesis, `verdict` is supported, contradicted, no effect, inconclusive or untested; otherwise it is None.
    `reading` names the interpretation that the design permits. `topics` are the paragraphs by their headings.
    `outdated` says why the run is, if it is.
    """

    name: str
    claim: str | None = None
    verdict: str | None = None
    result: str | None = None
    step: str | None = None
    reading: str | None = None
    topics: dict[str, Text] = field(default_factory=dict)
    outdated: str | None = None

    @property
    def paragraphs(self) -> list[str]:
        return [str(text) for text in self.topics.values() if text]

    def traced(self) -> dict[str, Any]:
        """As plain data, with the source of each number."""
        about = {key: value for key, value in vars(self).items() if key != "topics"}
        return about | {"paragraphs": [{"topic": key} | text.traced() for key, text in self.topics.items() if text]}


def _reading_label(result: Result) -> str:
    return result.stage.run.label(reading(result).interpretation)


def _dependence(result: Result) -> Text:
    """Warns that an average or a simple effect is not the whole story, where its model shows an interaction."""
    return joined(
        say("It depends on another predictor: {} is significant ({}).", subject(interaction), p_value(interaction))
        for interaction in significant_interactions(result)
    )


def of_result(result: Result, name: str) -> Explanation:
    """One row, under the heading `name`."""
    stage, run = result.stage, result.stage.run
    universe = run.record.universe_name(stage.iri)
    aside = universe and say("This is not the primary universe, but that with {}.", universe)
    topics = {
        "Finding": joined(
            [finding(result), conclusion(result), origin(result), whereabouts(result), _dependence(result), aside]
        ),
        "Standing": say(_UNPLANNED),
        "Robustness": robustness(run, None),
        "Plausibility": plausibility(result),
        "Reading": permitted_interpretation([result]),
        "Cautions": cautions(stage),
        "Open threats": threats(run, stage.chain),
    }
    return Explanation(name, result=str(result.iri), step=stage.name, reading=_reading_label(result), topics=topics)


def _claim(run: RecordedRun, hypothesis: Hypothesis) -> Text:
    claim = joined(quoted(run.description, run.named(KR.Hypothesis, hypothesis.name), KR.claim))
    return say(
        "The hypothesis {}{} expects {}.", hypothesis.name, claim and say(" (“{}”)", claim), expectation(hypothesis)
    )


def _reversal(hypothesis: Hypothesis, result: Result) -> Text:
    if result.comparison and "estimate" in result.cells and orientation(hypothesis, result.comparison) < 0:
        return say("The step compares the levels in the other order, so its sign is the reverse of the hypothesis's.")
    return Text()


def of_evidence(evidence: Evidence) -> Explanation:
    """One step's verdict on one hypothesis, with the row that decided it."""
    run, stage, result = evidence.stage.run, evidence.stage, evidence.result
    hypothesis = run.described.hypotheses[evidence.name]
    reasons = quoted(run.graph, evidence.iri, KR.reason)
    # A recorded reason says more than the verdict's own gloss would.
    meaning = None if reasons else say(run.ontology.one(evidence.verdict, KR.whenFound, ""))
    opening = joined([_claim(run, hypothesis), say(run.ontology.need(evidence.verdict, KR.wording)), meaning, *reasons])
    if not result:
        return Explanation(evidence.name, hypothesis.claim, evidence.word, step=stage.name, topics={"Finding": opening})
    explanation = of_result(result, evidence.name)
    explanation.claim, explanation.verdict = hypothesis.claim, evidence.word
    permitted = permitted_interpretation([result], has_claim=bool(hypothesis.claim))
    explanation.topics |= {
        "Finding": joined([opening, _reversal(hypothesis, result), explanation.topics["Finding"]]),
        "Standing": standing(run, evidence.iri),
        "Robustness": robustness(run, summary_of(run, evidence.hypothesis, stage)),
        "Reading": joined([permitted, rivals(run, evidence.hypothesis, stage)]),
    }
    return explanation


def of_hypotheses(run: RecordedRun) -> list[Explanation]:
    """One for each piece of evidence in the primary universe, and one for each hypothesis that has none."""
    in_step_order = [evidence for stage in run.primary for evidence in run.evidence if evidence.stage is stage]
    explanations = []
    for name, hypothesis in run.described.hypotheses.items():
        tested = [of_evidence(evidence) for evidence in in_step_order if evidence.name == name]
        untested = joined([_claim(run, hypothesis), say("No step of this run tested it.")])
        explanations += tested or [Explanation(name, hypothesis.claim, "untested", topics={"Finding": untested})]
    return explanations


def _best_plausibility(summary: TableSummary) -> Text:
    checks = plausibility(summary.best) if summary.best.found else None
    if not checks:
        return Text()
    if summary.is_clustered:  # a cluster's p does not say when the effect is
        where = place(summary.best, with_time=False)
        return say("Take the strongest cluster where its t is largest{}. {}", where and say(" ({})", where), checks)
    return say("Take the result with the smallest p ({}). {}", place(summary.best), checks)


def of_step(stage: Stage, output: Output | None = None) -> Explanation:
    """One table of a step or, by default, its main table with what its other tables of tests add."""
    run, table = stage.run, output or stage.outputs.get("summary") or next(iter(stage.outputs.values()))
    summary = summarise(table)
    if not summary:
        said = say("Step {} ({}) tests nothing. {}", stage.name, stage.label, row_count(table))
        return Explanation(stage.name, step=stage.name, topics={"Finding": said})
    further = [] if output else further_tables(table)
    if table.row_count == 1 and not further:
        return of_result(table.result(0), stage.name)
    topics = {
        "Finding": summary.text,
        **{f"Table {other.best.output.address}": other.text for other in further},
        "Standing": say(_UNPLANNED),
        "Robustness": robustness(run, None),
        "Plausibility": _best_plausibility(summary),
        "Reading": permitted_interpretation([row for part in (summary, *further) for row in part.effects]),
        "Cautions": cautions(stage),
        "Open threats": threats(run, stage.chain),
    }
    return Explanation(stage.name, step=stage.name, reading=_reading_label(summary.best), topics=topics)


def of_run(run: RecordedRun) -> list[Explanation]:
    """The hypotheses, then each step that ends a line of the analysis and tests none."""
    sources = {source for stage in run.primary for source in stage.reads}
    judging = {evidence.stage for evidence in run.evidence}
    steps = [
        of_step(stage)
        for stage in run.primary
        if stage.outputs and stage.inputs and stage not in judging and not upstream(stage, KR.measuresScalp)
        if stage not in sources or stage.is_a(KR.Inference)
    ]
    # The run as a whole has one list of threats, where each step would have nearly the same.
    for explanation in steps:
        explanation.topics.pop("Open threats", None)
    if steps and not judging:
        steps[-1].topics["Open threats"] = threats(run, run.primary)
    return of_hypotheses(run) + [explanation for explanation in steps if explanation.reading or not judging]


def as_text(explanations: list[Explanation]) -> str:
    """For a terminal. A paragraph that holds for several results is printed once, at the first."""
    blocks, printed = [], set()
    for explanation in explanations:
        name, verdict = explanation.name, explanation.verdict
        heading = f"Hypothesis {name}: {verdict}" if verdict else f"Results of {name}"
        blocks.append(f"{heading}\n{'=' * len(heading)}")
        for topic, text in explanation.topics.items():
            if not text:
                continue
            if topic not in _SAID_ONCE or str(text) not in printed:
                blocks.append(f"{topic}. {text}")
            elif verdict:
                blocks.append(f"{topic}. As above.")
            printed.add(str(text))
    return "\n\n".join(blocks)
