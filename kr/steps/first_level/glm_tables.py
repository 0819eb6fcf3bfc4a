"""The tables that the general linear model gives.

`statistics` is (estimate, standard error, df) × long channel × chromophore × row, and `parts` are the errors' parts, as
long channel × chromophore × row × part.
"""

from dataclasses import dataclass

import numpy as np

from kr.steps.first_level.block_average import curve_rows
from kr.steps.first_level.design import Effect
from kr.steps.first_level.hrf import Basis
from kr.steps.kit.error_parts import PART_COLUMNS, PARTS
from kr.steps.kit.inference import t_statistics
from kr.values.packing import Columns, stacked
from kr.values.parts import MICROMOLAR, WITH_TOTAL

KEY_COLUMNS = {"estimates": ("condition",), "contrasts": ("contrast",), "modulation": ("condition", "term")}
_NOT_ESTIMABLE = (
    "Its regressor cannot be told from the others: it is constant, all but coincides with them, "
    "or lies outside the recording or within its bad spans."
)
_NO_ERROR = (
    "It has no standard error or p: the usable recording is too short, or the effect too slow for it, to measure the "
    "noise. The estimate holds, and can be tested over participants."
)


@dataclass
class Estimand:
    """A weighted sum of effects that is reported. `keys` are its cells in the key columns of the table `output`."""

    output: str
    keys: tuple[str, ...]
    parts: list[tuple[Effect, float]]
    unit: str = MICROMOLAR

    @property
    def trials(self) -> int:
        return sum(effect.trials for effect, _ in self.parts)

    @property
    def best_variance(self) -> float:
        return sum(weight**2 * effect.best_variance for effect, weight in self.parts)


def with_total(statistics: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add HbT as a third chromophore: the sum of the two estimates, with an error that allows for their correlation."""
    estimate, error, df = statistics
    total_parts = parts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        total_df = np.minimum((error * df).sum(axis=1) / error.sum(axis=1), PARTS)
    total = np.array([estimate.sum(axis=1), np.linalg.norm(total_parts, axis=-1), total_df])
    return np.concatenate([statistics, total[:, :, None]], axis=2), np.concatenate(
        [parts, total_parts[:, None]], axis=1
    )


def curve_lags(basis: Basis) -> np.ndarray:
    return np.arange(2 * len(basis.knots) + 3) * basis.step_s / 2


def effect_table(names: np.ndarray, statistics: np.ndarray, estimands: list[Estimand], output: str) -> Columns:
    """One row for each long channel, estimand of this `output`, and chromophore."""
    indices = [index for index, estimand in enumerate(estimands) if estimand.output == output]
    reported = [estimands[index] for index in indices]
    statistics = statistics[..., indices].swapaxes(2, 3)
    channel, effect, chromophore = np.indices(statistics.shape[1:]).reshape(3, -1)
    estimate, error, df = statistics.reshape(3, -1)
    keys = {
        column: np.array([estimand.keys[position] for estimand in reported], dtype=object)[effect]
        for position, column in enumerate(KEY_COLUMNS[output])
    }
    table = {
        "channel": names[channel],
        **keys,
        "chromophore": np.array(WITH_TOTAL, dtype=object)[chromophore],
        **t_statistics(estimate, error, df, "two_sided", 0.05),
        "n": np.array([estimand.trials for estimand in reported], dtype=int)[effect],
        "unit": np.array([estimand.unit for estimand in reported], dtype=object)[effect],
    }
    if np.isnan(error).any():
        reasons = np.array([None, _NO_ERROR, _NOT_ESTIMABLE], dtype=object)
        table["not_estimable"] = reasons[np.isnan(error).astype(int) + np.isnan(estimate)]
    return table


def curve_table(names: np.ndarray, statistics: np.ndarray, curves: dict[str, Effect]) -> Columns:
    """Each condition's fitted response. The last axis of `statistics` has the lags of one curve after another's."""
    tables, start = [], 0
    for condition, effect in curves.items():
        lags = curve_lags(effect.basis)
        estimate, error, _ = statistics[..., start : start + len(lags)]
        tables.append(curve_rows(names, condition, lags, estimate, error, effect.trials))
        start += len(lags)
    return stacked(tables)


def error_table(names: np.ndarray, parts: np.ndarray, estimands: list[Estimand]) -> Columns:
    """One row for each of the other tables' rows. A key that such a row lacks is empty."""
    parts = parts[:, :, : len(estimands)].swapaxes(1, 2)
    channel, effect, chromophore = np.indices(parts.shape[:3]).reshape(3, -1)
    keys = [dict(zip(KEY_COLUMNS[estimand.output], estimand.keys, strict=True)) for estimand in estimands]
    columns = dict.fromkeys(column for row in keys for column in row)
    return {
        "channel": names[channel],
        **{column: np.array([row.get(column) for row in keys], dtype=object)[effect] for column in columns},
        "chromophore": np.array(WITH_TOTAL, dtype=object)[chromophore],
        **dict(zip(PART_COLUMNS, parts.reshape(-1, PARTS).T, strict=True)),
    }
