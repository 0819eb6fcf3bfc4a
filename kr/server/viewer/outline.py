"""All that the viewer draws of a recording but its samples: channels, events and bad spans, each with its reasons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kr.errors import Refusal
from kr.planning.study import RecordingEntry, Study
from kr.report.layout import flatten
from kr.runs.exclusions import Exclusion
from kr.runs.recorded import RecordedRun
from kr.server.viewer.layers import clock_start_s
from kr.steps.signal.intake import label_recording, whole_exclusions
from kr.values.marks import Mark
from kr.values.recording import Channel, Event, Recording


class Outline:
    """On the clock of the raw file. `notices` are what concerns the recording as a whole."""

    def __init__(self, signal: Recording, start_s: float) -> None:
        self.signal = signal
        self.last_s = start_s + (signal.samples - 1) / signal.sampling_rate
        self.events = [replace(event, onset_s=event.onset_s + start_s) for event in signal.events]
        self.notices: list[str] = []
        self.spans: list[dict[str, Any]] = []
        self.of_channel: dict[str, list[str]] = {}
        self.of_trial: dict[int, list[str]] = {}

    def apply_study(
        self, study: Study, recording: RecordingEntry, attributes: dict[str, Any], marks: Sequence[Mark]
    ) -> None:
        """What reading would make of the raw signal, were the study run now."""
        self.notices += [str(doubt) for doubt in self.signal.doubts.values()]
        self.notices += [
            f"The study leaves it out. {whole.reason}" for whole in whole_exclusions(attributes, study.exclude)
        ]
        # The rules that leave out all of it would otherwise strike out each trial.
        rules = [rule for rule in study.exclude if not whole_exclusions(attributes, [rule])]
        undoubted = replace(self.signal, doubts={})
        try:
            outcome = label_recording(
                undoubted, attributes=attributes, conditions=study.conditions, exclude=rules, marks=marks
            )
        except Refusal as refusal:
            self.notices.append(f"A run would refuse {recording.name}. {refusal.cause}")
            return
        self.events = list(outcome.outputs["signal"].events)
        self.notices += outcome.warnings
        for exclusion in outcome.exclusions:
            self._leave_out(exclusion.what, exclusion.keys, f"{exclusion.reason} ({exclusion.rule})")

    def apply_run(self, run: RecordedRun, recording: str, with_reading: bool, with_trials: bool) -> None:
        """What its steps left out. Trials are found by number, so they count only while the events are the run's."""
        for exclusion in run.left_out:
            stage = run.stage(exclusion.stage)
            if exclusion.what == "trial" and not with_trials:
                continue
            if stage.per_recording and exclusion.execution.leaf == recording and (with_reading or not stage.is_source):
                start_s = clock_start_s(stage.reads[0], recording) if stage.reads else 0
                self._leave_out(exclusion.what, exclusion.keys, _reason(exclusion, stage.is_source), start_s)

    def _leave_out(self, what: str, keys: dict[str, Any], reason: str, start_s: float = 0) -> None:
        if what == "span":
            start, stop = (start_s + keys[end] for end in ("from_s", "to_s"))
            self.spans.append({"start": start, "stop": stop, "channel": keys.get("channel"), "reason": reason})
        elif what == "channel":
            self.of_channel.setdefault(keys["channel"], []).append(reason)
        elif what == "trial" and "trial" in keys:
            where = f"In {keys['channel']}: " if "channel" in keys else ""
            self.of_trial.setdefault(int(keys["trial"]), []).append(where + reason)
        elif what in ("recording", "participant"):
            self.notices.append(f"The run left it out. {reason}")

    def plain(self) -> dict[str, Any]:
        channels = self.signal.channels
        return {
            "last": self.last_s,
            "rate": self.signal.sampling_rate,
            "channels": [
                {
                    "name": channel.name,
                    "distance": channel.distance_mm if np.isfinite(channel.distance_mm or 0) else None,
                    "ends": ends,
                    "excluded": self.of_channel.get(channel.name, []),
                }
                for channel, ends in zip(channels, _ends(channels), strict=True)
            ],
            "events": list(map(self._event, self.events)),
            "spans": self.spans,
            "notices": self.notices,
        }

    def _event(self, event: Event) -> dict[str, Any]:
        return {
            "onset": event.onset_s,
            "duration": event.duration_s,
            "marker": event.marker,
            "trial": event.trial,
            "condition": event.condition or event.marker,
            "ignored": event.role == "ignored",
            "struck": event.is_excluded,
            "excluded": self.of_trial.get(event.trial, []),
        }


def _reason(exclusion: Exclusion, at_reading: bool) -> str:
    measured = "" if exclusion.observed is None else f": {exclusion.observed:.3g}"
    limit = "" if exclusion.threshold is None else f", limit {exclusion.threshold:g}"
    return f"{exclusion.reason} ({exclusion.rule if at_reading else f'step {exclusion.step}'}{measured}{limit})"


def _ends(channels: Sequence[Channel]) -> list[Any]:
    """Each channel's source and detector on the page, or None if it has no place."""
    pairs = ((channel.source_position, channel.detector_position) for channel in channels)
    points = np.array([[end or (np.nan,) * 3 for end in pair] for pair in pairs], dtype=float)
    placed = np.isfinite(points).all(axis=(1, 2))
    if not placed.any() or not np.ptp(points[placed], axis=(0, 1)).any():
        return [None] * len(channels)
    flat = iter(flatten(points[placed].reshape(-1, 3))[0].reshape(-1, 2, 2).round(2).tolist())
    return [next(flat) if has_place else None for has_place in placed]
