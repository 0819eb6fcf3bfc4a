"""Each method of `connectivity`: the rate at which it reads the nodes, how it prepares them, and what it measures."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtr

from kr.errors import Refusal
from kr.steps.dependence import measures, surrogates, wavelets
from kr.steps.dependence.edges import Statistics
from kr.steps.dependence.nodes import Nodes
from kr.steps.dependence.slow_band import blockwise_innovations, innovations, with_past, without_drift
from kr.values.comparison import Comparison

_LEAST_SAMPLES = 15  # beyond those that nuisances and lags use up


@dataclass
class Estimate:
    """For each chromophore, the edges' columns and, if there were surrogates, their distance from those."""

    statistics: list[Statistics] = field(default_factory=list)
    ks_distances: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Estimator:
    """The fields are `connectivity`'s parameters. `band_hz` is None for the full band."""

    method: str
    prewhiten: bool
    band_hz: float | None
    low_hz: float
    high_hz: float
    segment_s: float
    bins: int
    threshold_sd: float
    window_s: float
    max_lag_s: float

    @property
    def is_correlation(self) -> bool:
        return self.method in ("correlation", "partial_correlation")

    @property
    def is_spectral(self) -> bool:
        return self.method in ("coherence", "wavelet_coherence")

    @property
    def is_tiling(self) -> bool:
        return self.method in ("sttc", "directional_sttc", "conditional_sttc")

    @property
    def is_directed(self) -> bool:
        return self.method in ("directional_sttc", "conditional_sttc")

    @property
    def comparison(self) -> Comparison:
        """The other measures are not 0 by chance, so their effect is the distance from the surrogates."""
        return (
            Comparison("estimate") if self.is_correlation else Comparison("estimate", signed_by="effect_size", looks=1)
        )

    def strength(self, estimates: np.ndarray) -> np.ndarray:
        """Estimates on a scale where chance spreads them evenly, as a t-test of their differences needs."""
        if self.is_correlation:
            return np.arctanh(estimates.clip(-1 + 1e-12, 1 - 1e-12))
        return np.sqrt(estimates) if self.is_spectral else estimates

    def sampled(self, nodes: Nodes) -> Nodes:
        """Spectra choose their own band, so only aliases are kept from them. Crossings need their exact times."""
        if not self.band_hz:
            return nodes
        if self.is_spectral:
            return nodes.in_band(4 * self.high_hz, 16 * self.high_hz)
        return nodes.in_band(self.band_hz, nodes.rate if self.is_tiling else 2 * self.band_hz)

    def samples(self, first: Nodes, second: Nodes, window: np.ndarray) -> tuple[int, int]:
        """How many samples of `window` an estimate could use, and how many it needs."""
        usable = first.usable & second.usable
        if self.method == "wavelet_coherence":
            return int(self._trusted(usable, window, first.rate)[0].sum()), round(first.rate / self.high_hz)
        order = self._order(first.rate)
        available = int(with_past(usable & window, order).sum())
        if self.method == "coherence":
            return available, 2 * round(self.segment_s * first.rate) + 1
        given = len(first.names) if self.method == "partial_correlation" else 0
        return available, _LEAST_SAMPLES + 3 * order + first.nuisances + given

    def estimate(
        self,
        first: Nodes,
        second: Nodes,
        window: np.ndarray,
        pairs: np.ndarray,
        count: int,
        random: np.random.Generator,
    ) -> Estimate:
        """The edges within `window`, of nodes that were `sampled`, each tested against `count` surrogates."""
        usable, estimate = first.usable & second.usable, Estimate()
        for ours, theirs in zip(first.series, second.series, strict=True):
            ours = self._prepared(ours, usable, window, first.rate)
            theirs = ours if second is first else self._prepared(theirs, usable, window, first.rate)
            if self.method == "partial_correlation":
                estimate.statistics.append(_partial(ours, first.nuisances, is_slow=bool(self.band_hz)))
                continue
            measure = self._measure(ours, usable, window, first.rate)
            statistics: Statistics = {"estimate": measure(theirs)}
            if count:
                is_white = self.is_correlation and self.prewhiten and self.band_hz
                copies = (surrogates.phase_randomised if is_white else surrogates.shifted)(theirs, count, random)
                tested, distance = surrogates.against(
                    statistics["estimate"], measure, copies, self.is_correlation, pairs
                )
                statistics |= tested
                estimate.ks_distances.append(distance)
            if self.method == "coherence":
                statistics["phase"] = np.angle(self._coherency(ours, first.rate)(theirs).sum(axis=0))
            is_wavelet = self.method == "wavelet_coherence"
            statistics["n"] = self.samples(first, second, window)[0] if is_wavelet else ours.shape[1]
            estimate.statistics.append(statistics)
        return estimate

    def _order(self, rate: float) -> int:
        return max(1, round(self.max_lag_s * rate)) if self.prewhiten else 0

    def _prepared(self, series: np.ndarray, usable: np.ndarray, window: np.ndarray, rate: float) -> np.ndarray:
        """What the measure reads. Wavelets keep the clock; for the others, the samples that count are joined up."""
        order, is_wavelet = self._order(rate), self.method == "wavelet_coherence"
        counted = usable if is_wavelet else usable & window
        if self.prewhiten and is_wavelet:
            white = np.zeros_like(series)
            white[:, order:][:, with_past(counted, order)] = innovations(series, counted, order)
            return white
        if is_wavelet:
            return _bridged(series, counted)
        if self.prewhiten:
            is_long = counted.all() and not self.band_hz
            series = blockwise_innovations(series, order) if is_long else innovations(series, counted, order)
            counted = np.ones(series.shape[1], dtype=bool)
        if self.method == "coherence" and not counted.all():
            return _bridged(series, counted)[:, counted]
        series = series[:, counted]
        if self.band_hz and not self.prewhiten and not self.is_spectral:
            series = without_drift(series, counted, rate, self.low_hz)
        if self.is_tiling:
            follows_gap = np.diff(np.flatnonzero(counted), prepend=-1) > 1
            return measures.threshold_events(series, self.threshold_sd) & ~follows_gap
        return measures.quantile_codes(series, self.bins) if self.method == "mutual_information" else series

    def _measure(self, first: np.ndarray, usable: np.ndarray, window: np.ndarray, rate: float) -> measures.Measure:
        if self.method == "wavelet_coherence":
            scales = wavelets.band_scales(rate, self.low_hz, self.high_hz)
            return wavelets.wavelet_coherence(first, scales, self._trusted(usable, window, rate))
        if self.method == "coherence":
            coherency = self._coherency(first, rate)
            return lambda second: (np.abs(coherency(second)) ** 2).mean(axis=0)
        if self.method == "mutual_information":
            return measures.mutual_information(first, self.bins)
        if self.is_tiling:
            return measures.tiling(first, max(1, round(self.window_s * rate)), self.is_directed)
        return measures.correlation(first)

    def _coherency(self, first: np.ndarray, rate: float) -> measures.Measure:
        return measures.coherency(first, rate, self.segment_s, self.low_hz, self.high_hz)

    def _trusted(self, usable: np.ndarray, window: np.ndarray, rate: float) -> np.ndarray:
        if self.high_hz > rate / 3:
            raise Refusal(f"At {rate:g} samples a second, wavelets reach {rate / 3:.3g} Hz at most.", at=("high_hz",))
        return wavelets.trusted(usable, wavelets.band_scales(rate, self.low_hz, self.high_hz)) & window


def _bridged(series: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Level across each gap, and with both ends at 0. A jump that all series share would look like coherence."""
    steps = np.diff(series, axis=1, prepend=0) * (usable & np.append(False, usable[:-1]))
    level = steps.cumsum(axis=1)
    return level - level[:, -1:] * np.linspace(0, 1, len(usable))


def _partial(series: np.ndarray, nuisances: int, is_slow: bool) -> Statistics:
    """Few slow samples are never quite white, so their degrees of freedom shrink by Bartlett's factor."""
    r, df = measures.partial_correlations(series), float(series.shape[1] - len(series))
    if is_slow and np.isfinite(r).all():
        unexplained = np.linalg.solve(np.cov(series), series - series.mean(axis=1, keepdims=True))
        power = np.abs(np.fft.fft(unexplained)) ** 2
        power /= power.mean(axis=1, keepdims=True)
        df = np.minimum(df - nuisances, df * series.shape[1] / (power @ power.T))
    t = r * np.sqrt(df / (1 - r**2))
    return {"estimate": r, "statistic": t, "df": df, "p": 2 * stdtr(df, -np.abs(t)), "n": series.shape[1]}
