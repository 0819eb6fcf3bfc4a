"""The modified Beer-Lambert law: ΔOD(λ) = ln 10 · (ε_HbO ΔHbO + ε_HbR ΔHbR) · distance in cm · ppf(λ)."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.values.missing import is_missing
from kr.values.outcome import Outcome
from kr.values.recording import Recording

Factor = float | str | list[float] | dict[str, float]
_SAME_WAVELENGTH_NM = 10
_AGE_FORMULA_NM = (660, 870)  # it was fitted from 690 to 832 nm, and its cubic falls away quickly past these
_MAX_CONDITION = 100


@cache
def _extinction(table: str) -> np.ndarray:
    return np.loadtxt(Path(__file__).parent / "extinction" / f"{table}.txt").T


def absorption(wavelengths: tuple[float, ...], table: str = "prahl") -> np.ndarray:
    """Optical density for each µM and mm of path: wavelength × (HbO, HbR)."""
    tabulated_nm, *coefficients = _extinction(table)
    if min(wavelengths) < tabulated_nm[0] or max(wavelengths) > tabulated_nm[-1]:
        raise Refusal(
            f"Extinction is tabulated from {tabulated_nm[0]:g} to {tabulated_nm[-1]:g} nm, and the file has {wavelengths}."
        )
    return (
        np.log(10)
        * 1e-7
        * np.stack([np.interp(wavelengths, tabulated_nm, spectrum) for spectrum in coefficients], axis=1)
    )


def beer_lambert(signal: Recording, *, ppf: Factor, extinction: str, covariates: dict[str, Any]) -> Outcome:
    """Convert optical density to changes in HbO and HbR, in µM, by least squares over wavelengths (Delpy et al. 1988).

    `ppf` is the path-length factor: one number, one for each wavelength, or "age" to compute it from the age in years
    among the participant's `covariates` (Scholkmann and Wolf 2013). `extinction` names the table of coefficients.
    """
    signal.require("wavelengths")
    if signal.data.shape[1] < 2:
        raise Refusal("Telling HbO from HbR takes two wavelengths, and this recording has one.")
    outcome, inverses = Outcome({}), {}
    for wavelengths in sorted({channel.wavelengths for channel in signal.channels}):
        mixing = absorption(wavelengths, extinction)
        if np.linalg.cond(mixing) > _MAX_CONDITION:
            raise Refusal(f"The wavelengths {wavelengths} are absorbed too much alike to tell HbO from HbR.")
        factors = _path_factors(ppf, np.array(wavelengths), covariates)
        inverses[wavelengths] = np.linalg.pinv(mixing * factors[:, None])
        if ppf == "age":
            outcome.notes |= {
                f"ppf at {nm:g} nm": factor for nm, factor in zip(wavelengths, factors.tolist(), strict=True)
            }
    unmix = np.stack([inverses[channel.wavelengths] for channel in signal.channels])
    outcome.outputs["signal"] = signal.with_data(
        unmix / signal.distances_mm()[:, None, None] @ signal.data, "haemoglobin"
    )
    return outcome


def _path_factors(ppf: Factor, wavelengths: np.ndarray, covariates: dict[str, Any]) -> np.ndarray:
    """The path-length factor at each of `wavelengths`, in nm. A list gives them from the shortest wavelength up."""
    shown = listing(f"{nm:g}" for nm in wavelengths)
    if isinstance(ppf, str):
        if wavelengths.min() < _AGE_FORMULA_NM[0] or wavelengths.max() > _AGE_FORMULA_NM[1]:
            raise Refusal(f"The formula by age does not reach {shown} nm. Give a factor for each.", at=("ppf",))
        # Scholkmann and Wolf 2013
        return 0.05624 * _age(covariates) ** 0.8493 + np.polyval([-5.723e-7, 0.001245, -0.9025, 223.3], wavelengths)
    if isinstance(ppf, list):
        if len(ppf) != len(wavelengths):
            raise Refusal(f"It takes one factor for each wavelength: {shown} nm.", at=("ppf",))
        return np.array(ppf)[wavelengths.argsort().argsort()]
    if isinstance(ppf, dict):
        try:
            gaps = np.abs(wavelengths[:, None] - [float(key.lower().removesuffix("nm")) for key in ppf])
        except ValueError:
            raise Refusal(f"Its keys must be wavelengths in nm, such as {shown}.", at=("ppf",)) from None
        if not ppf or gaps.min(axis=1).max() > _SAME_WAVELENGTH_NM:
            raise Refusal(f"It takes one factor for each wavelength: {shown} nm.", at=("ppf",))
        return np.array(list(ppf.values()))[gaps.argmin(axis=1)]
    return np.full(len(wavelengths), ppf)


def _age(covariates: dict[str, Any]) -> float:
    stated_age = next((value for name, value in covariates.items() if name.casefold() == "age"), np.nan)
    if is_missing(stated_age):
        raise Refusal("The participant has no `age`. Add it, in years, to the study's participants.", at=("ppf",))
    try:
        age = float(stated_age)
    except ValueError:
        age = np.nan
    if not 0 < age <= 120:
        # Shared data sets write 0 for an age that is withheld.
        raise Refusal(
            f"'{stated_age}' is not an age in years. Give a newborn's as a fraction, such as 0.01.", at=("ppf",)
        )
    return age
