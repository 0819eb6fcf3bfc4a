"""How much is wrong with each recording, so that the worst can be looked at first."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from kr.errors import Refusal
from kr.planning.study import RecordingEntry
from kr.runs.exclusions import Exclusion
from kr.runs.recorded import RecordedRun
from kr.server.viewer.opened import Opened, Viewed
from kr.steps.signal.coupling import pulse_coupling
from kr.values.recording import Recording

WEAK_COUPLING = 0.5


@dataclass(frozen=True)
class Health:
    """`channels` and `trials` count the lost ones; before a run, the channels that show no pulse or are flagged.

    `bad_s` is the time that is bad in all channels, and `coupling` the median scalp coupling index.
    """

    remark: str = ""
    channels: int | None = None
    trials: int | None = None
    bad_s: float | None = None
    coupling: float | None = None

    @property
    def badness(self) -> tuple[float, ...]:
        return bool(self.remark), self.channels or 0, self.trials or 0, self.bad_s or 0, -(self.coupling or 0)


def health_of(opened: Opened, viewed: Viewed, measure: bool) -> dict[RecordingEntry, Health]:
    """A run has recorded it. Without one, every raw file must be read, which is done only to `measure`."""
    recordings = viewed.study.recordings
    if viewed.run:
        recorded = _in_run(viewed.run)
        return {recording: recorded.get(recording.name, Health("It is not in this run.")) for recording in recordings}
    health = {recording: Health("Its raw file is absent." if recording.absent else "") for recording in recordings}
    for recording in recordings if measure else ():
        try:
            health[recording] = opened.summary(viewed.study, recording, _of_raw)
        except Refusal as refusal:
            health[recording] = Health(refusal.cause)
    return health


def _covered_s(spans: list[tuple[float, float]]) -> float:
    total, reached = 0.0, -np.inf
    for start, stop in sorted(spans):
        total += max(0, stop - max(start, reached))
        reached = max(reached, stop)
    return total


def _in_run(run: RecordedRun) -> dict[str, Health]:
    by_recording: dict[str, list[Exclusion]] = {recording.name: [] for recording in run.described.recordings}
    for exclusion in run.left_out:
        if run.stage(exclusion.stage).per_recording:
            by_recording[exclusion.execution.leaf].append(exclusion)
    health = {}
    for name, exclusions in by_recording.items():
        distinct = {(lost.what, lost.keys.get(lost.what)) for lost in exclusions}
        counts = Counter(what for what, _ in distinct)
        whole = next((lost for lost in exclusions if lost.what in ("recording", "participant")), None)
        spans = [lost.keys for lost in exclusions if lost.what == "span" and "channel" not in lost.keys]
        bad_s = _covered_s([(span["from_s"], span["to_s"]) for span in spans])
        health[name] = Health(f"Left out. {whole.reason}" if whole else "", counts["channel"], counts["trial"], bad_s)
    return health


def _of_raw(signal: Recording) -> Health:
    coupling = pulse_coupling(signal)
    weak = () if coupling is None else np.array(signal.names)[coupling < WEAK_COUPLING].tolist()
    return Health(
        channels=len({*weak, *signal.flagged}),
        trials=sum(event.rejected for event in signal.events),
        bad_s=_covered_s([(span.start_s, span.stop_s) for span in signal.bad_spans if not span.channel]),
        coupling=None if coupling is None else float(np.median(coupling)),
    )
