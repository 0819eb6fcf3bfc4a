"""The standard error of a mean, or a contrast, of one participant's estimates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kr.steps.kit.error_parts import PART_COLUMNS, PARTS
from kr.steps.kit.grouping import groups, numbers

ERROR_ROW = "_error_row"  # the column of each row's place in the table of errors' parts
_EFFECT = ("condition", "contrast", "term", "chromophore")


def with_error_rows(table: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    """`errors` is the output of that name of the step that gave `table`, so it has each of its rows."""
    keys = [name for name in ("recording", "channel", *_EFFECT) if name in errors]
    codes = groups(pd.concat([errors[keys], table.reindex(columns=keys)]), keys)[1]
    return table.assign(**{ERROR_ROW: codes[len(errors) :]})


@np.errstate(divide="ignore", invalid="ignore")
def mean_errors(
    table: pd.DataFrame, codes: np.ndarray, weights: np.ndarray, errors: pd.DataFrame | None, sources: Sequence[str]
) -> dict[str, np.ndarray]:
    """`standard_error` and `df` of each weighted sum of the rows that share a code. Nothing, if they cannot be known.

    Rows that differ in one of the `sources`, such as recording or session, are independent. Of the others, only the
    channels of one effect can be summed, and that needs `errors`.
    """
    keys = [name for name in dict.fromkeys(("recording", *sources)) if name in table]
    if not {"standard_error", "df"} <= set(table) or not keys or table.empty:
        return {}
    cells = groups(table[keys].assign(_mean=codes), ["_mean", *keys])[1]
    error, df, sizes = weights * numbers(table, "standard_error"), numbers(table, "df"), np.bincount(cells)
    if sizes.max() == 1:
        variance = error**2
    elif errors is None or _mixes_effects(table, cells):
        return {}
    else:
        rows = table[ERROR_ROW].to_numpy()
        variance = sum(np.bincount(cells, weights * errors[part].to_numpy()[rows]) ** 2 for part in PART_COLUMNS)
        df = np.minimum(np.bincount(cells, error * df) / np.bincount(cells, error), np.where(sizes > 1, PARTS, np.inf))
    mean_of_cell = np.empty(len(sizes), dtype=int)
    mean_of_cell[cells] = codes
    total = np.bincount(mean_of_cell, variance)
    return {"standard_error": np.sqrt(total), "df": total**2 / np.bincount(mean_of_cell, variance**2 / df)}


def _mixes_effects(table: pd.DataFrame, cells: np.ndarray) -> bool:
    effects = table[[name for name in _EFFECT if name in table]].assign(cell=cells)
    return bool(groups(effects, list(effects))[1].max() > cells.max())
