"""What table steps share: numeric values, missing rows, groups, and one row for each unit of analysis."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from kr.errors import Refusal, listing, unknown
from kr.values.outcome import Exclusion
from kr.values.packing import repeated
from kr.values.selection import phrase

if TYPE_CHECKING:
    import pandas as pd


def numbers(table: "pd.DataFrame", column: str) -> np.ndarray:
    if column not in table:
        raise unknown("column", column, table.columns)
    try:
        return table[column].to_numpy(dtype=float, na_value=np.nan)
    except ValueError:
        import pandas as pd

        cells = table[column].dropna()
        word = next(iter(cells[pd.to_numeric(cells, errors="coerce").isna()]), "text")
        raise Refusal(f"Column '{column}' must hold numbers, and holds {word!r}.") from None


def groups(table: "pd.DataFrame", by: list[str]) -> tuple["pd.DataFrame", np.ndarray]:
    """One row of keys for each combination of `by`, in order of appearance, and each row's index among them."""
    import pandas as pd

    codes = np.zeros(len(table), dtype=int)
    for position, column in enumerate(by):
        places, values = pd.factorize(np.asarray(table[column]))
        codes = (
            pd.factorize(codes * (len(values) + 1) + places + 1)[0] if position or places.min(initial=0) < 0 else places
        )
    first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return table[by].iloc[first].reset_index(drop=True), codes


def records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """Each row as a map of its cells that are not missing."""
    rows = table.to_dict("records") or [{}] * len(table)
    return [{name: cell for name, cell in row.items() if cell is not None and cell == cell} for row in rows]


def split(table: "pd.DataFrame", by: list[str]) -> Iterator[tuple[dict[str, Any], "pd.DataFrame"]]:
    keys, codes = groups(table, by)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for key, members in zip(records(keys), rows, strict=True):
        yield key, table.iloc[members]


def missing(table: "pd.DataFrame", columns: list[str], keys: list[str]) -> tuple[np.ndarray, list[Exclusion]]:
    """Which rows lack one of `columns`, and an exclusion for each, identified by `keys`."""
    absent = table[columns].isna().to_numpy()
    lacking = absent.any(axis=1)
    named = records(table.loc[lacking, [column for column in dict.fromkeys(keys) if column in table]])
    return lacking, [
        Exclusion("row", key, "missing_value", f"It has no {listing(np.array(columns)[gaps])}.")
        for key, gaps in zip(named, absent[lacking], strict=True)
    ]


def require_levels(table: "pd.DataFrame", factor: str, levels: list[str]) -> None:
    present = table[factor].dropna().unique()
    for level in (level for level in levels if level not in present):
        raise unknown(f"level of {factor} called", level, present, ("levels",))


def require_unit(table: "pd.DataFrame", unit: str) -> None:
    if unit not in table:
        cause = unknown("column", unit, table.columns).cause
        raise Refusal(f"{cause} Name the column of independent units in `unit_of_analysis`.", at=("unit_of_analysis",))


def require_independent(table: "pd.DataFrame", unit: str, within: list[str]) -> None:
    """Refuse to count several rows of one unit as separate observations."""
    require_unit(table, unit)
    keys = list(dict.fromkeys([unit, *within]))
    repeated = table[table.duplicated(keys, keep=False)]
    if len(repeated):
        key, rows = next(split(repeated, keys))
        differing = [name for name in rows if rows[name].dtype.kind != "f" and rows[name].nunique() > 1]
        raise Refusal(
            f"There are {len(rows)} rows for {phrase(key)}, which are not independent"
            + (f"; they differ in {listing(differing)}" if differing else "")
            + ". Put `average` before this step, split it with `by` or `where`, or use mixed_model."
        )


def shared_unit(table: "pd.DataFrame", value: str, codes: np.ndarray) -> dict[str, np.ndarray]:
    """The `unit` column for one result a group, if the input has one."""
    if "unit" not in table or value != "estimate":
        return {}
    if len(only := table["unit"].unique()) == 1:
        return {"unit": repeated(only[0], codes.max() + 1)}
    units = table["unit"].groupby(codes)
    if (units.nunique() > 1).any():
        raise Refusal(f"Rows in different units cannot be combined: {listing(table['unit'].dropna().unique())}.")
    return {"unit": units.first().to_numpy()}


def explain_gaps(result: "pd.DataFrame", reasons: dict[str, np.ndarray]) -> None:
    """Give each row the first of `reasons` that holds for it, as `not_estimable`."""
    if any(np.any(rows) for rows in reasons.values()):
        result["not_estimable"] = np.select(list(reasons.values()), np.array(list(reasons), dtype=object), None)  # type: ignore[call-overload]
