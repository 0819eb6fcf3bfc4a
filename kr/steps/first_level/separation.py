"""Takes out of a trial's epoch what is not its own: the scalp's signal, and the responses to the trials around it.

One regression, in the slow band, estimates both. Each condition's response is a sum of plausible responses and of
bumps that leave its shape free. The timing of some designs cannot tell one trial's tail from the next one's rise, so
the coefficients have priors (a ridge), under which a plausible response settles only what the data leave open.
"""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from kr.steps.first_level.hrf import Basis
from kr.steps.signal.drift import cosines
from kr.steps.signal.short_channels import Scalp
from kr.steps.signal.slow_band import SlowBand, calm_weights, whitened
from kr.values.recording import CHROMOPHORES, Event, Recording

_TAIL_S = 32.0
_LONGEST_TRIAL_S = 60.0  # assumed, where the duration is not known
_BUMP_S = 2.0
_DRIFT_HZ = 0.015  # a little above the usual high-pass, whose echo of each response the drift must take
# Prior standard deviations, in those of the whitened noise.
_PLAUSIBLE, _BUMP, _DRIFT, _UNBOUNDED = 30.0, 2.0, 30.0, 1e4
_BUMP_DECAY_S = 6.0


@dataclass(frozen=True)
class _Shapes:
    """The functions of one condition, each scaled by its prior. Its trials may last any of `durations_s`."""

    durations_s: tuple[float, ...]

    def at(self, lags: np.ndarray, event: Event) -> np.ndarray:
        rows = []
        for usual_s in self.durations_s:
            duration_s = event.duration_s if event.duration_s > 0 and usual_s > 0 and self.is_known else usual_s
            rows += [Basis("spm", usual_s, derivatives=2).at(lags, duration_s)]
            rows += [Basis("gamma", usual_s).at(lags, duration_s)]
        knots = np.arange(_BUMP_S, self.length_s - 2 * _BUMP_S, _BUMP_S)[:, None]
        fading = np.exp(-(knots - max(self.durations_s) - 10).clip(0) / _BUMP_DECAY_S)
        bumps = fading * np.exp(-0.5 * ((lags - knots) / (0.75 * _BUMP_S)) ** 2) * (lags >= 0)
        return np.vstack([_PLAUSIBLE * np.vstack(rows), _BUMP * bumps])

    @property
    def is_known(self) -> bool:
        return len(self.durations_s) == 1

    @property
    def length_s(self) -> float:
        return max(self.durations_s) + _TAIL_S

    def regressors(self, times: np.ndarray, events: list[Event]) -> np.ndarray:
        total = np.zeros((len(self.at(times[:1], events[0])), len(times)))
        for event in events:
            span = slice(*np.searchsorted(times, [event.onset_s, event.onset_s + event.duration_s + self.length_s]))
            total[:, span] += self.at(times[span] - event.onset_s, event)
        return total


@dataclass
class Separated:
    """`rest` is the signal less all that was fitted. `responses` has, by condition, shapes and their coefficients."""

    rest: Recording
    responses: dict[str, tuple[_Shapes, np.ndarray]]

    def alone(self, event: Event, samples: np.ndarray) -> np.ndarray:
        """Channel × chromophore × sample: the signal as it would be with no other trial."""
        epoch = self.rest.data[..., samples]
        if event.condition not in self.responses:
            return epoch
        shapes, coefficients = self.responses[event.condition]
        return epoch + coefficients @ shapes.at(samples / self.rest.sampling_rate - event.onset_s, event)


def responses_overlap(signal: Recording, start_s: float, end_s: float) -> bool:
    """Whether an epoch holds some of the response to another trial."""
    events = sorted((event for event in signal.events if event.role != "ignored"), key=lambda event: event.onset_s)
    for earlier, later in pairwise(events):
        duration_s = earlier.duration_s if earlier.has_duration else end_s
        if later.onset_s - earlier.onset_s < max(end_s, duration_s + _TAIL_S - start_s):
            return True
    return False


def separate(signal: Recording, groups: list[Scalp], usable: np.ndarray, overlap: bool) -> Separated:
    """Fit the long channels, in their `groups`, on their `usable` samples. Without `overlap`, only the scalp goes."""
    band, times = SlowBand(signal.samples, signal.sampling_rate), signal.times
    trials: dict[tuple[str, str], list[Event]] = {}
    for event in signal.events:
        if event.role != "ignored":
            trials.setdefault((event.condition, event.role), []).append(event)
    interval_s = _usual_interval(trials)
    shapes = {key: _shapes(events, interval_s) for key, events in trials.items()}
    blocks = [shapes[key].regressors(times, events) for key, events in trials.items()]
    task = np.vstack(blocks)
    task_means = band.means(task)
    drift = _DRIFT * cosines(len(band.times), band.rate / band.width, min(_DRIFT_HZ, 0.5 / interval_s))
    drift[0] *= _UNBOUNDED / _DRIFT

    rest, coefficients = signal.data.copy(), np.zeros((*signal.data.shape[:2], len(task)))
    shared = np.vstack([whitened(task_means), whitened(drift)])
    for group, chromophore in product(groups, range(len(CHROMOPHORES))):
        # Each chromophore has its own: the scalp's response need not mix them as its noise does.
        scalp = _standardised(group.series[chromophore : chromophore + 1], band)
        scalp_changes, series = band.changes(scalp), rest[group.channels, chromophore]
        design = np.vstack([shared, scalp_changes])
        fitted = _ridge(design, series, usable[group.channels], calm_weights(scalp_changes), band)
        of_task, of_drift, of_scalp = np.split(fitted, [len(task), len(shared)], axis=1)
        series -= of_scalp @ scalp
        if overlap:
            series -= of_task @ task
            for row, slow in zip(series, of_drift @ drift, strict=True):
                row -= np.interp(times, band.times, slow)
        rest[group.channels, chromophore], coefficients[group.channels, chromophore] = series, of_task
    by_condition = np.split(coefficients, np.cumsum([len(block) for block in blocks])[:-1], axis=2)
    responses = {
        condition: (shapes[condition, role], of_condition)
        for (condition, role), of_condition in zip(trials, by_condition, strict=True)
        if overlap and role == "interest"
    }
    return Separated(signal.with_data(rest), responses)


def _usual_interval(trials: dict[tuple[str, str], list[Event]]) -> float:
    onsets = np.unique([event.onset_s for events in trials.values() for event in events])
    return float(np.median(np.diff(onsets))) if len(onsets) > 1 else 2 * _LONGEST_TRIAL_S


def _shapes(events: list[Event], interval_s: float) -> _Shapes:
    """A trial of unknown length may last anything up to the next one's onset."""
    if all(event.has_duration for event in events):
        return _Shapes((float(np.median([event.duration_s for event in events])),))
    return _Shapes(tuple(np.linspace(0, 0.75 * min(interval_s, _LONGEST_TRIAL_S), 4).tolist()))


def _standardised(series: np.ndarray, band: SlowBand) -> np.ndarray:
    """Centred, and on a scale at which the ridge leaves their coefficients free, whatever their unit."""
    centred = series - np.median(series, axis=1, keepdims=True)
    sizes = np.median(np.abs(band.changes(centred)), axis=1, keepdims=True)
    return _UNBOUNDED * centred / np.where(sizes > 0, sizes, 1)


def _ridge(design: np.ndarray, data: np.ndarray, usable: np.ndarray, weights: np.ndarray, band: SlowBand) -> np.ndarray:
    """Channel × regressor. Channels with the same bad spans share one solution."""
    changes, fitted = band.changes(data), np.empty((len(data), len(design)))
    masks, mask_of = np.unique(band.usable_changes(usable), axis=0, return_inverse=True)
    for index, mask in enumerate(masks):
        weighted = design * (mask * weights**2)
        solver = np.linalg.solve(weighted @ design.T + np.eye(len(design)), weighted)
        fitted[mask_of == index] = changes[mask_of == index] @ solver.T
    return fitted
