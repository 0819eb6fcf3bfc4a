"""Permutation tests of means, with Westfall and Young's max-t correction or one by cluster mass."""

from collections.abc import Callable, Iterator
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kr.steps.hypothesis_tests.cluster_mass import CHANNEL, ClusterMasses, Places, list_clusters
from kr.steps.hypothesis_tests.neighbours import both_ways, neighbouring_pairs
from kr.steps.hypothesis_tests.t_tests import effect_name, mean_test
from kr.steps.kit.grouping import groups
from kr.steps.kit.samples import Samples, hypotheses, one_or_two
from kr.values.design import ChannelPlace, Design
from kr.values.outcome import Outcome

# Arrangements and tests are taken in blocks whose statistics stay in the processor's cache. A byte can count to 255.
_DRAWS, _TESTS = 255, 512
# Is shown the signed t of each block, as arrangement × test.
Watcher = Callable[[np.ndarray], None] | None


class _Arrangements:
    """Sign flips of `size` units; or, given who is in the first group, reassignments. The first is the observed one."""

    def __init__(self, size: int, first: np.ndarray | None, most: int, seed: int) -> None:
        self.size, self.first, self.seed = size, first, seed
        possible = 2**size if first is None else comb(size, int(first.sum()))
        self.exact = possible <= most
        self.count = possible if self.exact else most + 1

    def __iter__(self) -> Iterator[np.ndarray]:
        """Blocks of arrangement × unit: whether it keeps its sign, or is in the first group."""
        random, size, first = np.random.default_rng(self.seed), self.size, self.first
        chosen = combinations(np.argsort(~first).tolist(), int(first.sum())) if first is not None else iter(())
        for start in range(0, self.count, _DRAWS):
            rows = min(_DRAWS, self.count - start)
            if first is None and self.exact:
                block = (np.arange(start, start + rows)[:, None] >> np.arange(size)) & 1 == 0
            elif first is None:
                block = random.integers(2, size=(rows, size), dtype=bool)
            elif self.exact:
                block = np.zeros((rows, size), dtype=bool)
                np.put_along_axis(block, np.array([next(chosen) for _ in range(rows)]), True, 1)
            else:
                block = random.permuted(np.tile(first, (rows, 1)), axis=1)
            if not start:
                block[0] = True if first is None else first
            yield block


def _flips(
    values: np.ndarray, draws: _Arrangements, two_sided: bool, watch: Watcher
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each test's p and t, and the largest t of each arrangement. `values` is test × unit.

    Flips leave the sum of squares alone, so t rises with the sum, and one matrix product gives every statistic. The
    values are scaled to whole numbers that add without rounding, so every BLAS gives the same counts.
    """
    n, values = (~np.isnan(values)).sum(axis=1), np.nan_to_num(values)
    kind, scale = (np.float64, 2.0**44) if draws.exact or draws.size > 1000 else (np.float32, 2.0**23)
    whole = np.rint(values * (scale / np.sqrt(n * (values**2).sum(axis=1)))[:, None])
    least = (np.abs(whole.sum(axis=1)) if two_sided else whole.sum(axis=1)) - n  # rounding must not break a tie

    def t(sums: np.ndarray, size: np.ndarray) -> np.ndarray:
        r = np.clip(sums.astype(float) / scale, -1, 1)
        return r * np.sqrt((size - 1) / (1 - r**2))

    parts = [
        same_size[at : at + _TESTS]
        for same_size in (np.flatnonzero(n == size) for size in np.unique(n))
        for at in range(0, len(same_size), _TESTS)
    ]
    blocks = [(tests, np.ascontiguousarray(whole[tests].T, dtype=kind), least[tests].astype(kind)) for tests in parts]
    hits, peaks = np.zeros(len(n)), []
    for kept in draws:
        signs, peak = (2 * kept - 1).astype(kind), np.full(len(kept), -np.inf)
        every = np.empty((len(kept), len(n) if watch else 0), dtype=kind)
        for tests, block, bar in blocks:
            sums = signs @ block
            if watch:
                is_stretch = tests[-1] - tests[0] < len(tests)
                left = np.maximum((kind(scale) - sums) * (kind(scale) + sums), 0) / kind(n[tests[0]] - 1)
                every[:, slice(tests[0], tests[-1] + 1) if is_stretch else tests] = sums / np.sqrt(left)
            if two_sided:
                np.abs(sums, out=sums)
            hits[tests] += (sums >= bar).view(np.uint8).sum(axis=0, dtype=np.uint8)
            peak = np.maximum(peak, t(sums.max(axis=1), n[tests[0]]))
        peaks.append(peak)
        if watch:
            watch(every)
    return hits / draws.count, t(least, n), np.concatenate(peaks)


def _shuffles(
    values: np.ndarray, draws: _Arrangements, two_sided: bool, equal_variance: bool, watch: Watcher
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_flips`, for two groups. An arrangement that leaves a test with too small a group does not count for it."""
    present = ~np.isnan(values.T)
    centred = np.nan_to_num(values.T - np.nanmean(values, axis=1))
    powers = [present.astype(float), centred, centred**2]
    hits, counted, least = np.zeros((3, len(values)))
    peaks: list[np.ndarray] = []
    for block in draws:
        peak, first = np.full(len(block), -np.inf), block.astype(float)
        every = np.empty((len(block), len(values) if watch else 0))
        for tests in (slice(at, at + _TESTS) for at in range(0, len(values), _TESTS)):
            m, a, aa = (first @ power[:, tests] for power in powers)
            n, b, bb = (power[:, tests].sum(axis=0) - part for power, part in zip(powers, (m, a, aa), strict=True))
            aa, bb = np.maximum(aa - a * a / m, 0), np.maximum(bb - b * b / n, 0)
            variance = (
                (aa + bb) / (m + n - 2) * (1 / m + 1 / n) if equal_variance else aa / (m * (m - 1)) + bb / (n * (n - 1))
            )
            t = np.where(np.minimum(m, n) > (0 if equal_variance else 1), (a / m - b / n) / np.sqrt(variance), np.nan)
            if watch:
                every[:, tests] = t
            t = np.clip(np.abs(t) if two_sided else t, -1e6, 1e6)
            if not peaks:
                least[tests] = t[0] - 1e-10 * (1 + np.abs(t[0]))
            hits[tests] += (t >= least[tests]).sum(axis=0)
            counted[tests] += (~np.isnan(t)).sum(axis=0)
            peak = np.fmax(peak, np.fmax.reduce(t, axis=1))
        peaks.append(peak)
        if watch:
            watch(every)
    return hits / counted, least, np.concatenate(peaks)


class _Permuter:
    def __init__(
        self, samples: Samples, mu: float, alternative: str, equal_variance: bool, most: int, seed: int
    ) -> None:
        self.samples, self.two_sided, self.equal_variance, self.most, self.seed = (
            samples,
            alternative == "two_sided",
            equal_variance,
            most,
            seed,
        )
        first, *second = samples.sides()
        self.values = (np.fmax(first - mu, second[0]) if second else first - mu) * (-1 if alternative == "less" else 1)

    def run(self, rows: np.ndarray, watch: Watcher = None) -> tuple[np.ndarray, np.ndarray]:
        """The p and max-t p of some tests, in all of which each unit moves alike."""
        test, slot = np.nonzero(self.samples.group[rows] >= 0)
        member, group = self.samples.member[rows][test, slot], self.samples.group[rows][test, slot]
        # A unit that is in one group here and in the other there is moved as two.
        column, units = pd.factorize(2 * member + group, sort=True)
        values = np.full((len(rows), len(units)), np.nan)
        values[test, column] = self.values[rows][test, slot]
        draws = _Arrangements(len(units), units % 2 == 0 if self.samples.between else None, self.most, self.seed)
        if self.samples.between:
            p, t, peaks = _shuffles(values, draws, self.two_sided, self.equal_variance, watch)
        else:
            p, t, peaks = _flips(values, draws, self.two_sided, watch)
        return p, (len(peaks) - np.searchsorted(np.sort(peaks), t)) / len(peaks)

    def threshold(self, rows: np.ndarray, level: float) -> np.ndarray:
        """The t that has the p `level` in each test."""
        return -stdtrit(self.samples.n[rows] - (2 if self.samples.between else 1), level / (1 + self.two_sided))

    def enumerable(self, rows: np.ndarray) -> list[np.ndarray]:
        """The sets of tests on the same units whose own arrangements all fit."""
        samples, sets = self.samples, dict[bytes, list[int]]()
        n, first = samples.n.tolist(), (samples.group == 0).sum(axis=1).tolist()
        for row in rows.tolist():
            if (comb(n[row], first[row]) if samples.between else 2 ** n[row]) <= self.most:
                sets.setdefault((2 * samples.member[row] + samples.group[row]).tobytes(), []).append(row)
        return [np.array(tests) for tests in sets.values()]


@np.errstate(divide="ignore", invalid="ignore")
def permutation_test(
    table: pd.DataFrame,
    *,
    permutations: int,
    equal_variance: bool,
    factor: str | None,
    levels: list[str] | None,
    mu: float,
    alternative: str,
    correction: str,
    cluster_alpha: float,
    neighbours: dict[str, list[str]] | None,
    neighbour_mm: float | None,
    family: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
    probe: dict[str, ChannelPlace],
) -> Outcome:
    """Refers t to its values under flipped signs or shuffled groups.

    All tests of a `family` share their arrangements, which is what the corrections max_t and cluster need.
    """
    samples = one_or_two(table, value, unit_of_analysis, by, factor, levels, design)
    statistics, reasons = mean_test(samples, mu, alternative, alpha, equal_variance)
    permuter, usable = (
        _Permuter(samples, mu, alternative, equal_variance, permutations, seed),
        ~np.isnan(statistics["p"]),
    )
    (p, adjusted), exact = np.full((2, len(usable)), np.nan), np.zeros(len(usable), dtype=bool)
    families = groups(samples.keys, [column for column in family or [] if column in by])[1]
    cluster, pairs = np.full(len(usable), -1), None
    if correction == "cluster" and CHANNEL in by:
        channels = samples.keys[CHANNEL].astype(str).unique().tolist()
        pairs = neighbouring_pairs(channels, probe, neighbours, neighbour_mm) if len(channels) > 1 else None
    places = Places(samples.keys, both_ways(pairs or [])) if correction == "cluster" else None
    for index in np.unique(families[usable]):
        rows = np.flatnonzero(usable & (families == index))
        if places:
            rows, lattice = places.ordered(rows)
            masses = ClusterMasses(lattice, permuter.threshold(rows, cluster_alpha), permuter.two_sided)
            p[rows] = permuter.run(rows, masses.add)[0]
            adjusted[rows] = masses.p()
            cluster[rows] = np.where(masses.cluster < 0, -1, masses.cluster + cluster.max() + 1)
        else:
            p[rows], adjusted[rows] = permuter.run(rows)
        for same_units in permuter.enumerable(rows):
            exact[same_units] = True
            if len(same_units) < len(rows):
                p[same_units] = permuter.run(same_units)[0]
    notes = hypotheses(samples.subject("mean"), mu, alternative, effect_name(samples))
    notes["rearranged"] = "group labels" if samples.between else "signs"
    statistics |= {"p": p, "exact": exact}
    outcome = samples.conclude(statistics, reasons, notes, samples.comparison(mu, alternative))
    tests, outcome.outputs["clusters"] = outcome.outputs["tests"], pd.DataFrame({"cluster": np.empty(0, dtype=int)})
    if correction == "max_t":
        tests["p_adjusted"] = np.maximum(adjusted, p)
    elif places:
        tests["p_adjusted"] = adjusted
        tests["cluster"], outcome.outputs["clusters"] = list_clusters(tests, by, cluster)
    if pairs is not None:
        outcome.notes["neighbouring_pairs"] = len({frozenset(pair) for pair in pairs})
        if not pairs and neighbour_mm is None:
            outcome.warnings.append(
                "No two channels are known to share an optode, so each cluster stays within one channel. "
                "Give `neighbour_mm`, or list each channel's `neighbours`."
            )
    return outcome
