"""A fitted model: a chain of stages that hold only numbers and words, and its form as a table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kr.errors import Refusal
from kr.steps.learning import network

Settings = dict[str, Any]


@dataclass
class Stage:
    """`parts` are two-dimensional arrays, or lists of words.

    The kinds scale, select, affine and hidden hold their weights. Any other holds what refits it: `points`, `labels`
    and its settings.
    """

    kind: str
    parts: dict[str, Any]

    @cached_property
    def _refitted(self) -> Callable[[np.ndarray], np.ndarray]:
        from kr.steps.learning.estimators import refit

        return refit(self.kind, self.parts)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        parts = self.parts
        match self.kind:
            case "scale":
                return (points - parts["centre"]) / parts["spread"]
            case "select":
                return points[:, parts["kept"][0].astype(int)]
            case "affine":
                return points @ parts["weights"] + parts["bias"]
            case "hidden":
                return network.encode([parts["weights"], parts["bias"]], points)
        return self._refitted(points)


def through(stages: list[Stage], points: np.ndarray) -> np.ndarray:
    for stage in stages:
        points = stage(np.ascontiguousarray(points))
    return points


def dense(kind: str, weights: np.ndarray, bias: np.ndarray) -> Stage:
    # A stored matrix comes back in C order, and the order can change the last bit of a product.
    return Stage(kind, {"weights": np.ascontiguousarray(weights), "bias": np.atleast_2d(bias)})


@dataclass
class Model:
    """A classifier, whose last stage scores each of `classes`, or else an encoder.

    It has seen the units `fitted_on`, and their labels in the columns `tuned_on`.
    """

    stages: list[Stage]
    features: list[str]
    fitted_on: list[str]
    by: list[str]
    tuned_on: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)

    def table(self) -> pd.DataFrame:
        about = Stage("about", {name: words for name, words in vars(self).items() if name != "stages"})
        blocks = []
        for position, stage in enumerate([about, *self.stages]):
            for name, part in stage.parts.items():
                words = isinstance(part, list)
                row, column = np.indices((len(part), 1) if words else part.shape).reshape(2, -1)
                cells = {"word": part, "estimate": np.nan} if words else {"word": None, "estimate": part.ravel() * 1.0}
                place = {"layer": position, "layer_kind": stage.kind, "part": name, "row": row, "column": column}
                blocks += [pd.DataFrame(place | cells).astype({"word": object})] if len(row) else []
        return pd.concat(blocks, ignore_index=True)


def read_model(table: pd.DataFrame, keys: dict[str, Any], port: str) -> Model:
    """The model that was fitted for `keys`, among those that `table` holds."""
    if not {"layer", "layer_kind", "part", "row", "column", "word", "estimate"} <= set(table) or not len(table):
        cause = "This is not a fitted model. Name one as `STEP.model`; embed gives one only for pca, kernel_pca, ica, isomap and lle."
        raise Refusal(cause, at=(port,))
    for column in sorted(set(table.loc[table["part"] == "by", "word"])):
        if column not in keys:
            raise Refusal(f"There is one model for each {column}, so `by` must have that column.", at=(port,))
        table = table[table[column] == keys[column]]
        if not len(table):
            raise Refusal(f"No model was fitted for {column} {keys[column]}.", at=(port,))
    table = table.sort_values(["layer", "row", "column"])
    about, *stages = (
        Stage(rows["layer_kind"].iloc[0], {name: _part(cells, port) for name, cells in rows.groupby("part")})
        for _, rows in table.groupby("layer")
    )
    return Model(
        stages, *(about.parts.get(name, []) for name in ("features", "fitted_on", "by", "tuned_on", "classes"))
    )


def _part(rows: pd.DataFrame, port: str) -> Any:
    shape = int(rows["row"].max()) + 1, int(rows["column"].max()) + 1
    words = rows["word"].notna().all()
    if shape[0] * shape[1] != len(rows) or not (words or rows["estimate"].notna().all()):
        raise Refusal(f"The model's table is damaged: its {rows['part'].iloc[0]} has gaps or repeats.", at=(port,))
    return [str(word) for word in rows["word"]] if words else rows["estimate"].to_numpy(dtype=float).reshape(shape)
