"""What the planning of trials needs to know of a GLM."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kr.steps.first_level.hrf import FREE_SHAPES
from kr.steps.signal.drift import cosines, polynomials


@dataclass(frozen=True)
class PlanningModel:
    """`drift` gives the drift regressors for a recording of so many seconds, sampled at 1 Hz."""

    response_shape: str
    drift: Callable[[int], np.ndarray]
    short_mm: float
    regresses_short_channels: bool


def planning_model(parameters: Mapping[str, Any]) -> PlanningModel:
    """From the parameters of a `glm`. A free shape is planned for as SPM's."""

    def drift(seconds: int) -> np.ndarray:
        if parameters["drift"] == "cosine":
            return cosines(seconds, 1.0, parameters["drift_hz"])
        return polynomials(seconds, 0 if parameters["drift"] == "none" else parameters["drift_order"])

    shape = "spm" if parameters["hrf"] in FREE_SHAPES else parameters["hrf"]
    return PlanningModel(shape, drift, parameters["short_mm"], parameters["short_channels"] != "none")
