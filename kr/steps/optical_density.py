"""Optical density: -ln(I / mean I), for each channel and wavelength."""

import numpy as np

from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording


def optical_density(signal: Recording, *, max_invalid: float) -> Outcome:
    outcome = Outcome({})
    low, high = signal.data.min(axis=2), signal.data.max(axis=2)
    suspect = np.flatnonzero(~((low > 0) & (high < np.inf) & (low < high)).all(axis=1))
    if suspect.size:
        signal = signal.with_data(signal.data.copy())
        for index in suspect:
            _mend(signal.data[index], signal.channels[index].name, max_invalid, outcome)
        signal = signal.without({exclusion.keys["channel"] for exclusion in outcome.exclusions})
    density = signal.data.mean(axis=2, keepdims=True) / signal.data
    outcome.outputs["signal"] = signal.with_data(np.log(density, out=density), "optical_density")
    return outcome


def _mend(channel: np.ndarray, name: str, max_invalid: float, outcome: Outcome) -> None:
    """Interpolate a channel's invalid samples in place, or exclude it."""
    valid = np.isfinite(channel) & (channel > 0)
    share = float(1 - valid.mean(axis=1).min())
    if share > max_invalid:
        reason = f"{share:.1%} of its samples are missing, zero or negative."
        outcome.exclusions.append(
            Exclusion("channel", {"channel": name}, "invalid_samples", reason, share, max_invalid)
        )
        return
    for series, good in zip(channel, valid, strict=True):
        series[~good] = np.interp(np.flatnonzero(~good), np.flatnonzero(good), series[good])
    if not np.ptp(channel, axis=1).all():
        outcome.exclusions.append(Exclusion("channel", {"channel": name}, "flat", "Its intensity never changes."))
    else:
        outcome.repairs.append(f"{name}: {(~valid).sum()} missing, zero or negative samples were interpolated.")
