"""Cross-validation that keeps units whole, and its permutation test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.kit.folds import ranks, whole_folds
from kr.steps.kit.grouping import records
from kr.steps.learning.fitted import Stage, through
from kr.steps.learning.observations import Observations
from kr.steps.learning.scoring import balanced_accuracy, class_codes, unit_codes
from kr.steps.learning.trials import Trials, dependent_trials
from kr.values.design import Design

_SINGLE_TRIALS = ("trial", "observation")


@dataclass(frozen=True)
class Sample:
    """A label is -1 where a row has none. `windows`, if rows overlap in time, has each one's start and stop."""

    points: np.ndarray
    labels: np.ndarray
    units: np.ndarray
    windows: np.ndarray | None = None

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each row's fold. A unit without labels is in none, so it is always there to learn features from."""
        has_label = self.labels >= 0
        of_unit = np.full(self.units.max() + 1, -1)
        of_unit[self.units[has_label]] = whole_folds(self.units[has_label], count, seed, self.labels[has_label])
        return of_unit[self.units]

    def splits(self, count: int, seed: int) -> Iterator[tuple["Sample", np.ndarray, np.ndarray]]:
        """For each fold: the rest, with its classes counted from 0; those classes' own codes; and the fold's rows."""
        folds = self.folds(count, seed)
        for fold in range(folds.max() + 1):
            held = folds == fold
            rest = ~self._touching(held)
            if not (self.labels[rest] >= 0).any():
                raise Refusal(
                    "Every trial overlaps one that is held out, so none is left to learn from.", at=("folds",)
                )
            labels = self.labels[rest]
            present = np.unique(labels[labels >= 0])
            recoded = np.where(labels >= 0, np.searchsorted(present, labels), -1)
            windows = None if self.windows is None else self.windows[rest]
            yield Sample(self.points[rest], recoded, self.units[rest], windows), present, held

    def _touching(self, held: np.ndarray) -> np.ndarray:
        """The `held` rows, and those whose window overlaps one of theirs."""
        if self.windows is None:
            return held
        starts, stops = np.sort(self.windows[held], axis=0).T
        begun, over = np.searchsorted(starts, self.windows[:, 1]), np.searchsorted(stops, self.windows[:, 0], "right")
        return held | (begun > over)


Learner = Callable[[Sample], list[Stage]]


@dataclass(frozen=True)
class Shuffling:
    """For each labelled row: the block whose label moves as one, and the owner within which it moves."""

    blocks: np.ndarray
    owners: np.ndarray
    level: str


def labelled(
    observed: Observations, label: str, unit: str, design: Design, least: int, folds: int
) -> tuple[Sample, list[str], Trials | None]:
    """The sample; its classes, each of which must occur in `least` units; and which of its trials belong together."""
    labels, classes = class_codes(observed.rows[label], design)
    units = unit_codes(observed.rows, unit)
    trials, windows = dependent_trials(observed.rows, labels, design, folds), None
    if trials and unit in _SINGLE_TRIALS:
        units, windows = trials.groups, trials.windows
    for code, name in enumerate(classes):
        if (count := len(np.unique(units[labels == code]))) < least:
            if trials and unit in _SINGLE_TRIALS:
                raise Refusal(
                    f"Trials that overlap, or whose {label} came in one block, stay in one fold. Each class must occur "
                    f"in at least {least} such groups, and '{name}' occurs in {count}: it cannot be told from the "
                    "passing of time. Decode across sessions or people, with that as `unit_of_analysis`."
                )
            raise Refusal(
                f"Folds keep each {unit} whole, so each class must occur in at least {least} of them, and {label} "
                f"'{name}' occurs in {count}. To decode within each participant, give `by: [participant]` and, "
                "as `unit_of_analysis`, the session, run or trial."
            )
    return Sample(observed.matrix, labels, units, windows), classes, trials


def held_out(sample: Sample, learner: Learner, folds: int, seed: int) -> np.ndarray:
    """Each row's class, as predicted by a model that has seen nothing of its unit."""
    predicted = np.full(len(sample.labels), -1)
    for rest, present, rows in sample.splits(folds, seed):
        best = through(learner(rest), sample.points[rows]).argmax(axis=1) if len(present) > 1 else 0
        predicted[rows] = present[best]
    return predicted


def exchangeable(rows: pd.DataFrame, sample: Sample, unit: str, design: Design, trials: Trials | None) -> Shuffling:
    """The largest blocks of labelled rows that have one label each. They swap within their unit, unless they are the units.

    Labels move as they were given. Moving those of single trials, where a whole session has one, would make each
    session's quirks look like evidence.
    """
    has_label = sample.labels >= 0
    rows, labels = rows[has_label], pd.Series(sample.labels[has_label])
    columns = list(dict.fromkeys([unit, *(name for name in design.sources if name in rows)]))
    blocks, level, units = np.arange(len(rows)), "observation", sample.units[has_label]
    for count, column in enumerate(columns, 1):
        grouped = rows.groupby(columns[:count], sort=False, dropna=False).ngroup().to_numpy()
        if labels.groupby(grouped).nunique().max() == 1:
            blocks, level = grouped, column
            break
    if trials and (level in _SINGLE_TRIALS or unit in _SINGLE_TRIALS):
        blocks, level = ranks(trials.blocks[has_label]), "block of trials" if trials.came_in_blocks else "trial"
        recordings = trials.recordings[has_label]
        if labels.groupby(recordings).nunique().max() > 1:
            return Shuffling(blocks, recordings, level)
        return Shuffling(ranks(recordings), np.zeros_like(recordings), "recording")
    return Shuffling(blocks, units * (len(np.unique(units)) <= blocks.max()), level)


def permuted_scores(
    sample: Sample, shuffling: Shuffling, learner: Learner, folds: int, permutations: int, seed: int
) -> np.ndarray:
    """The balanced accuracy of the whole procedure, folds included, under each shuffle of the blocks' labels."""
    labelled_rows, random = np.flatnonzero(sample.labels >= 0), np.random.default_rng([seed, 1])
    blocks = shuffling.blocks
    starts = np.unique(blocks, return_index=True)[1]
    first, owners = labelled_rows[starts], shuffling.owners[starts]
    places, scores = np.argsort(owners, kind="stable"), []
    for _ in range(permutations):
        moved, labels = np.empty(len(first), dtype=int), sample.labels.copy()
        moved[places] = sample.labels[first][np.lexsort((random.random(len(first)), owners))]
        labels[labelled_rows] = moved[blocks]
        scores.append(balanced_accuracy(labels, held_out(replace(sample, labels=labels), learner, folds, seed)))
    return np.array(scores)


def unlabelled(observed: Observations, sample: Sample, columns: list[str]) -> list[dict[str, Any]]:
    return records(
        observed.rows.loc[sample.labels < 0, [name for name in dict.fromkeys(columns) if name in observed.rows]]
    )
