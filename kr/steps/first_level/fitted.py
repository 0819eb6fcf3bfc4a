"""A recorded GLM as a time course, to draw over the data."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from kr.steps.first_level.channel_fits import keeps_to_band
from kr.steps.first_level.design import Effect, aux_regressors, trial_regressors
from kr.steps.first_level.hrf import FREE_SHAPES, Basis
from kr.steps.signal.drift import cosines, polynomials
from kr.steps.signal.short_channels import scalp_groups, settled_method
from kr.values.outcome import Outcome
from kr.values.packing import Columns
from kr.values.recording import CHROMOPHORES, Recording


def fitted_course(
    signal: Recording, parameters: Mapping[str, Any], tables: Mapping[str, Columns], whole: bool
) -> Recording:
    """The conditions' responses in each long channel, in µM, from this recording's rows of the GLM's `tables`.

    A run records no coefficient of the scalp, the drift or any other regressor. For the `whole` model, these are fitted
    by least squares to what the recorded responses leave; cosines stand in for an autoregressive model's drift.
    """
    basis = partial(
        Basis,
        parameters["hrf"],
        derivatives=("none", "time", "time_and_width").index(parameters["derivatives"]),
        step_s=parameters["basis_step_s"],
        tail_s=parameters["basis_tail_s"],
    )
    design = trial_regressors(signal, basis, parameters["window_s"], parameters["modulators"] or [], Outcome({}))
    rows = np.array(design.rows)
    coefficients = np.zeros((*signal.data.shape[:2], len(rows)))
    is_recorded = np.zeros(len(rows), dtype=bool)
    for condition in signal.conditions:
        effect = design.effects[condition, None]
        recorded = _coefficients(signal, effect, condition, tables)
        columns = slice(effect.columns.start, effect.columns.start + recorded.shape[-1])
        coefficients[..., columns], is_recorded[columns] = recorded, True
    course = coefficients @ rows
    if whole:
        _add_rest(course, signal, rows[~is_recorded], parameters)
    short = signal.is_short(parameters["short_mm"])
    return signal.with_data(course).without(np.array(signal.names)[short].tolist())


def _coefficients(signal: Recording, effect: Effect, condition: str, tables: Mapping[str, Columns]) -> np.ndarray:
    """Channel × chromophore × function. A fixed shape's estimate is its coefficient; a free one's follow from its curve."""
    is_free = effect.basis.hrf in FREE_SHAPES
    table = tables["curves" if is_free else "estimates"]
    is_drawn = (table["condition"] == condition) & np.isin(table["chromophore"], CHROMOPHORES)  # a signal has no HbT
    table = {name: cells[is_drawn] for name, cells in table.items()}
    lags, lag = np.unique(table["time"] if is_free else np.zeros(len(table["estimate"])), return_inverse=True)
    index_of = {name: index for index, name in enumerate(signal.names)}
    channel = [index_of[name] for name in table["channel"]]
    chromophore = [CHROMOPHORES.index(name) for name in table["chromophore"]]
    values = np.zeros((*signal.data.shape[:2], len(lags)))
    values[channel, chromophore, lag] = np.nan_to_num(table["estimate"])
    return values @ np.linalg.pinv(effect.basis.at(lags, effect.basis.duration_s)) if is_free else values


def _add_rest(course: np.ndarray, signal: Recording, other_rows: np.ndarray, parameters: Mapping[str, Any]) -> None:
    if parameters["drift"] == "polynomial":
        drift = polynomials(signal.samples, parameters["drift_order"])
    else:
        drift = cosines(signal.samples, signal.sampling_rate, parameters["drift_hz"])
    shared = [*other_rows, *drift, *aux_regressors(signal, parameters["aux"] or []).values()]
    short_mm, usable = parameters["short_mm"], signal.usable().any(axis=0)
    method = settled_method(signal, short_mm, parameters["short_channels"])
    mixed = not keeps_to_band(parameters["noise"], parameters["band"])
    for group in scalp_groups(signal, short_mm, method, parameters["short_variance"], mixed):
        design = np.array([*shared, *group.series])
        design /= np.linalg.norm(design, axis=1, keepdims=True).clip(1e-300)
        seen = design * usable
        left = signal.data[group.channels] - course[group.channels]
        course[group.channels] += left @ seen.T @ np.linalg.pinv(seen @ seen.T, hermitian=True) @ design
