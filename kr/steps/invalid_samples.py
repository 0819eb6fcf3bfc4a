"""The one policy for samples that are no measurement, and for flat channels."""

import numpy as np

from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording

ENTERING_MAX_INVALID = 0.05  # for files that enter past `optical_density`, and so never meet its parameter


def mend_invalid(signal: Recording, max_invalid: float) -> Outcome:
    """Interpolate invalid samples, and exclude channels that have too many or are flat. The output is `signal`.

    NaN and infinity are invalid in any signal; zero and negative values only in intensity.
    """
    outcome = Outcome({})
    floor = 0.0 if signal.quantity == "intensity" else -np.inf
    low, high = signal.data.min(axis=2), signal.data.max(axis=2)
    suspect = np.flatnonzero(~((low > floor) & (high < np.inf) & (low < high)).all(axis=1))
    if suspect.size:
        signal = signal.with_data(signal.data.copy())
        for index in suspect:
            _mend(signal.data[index], signal.channels[index].name, floor, max_invalid, outcome)
    outcome.outputs["signal"] = signal.without({exclusion.keys["channel"] for exclusion in outcome.exclusions})
    return outcome


def _mend(channel: np.ndarray, name: str, floor: float, max_invalid: float, outcome: Outcome) -> None:
    valid = np.isfinite(channel) & (channel > floor)
    kinds = "missing, zero or negative" if floor == 0 else "missing"
    share = float(1 - valid.mean(axis=1).min())
    if share > max_invalid:
        reason = f"{share:.1%} of its samples are {kinds}."
        outcome.exclusions.append(
            Exclusion("channel", {"channel": name}, "invalid_samples", reason, share, max_invalid)
        )
        return
    for series, good in zip(channel, valid, strict=True):
        series[~good] = np.interp(np.flatnonzero(~good), np.flatnonzero(good), series[good])
    if not np.ptp(channel, axis=1).all():
        outcome.exclusions.append(Exclusion("channel", {"channel": name}, "flat", "Its signal never changes."))
    else:
        outcome.repairs.append(f"{name}: {(~valid).sum()} {kinds} samples were interpolated.")
