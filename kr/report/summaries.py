"""Arranges a long table for drawing: panels, labels, and means over participants."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kr.report.output import Drawable
from kr.report.tables import heading, number
from kr.terms import KR
from kr.values.comparison import Predictor
from kr.values.missing import is_missing


class Facets(NamedTuple):
    """`note` is a sentence for the caption if some panels were left out."""

    titles: list[str]
    parts: list[pd.DataFrame]
    note: str


def distinguishing(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """Those that tell apart rows which the earlier ones do not: `side` adds nothing to `condition`."""
    kept, groups, count = [], np.zeros(len(frame), dtype=np.int64), 1
    for name in (name for name in columns if name in frame):
        codes, values = pd.factorize(frame[name], use_na_sentinel=False)
        finer, distinct = pd.factorize(groups * len(values) + codes)
        if len(distinct) > count:
            kept.append(name)
            groups, count = finer, len(distinct)
    return kept


def naming(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that a row's label needs. What was compared is always said."""
    needed = {*distinguishing(frame, columns), "condition", "contrast", "compared", "term"}
    return [name for name in columns if name in frame and name in needed]


def labels(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    def part(name: str, cell: object) -> str:
        return number(cell) if isinstance(cell, str) and not cell.isdigit() else f"{heading(name)} {number(cell)}"

    rows = frame[list(columns)].to_numpy(object).tolist()
    return [
        " · ".join(part(*pair) for pair in zip(columns, row, strict=True) if not is_missing(pair[1])) for row in rows
    ]


def facets(
    output: Drawable, frame: pd.DataFrame, *within: str, keys: Sequence[str] | None = None, most: int = 6
) -> Facets:
    """A panel for each combination of the output's keys, but for those that vary `within` a panel."""
    outer = [name for name in (output.keys if keys is None else keys) if name not in within]
    if not (keys := naming(frame, outer)):
        return Facets([""], [frame], "")
    groups = frame.groupby(keys, sort=False, dropna=False)
    codes = groups.ngroup().to_numpy()
    parts = [frame[codes == index] for index in range(min(most, groups.ngroups))]
    note = f" The first {most} of {groups.ngroups} panels are drawn." if groups.ngroups > most else ""
    return Facets([labels(part.head(1), keys)[0] for part in parts], parts, note)


def by_unit(output: Drawable, frame: pd.DataFrame, column: str = "estimate") -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Values in different units never share an axis. Gives a suffix for the figure's name, the axis label and the rows."""
    what = estimate_name(output) if column == "estimate" else heading(column)
    has_units = "unit" in frame and column == "estimate"
    codes, units = pd.factorize(frame["unit"], use_na_sentinel=False) if has_units else (None, [""])
    for index, unit in enumerate(units[:4]):
        label = f"{what[:1].upper()}{what[1:]}" + (f" ({unit})" if number(unit) else "")
        yield str(index + 1) if index else "", label, frame if len(units) == 1 else frame[codes == index]


def estimate_name(output: Drawable) -> str:
    """What the axis of its estimates is called. It names the two levels, if every row compares the same two."""
    covariate = output.stage.role(KR.CovariateRole)
    if covariate:
        return f"correlation of {output.outcome} with {covariate}"
    name = "estimate" if output.outcome == "estimate" else f"estimate for {output.outcome}"
    if "odds_ratio" in output.main.frame:
        name = f"log odds of {output.outcome}"
    match list({comparison.term for comparison in output.comparisons}):
        case [(Predictor(levels=(first, second)),)]:
            return f"{name}, {first} against {second}"
    return name


def per_participant(frame: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Each participant's mean over their recordings."""
    by = [*keys, "participant"] if "participant" in frame else list(keys)
    return frame.groupby(by, sort=False, dropna=False)["estimate"].mean().reset_index()


def over_participants(frame: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The mean and its 95% t interval. Each participant counts once, however many rows they have."""
    frame, keys = (frame, list(keys)) if keys else (frame.assign(everything=0), ["everything"])
    groups = per_participant(frame, keys).groupby(keys, sort=False, dropna=False)["estimate"]
    means = groups.agg(estimate="mean", error="sem", n="count").reset_index()
    reach = stdtrit(means["n"].to_numpy(float) - 1, 0.975) * means.pop("error")
    return means.assign(ci_low=means["estimate"] - reach, ci_high=means["estimate"] + reach)


def is_individual(frame: pd.DataFrame) -> bool:
    return "participant" in frame or "recording" in frame


def significant(output: Drawable, frame: pd.DataFrame) -> np.ndarray | None:
    """None if the rows are not corrected tests."""
    if "p_adjusted" not in frame or frame["p_adjusted"].isna().all():
        return None
    return (frame["p_adjusted"] <= alpha(output)).to_numpy()


def alpha(output: Drawable) -> float:
    return float(output.stage.alpha.value)


def wide(frame: pd.DataFrame, rows: str, columns: str, value: str = "estimate") -> pd.DataFrame:
    """A matrix whose rows and columns are in the table's order."""
    matrix = frame.groupby([rows, columns], sort=False)[value].mean().unstack()
    return matrix.reindex(index=frame[rows].dropna().unique(), columns=frame[columns].dropna().unique())
