"""What short channels see of the scalp: as regressors, or subtracted from the long channels."""

from dataclasses import dataclass, replace

import numpy as np

from kr.errors import Refusal
from kr.steps.signal.components import leading_components
from kr.steps.signal.slow_band import slow_gains
from kr.values.design import natural
from kr.values.outcome import Outcome
from kr.values.recording import CHROMOPHORES, Recording

_SAME_WAVELENGTH_NM = 15


@dataclass
class Scalp:
    """Some long channels, by index, and the named series that stand for their scalp.

    The first `hbo_series` of those are made of HbO alone.
    """

    channels: np.ndarray
    names: list[str]
    series: np.ndarray
    hbo_series: int = 1


def scalp_groups(
    signal: Recording, short_mm: float, method: str, variance: float = 1.0, mixed: bool = True
) -> list[Scalp]:
    """The long channels, in groups that share their scalp series.

    Principal components explain the share `variance` of both chromophores if they are `mixed`, and otherwise of each.
    """
    short = signal.is_short(short_mm)
    long, near = np.flatnonzero(~short), np.flatnonzero(short)
    if method == "none":
        return [Scalp(long, [], np.empty((0, signal.samples)), 0)]
    if not near.size:
        raise Refusal(
            f"No usable channel is shorter than {short_mm:g} mm. Do without short channels, or exclude this recording.",
            at=("short_channels",),
        )
    if method == "mean":
        return [
            Scalp(long, [f"short mean {chromophore}" for chromophore in CHROMOPHORES], signal.data[near].mean(axis=0))
        ]
    if method == "pca":
        return [_components(long, signal.data[near], variance, mixed)]
    nearest = _nearest(signal, long, near)
    return [
        Scalp(
            long[nearest == index],
            [f"{signal.names[index]} {chromophore}" for chromophore in CHROMOPHORES],
            signal.data[index],
        )
        for index in np.unique(nearest)
    ]


def _components(long: np.ndarray, short: np.ndarray, variance: float, mixed: bool) -> Scalp:
    centred = short - short.mean(axis=2, keepdims=True)
    if mixed:
        courses = leading_components(centred.reshape(-1, centred.shape[2]), variance)
        return Scalp(long, [f"short component {index + 1}" for index in range(len(courses))], courses, 0)
    hbo, hbr = (leading_components(rows, variance) for rows in centred.swapaxes(0, 1))
    names = [
        f"short component {index + 1} {chromophore}"
        for chromophore, courses in zip(CHROMOPHORES, (hbo, hbr), strict=True)
        for index in range(len(courses))
    ]
    return Scalp(long, names, np.vstack([hbo, hbr]), len(hbo))


def _nearest(signal: Recording, long: np.ndarray, near: np.ndarray) -> np.ndarray:
    """For each of the `long` channels, the index of the short one, among `near`, whose midpoint is closest."""
    ends = [(channel.source_position, channel.detector_position) for channel in signal.channels]
    middles = np.array([[end or (np.nan,) * 3 for end in pair] for pair in ends]).mean(axis=1)
    if not np.isfinite(middles).all() or not np.ptp(middles, axis=0).any():
        raise Refusal(
            "The optodes have no positions, so no short channel is nearest. Use `mean`.", at=("short_channels",)
        )
    # A tie goes to the first by name, whatever the file's order.
    near = np.array(sorted(near, key=lambda index: natural(signal.channels[index].name)))
    return near[np.linalg.norm(middles[long, None] - middles[near], axis=2).round(6).argmin(axis=1)]


def settled_method(signal: Recording, short_mm: float, method: str) -> str:
    """What `short_channels` comes to in this recording: "auto" is their mean, if any are left."""
    if method != "auto":
        return method
    return "mean" if signal.is_short(short_mm).any() else "none"


def ready_for_regression(signal: Recording, short_mm: float) -> Recording:
    """Leave out the short channels that have bad spans of their own. If all do, those spans spoil every channel."""
    short = {name for name, is_short in zip(signal.names, signal.is_short(short_mm), strict=True) if is_short}
    spoilt = short & {span.channel for span in signal.bad_spans if span.channel}
    if spoilt != short:
        return signal.without(spoilt)
    spans = (replace(span, channel=None) if span.channel in short else span for span in signal.bad_spans)
    return replace(signal, bad_spans=tuple(spans))


def short_channel_regression(signal: Recording, *, short_channels: str, short_mm: float, band: str) -> Outcome:
    """Subtract from each long channel its least-squares fit to the scalp's signal (Saager and Berger 2005).

    Takes optical density or haemoglobin in µM, and gives the same. Each wavelength or chromophore is fitted apart. A
    channel is short below `short_mm`, and is left as it is. In the `band` "response", the slope is that of the slow
    changes; in the "full" one, drift and the pulse have their say too.
    """
    short_channels = settled_method(signal, short_mm, short_channels)
    if short_channels == "none":
        return Outcome({"signal": signal}, notes={"short_channels": short_channels})
    if signal.quantity != "haemoglobin":
        spread = np.ptp([channel.nominal or channel.wavelengths for channel in signal.channels], axis=0).max()
        if spread > _SAME_WAVELENGTH_NM:
            raise Refusal(f"Its channels' wavelengths differ by {spread:g} nm. Put this step after beer_lambert.")
    signal = ready_for_regression(signal, short_mm)
    data, usable = signal.data.copy(), signal.usable()
    for group in scalp_groups(signal, short_mm, short_channels):
        for component, scalp in enumerate(group.series - group.series.mean(axis=1, keepdims=True)):
            series = data[group.channels, component]
            if band == "full":
                gains = series @ scalp / (scalp @ scalp)
            else:
                gains = slow_gains(series, scalp, signal.sampling_rate, usable[group.channels])
            data[group.channels, component] -= gains[:, None] * scalp
    return Outcome({"signal": signal.with_data(data)}, notes={"short_channels": short_channels})
