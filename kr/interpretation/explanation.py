"""Puts together what there is to say about a hypothesis, a result or a step."""

from dataclasses import dataclass, field
from typing import Any

from kr.interpretation.permitted import how_far, reading
from kr.interpretation.plausibility import plausibility
from kr.interpretation.result_text import finding, is_coefficient, origin, outcome, place
from kr.interpretation.robustness import robustness, standing, summary_of
from kr.interpretation.text import Text, counted, joined, quoted, say
from kr.interpretation.threats import broken_rules, rivals, threats
from kr.runs.facts import stated
from kr.runs.recorded import Evidence, Output, RecordedRun, Result, Stage
from kr.syntax.records import in_order
from kr.terms import IRI, KR, RDFS

_SHOWN_TESTS, _SHOWN_STATISTICS = 5, 12
_UNPLANNED = "A result on which no hypothesis was tested is exploratory."


@dataclass
class Explanation:
    """`verdict` is supported, contradicted, inconclusive or untested for a hypothesis, and otherwise None.

    `reading` names the wording that the design licenses. `topics` are the paragraphs by their headings.
    """

    name: str
    claim: str | None = None
    verdict: str | None = None
    result: str | None = None
    step: str | None = None
    reading: str | None = None
    topics: dict[str, Text] = field(default_factory=dict)

    @property
    def paragraphs(self) -> list[str]:
        return [str(text) for text in self.topics.values() if text]

    def traced(self) -> dict[str, Any]:
        """As plain data, with the source of each number."""
        about = {key: value for key, value in vars(self).items() if key != "topics"}
        return about | {"paragraphs": [{"topic": key} | text.traced() for key, text in self.topics.items() if text]}


def _cautions(stage: Stage) -> Text:
    run = stage.run
    warned = [] if len(stage.executions) > 1 else quoted(run.graph, stage.executions[0], KR.warning)
    return joined([broken_rules(run, stage.chain), *warned])


def of_result(result: Result, name: str) -> Explanation:
    stage, run = result.stage, result.stage.run
    universe = run.record.universe_name(stage.iri)
    aside = universe and say("This is not the primary universe, but that with {}.", universe)
    topics = {
        "Finding": joined([finding(result), outcome(result), origin(result), aside]),
        "Standing": say(_UNPLANNED),
        "Robustness": robustness(run, None),
        "Plausibility": plausibility(result),
        "Reading": how_far(result),
        "Cautions": _cautions(stage),
        "Open threats": threats(run, stage.chain),
    }
    return Explanation(name, None, None, str(result.iri), stage.name, run.label(reading(result)), topics)


def _claim(run: RecordedRun, hypothesis: IRI) -> Text:
    claim = joined(quoted(run.description, hypothesis, KR.claim))
    expected = run.declared["hypotheses"][hypothesis.leaf]["expect"]
    expects = say("a difference in either direction" if expected == "different" else "a {} result", expected)
    levels = run.declared["hypotheses"][hypothesis.leaf].get("levels") or []
    order = say(" for {} against {}", *levels) if len(levels) == 2 else None
    return say("The hypothesis {}{} expects {}{}.", hypothesis.leaf, claim and say(" (“{}”)", claim), expects, order)


def of_evidence(evidence: Evidence) -> Explanation:
    run, stage, node = evidence.stage.run, evidence.stage, evidence.iri
    hypothesis, verdict = evidence.hypothesis, evidence.word
    claim = run.description.one(hypothesis, KR.claim)
    judged = say("The evidence is inconclusive." if verdict == "inconclusive" else "It is {}.", verdict)
    opening = joined([_claim(run, hypothesis), judged, *quoted(run.graph, node, KR.reason)])
    if not (result := evidence.result):
        return Explanation(hypothesis.leaf, claim, verdict, None, stage.name, None, {"Finding": opening})
    said = of_result(result, hypothesis.leaf)
    said.claim, said.verdict = claim, verdict
    said.topics |= {
        "Finding": joined([opening, said.topics["Finding"]]),
        "Standing": standing(run, node),
        "Robustness": robustness(run, summary_of(run, hypothesis, stage)),
        "Reading": joined([how_far(result, claimed=bool(claim)), rivals(run, hypothesis, stage)]),
    }
    return said


def of_hypotheses(run: RecordedRun) -> list[Explanation]:
    """One for each piece of evidence in the primary universe, and one for each hypothesis that has none."""
    found = []
    for hypothesis in in_order(run.description, run.description.all(run.study_iri, KR.hasHypothesis)):
        own = [
            of_evidence(evidence)
            for stage in run.primary
            for evidence in run.evidence
            if evidence.stage is stage and evidence.hypothesis == hypothesis
        ]
        untested = joined([_claim(run, hypothesis), say("No step of this run tested it.")])
        name, claim = run.description.need(hypothesis, RDFS.label), run.description.one(hypothesis, KR.claim)
        found += own or [Explanation(name, claim, "untested", topics={"Finding": untested})]
    return found


def _tally(stage: Stage, tests: list[Result]) -> Text:
    if len(tests) == 1:
        return Text()
    hits = [each for each in tests if each.found]
    count = counted([each.iri for each in tests], tests[0].output.iri, KR.pValue, "test")
    passed = counted([each.iri for each in hits], tests[0].output.iri, KR.adjustedPValue) if hits else say("none")
    passed = say("all") if len(hits) == len(tests) > 1 else passed
    if stage.is_a(KR.BayesianTest):
        return say("Of {}, {} had a Bayes factor that favours a difference.", count, passed)
    return say("Of {}, {} {} significant at α = {}.", count, passed, say("were" if hits[1:] else "was"), stage.alpha)


def of_step(stage: Stage, output: Output | None = None) -> Explanation:
    """A step's table as a whole: its strongest results if it has many."""
    run, output = stage.run, output or stage.outputs.get("summary") or next(iter(stage.outputs.values()))
    rows = output.results() if output.has_results else []
    if len(rows) == 1:
        return of_result(rows[0], stage.name)
    tests = [each for each in rows if "p_adjusted" in each.cells]
    table = output.address
    size = say(
        "Its table has {} rows, which `kr results {}` prints.", stated(run.graph, output.iri, KR.rowCount), table
    )
    if rows and "selected" in output.columns:
        rows = [each for each in rows if each.cells.get("selected")]
    if not rows or (
        not tests and ((len(rows) > _SHOWN_STATISTICS and "term" not in rows[0].cells) or len(stage.executions) > 1)
    ):
        said = say("Step {} ({}) tests nothing. {}", stage.name, stage.label, size)
        return Explanation(stage.name, step=stage.name, topics={"Finding": said})
    ranked = sorted(tests, key=lambda each: (not each.found, each.p, each.cells.get("p"), each.row))
    if len(rows) <= _SHOWN_STATISTICS:
        shown, lead = rows, None
    elif tests:
        shown, lead = ranked[:_SHOWN_TESTS], say("Those with the smallest p follow; being selected, they overstate.")
    else:
        shown, lead = rows[:_SHOWN_STATISTICS], say("The first rows follow.")
    best = ranked[0] if ranked else next((each for each in rows if is_coefficient(each)), rows[0])
    missed = len(tests) > 1 and any(each.found is False for each in tests)
    readings: dict[tuple[IRI, bool], list[Result]] = {}
    for each in [each for each in shown if each in tests or is_coefficient(each)] or [best]:
        interpretation = reading(each)
        readings.setdefault(
            (interpretation, bool(each.found and run.ontology.one(interpretation, KR.isCausal))), []
        ).append(each)
    checked = plausibility(best) if best.found else None
    topics = {
        "Finding": joined(
            [
                origin(best, several=True),
                _tally(stage, tests) if tests else None,
                say("A test that is not significant does not show that its null hypothesis is true.")
                if missed
                else None,
                lead,
                *(
                    joined([finding(each, before), outcome(each) if tests == [each] else None])
                    for each, before in zip(shown, [None, *shown], strict=False)
                ),
                size if len(shown) < len(rows) else None,
            ]
        ),
        "Standing": say(_UNPLANNED),
        "Robustness": robustness(run, None),
        "Plausibility": say("Take the result with the smallest p ({}). {}", place(best), checked)
        if checked
        else Text(),
        "Reading": joined(how_far(*own) for own in readings.values()),
        "Cautions": _cautions(stage),
        "Open threats": threats(run, stage.chain),
    }
    return Explanation(stage.name, step=stage.name, reading=run.label(reading(best)), topics=topics)


def of_run(run: RecordedRun) -> list[Explanation]:
    """The hypotheses, then each step that ends a line of the analysis and tests none."""
    read = {source for stage in run.primary for source, _ in stage.inputs}
    judging = {evidence.stage for evidence in run.evidence}
    others = [
        stage
        for stage in run.primary
        if stage.outputs and stage.inputs and stage not in judging and not stage.after(KR.ScalpSignal)
        if stage not in read or stage.is_a(KR.Inference)
    ]
    steps = [of_step(stage) for stage in others]
    # The run as a whole has one list of threats, where each step would have nearly the same.
    for each in steps:
        each.topics.pop("Open threats", None)
    if steps and not judging:
        steps[-1].topics["Open threats"] = threats(run, run.primary)
    hypotheses = of_hypotheses(run)
    return hypotheses + ([each for each in steps if each.reading or not judging])


def as_text(explanations: list[Explanation]) -> str:
    """A paragraph that holds for several results stands at the first."""
    blocks, seen = [], set()
    for each in explanations:
        heading = f"Hypothesis {each.name}: {each.verdict}" if each.verdict else f"Results of {each.name}"
        blocks.append(f"{heading}\n{'=' * len(heading)}")
        for topic, text in each.topics.items():
            if text:
                again = topic in ("Standing", "Robustness", "Open threats") and str(text) in seen
                blocks += [f"{topic}. As above." if again and each.verdict else "" if again else f"{topic}. {text}"]
                seen.add(str(text))
    return "\n\n".join(filter(None, blocks))
