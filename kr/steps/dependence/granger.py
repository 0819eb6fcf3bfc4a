"""Granger's test: whether one series' past predicts another beyond that one's own past."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import qr, solve_triangular
from scipy.special import fdtrc

from kr.errors import Refusal
from kr.steps.dependence.edges import edge_table, over_typical_edge
from kr.steps.dependence.nodes import Preparation, too_few, too_short
from kr.steps.dependence.slow_band import upper_edge_hz, with_past
from kr.steps.dependence.slow_granger import slow_granger
from kr.values.comparison import Comparison
from kr.values.design import Membership
from kr.values.outcome import Outcome
from kr.values.recording import Recording

_LEAST_DF = 10


def granger(
    signal: Recording,
    *,
    conditional: bool,
    order: int | str,
    between: str,
    band: str | float,
    remove_task: bool,
    short_channels: str,
    short_mm: float,
    max_lag_s: float,
    regions: list[Membership],
    keys: dict[str, str],
) -> Outcome:
    """For each ordered pair of channels or regions, an F test of whether the first one's past predicts the second."""
    band_hz = upper_edge_hz(band)
    members = regions if between == "regions" else None
    preparation = Preparation(members, remove_task, short_channels == "auto", short_mm, band_hz)
    nodes, exclusions = preparation.nodes(signal, keys.get("participant"))
    if lacking := too_few(nodes, 2):
        return Outcome({}, exclusions + lacking)
    nodes = nodes.in_band(band_hz, 2 * band_hz) if band_hz else nodes
    count = len(nodes.names)
    most = order if isinstance(order, int) else max(1, round(max_lag_s * nodes.rate))
    if conditional and order == "auto":
        most = max(1, min(most, int(nodes.usable.sum()) // (3 * count)))
    samples = int(with_past(nodes.usable, 2 * most if band_hz else most).sum())
    if lacking := too_short(samples, 5 * most + nodes.nuisances + _LEAST_DF, nodes.rate):
        return Outcome({}, exclusions + lacking)
    if conditional and most * count + nodes.nuisances + _LEAST_DF > samples:
        raise Refusal(f"{count} series with {most} lags need more than its {samples} samples. Use regions.")
    pairs, statistics = ~np.eye(count, dtype=bool), []
    for series in nodes.series:
        with np.errstate(divide="ignore", invalid="ignore"):
            if band_hz:
                matrices = slow_granger(series, nodes.usable, most, conditional)
            else:
                matrices = (given_all if conditional else pairwise)(series, nodes.usable, most, order == "auto")
        matrices["lag_s"] = matrices.pop("lag") / nodes.rate
        statistics.append(matrices | {"excess": over_typical_edge(matrices["estimate"], pairs)})
    edges = edge_table(nodes, nodes, pairs, statistics, Comparison("estimate", looks=1))
    return Outcome({"edges": edges}, exclusions, notes=preparation.notes(signal))


def _lagged(series: np.ndarray, usable: np.ndarray, most: int) -> np.ndarray:
    """Series × lag 0 to `most` × each time with a usable past, centred, which stands for the intercept."""
    lagged = sliding_window_view(series, series.shape[1] - most, axis=1)[:, ::-1].compress(with_past(usable, most), 2)
    return lagged - lagged.mean(axis=2, keepdims=True)


def _statistics(
    gain: np.ndarray, left: np.ndarray, order: Any, df: Any, lag: np.ndarray, samples: int
) -> dict[str, Any]:
    """Source × target. The estimate is Geweke's: the log of the ratio of the two residual variances."""
    ratio = np.where(left > 0, gain / left, np.nan)
    statistic = ratio * df / order
    statistics = {"estimate": np.log1p(ratio), "statistic": statistic, "df": order * 1.0, "df2": df * 1.0}
    return statistics | {"p": fdtrc(order, df, statistic), "lag": lag, "n": samples}


def pairwise(series: np.ndarray, usable: np.ndarray, most: int, choose: bool) -> dict[str, Any]:
    """Each series' lags are made orthonormal by QR, so low-passed data lose no accuracy; pairs then meet in one product."""
    count, samples = len(series), int(with_past(usable, most).sum())
    bases, factors = np.empty((count, most + 1, samples)), np.empty((count, most + 1, most + 1))
    for index in range(count):
        basis, factors[index] = qr(
            np.roll(_lagged(series[index : index + 1], usable, most)[0], -1, axis=0).T,
            mode="economic",
            check_finite=False,
        )
        bases[index] = basis.T
    rows = bases.reshape(-1, samples)
    cosines = (rows @ rows.T).reshape(count, most + 1, count, most + 1)
    present = factors[:, :, -1]  # each target's present, in the basis of its own lags and innovation
    gain, left, order, lag = np.full((4, count, count), np.nan)
    for source in range(count):
        overlap = cosines[source, :most].swapaxes(0, 1).copy()  # target × source's lag × target's basis
        overlap[source] = 0
        best = _best_orders(overlap, present, samples) if choose else np.full(count, most)
        used = np.arange(most + 1) < best[:, None]
        shared = overlap * used[:, :most, None] * used[:, None]
        reach = ((overlap * used[:, :most, None]) @ (present * ~used)[..., None])[..., 0]
        inverse = np.linalg.inv((1 + 1e-13) * np.eye(most) - shared @ shared.swapaxes(1, 2))
        weights = (inverse @ reach[..., None])[..., 0]
        gain[source], order[source] = (weights * reach).sum(axis=1), best
        left[source] = (present**2 * ~used).sum(axis=1) - gain[source]
        if factors[source].diagonal().all():
            to_lags = solve_triangular(factors[source, :most, :most], np.eye(most)) * used[:, None, :most]
            t = (to_lags @ weights[..., None])[..., 0] / np.sqrt(((to_lags @ inverse) * to_lags).sum(axis=2))
            lag[source] = np.nan_to_num(np.abs(t)).argmax(axis=1) + 1
        else:
            gain[source] = np.nan
    return _statistics(gain, left, order, samples - 2 * order - 1, lag, samples)


def _best_orders(overlap: np.ndarray, present: np.ndarray, samples: int) -> np.ndarray:
    """For each target, the order of least BIC.

    With the two series' lags interleaved, one Cholesky factor holds the fit of every order. Its leading blocks give, for
    order m, what the source adds to the part of the target that its own first m lags leave.
    """
    targets, most = overlap.shape[:2]
    gram = np.tile((1 + 1e-9) * np.eye(2 * most), (targets, 1, 1))
    gram[:, 1::2, ::2] = overlap[:, :, :most]
    gram[:, ::2, 1::2] = overlap[:, :, :most].swapaxes(1, 2)
    reach = np.zeros((targets, 2 * most, most))
    reach[:, 1::2] = np.cumsum((overlap * present[:, None])[..., ::-1], axis=2)[..., -2::-1]
    solved = np.linalg.solve(np.linalg.cholesky(gram), reach)
    gains = (solved**2 * (np.arange(2 * most)[:, None] < 2 * np.arange(1, most + 1))).sum(axis=1)
    left = np.cumsum(present[:, ::-1] ** 2, axis=1)[:, -2::-1] - gains
    return (
        np.argmin(
            np.nan_to_num(samples * np.log(left), nan=np.inf) + 2 * np.arange(1, most + 1) * np.log(samples), axis=1
        )
        + 1
    )


def given_all(series: np.ndarray, usable: np.ndarray, most: int, choose: bool) -> dict[str, Any]:
    """Each source, given the past of every other series: one vector autoregression, by QR."""
    count, samples = len(series), int(with_past(usable, most).sum())
    factor: Any = np.linalg.qr(
        np.roll(_lagged(series, usable, most), -1, axis=1).swapaxes(0, 1).reshape(-1, samples).T, mode="r"
    )
    targets = factor[:, -count:]
    order = most
    if choose:
        # Counting each equation's fit alone keeps the order from falling to 1 when there are many series.
        fits = [samples * np.log((targets[count * m :] ** 2).sum(axis=0)).sum() for m in range(1, most + 1)]
        order = int(np.argmin(np.array(fits) + count * count * np.arange(1, most + 1) * np.log(samples))) + 1
    size = count * order
    gain, lag = np.full((2, count, count), np.nan)
    if np.abs(factor.diagonal()[:size]).min() > 1e-13 * np.abs(factor.diagonal()).max():
        inverse = solve_triangular(factor[:size, :size], np.eye(size))
        for source in range(count):
            rows = inverse[source::count]
            gain[source] = ((np.linalg.qr(rows.T)[0].T @ targets[:size]) ** 2).sum(axis=0)
            lag[source] = np.abs(rows @ targets[:size] / np.linalg.norm(rows, axis=1)[:, None]).argmax(axis=0) + 1
    return _statistics(gain, (targets[size:] ** 2).sum(axis=0), order, samples - size - 1, lag, samples)
