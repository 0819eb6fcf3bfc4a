"""Channel quality from the light's steadiness and the optodes' distance, and how any measure excludes channels."""

from math import isnan

import numpy as np

from kr.steps.signal.batches import in_batches
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import Recording


def screen_channels(
    signal: Recording,
    measures: dict[str, np.ndarray],
    rule: str,
    reason: str,
    least: float | None = None,
    most: float | None = None,
) -> Outcome:
    """The outcome of a quality step: `signal` without the channels that fail, and the table `quality`.

    `measures` has one value for each channel under each name. All are reported; the last is held against `least` and
    `most`.
    """
    exclusions = []
    for name, value in zip(signal.names, list(measures.values())[-1].tolist(), strict=True):
        if isnan(value):
            exclusions.append(Exclusion("channel", {"channel": name}, rule, "It has no valid samples that vary."))
        elif least is not None and value < least:
            exclusions.append(Exclusion("channel", {"channel": name}, rule, reason, value, least))
        elif most is not None and value > most:
            exclusions.append(Exclusion("channel", {"channel": name}, rule, reason, value, most))
    quality = {
        "channel": signal.names * len(measures),
        "term": [term for term in measures for _ in signal.channels],
        "estimate": np.concatenate(list(measures.values())),
    }
    return Outcome(
        {"signal": signal.without({exclusion.keys["channel"] for exclusion in exclusions}), "quality": quality},
        exclusions,
    )


def _usable_light(signal: Recording) -> np.ndarray:
    return np.where(signal.usable()[:, None], signal.data, np.nan) if signal.bad_spans else signal.data


def _variation(light: np.ndarray) -> np.ndarray:
    """Each channel's largest standard deviation over mean. Zero and negative readings count, as they are its noise."""
    valid, mean = np.isfinite(light), light.mean(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        if valid.all():
            count, deviations = light.shape[2], light - mean[..., None]
        else:
            count = valid.sum(axis=2)
            mean = light.sum(axis=2, where=valid) / count
            deviations = np.where(valid, light - mean[..., None], 0)
        ratio = np.sqrt(np.vecdot(deviations, deviations) / count) / mean
    return np.where((mean > 0) & (ratio > 1e-12), ratio, np.nan).max(axis=1)


def signal_to_noise(signal: Recording, *, threshold: float) -> Outcome:
    """Exclude the channels whose mean intensity over its standard deviation is below `threshold` at any wavelength.

    Takes intensity. Gives `signal` without those channels, and `quality` with each channel's lowest ratio (not in dB).
    """
    measures = {"signal_to_noise": 1 / in_batches(_variation, _usable_light(signal))}
    return screen_channels(
        signal, measures, "signal_to_noise", "Its signal-to-noise ratio is too low.", least=threshold
    )


def coefficient_of_variation(signal: Recording, *, max_percent: float) -> Outcome:
    """Exclude the channels whose standard deviation passes `max_percent` of their mean intensity at any wavelength.

    Takes intensity. Gives `signal` without those channels, and `quality` with each channel's highest percentage.
    """
    measures = {"coefficient_of_variation": 100 * in_batches(_variation, _usable_light(signal))}
    return screen_channels(
        signal, measures, "coefficient_of_variation", "Its intensity varies too much.", most=max_percent
    )


def distance(signal: Recording, *, min_mm: float, max_mm: float) -> Outcome:
    """Exclude the channels whose source and detector are less than `min_mm` or more than `max_mm` apart.

    Gives `signal` without those channels, and `quality` with each channel's distance in mm.
    """
    # Rounding keeps a channel of exactly a limit's length, in whichever unit its positions were saved.
    measures = {"distance_mm": signal.distances_mm().round(4)}
    return screen_channels(signal, measures, "distance", "Its optodes are too near or too far apart.", min_mm, max_mm)
