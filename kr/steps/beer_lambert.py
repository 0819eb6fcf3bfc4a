"""The modified Beer-Lambert law: ΔOD(λ) = ln 10 · (ε_HbO ΔHbO + ε_HbR ΔHbR) · distance in cm · ppf."""

from functools import cache
from pathlib import Path

import numpy as np

from kr.errors import Refusal
from kr.values.recording import Recording


@cache
def _extinction() -> np.ndarray:
    return np.loadtxt(Path(__file__).parent / "extinction" / "prahl.txt").T


def absorption(wavelengths: tuple[float, ...]) -> np.ndarray:
    """Optical density for each µM and mm of path: wavelength × (HbO, HbR)."""
    known, *coefficients = _extinction()
    if min(wavelengths) < known[0] or max(wavelengths) > known[-1]:
        raise Refusal(f"Extinction is tabulated from {known[0]:g} to {known[-1]:g} nm, and the file has {wavelengths}.")
    return np.log(10) * 1e-7 * np.stack([np.interp(wavelengths, known, each) for each in coefficients], axis=1)


def beer_lambert(signal: Recording, *, ppf: float) -> Recording:
    if signal.data.shape[1] < 2:
        raise Refusal("Telling HbO from HbR takes two wavelengths, and this recording has one.")
    inverses = {each: np.linalg.pinv(absorption(each)) for each in {channel.wavelengths for channel in signal.channels}}
    unmix = np.stack([inverses[channel.wavelengths] for channel in signal.channels])
    return signal.with_data(unmix / (signal.distances_mm() * ppf)[:, None, None] @ signal.data, "haemoglobin")
