"""Cuts the long channels' trials out of a recording."""

from dataclasses import dataclass

import numpy as np

from kr.steps.signal.intake import why_no_trials
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import BadSpan, Event, Recording


@dataclass
class Epochs:
    """The whole trials of each condition. `lags` are in samples from the onset, and start at or before it.

    `spoilt` has, by trial, the long channels in which a bad span of their own touches the epoch.
    """

    signal: Recording
    long: np.ndarray
    lags: np.ndarray
    trials: dict[str, list[Event]]
    spoilt: dict[int, np.ndarray]

    @property
    def names(self) -> np.ndarray:
        return np.array(self.signal.names, dtype=object)[self.long]

    @property
    def times(self) -> np.ndarray:
        return self.lags / self.signal.sampling_rate

    def samples(self, event: Event) -> np.ndarray:
        return round(event.onset_s * self.signal.sampling_rate) + self.lags

    def usable(self, event: Event) -> np.ndarray:
        """For each long channel, whether this trial counts."""
        return ~self.spoilt.get(event.trial, np.zeros(len(self.long), dtype=bool))

    def of(self, event: Event) -> np.ndarray:
        """Channel × chromophore × lag, less the mean before onset."""
        first = self.samples(event)[0]
        return self.less_baseline(self.signal.data[self.long, :, first : first + len(self.lags)])

    def less_baseline(self, epoch: np.ndarray) -> np.ndarray:
        return epoch - epoch[..., : max(1, -self.lags[0])].mean(axis=2, keepdims=True)


def with_hbt(epoch: np.ndarray) -> np.ndarray:
    """Channel × chromophore × lag, with the sum of HbO and HbR as a third."""
    return np.concatenate([epoch, epoch.sum(axis=1, keepdims=True)], axis=1)


def cut_epochs(signal: Recording, start_s: float, end_s: float, short_mm: float, outcome: Outcome) -> Epochs | None:
    """The epochs from `start_s` to `end_s` around each trial of interest, or None if there are none.

    Each trial that does not fit, or that touches a bad span, is recorded in `outcome` as excluded, and so is the
    recording if nothing is left.
    """
    long, rate = np.flatnonzero(~signal.is_short(short_mm)), signal.sampling_rate
    first, last = round(start_s * rate), round(end_s * rate)
    trials: dict[str, list[Event]] = {}
    names, spoilt = [signal.names[index] for index in long], {}
    for event in (event for event in signal.events if event.role == "interest"):
        keys, onset = event.keys, round(event.onset_s * rate)
        if not -first <= onset < signal.samples - last:
            reason = "Its epoch passes an end of the recording."
            outcome.exclusions.append(Exclusion("trial", keys, "outside_recording", reason))
            continue
        touched = {
            span.channel: span
            for span in signal.bad_spans
            if span.start_s <= (onset + last) / rate and span.stop_s >= (onset + first) / rate
        }
        if None in touched:
            outcome.exclusions.append(_for_bad_span("trial", keys, touched[None]))
            continue
        trials.setdefault(event.condition, []).append(event)
        if hit := [name for name in names if name in touched]:
            spoilt[event.trial] = np.isin(names, hit)
            outcome.exclusions += [_for_bad_span("row", keys | {"channel": name}, touched[name]) for name in hit]
    if trials and long.size:
        return Epochs(signal, long, np.arange(first, last + 1), trials, spoilt)
    lack = "It has no whole trial left." if signal.conditions else why_no_trials(signal)
    reason = lack if long.size else "It has no long channel left."
    outcome.exclusions.append(Exclusion("recording", {}, "nothing_to_estimate", reason))
    return None


def _for_bad_span(what: str, keys: dict[str, object], span: BadSpan) -> Exclusion:
    reason = f"Its epoch touches the bad span from {span.start_s:g} to {span.stop_s:g} s. {span.reason}"
    return Exclusion(what, keys, "bad_span", reason)
