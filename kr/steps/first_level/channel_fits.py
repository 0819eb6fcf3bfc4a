"""Fits one design to every long channel of a recording, each with its own scalp regressors and bad spans."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kr.steps.first_level.band_regression import BandModel
from kr.steps.first_level.orthonormal import Orthonormal
from kr.steps.first_level.serial_regression import Model
from kr.steps.kit.error_parts import PARTS
from kr.steps.signal.short_channels import Scalp
from kr.values.recording import Recording

_BATCH_BYTES = 4_000_000


@dataclass(frozen=True)
class Method:
    """How to fit. `edge_hz` is None for the full band, whose autoregressive model has up to `max_order` lags.

    With `hbr_apart`, HbR is not regressed on the scalp's HbO. That would turn a rise of the scalp's HbO into a fall of HbR,
    which looks cortical. HbO takes both of the scalp's series, which leaves less of a real scalp signal in it.
    """

    noise: str
    edge_hz: float | None
    max_order: int
    hbr_apart: bool = False

    def least_samples(self, regressors: int) -> int:
        return 3 * self.max_order + regressors + 10

    def model(self, design: np.ndarray, rate: float, usable: np.ndarray, scalp_rows: int) -> Model | BandModel | None:
        """None if the `usable` samples are too few."""
        lags = self.max_order or 1 + int(rate / 2)
        runs = np.diff(np.flatnonzero(np.diff(usable, prepend=False, append=False)))[::2]
        if (runs - lags).clip(0).sum() + lags < self.least_samples(len(design)):
            return None
        if self.edge_hz is None:
            return Model(design, self.noise, self.max_order, rate, usable)
        return BandModel(design, rate, self.edge_hz, usable, scalp_rows, robust=self.noise == "ar_irls")


def keeps_to_band(noise: str, band: str) -> bool:
    """Whether a GLM with these parameters fits only the band of the response."""
    return band == "response" and noise != "ols"


def fit_channels(
    signal: Recording,
    usable: np.ndarray,
    shared: np.ndarray,
    groups: list[Scalp],
    weights: np.ndarray,
    method: Method,
    rows_with_parts: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit every long channel at its `usable` samples, and evaluate each row of `weights` on its coefficients.

    Returns (estimate, standard error, df) × channel × chromophore × row, with NaN for short channels; as channel × row,
    the variance that each estimate would have in white noise of variance 1; and, as channel × chromophore × row × part,
    the directions of the errors of the first `rows_with_parts` rows.
    """
    statistics = np.full((3, *signal.data.shape[:2], len(weights)), np.nan)
    variance = np.zeros((len(signal.channels), len(weights)))
    directions = np.full((*signal.data.shape[:2], rows_with_parts, PARTS), np.nan)
    slow_bytes = 16 * sum(weights.shape) * signal.samples // max(1, int(signal.sampling_rate))
    size = max(1, _BATCH_BYTES // (signal.data[0].nbytes + slow_bytes))
    scalp_is_seen = np.delete(usable, np.concatenate([group.channels for group in groups]), axis=0).any(axis=0)
    for group, chromophores, design in _designs(shared, groups, method):
        for channels, samples in _by_gaps(group.channels, usable):
            samples = samples & scalp_is_seen if group.names else samples
            model = method.model(design, signal.sampling_rate, samples, len(group.names))
            if model is None:
                continue
            seen = Orthonormal.of(design * samples)
            variance[channels] = np.maximum(variance[channels], seen.white_variance(weights))
            is_hidden = ~seen.can_tell(weights)
            for batch in np.split(channels, np.arange(size, len(channels), size)):
                fit = model.fit(signal.data[batch, chromophores].reshape(-1, signal.samples))
                parts = fit.error_directions(weights[:rows_with_parts])
                directions[batch, chromophores] = parts.reshape(len(batch), -1, rows_with_parts, PARTS)
                fitted = fit.contrasts(weights)
                fitted[..., is_hidden] = np.nan
                statistics[:, batch, chromophores] = fitted.reshape(3, len(batch), -1, len(weights))
    return statistics, variance, directions


def _designs(shared: np.ndarray, groups: list[Scalp], method: Method) -> Iterator[tuple[Scalp, slice, np.ndarray]]:
    """Each group's design, with the chromophores that it serves. Scalp series that they do not take are zeros."""
    for group in groups:
        if method.hbr_apart and group.hbo_series:
            scalp_hbo, scalp_hbr = np.split(group.series, [group.hbo_series])
            yield group, slice(0, 1), np.vstack([shared, scalp_hbo, scalp_hbr])
            yield group, slice(1, 2), np.vstack([shared, np.zeros_like(scalp_hbo), scalp_hbr])
        else:
            yield group, slice(None), np.vstack([shared, group.series])


def _by_gaps(channels: np.ndarray, usable: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each set of `channels` that have the same usable samples, with those."""
    alike: dict[bytes, list[int]] = {}
    for channel in channels:
        alike.setdefault(np.packbits(usable[channel]).tobytes(), []).append(channel)
    return ((np.array(members), usable[members[0]]) for members in alike.values())
