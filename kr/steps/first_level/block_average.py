"""The mean response to each condition, in µM."""

import numpy as np

from kr.steps.first_level.epochs import Epochs, cut_epochs, with_hbt
from kr.steps.first_level.separation import Separated, responses_overlap, separate
from kr.steps.signal.short_channels import ready_for_regression, scalp_groups, settled_method
from kr.values.outcome import Outcome
from kr.values.packing import Columns, stacked
from kr.values.parts import WITH_TOTAL
from kr.values.recording import CHROMOPHORES, MICROMOLAR, Recording


def block_average(
    signal: Recording, *, start_s: float, end_s: float, overlap: str, short_channels: str, short_mm: float, hbt: bool
) -> Outcome:
    """Average each condition's trials from `start_s` to `end_s` around their onsets, each less its mean before onset.

    Takes haemoglobin in µM. Gives `curves`: the mean and its standard error, in µM, for each long channel, condition,
    chromophore and time in seconds. First the `short_channels` are regressed out and, if `overlap` is "separate", so
    are the responses to the other trials. A trial that does not fit in the recording, or touches a bad span, is
    excluded.
    """
    outcome, short_channels = Outcome({}), settled_method(signal, short_mm, short_channels)
    if short_channels != "none":
        signal = ready_for_regression(signal, short_mm)
    epochs = cut_epochs(signal, start_s, end_s, short_mm, outcome)
    if epochs is None:
        return outcome
    separates = overlap == "separate" and responses_overlap(signal, start_s, end_s)
    outcome.notes |= {"short_channels": short_channels, "responses_separated": separates}
    for condition, trials in epochs.trials.items():
        if durations_s := [trial.duration_s for trial in trials if trial.has_duration]:
            outcome.notes[f"stimulus_s ({condition})"] = float(np.median(durations_s))
    separated = Separated(signal, {})
    if separates or short_channels != "none":
        separated = separate(signal, scalp_groups(signal, short_mm, short_channels), signal.usable(), separates)
    outcome.outputs["curves"] = stacked(
        [_mean_curves(epochs, condition, separated, hbt) for condition in epochs.trials]
    )
    return outcome


def _mean_curves(epochs: Epochs, condition: str, separated: Separated, hbt: bool) -> Columns:
    """A channel whose every trial touches a bad span has no rows."""
    total, squares = np.zeros((2, len(epochs.long), len(WITH_TOTAL if hbt else CHROMOPHORES), len(epochs.lags)))
    counts = np.zeros(len(epochs.long), dtype=int)
    for event in epochs.trials[condition]:
        usable = epochs.usable(event)
        epoch = epochs.less_baseline(separated.alone(event, epochs.samples(event))[epochs.long])
        epoch = with_hbt(epoch) if hbt else epoch
        epoch[~usable] = 0
        total += epoch
        squares += epoch * epoch
        counts += usable
    left = counts > 0
    count = counts[left, None, None]
    mean = total[left] / count
    error = np.sqrt((squares[left] / count - mean**2).clip(0) / np.where(count > 1, count - 1, np.nan))
    return curve_rows(epochs.names[left], condition, epochs.times, mean, error, counts[left])


def curve_rows(
    names: np.ndarray, condition: str, times: np.ndarray, mean: np.ndarray, error: np.ndarray, trials: int | np.ndarray
) -> Columns:
    """One condition's response as rows of a table of curves. `mean` and `error` are channel × chromophore × time, in µM."""
    channel, chromophore, lag = np.indices(mean.shape).reshape(3, -1)
    return {
        "channel": names[channel],
        "condition": np.array([condition], dtype=object).repeat(mean.size),
        "chromophore": np.array(WITH_TOTAL, dtype=object)[chromophore],
        "time": times[lag],
        "estimate": mean.ravel(),
        "standard_error": error.ravel(),
        "n": np.broadcast_to(trials, len(names))[channel],
        "unit": np.array([MICROMOLAR], dtype=object).repeat(mean.size),
    }
