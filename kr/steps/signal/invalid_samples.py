"""The one policy for samples that are no measurement, and for flat channels."""

import numpy as np

from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording

ENTERING_MAX_INVALID = 0.05  # for files that enter past `optical_density`, and so never meet its parameter
_AT_CEILING = 5  # samples at a series' highest value, from which it may be the detector's ceiling
_FROZEN_STRIDES = 3  # of a second or four samples, whichever is longer
_MAX_REPEATS = 0.2
_MIN_TURNS_HZ = 0.8


def mend_invalid(signal: Recording, max_invalid: float) -> Outcome:
    """Interpolate invalid samples, and exclude channels that have too many or are flat. The output is `signal`.

    NaN, infinity and frozen stretches are invalid in any signal; zero, negative and clipped values only in intensity.
    Samples in bad spans are not judged.
    """
    outcome, data, light = Outcome({}), signal.data, signal.quantity == "intensity"
    low, high = data.min(axis=2), data.max(axis=2)
    coarse = data[..., :: _stride(signal.sampling_rate)]
    suspect = ~((low > (0 if light else -np.inf)) & (high < np.inf) & (low < high))
    suspect |= ((coarse[..., 2:] == coarse[..., 1:-1]) & (coarse[..., 2:] == coarse[..., :-2])).any(axis=2)
    if light:
        at_top = [np.count_nonzero(series == top) for series, top in zip(signal.series, high.flat, strict=True)]
        suspect |= np.reshape(at_top, high.shape) >= _AT_CEILING
    usable = signal.usable() if signal.bad_spans else np.broadcast_to(True, (len(data), signal.samples))
    for index in np.flatnonzero(suspect.any(axis=1)):
        valid = np.zeros(data[index].shape, dtype=bool)
        valid[:, usable[index]] = [_valid(series[usable[index]], signal.sampling_rate, light) for series in data[index]]
        if not valid.all() and signal.data is data:
            signal = signal.with_data(data.copy())
        name = signal.channels[index].name
        _interpolate_or_exclude(signal.data[index], valid, usable[index], name, light, max_invalid, outcome)
    outcome.outputs["signal"] = signal.without({exclusion.keys["channel"] for exclusion in outcome.exclusions})
    return outcome


def _stride(rate: float) -> int:
    return max(4, round(rate))


def _valid(series: np.ndarray, rate: float, light: bool) -> np.ndarray:
    valid = np.isfinite(series) & (series > (0 if light else -np.inf))
    if valid.any():
        valid[valid] = ~_stuck(series[valid], rate, light)
    return valid


def _stuck(series: np.ndarray, rate: float, light: bool) -> np.ndarray:
    """Where the detector was frozen or at its ceiling.

    A coarsely quantised or a simulated series holds its value too, so the rest must be as noisy as measured light.
    """
    lengths = np.diff(np.flatnonzero(np.diff(series)), prepend=-1, append=len(series) - 1)
    stuck = np.repeat(lengths >= _FROZEN_STRIDES * _stride(rate), lengths)
    top = series == series.max()
    if light and np.count_nonzero(top) >= _AT_CEILING:
        others = np.unique(series[~top & ~stuck], return_counts=True)[1]
        stuck |= top & (np.count_nonzero(top) > 2 * others.max(initial=0))
    if stuck.all() or not stuck.any():
        return np.zeros_like(stuck)
    steps = np.diff(series[~stuck])
    moves = np.sign(steps) * (np.abs(steps) > 1e-6 * np.ptp(series[~stuck]))
    turns = np.count_nonzero(moves[1:] * moves[:-1] < 0)
    noisy = np.count_nonzero(moves == 0) < _MAX_REPEATS * len(moves) and turns * rate > _MIN_TURNS_HZ * len(moves)
    return stuck & noisy


def _interpolate_or_exclude(
    channel: np.ndarray,
    valid: np.ndarray,
    usable: np.ndarray,
    name: str,
    light: bool,
    max_invalid: float,
    outcome: Outcome,
) -> None:
    kinds = "missing, zero, negative, saturated or frozen" if light else "missing or frozen"
    judged = valid[:, usable]
    share = float(1 - judged.mean(axis=1).min()) if judged.size else 1.0
    if share > max_invalid or share == 1:
        reason = f"{share:.1%} of its samples are {kinds}."
        outcome.exclusions.append(
            Exclusion("channel", {"channel": name}, "invalid_samples", reason, share, max_invalid)
        )
        return
    for series, good in zip(channel, valid, strict=True) if share else ():
        series[~good] = np.interp(np.flatnonzero(~good), np.flatnonzero(good), series[good])
    if not np.ptp(channel, axis=1).all():
        outcome.exclusions.append(Exclusion("channel", {"channel": name}, "flat", "Its signal never changes."))
    elif share:
        outcome.repairs.append(f"{name}: {(~judged).sum()} {kinds} samples were interpolated.")
