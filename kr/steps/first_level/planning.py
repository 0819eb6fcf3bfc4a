"""What the planning of trials needs to know of a GLM."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kr.steps.first_level.band_regression import band_edge_hz, cosine_weights
from kr.steps.first_level.channel_fits import keeps_to_band
from kr.steps.first_level.hrf import FREE_SHAPES
from kr.steps.signal.drift import cosines, polynomials


@dataclass(frozen=True)
class PlanningModel:
    """`drift` gives the drift regressors for a recording of so many seconds, sampled at 1 Hz.

    `band` takes a design at 1 Hz, with weights on its rows, and gives the factor on the weight of each cosine in the fit.
    """

    response_shape: str
    drift: Callable[[int], np.ndarray]
    short_mm: float
    regresses_short_channels: bool
    band: Callable[[np.ndarray, np.ndarray], np.ndarray]


def planning_model(parameters: Mapping[str, Any]) -> PlanningModel:
    """From the parameters of a `glm`. A free shape is planned for as SPM's."""

    def drift(seconds: int) -> np.ndarray:
        if parameters["drift"] == "cosine":
            return cosines(seconds, 1.0, parameters["drift_hz"])
        return polynomials(seconds, 0 if parameters["drift"] == "none" else parameters["drift_order"])

    def band(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if not keeps_to_band(parameters["noise"], parameters["band"]):
            return np.ones(design.shape[1])
        return cosine_weights(design.shape[1], 1.0, band_edge_hz(design, weights, 1.0))

    shape = "spm" if parameters["hrf"] in FREE_SHAPES else parameters["hrf"]
    return PlanningModel(shape, drift, parameters["short_mm"], parameters["short_channels"] != "none", band)
