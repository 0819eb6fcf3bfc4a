"""How the curves of one panel are told apart, and where their stimulus lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

import pandas as pd

from kr.report.canvas import CHROMOPHORES, INK, colour, dashes
from kr.report.output import Drawable
from kr.terms import RDF

_MOST_OVERLAID = 4


def _duration_s(output: Drawable, condition: str) -> float | None:
    """As the study states it or, failing that, the median over recordings of what a step noted of their trials."""
    run = output.run
    notes = [note for stage in output.stage.chain for note in stage.notes.get(f"stimulus_s ({condition})", ())]
    noted = median(run.graph.need(note, RDF.value) for note in notes) if notes else None
    return run.described.conditions.get(condition, {}).get("duration_s") or noted


@dataclass(frozen=True)
class CurveStyles:
    """`overlaid` are the conditions that share a panel, each in its colour. Without any, a chromophore has its own."""

    overlaid: list[str]
    chromophores: list[str]
    durations_s: dict[str, float]
    condition_factors: set[str]

    @classmethod
    def of(cls, output: Drawable, frame: pd.DataFrame, overlay: bool) -> "CurveStyles":
        study = output.run.described
        conditions = list(frame["condition"].dropna().unique()) if "condition" in frame else []
        is_overlaid = overlay and 1 < len(conditions) <= _MOST_OVERLAID and frame["condition"].notna().all()
        durations_s = {name: _duration_s(output, name) for name in conditions}
        return cls(
            conditions if is_overlaid else [],
            list(frame["chromophore"].unique()) if "chromophore" in frame else [],
            {name: seconds for name, seconds in durations_s.items() if seconds},
            {factor for levels in study.design.conditions.values() for factor in levels},
        )

    @property
    def columns(self) -> list[str]:
        """Those that vary within a panel."""
        return ["condition"] * bool(self.overlaid) + ["chromophore"] * bool(self.chromophores)

    def apart(self, keys: list[str]) -> list[str]:
        """The keys that may get panels of their own: not the factors that only name an overlaid condition."""
        return [key for key in keys if not self.overlaid or key not in self.condition_factors]

    def lines(self, part: pd.DataFrame) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        """The style and the rows of each condition and chromophore."""
        columns = [column for column in self.columns if column in part]
        for cells, rows in part.groupby(columns, sort=False) if columns else [((), part)]:
            keys = dict(zip(columns, cells, strict=True))
            chromophore = keys.get("chromophore", self.chromophores[0] if self.chromophores else "")
            shade = (
                colour(self.overlaid.index(keys["condition"])) if self.overlaid else CHROMOPHORES.get(chromophore, INK)
            )
            yield {"color": shade, "ls": dashes(chromophore)}, rows

    @property
    def key(self) -> dict[str, dict[str, Any]]:
        conditions = {name: {"color": colour(index), "lw": 2} for index, name in enumerate(self.overlaid)}
        shades = {} if self.overlaid else CHROMOPHORES
        return conditions | {name: {"color": shades.get(name, INK), "ls": dashes(name)} for name in self.chromophores}

    def stimulus_s(self, part: pd.DataFrame) -> float | None:
        """How long all of a panel's conditions are on. None unless each one's duration is known."""
        names = part["condition"].unique() if "condition" in part else []
        return min(self.durations_s.get(name, 0) for name in names) or None if len(names) else None

    @property
    def caption(self) -> str:
        if not self.durations_s:
            return ""
        is_mixed = self.overlaid and len(set(self.durations_s.values())) > 1
        return " The shortest stimulus is shaded." if is_mixed else " The stimulus is shaded."
