"""Which trials of a recording are not independent: those whose label came in one block, and those that overlap."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kr.steps.kit.folds import ranks
from kr.values.design import Design

_WINDOW = ["window_start_s", "window_stop_s"]


@dataclass(frozen=True)
class Trials:
    """Codes, one for each row. `blocks` got their label as one, and `groups` belong in one fold.

    `windows` is row × (start, stop), on one clock along which recordings follow each other; None if none overlap.
    """

    recordings: np.ndarray
    blocks: np.ndarray
    groups: np.ndarray
    windows: np.ndarray | None
    came_in_blocks: bool


def dependent_trials(rows: pd.DataFrame, labels: np.ndarray, design: Design, folds: int) -> Trials | None:
    """None if the rows are not trials, or if each trial stands alone."""
    if "trial" not in rows or rows["trial"].isna().any():
        return None
    sources = [name for name in design.sources if name in rows and name != "trial"]
    recordings = np.zeros(len(rows), dtype=int)
    if sources:
        recordings = rows.groupby(sources, sort=False, dropna=False).ngroup().to_numpy()
    numbers = ranks(rows["trial"])
    _, first_row, of_row = np.unique(recordings * len(rows) + numbers, return_index=True, return_inverse=True)
    if (labels[first_row][of_row] != labels).any():
        return None  # one number stands for trials of several labels, so it is not their order
    starts_recording = np.diff(recordings[first_row], prepend=-1) != 0

    windows = _windows(rows.iloc[first_row], recordings[first_row])
    blocks = _label_blocks(labels[first_row], starts_recording)
    came_in_blocks = bool(blocks[-1] + 1 < len(blocks))
    if windows is None and not came_in_blocks:
        return None
    groups = blocks if came_in_blocks or windows is None else _overlapping(windows, folds)
    of_rows = None if windows is None else windows[of_row]
    return Trials(recordings, blocks[of_row], groups[of_row], of_rows, came_in_blocks)


def _label_blocks(labels: np.ndarray, starts_recording: np.ndarray) -> np.ndarray:
    """Each trial's block. In a random order, half of the runs of one label are single trials, and so is each block."""
    runs = np.cumsum(starts_recording | (np.diff(labels, prepend=labels[0]) != 0)) - 1
    lengths = np.bincount(runs)
    usual = np.quantile(lengths, 0.25, method="lower")
    if usual < 2:
        return np.arange(len(labels))
    # Two blocks in a row may have had the same label. That can be told only if blocks are of one length.
    pieces = np.maximum(1, np.round(lengths / usual)).astype(int)
    is_regular = np.mean(np.abs(lengths - pieces * usual) <= usual / 8) >= 0.75
    return _cut(runs, pieces) if is_regular else runs


def _windows(trials: pd.DataFrame, recordings: np.ndarray) -> np.ndarray | None:
    if not set(_WINDOW) <= set(trials) or trials[_WINDOW].isna().any(axis=None):
        return None
    windows = trials[_WINDOW].to_numpy(dtype=float)
    windows = windows + (np.ptp(windows) + 1) * recordings[:, None]
    return windows if (windows[1:, 0] < windows[:-1, 1]).any() else None


def _overlapping(windows: np.ndarray, folds: int) -> np.ndarray:
    """Chains of overlapping trials. One too long for a fold is cut, and training then leaves out the trials at a cut."""
    chains = np.cumsum(np.append(False, windows[1:, 0] >= np.maximum.accumulate(windows[:-1, 1])))
    return _cut(chains, np.ceil(np.bincount(chains) * min(folds, len(windows)) / len(windows)).astype(int))


def _cut(runs: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """Consecutive codes, with each run cut into its number of equal `pieces`."""
    lengths = np.bincount(runs)
    place_in_run = np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs]
    return (np.cumsum(pieces) - pieces)[runs] + place_in_run * pieces[runs] // lengths[runs]
