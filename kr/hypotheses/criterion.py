"""When a test counts as having found an effect. Verdicts, prose and advice all ask here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kr.ontology.catalogue import StepType
from kr.terms import KR


@dataclass(frozen=True)
class Criterion:
    """A corrected p of at most `alpha` or, for a Bayesian test, a Bayes factor of at least `bayes_factor`."""

    alpha: float
    bayes_factor: float | None = None

    @classmethod
    def of_step(cls, step: StepType, parameters: Mapping[str, Any]) -> "Criterion":
        conventional = step.graph.need(KR.ConventionalLevel, KR.alpha)
        thresholds = step.setting(KR.EvidenceThresholdsRole, parameters)
        return cls(step.setting(KR.AlphaRole, parameters, conventional), thresholds[0] if thresholds else None)

    def rejects(self, cells: Mapping[str, Any]) -> bool | None:
        """Whether a row, given by its cells that are not empty, shows an effect. None if it has no test."""
        if self.bayes_factor and "bayes_factor" in cells:
            return bool(cells["bayes_factor"] >= self.bayes_factor)
        # A first-level row has only its own p, as it is in no family.
        p = cells.get("p_adjusted", cells.get("p"))
        return None if p is None else bool(p <= self.alpha)

    def favours_null(self, cells: Mapping[str, Any]) -> bool:
        """Only a Bayes factor can: a large p is no evidence that an effect is absent."""
        return bool(self.bayes_factor and cells.get("bayes_factor", 1) <= 1 / self.bayes_factor)
