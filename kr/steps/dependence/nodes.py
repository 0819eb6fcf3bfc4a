"""The series between which dependence is measured: long channels or regions, less the task and the scalp."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kr.errors import Refusal
from kr.steps.dependence.slow_band import residuals, slow_samples, whitened_weights
from kr.steps.first_level.hrf import Basis, median_duration, response
from kr.values.design import Membership, natural
from kr.values.outcome import Exclusion
from kr.values.recording import Event, Recording

# How long after the end of an excluded trial its response still counts as part of it.
_AFTERMATH_S = 10.0


@dataclass(frozen=True)
class Nodes:
    """`series` is chromophore × node × time. `column` is what the nodes are: channel or region.

    `usable` marks the samples that count. `nuisances` is how many regressors were taken out of every series.
    `start_s` is the first sample's time on the clock of `events`.
    """

    column: str
    names: list[str]
    series: np.ndarray
    rate: float
    usable: np.ndarray
    events: tuple[Event, ...]
    nuisances: int = 0
    start_s: float = 0.0

    @property
    def times(self) -> np.ndarray:
        return self.start_s + np.arange(len(self.usable)) / self.rate

    def in_band(self, band_hz: float, rate: float) -> "Nodes":
        """What lies below `band_hz`, sampled at `rate` or, if that is lower, at the nodes' own."""
        rate = min(rate, self.rate)
        if not self.series.size:
            return replace(self, rate=rate)
        series, usable = slow_samples(self.series, self.usable, self.rate, band_hz, rate)
        return replace(self, series=series, usable=usable, rate=rate)

    def trials(self, condition: str | None) -> list[Event]:
        return [event for event in self.events if event.role == "interest" and event.condition == condition]

    def during(self, condition: str | None) -> np.ndarray:
        """Which samples lie in a trial of `condition`. With None, all do."""
        if condition is None:
            return np.ones(len(self.usable), dtype=bool)
        return _covered(self.times, self.trials(condition), 0)


@dataclass(frozen=True)
class Preparation:
    """How a recording becomes nodes. Without `regions`, each long channel is one. `band_hz` is None for the full band."""

    regions: list[Membership] | None
    remove_task: bool
    remove_scalp: bool
    short_mm: float
    band_hz: float | None

    def nodes(self, signal: Recording, participant: str | None) -> tuple[Nodes, list[Exclusion]]:
        """The nodes in natural order, and the channels that were left out for their bad spans."""
        signal, exclusions = _without_spoilt_channels(signal)
        short = signal.is_short(self.short_mm)
        members = self._members(signal, short, participant)
        names = sorted(members, key=natural)
        means = [np.average(signal.data[list(members[name])], 0, list(members[name].values())) for name in names]
        series = np.array(means).reshape(-1, signal.samples)
        scalp = list(signal.data[short].mean(axis=0)) if self.remove_scalp and short.any() else []
        task = self._task(signal) if self.remove_task else []

        read = [index for name in names for index in members[name]] + (np.flatnonzero(short).tolist() if scalp else [])
        excluded_trials = [event for event in signal.events if event.is_excluded]
        usable = signal.usable()[read].all(axis=0) & ~_covered(signal.times, excluded_trials, _AFTERMATH_S)

        nuisances = np.array([np.ones(signal.samples), *scalp, *task])
        cleaned = self._cleaned(series, nuisances, usable, signal.sampling_rate)
        nodes = Nodes(
            column="channel" if self.regions is None else "region",
            names=names,
            series=np.ascontiguousarray(cleaned.reshape(len(names), 2, signal.samples).swapaxes(0, 1)),
            rate=signal.sampling_rate,
            usable=usable,
            events=signal.events,
            nuisances=len(scalp) + len(task),
        )
        return nodes, exclusions

    def notes(self, signal: Recording) -> dict[str, str | int | float | bool]:
        """What `short_channels` came to. The engine keeps corrected and uncorrected people out of one test."""
        has_short = _without_spoilt_channels(signal)[0].is_short(self.short_mm).any()
        return {"short_channels": "mean" if self.remove_scalp and has_short else "none"}

    def _members(self, signal: Recording, short: np.ndarray, participant: str | None) -> dict[str, dict[int, float]]:
        """For each node, the weight of each of its channels, by index."""
        long = {name: index for index, name in enumerate(signal.names) if not short[index]}
        if self.regions is None:
            return {name: {index: 1.0} for name, index in long.items()}
        if not self.regions:
            raise Refusal("The study has no `regions`.", at=("between",))
        members: dict[str, dict[int, float]] = {}
        for membership in self.regions:
            if membership.channel in long and membership.participant in (None, participant):
                members.setdefault(membership.region, {})[long[membership.channel]] = membership.weight
        return members

    def _task(self, signal: Recording) -> list[np.ndarray]:
        """For each condition, the canonical response and its changes with latency and, in the slow band, with width."""
        regressors = []
        for condition in sorted({event.condition for event in signal.events if event.role != "ignored"}):
            trials = [event for event in signal.events if event.condition == condition]
            if self.band_hz:
                regressors += list(Basis("spm", median_duration(trials), 2).regressors(signal.times, trials))
            else:
                canonical = response("spm", signal.times, trials)
                regressors += [canonical, np.gradient(canonical)]
        return regressors

    def _cleaned(self, series: np.ndarray, nuisances: np.ndarray, usable: np.ndarray, rate: float) -> np.ndarray:
        if not len(series) or not usable.any():
            return series
        if self.band_hz:
            return series - whitened_weights(series, nuisances, usable, rate, self.band_hz) @ nuisances
        cleaned = np.zeros_like(series)
        cleaned[:, usable] = residuals(series[:, usable], nuisances[:, usable])
        return cleaned


def _covered(times: np.ndarray, trials: Iterable[Event], after_s: float) -> np.ndarray:
    covered = np.zeros(len(times), dtype=bool)
    for trial in trials:
        covered |= (times >= trial.onset_s) & (times < trial.onset_s + trial.duration_s + after_s)
    return covered


def _without_spoilt_channels(signal: Recording) -> tuple[Recording, list[Exclusion]]:
    """All edges rest on the same samples, so a channel goes if its own bad spans would cost the others too many."""
    usable = signal.usable()
    shares = 1 - usable.sum(axis=1) / max(1, usable.any(axis=0).sum())
    most, reason = 0.25, "Bad spans of its own cover too much of the recording."
    exclusions = [
        Exclusion("channel", {"channel": name}, "bad_spans", reason, float(share), most)
        for name, share in zip(signal.names, shares, strict=True)
        if share > most and usable.any()
    ]
    return signal.without({exclusion.keys["channel"] for exclusion in exclusions}), exclusions


def too_few(nodes: Nodes, least: int) -> list[Exclusion]:
    if len(nodes.names) >= least:
        return []
    return [Exclusion("recording", {}, "nothing_to_estimate", f"It has too few {nodes.column}s left.")]


def too_short(samples: int, needed: int, rate: float, condition: str | None = None) -> list[Exclusion]:
    """The exclusion of a recording, or of one of its conditions, that has fewer usable samples than `needed`."""
    if samples >= needed:
        return []
    reason = f"It has {samples / rate:.0f} s of usable signal, and this measure needs {needed / rate:.0f} s."
    if condition is None:
        return [Exclusion("recording", {}, "nothing_to_estimate", reason)]
    return [Exclusion("row", {"condition": condition}, "nothing_to_estimate", reason)]
