"""One permutation test over all universes of a multiverse (Simonsohn, Simmons and Nelson 2020).

Every universe gets the same arrangement of the participants, so the dependence between universes is kept. The statistic
is the mean t over the universes, which has no unit and so may be pooled where estimates may not.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice, permutations, product
from math import comb, factorial

import numpy as np

ARRANGEMENTS = 10_000
_BATCH = 500


def _arrangements(size: int, labels: np.ndarray | None, seed: int) -> tuple[Iterator[np.ndarray], bool]:
    """Batches of signs, or of relabellings, and whether they are all that there are."""
    every: Iterator[object]
    if labels is None:
        count, every = 2**size, product((1.0, -1.0), repeat=size)
    elif len(levels := np.unique(labels)) == 2:
        lower, upper = levels.tolist()
        high = int((labels == upper).sum())
        count = comb(size, high)
        chosen_high = combinations(range(size), high)
        every = ([upper if place in chosen else lower for place in range(size)] for chosen in chosen_high)
    else:
        count, every = factorial(size), permutations(labels.tolist())
    if count <= ARRANGEMENTS:
        return (np.array(batch) for batch in iter(lambda: list(islice(every, _BATCH)), [])), True
    random = np.random.default_rng(seed)
    drawn = (
        random.choice([1.0, -1.0], (_BATCH, size))
        if labels is None
        else random.permuted(np.tile(labels, (_BATCH, 1)), axis=1)
        for _ in range(ARRANGEMENTS // _BATCH)
    )
    return drawn, False


def _t(r: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    return r * np.sqrt(df / np.maximum(1 - r**2, 1e-12))


def _plain_t(values: np.ndarray, labels: np.ndarray | None, arranged: np.ndarray) -> np.ndarray:
    """Arrangement × universe: t of the mean under sign flips, Welch's t for two labels, or else t of the slope."""
    present = ~np.isnan(values)
    n, y = present.sum(axis=1), np.nan_to_num(values)
    if labels is None:
        return _t(arranged @ y.T / np.sqrt(n * (y**2).sum(axis=1)), n - 1)
    y = (y - y.sum(axis=1, keepdims=True) / n[:, None]) * present
    if len(np.unique(labels)) == 2:
        sides = np.stack([arranged > 0, arranged < 0]).astype(float)
        size = sides @ present.T
        mean = sides @ y.T / size
        error = np.where(size > 1, (sides @ y.T**2 / size - mean**2) / (size - 1), np.nan).sum(axis=0)
        return (mean[0] - mean[1]) / np.sqrt(np.maximum(error, 1e-12 * (y**2).mean(axis=1)))
    spread = arranged**2 @ present.T - (arranged @ present.T) ** 2 / n
    return _t(arranged @ y.T / np.sqrt(spread * (y**2).sum(axis=1)), n - 2)


def _partial_t(values: np.ndarray, labels: np.ndarray, controls: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """One universe's t of the slope beside `controls`, for orders of the participants.

    What is permuted is the part of the labels that the controls leave (Smith's scheme in Winkler et al. 2014).
    """
    present = ~np.isnan(values)
    centred = controls[present] - controls[present].mean(axis=0)
    design = np.column_stack(
        [np.ones(len(centred)), centred / np.where(np.ptp(centred, axis=0), centred.std(axis=0), 1)]
    )
    basis, sizes, _ = np.linalg.svd(design, full_matrices=False)
    basis = basis[:, sizes > 1e-9]

    def rest(cells: np.ndarray) -> np.ndarray:
        return cells - cells @ basis @ basis.T

    y, left = rest(values[present]), labels.copy()
    left[present] = rest(labels[present])

    def statistic(orders: np.ndarray) -> np.ndarray:
        x = rest(left[orders[:, present].astype(int)])
        return _t(x @ y / np.sqrt((x**2).sum(axis=1) * (y @ y)), len(y) - basis.shape[1] - 1)

    return statistic


@np.errstate(divide="ignore", invalid="ignore")
def joint_test(
    values: np.ndarray, labels: np.ndarray | None, seed: int, controls: Sequence[np.ndarray] = ()
) -> tuple[float, float, int]:
    """The mean t, its two-sided p, and the number of arrangements.

    `values` is universe × participant, NaN where a participant is missing. With `labels`, one for each participant,
    those are permuted; without, the values' signs are flipped. `controls` has, for each universe, participant × column.
    """
    size, partial = values.shape[1], []
    moved = labels = None if labels is None else labels - labels.mean()
    if labels is not None and any(each.size for each in controls):
        partial = [_partial_t(own, labels, each) for own, each in zip(values, controls, strict=True)]
        moved = np.arange(size)

    def mean_t(arranged: np.ndarray) -> np.ndarray:
        t = np.column_stack([each(arranged) for each in partial]) if partial else _plain_t(values, labels, arranged)
        return np.nan_to_num(t).mean(axis=1)

    observed = float(mean_t((np.ones(size) if moved is None else moved)[None])[0])
    batches, exact = _arrangements(size, moved, seed)
    null = np.concatenate([mean_t(batch) for batch in batches])
    extreme = int((np.abs(null) >= abs(observed) * (1 - 1e-9)).sum())
    return observed, extreme / len(null) if exact else (extreme + 1) / (len(null) + 1), len(null)
