"""A run's main result in a few sentences, also when nothing was found."""

from kr.interpretation.anatomy_text import whereabouts
from kr.interpretation.result_text import finding
from kr.interpretation.table_text import summarise
from kr.interpretation.text import Text, joined, listed, say
from kr.interpretation.wording import upstream
from kr.runs.qualifiers import qualifiers_of
from kr.runs.recorded import Evidence, RecordedRun, Stage
from kr.terms import KR


def _verdict(evidence: Evidence) -> Text:
    """With what qualifies it: its standing, a small sample, and how many universes support it."""
    result, qualifiers = evidence.result, str(qualifiers_of(evidence, is_outdated=False))
    opening = say("Hypothesis {}: {}{}.", evidence.name, say(evidence.word), qualifiers and say(" ({})", qualifiers))
    return joined([opening, finding(result), whereabouts(result)]) if result else opening


def _overview(stage: Stage) -> Text:
    table = stage.outputs.get("summary") or stage.main
    summary = summarise(table) if table else None
    return say("Step {} ({}): {}", stage.name, stage.label, summary.gist) if summary else Text()


def headline(run: RecordedRun) -> list[Text]:
    """Each verdict, then the last step that tests or models more than a hypothesis asked of it."""
    evidence = [test for stage in run.primary for test in run.primary_evidence if test.stage is stage]
    judging = {test.stage for test in evidence}
    read = {source for stage in run.primary for source in stage.reads}
    candidates = [
        stage
        for stage in reversed(run.primary)
        if stage.inputs and stage.main and not upstream(stage, KR.measuresScalp)
        if stage.is_a(KR.Inference) or stage not in read
        if stage not in judging or (stage.main.row_count > 1 and not run.graph.one(stage.step, KR.because))
    ]
    candidates.sort(key=lambda stage: (stage not in judging, not stage.is_a(KR.Inference)))
    overview = next(filter(None, map(_overview, candidates)), None)
    said = [*map(_verdict, evidence), *filter(None, [overview])]
    said = said or [say("This analysis tests nothing. Its tables and figures describe the data.")]
    untested = [name for name in run.described.hypotheses if name not in {test.name for test in evidence}]
    return [*said, say("Hypotheses that it leaves untested: {}.", listed(untested))] if untested else said
