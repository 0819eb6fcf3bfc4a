"""Puts samples and aux signals on one regular clock."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.contents import Aux, Contents
from kr.readers.limits import MAX_SAMPLES, check_limit
from kr.values.recording import Doubt

_SLOWEST_HZ = 0.2
_ON_TIME = 0.45  # of a sampling period: one lost sample puts some sample half a period or more off a regular clock


@dataclass
class Clock:
    """Regular `times`, in seconds. If the file's times are irregular, `stamps` has them, and samples are interpolated."""

    times: np.ndarray
    rate: float
    stamps: np.ndarray | None = None

    def regular(self, data: np.ndarray) -> np.ndarray:
        if self.stamps is None:
            return data
        check_limit(MAX_SAMPLES, data[..., 0].size * len(self.times), "samples with its gaps filled")
        moved = np.empty((*data.shape[:2], len(self.times)))
        for index in np.ndindex(data.shape[:2]):
            moved[index] = np.interp(self.times, self.stamps, data[index])
        return moved


def clock_of(contents: Contents, corrections: dict[str, Any]) -> Clock:
    """The regular clock that fits the file's times. A gap is bridged only if the study's `corrections` say so."""
    stamps = contents.times
    steps = np.diff(stamps)
    usual, span = float(np.median(steps)), float(stamps[-1] - stamps[0])
    if not usual > 0 or not np.isfinite(stamps).all():
        raise Refusal("Its times do not increase.")
    if steps.min() < -usual / 2:
        back = int(steps.argmin())
        raise Refusal(f"Time runs backwards, from {stamps[back]:.6g} s to {stamps[back + 1]:.6g} s. Split it there.")
    if usual > 1 / _SLOWEST_HZ and not corrections.get("time_unit"):
        cause = f"Its samples are {usual:.4g} s apart, which cannot be right."
        contents.doubts["time"] = Doubt(cause, {"time_unit": "ms"}, "If its times are in milliseconds")
    even = np.linspace(stamps[0], stamps[-1], len(stamps))
    rate = (len(stamps) - 1) / span
    # Measured from the best straight line, as rounding moves the first and last time too.
    late, centred = stamps - even, even - even.mean()
    stray = float(np.abs(late - late.mean() - centred * (late @ centred) / (centred @ centred)).max())
    if stray * rate < _ON_TIME:
        return Clock(even, rate)
    gaps = np.flatnonzero(steps > 1.75 * usual)
    if gaps.size:
        widest = int(steps.argmax())
        jump = f"Time jumps by {steps[widest]:.4g} s at {stamps[widest]:.6g} s, where samples are {usual:.4g} s apart."
        if not corrections.get("time_gaps"):
            contents.doubts["time"] = Doubt(
                f"{jump} Closing the gap would shift every later event.",
                {"time_gaps": "interpolate"},
                "To bridge it with a straight line",
                "or split the file",
            )
            return Clock(even, 1 / usual)
        contents.repairs.append(f"{jump} Every such gap ({gaps.size} in all) was bridged with a straight line.")
        samples = round(span / float(np.delete(steps, gaps).mean())) + 1
        check_limit(MAX_SAMPLES, samples * len(contents.columns), "samples with its gaps filled")
        even = np.linspace(stamps[0], stamps[-1], samples)
    else:
        contents.repairs.append(f"Samples are up to {stray:.3g} s off a regular clock, and were interpolated onto one.")
    return Clock(even, (len(even) - 1) / span, np.maximum.accumulate(stamps))


def aligned_aux(contents: Contents, clock: Clock) -> dict[str, np.ndarray]:
    """Each aux signal by name, resampled to the recording's clock. One that does not overlap it is left out."""
    aligned: dict[str, np.ndarray] = {}
    lost = []
    for aux in contents.aux:
        series = _aligned(aux, clock)
        if series is None:
            lost.append(aux.name)
        else:
            aligned[aux.name if aux.name not in aligned else f"{aux.name}_{len(aligned) + 1}"] = series
    if lost:
        contents.repairs.append(
            f"Aux signals without times on the recording's clock were left out: {listing(lost, 4)}."
        )
    return aligned


def _aligned(aux: Aux, clock: Clock) -> np.ndarray | None:
    """A faster signal is averaged over each sampling period, so that it does not alias. Ends are held."""
    if len(aux.times) != len(aux.values):
        return None
    good = np.isfinite(aux.times) & np.isfinite(aux.values)
    times, first = np.unique(aux.times[good], return_index=True)
    values, period = aux.values[good][first].astype(float), 1 / clock.rate
    if len(times) < 2 or times[-1] < clock.times[0] or times[0] > clock.times[-1]:
        return None
    if len(times) == len(clock.times) and np.abs(times - clock.times).max() < period / 1000:
        return values
    if np.median(np.diff(times)) > period / 1.5:
        return np.interp(clock.times, times, values)
    area = np.concatenate([[0], np.cumsum(np.diff(times) * (values[1:] + values[:-1]) / 2)])
    edges = np.clip(np.append(clock.times, clock.times[-1] + period) - period / 2, times[0], times[-1])
    widths = np.diff(edges)
    interpolated = np.interp(clock.times, times, values)
    return np.divide(np.diff(np.interp(edges, times, area)), widths, out=interpolated, where=widths > period / 1000)
