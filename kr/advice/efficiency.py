"""The variance that a schedule of trials gives its contrasts under autocorrelated noise, and a search for a better one."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from kr.steps.first_level.hrf import response
from kr.values.recording import Event

_MOVES = 1500
_LONGEST_RUN = 3
_LEAST_REST_S = 2.0


@dataclass
class Efficiency:
    """`nuisance` is regressor × time. `ar` are the noise's coefficients, and `contrasts` weights on conditions."""

    hrf: str
    times: np.ndarray
    nuisance: np.ndarray
    ar: np.ndarray
    contrasts: dict[str, dict[str, float]]

    def _whitened(self, rows: np.ndarray) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(rows, len(self.ar) + 1, axis=1)
        return windows @ np.append(-self.ar[::-1], 1)

    @cached_property
    def _slow(self) -> np.ndarray:
        return np.linalg.qr(self._whitened(self.nuisance).T)[0]

    def variances(self, trials: list[Event]) -> np.ndarray:
        """Of each contrast's generalised least-squares estimate, in units of the innovations' variance."""
        names = sorted({trial.condition for trial in trials})
        rows = np.array([response(self.hrf, self.times, [t for t in trials if t.condition == name]) for name in names])
        rows = self._whitened(rows)
        rows -= rows @ self._slow @ self._slow.T
        weights = np.array([[contrast.get(name, 0.0) for name in names] for contrast in self.contrasts.values()])
        # The ridge gives a contrast that cannot be estimated a vast variance, where a pseudo-inverse would give none.
        return (weights.T * np.linalg.solve(rows @ rows.T + 1e-9 * np.eye(len(names)), weights.T)).sum(axis=0)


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
    for _ in range(_MOVES):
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
        tried = [replace(trial, onset_s=onset) for trial, onset in zip(new_order, onsets.tolist(), strict=True)]
        ratios = model.variances(tried) / before
        if ratios.mean() < cost and ratios.max() <= 1:
            order, gaps, best, cost = new_order, new_gaps, tried, ratios.mean()
    return best
