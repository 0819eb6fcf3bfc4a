"""The mean response to each condition, in µM."""

import numpy as np

from kr.steps.first_level.epochs import cut_epochs
from kr.values.outcome import Outcome
from kr.values.packing import Columns, stacked
from kr.values.recording import CHROMOPHORES, MICROMOLAR, Recording


def block_average(signal: Recording, *, start_s: float, end_s: float, short_mm: float) -> Outcome:
    """Average each condition's trials from `start_s` to `end_s` around their onsets, each less its mean before onset.

    Takes haemoglobin in µM. Gives `curves`: the mean and its standard error, in µM, for each long channel, condition,
    chromophore and time in seconds. A trial that does not fit in the recording is excluded.
    """
    outcome = Outcome({})
    epochs = cut_epochs(signal, start_s, end_s, short_mm, outcome)
    if epochs is None:
        return outcome
    curves = []
    for condition, events in epochs.trials.items():
        total, squares = np.zeros((2, len(epochs.long), len(CHROMOPHORES), len(epochs.lags)))
        for epoch in map(epochs.of, events):
            total += epoch
            squares += epoch * epoch
        count, mean = len(events), total / len(events)
        error = np.sqrt((squares / count - mean**2).clip(0) / (count - 1 or np.nan))
        curves.append(curve_rows(epochs.names, condition, epochs.times, mean, error, count))
    outcome.outputs["curves"] = stacked(curves)
    return outcome


def curve_rows(
    names: np.ndarray, condition: str, times: np.ndarray, mean: np.ndarray, error: np.ndarray, trials: int
) -> Columns:
    """One condition's response as rows of a table of curves. `mean` and `error` are channel × chromophore × time, in µM."""
    channel, chromophore, lag = np.indices(mean.shape).reshape(3, -1)
    return {
        "channel": names[channel],
        "condition": np.array([condition], dtype=object).repeat(mean.size),
        "chromophore": np.array(CHROMOPHORES, dtype=object)[chromophore],
        "time": times[lag],
        "estimate": mean.ravel(),
        "standard_error": error.ravel(),
        "n": np.full(mean.size, trials),
        "unit": np.array([MICROMOLAR], dtype=object).repeat(mean.size),
    }
