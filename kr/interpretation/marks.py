"""The corrections by hand on which a run rests, as a sentence of its methods."""

from kr.interpretation.text import Text, counted, listed, say
from kr.runs.recorded import RecordedRun
from kr.terms import IRI, KR, PROV

_FATES = {"exclude": "excluded", "add": "added", "remove": "removed", "move": "moved", "relabel": "relabelled"}


def marks_made(run: RecordedRun) -> Text | None:
    """None if it read no marks."""
    graph = run.description
    readings = (execution for stage in run.primary if stage.is_source for execution in stage.executions)
    used = {entity for execution in readings for entity in run.graph.all(execution, PROV.used)}
    marks = [mark for mark in graph.instances(KR.Mark) if mark in used]
    if not marks:
        return None
    by_kind: dict[tuple[str, str], list[IRI]] = {}
    for mark in marks:
        action, is_timed = graph.need(mark, KR.markAction), graph.one(mark, KR.markedOnsetS) is not None
        noun = "event" if action != "exclude" else "span" if is_timed else "channel"
        by_kind.setdefault((noun, _FATES[action]), []).append(mark)
    deeds = (
        say("{} {} {}", counted(alike, run.study_iri, KR.marksTable, noun), "was" if len(alike) == 1 else "were", fate)
        for (noun, fate), alike in sorted(by_kind.items())
    )
    recordings = sorted({graph.need(mark, KR.recording) for mark in marks})
    return say("By hand, in {}, {}.", counted(recordings, run.study_iri, KR.hasRecording, "recording"), listed(deeds))
