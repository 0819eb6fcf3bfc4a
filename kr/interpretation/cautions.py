"""What a run warned of on the way to a result."""

from collections import defaultdict

from kr.interpretation.text import Text, counted, joined, quoted, say
from kr.interpretation.threats import broken_rules
from kr.runs.facts import Fact
from kr.runs.recorded import Stage
from kr.terms import KR

_MOST_OF_A_STEP = 3


def _warnings(stage: Stage) -> Text:
    """Each distinct one, those of most recordings first."""
    by_text: dict[str, list[Fact]] = defaultdict(list)
    for execution in sorted(stage.executions):
        for warning in quoted(stage.run.graph, execution, KR.warning):
            by_text[warning.text].append(warning)
    ranked = sorted(by_text.values(), key=len, reverse=True)
    shown = ranked[:_MOST_OF_A_STEP] if stage.per_recording else ranked
    source = say("Step {}", stage.name) if stage.inputs else say("Reading the data")
    said = []
    for alike in shown:
        executions = [warning.iri for warning in alike]
        where = counted(executions, stage.iri, KR.warning, "recording") if alike[1:] else executions[0].leaf
        said.append(say("{} warned{}: {}", source, say(" of {}", where) if stage.per_recording else None, alike[0]))
    if len(shown) < len(ranked):
        said.append(say("`kr methods --full --run {}` has its other warnings.", stage.run.id))
    return joined(said)


def cautions(stage: Stage) -> Text:
    """The rules broken and the warnings given by a step and by all that it rests on, and those about the whole run."""
    run = stage.run
    return joined(
        [broken_rules(run, stage.chain), *map(_warnings, stage.chain), *quoted(run.graph, run.iri, KR.warning)]
    )
