"""Puts curves from recordings with different sampling rates on the same times."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def on_one_clock(curves: "pd.DataFrame", computed: Collection[str]) -> tuple["pd.DataFrame", float | None]:
    """The curves at the times of the coarsest recording, and its step in seconds; None if they shared their times.

    A finer clock would claim detail that one recording lacks. Tables and figures both come through here, and so
    agree. `computed` names the columns that never tell one curve from another.
    """
    if "recording" not in curves or "time" not in curves:
        return curves, None
    clocks = {tuple(np.unique(times)) for _, times in curves.groupby("recording", sort=False)["time"]}
    if len(clocks) == 1:
        return curves, None
    clock = np.array(min(clocks, key=lambda times: (len(times), times)))
    keys = _keys(curves, computed)
    times = curves["time"].to_numpy()
    curve_numbers = curves.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    members = np.split(np.lexsort((times, curve_numbers)), np.cumsum(np.bincount(curve_numbers))[:-1])
    aligned = curves.iloc[np.repeat([rows[0] for rows in members], len(clock))].reset_index(drop=True)
    for name in curves:
        if name not in keys and curves[name].dtype.kind == "f":
            values = curves[name].to_numpy()
            aligned[name] = np.concatenate([np.interp(clock, times[rows], values[rows]) for rows in members])
    return aligned.assign(time=np.tile(clock, len(members))), float(np.diff(clock).mean())


def _keys(curves: "pd.DataFrame", computed: Collection[str]) -> list[str]:
    """The columns that tell curves apart. One of real numbers is among them only where the others are not enough."""
    candidates = [name for name in curves if name != "time" and name not in computed]
    labels = [name for name in candidates if curves[name].dtype.kind != "f"]
    return candidates if curves.duplicated([*labels, "time"]).any() else labels
