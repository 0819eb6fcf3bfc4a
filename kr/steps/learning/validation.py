"""Cross-validation that keeps units whole, and its permutation test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.kit.folds import whole_folds
from kr.steps.kit.grouping import records
from kr.steps.learning.fitted import Stage, through
from kr.steps.learning.observations import Observations
from kr.steps.learning.scoring import balanced_accuracy, class_codes, unit_codes
from kr.values.design import Design


@dataclass(frozen=True)
class Sample:
    """A label is -1 where a row has none."""

    points: np.ndarray
    labels: np.ndarray
    units: np.ndarray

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
            rest = folds != fold
            labels = self.labels[rest]
            present = np.unique(labels[labels >= 0])
            recoded = np.where(labels >= 0, np.searchsorted(present, labels), -1)
            yield Sample(self.points[rest], recoded, self.units[rest]), present, ~rest


Learner = Callable[[Sample], list[Stage]]


def labelled(observed: Observations, label: str, unit: str, design: Design, least: int) -> tuple[Sample, list[str]]:
    """The sample and its classes, each of which must occur in `least` units."""
    labels, classes = class_codes(observed.rows[label], design)
    units = unit_codes(observed.rows, unit)
    for code, name in enumerate(classes):
        if (count := len(np.unique(units[labels == code]))) < least:
            raise Refusal(
                f"Folds keep each {unit} whole, so each class must occur in at least {least} of them, and {label} "
                f"'{name}' occurs in {count}. To decode within each participant, give `by: [participant]` and, "
                "as `unit_of_analysis`, the session, run or trial."
            )
    return Sample(observed.matrix, labels, units), classes


def held_out(sample: Sample, learner: Learner, folds: int, seed: int) -> np.ndarray:
    """Each row's class, as predicted by a model that has seen nothing of its unit."""
    predicted = np.full(len(sample.labels), -1)
    for rest, present, rows in sample.splits(folds, seed):
        best = through(learner(rest), sample.points[rows]).argmax(axis=1) if len(present) > 1 else 0
        predicted[rows] = present[best]
    return predicted


def exchangeable(rows: pd.DataFrame, sample: Sample, unit: str, design: Design) -> tuple[np.ndarray, str]:
    """The largest blocks of labelled rows that have one label each, and the column that makes them.

    Labels move as they were given. Moving those of single trials, where a whole session has one, would make each
    session's quirks look like evidence.
    """
    has_label = sample.labels >= 0
    rows, labels = rows[has_label], pd.Series(sample.labels[has_label])
    columns = list(dict.fromkeys([unit, *(name for name in design.sources if name in rows)]))
    for count, column in enumerate(columns, 1):
        blocks = rows.groupby(columns[:count], sort=False, dropna=False).ngroup().to_numpy()
        if labels.groupby(blocks).nunique().max() == 1:
            return blocks, column
    return np.arange(len(rows)), "observation"


def permuted_scores(
    sample: Sample, blocks: np.ndarray, learner: Learner, folds: int, permutations: int, seed: int
) -> np.ndarray:
    """The balanced accuracy of the whole procedure, folds included, under each shuffle of the blocks' labels.

    Blocks swap labels within their unit, unless they are the units.
    """
    labelled_rows, random = np.flatnonzero(sample.labels >= 0), np.random.default_rng([seed, 1])
    first = labelled_rows[np.unique(blocks, return_index=True)[1]]
    owners = sample.units[first] * (len(np.unique(sample.units[first])) < len(first))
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
