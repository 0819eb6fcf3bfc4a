"""The variance that a schedule of trials gives its contrasts under autocorrelated noise, and a search for a better one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from scipy.fft import dct

from kr.progress import counted
from kr.steps.first_level.hrf import response
from kr.values.recording import Event

_MOVES = 1500
_LONGEST_RUN = 3
_LEAST_REST_S = 2.0
_RIDGE = 1e-9


@dataclass
class Efficiency:
    """`nuisance` is regressor × time. `ar` are the noise's coefficients, and `contrasts` weights on conditions.

    `fade` is the factor on the weight of each cosine that the fit uses, from the slowest. Without it, all count in full.
    """

    hrf: str
    times: np.ndarray
    nuisance: np.ndarray
    ar: np.ndarray
    contrasts: dict[str, dict[str, float]]
    fade: np.ndarray | None = None

    def within(self, band: Callable[[np.ndarray, np.ndarray], np.ndarray], trials: list[Event]) -> "Efficiency":
        """The same, for a fit in the `band` that a `PlanningModel` takes for these trials."""
        responses, weights = self._responses(trials)
        return replace(self, fade=band(np.vstack([responses, self.nuisance]), weights))

    def _responses(self, trials: list[Event]) -> tuple[np.ndarray, np.ndarray]:
        """Each condition's regressor, and the contrasts' weights on those followed by the nuisance."""
        names = sorted({trial.condition for trial in trials})
        rows = np.array([response(self.hrf, self.times, [t for t in trials if t.condition == name]) for name in names])
        weights = np.array([[contrast.get(name, 0.0) for name in names] for contrast in self.contrasts.values()])
        return rows, np.pad(weights, [(0, 0), (0, len(self.nuisance))])

    def _whitened_cosines(self, rows: np.ndarray) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(rows, len(self.ar) + 1, axis=1)
        cosines = dct(windows @ np.append(-self.ar[::-1], 1), norm="ortho")
        return cosines if self.fade is None else cosines[:, : len(self.fade)]

    @cached_property
    def _slow(self) -> np.ndarray:
        return self._whitened_cosines(self.nuisance)

    def variances(self, trials: list[Event]) -> np.ndarray:
        """Of each contrast's estimate from the whitened series, in units of the innovations' variance."""
        responses, weights = self._responses(trials)
        design = np.vstack([self._whitened_cosines(responses), self._slow])
        weighted = design if self.fade is None else design * self.fade[: design.shape[1]]
        # The ridge gives a contrast that cannot be estimated a vast variance, where a pseudo-inverse would give none.
        solved = np.linalg.solve(weighted @ design.T + _RIDGE * np.eye(len(design)), weights.T).T
        return np.square(solved @ weighted).sum(axis=1) + _RIDGE * np.square(solved).sum(axis=1)


def rests(trials: list[Event]) -> np.ndarray:
    return np.array([later.onset_s - first.onset_s - first.duration_s for first, later in pairwise(trials)])


def longest_run(trials: list[Event]) -> int:
    return max(len(list(run)) for _, run in groupby(trials, lambda trial: trial.condition))


def improve(model: Efficiency, trials: list[Event], random: np.random.Generator) -> list[Event]:
    """The same trials between the same start and end, in the order and with the rests that lower the variances most.

    No contrast may lose. So that the task stays the same task, a rest lies between half the shortest (but 2 s) and
    twice the longest, and a condition comes at most three times in a row, or as often as it did.
    """
    order, gaps, before = list(trials), rests(trials), model.variances(trials)
    least, most = min(gaps.min(), max(gaps.min() / 2, _LEAST_REST_S)), 2 * gaps.max()
    allowed, best, cost = max(_LONGEST_RUN, longest_run(trials)), trials, 1.0
    for _ in counted(range(_MOVES), "Trying schedules"):
        new_order, new_gaps = list(order), gaps.copy()
        if random.random() < 0.3:
            a, b = random.integers(len(order), size=2)
            new_order[a], new_order[b] = order[b], order[a]
            if order[a].condition == order[b].condition or longest_run(new_order) > allowed:
                continue
        else:
            a, b = random.choice(len(gaps), 2, replace=False)
            moved = random.random() * min(gaps[a] - least, most - gaps[b])
            new_gaps[[a, b]] += -moved, moved
        steps = new_gaps + [trial.duration_s for trial in new_order[:-1]]
        onsets = trials[0].onset_s + np.append(0, np.cumsum(steps))
        tried = [
            Event(onset, trial.duration_s, trial.marker, condition=trial.condition)
            for trial, onset in zip(new_order, onsets.tolist(), strict=True)
        ]
        ratios = model.variances(tried) / before
        if ratios.mean() < cost and ratios.max() <= 1:
            order, gaps, best, cost = new_order, new_gaps, tried, ratios.mean()
    return best
