"""A choice of preprocessing, model and settings, and the search among several."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.learning.fitted import Settings, Stage, through
from kr.steps.learning.learners import READS, fit_classifier, fit_transform
from kr.steps.learning.scoring import balanced_accuracy
from kr.steps.learning.validation import Sample

MAX_CANDIDATES = 2000
Choice = tuple[str, Settings]


def _words(method: str, settings: Settings) -> str:
    values = {name: settings[name] for name in READS[method]}
    shown = ", ".join(
        f"{name}: {value:g}" if isinstance(value, float) else f"{name}: {value}" for name, value in values.items()
    )
    return f"{method}({shown})" if shown else method


@dataclass
class Pipeline:
    """`frozen` stages were fitted elsewhere, and come first."""

    preprocess: list[Choice]
    model: Choice
    frozen: list[Stage] = field(default_factory=list)

    @property
    def preparation(self) -> str:
        return ", ".join(_words(*choice) for choice in self.preprocess) or "none"

    def prepare(self, sample: Sample) -> tuple[list[Stage], np.ndarray]:
        stages, points = list(self.frozen), through(self.frozen, sample.points)
        for method, settings in self.preprocess:
            added = fit_transform(method, points, sample.labels, settings)
            stages, points = stages + added, through(added, points)
        return stages, points

    def __call__(self, sample: Sample) -> list[Stage]:
        stages, points = self.prepare(sample)
        return stages + fit_classifier(self.model[0], points, sample.labels, self.model[1])


def preprocessing(entries: list[Any], standardize: bool, settings: Settings) -> list[Choice]:
    """An entry is a method's name, or a map with `use` and the settings in which it differs from the step."""
    choices: list[Choice] = [("standardize", settings)] if standardize else []
    for entry in entries:
        overrides = dict(entry) if isinstance(entry, dict) else {"use": entry}
        method = overrides.pop("use")
        method = overrides.pop("method", "pca") if method == "embed" else method
        if stray := [name for name in overrides if name not in READS[method]]:
            takes = " and ".join(READS[method]) or "none"
            raise Refusal(f"{method} has no setting '{stray[0]}'. It takes {takes}.", at=("preprocess",))
        choices += [] if method == "none" else [(method, settings | overrides)]
    return choices


def candidates(
    preprocess: list[list[Any]], models: list[str], standardize: bool, grid: dict[str, list[Any]], fixed: Settings
) -> list[Pipeline]:
    """Each combination that differs in something that it reads, in the order given."""
    distinct: dict[tuple[str, str], Pipeline] = {}
    for entries, model in product(preprocess, models):
        read = {name for method, _ in [*preprocessing(entries, False, {}), (model, {})] for name in READS[method]}
        varied = [name for name in grid if name in read]
        for values in product(*(dict.fromkeys(grid[name]) for name in varied)):
            settings = fixed | dict(zip(varied, values, strict=True))
            pipeline = Pipeline(preprocessing(entries, standardize, settings), (model, settings))
            distinct.setdefault((pipeline.preparation, _words(*pipeline.model)), pipeline)
            if len(distinct) > MAX_CANDIDATES:
                raise Refusal(f"The search has more candidates than the limit of {MAX_CANDIDATES}.")
    return list(distinct.values())


@dataclass
class Search:
    """Fits the candidate with the best cross-validated balanced accuracy, the earliest of equals, and logs them all."""

    pipelines: list[Pipeline]
    folds: int
    seed: int
    log: list[pd.DataFrame] = field(default_factory=list)

    def __call__(self, sample: Sample) -> list[Stage]:
        predicted = np.full((len(self.pipelines), len(sample.labels)), -1)
        reasons: dict[int, str] = {}
        for rest, present, rows in sample.splits(self.folds, self.seed):
            prepared: dict[str, tuple[np.ndarray, np.ndarray]] = {}
            for index, pipeline in enumerate(self.pipelines if len(present) > 1 else []):
                try:
                    if pipeline.preparation not in prepared:
                        stages, points = pipeline.prepare(rest)
                        prepared[pipeline.preparation] = points, through(stages, sample.points[rows])
                    points, new = prepared[pipeline.preparation]
                    stages = fit_classifier(pipeline.model[0], points, rest.labels, pipeline.model[1])
                    predicted[index, rows] = present[through(stages, new).argmax(axis=1)]
                except Refusal as refusal:
                    reasons[index] = refusal.cause
        if len(reasons) == len(self.pipelines):
            raise Refusal(f"No candidate can be fitted. {reasons[0]}")
        scores = [np.nan if i in reasons else balanced_accuracy(sample.labels, row) for i, row in enumerate(predicted)]
        best, numbers = int(np.nanargmax(np.round(scores, 12))), np.arange(len(scores))
        rows_of_log = {
            "candidate": numbers + 1,
            "preprocessing": [pipeline.preparation for pipeline in self.pipelines],
            "classifier": [_words(*pipeline.model) for pipeline in self.pipelines],
            "estimate": scores,
            "selected": numbers == best,
        }
        gaps = {"not_estimable": [reasons.get(index) for index in numbers.tolist()]} if reasons else {}
        self.log.append(pd.DataFrame(rows_of_log | gaps))
        return self.pipelines[best](sample)
