"""Embeddings and classifiers."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from kr.report.canvas import FAINT, INK, colour, marker
from kr.report.drawings.estimates import points
from kr.report.drawings.faceted import dots, faceted
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.registry import draws
from kr.terms import KR
from kr.values.design import natural


@draws(KR.EmbeddedPoints, needs="component_1")
def embedding(output: Drawable) -> Iterator[Figure]:
    frame, split = output.frame, output.model_keys
    second = next((name for name in ("second_component_1", "component_2") if name in frame), None)
    classes = (
        name for name in ("condition", *output.run.described.design.factors) if name in frame and name not in split
    )
    by = next((name for name in classes if 1 < frame[name].nunique() <= 8), None)
    levels = sorted(frame[by].dropna().unique(), key=natural) if by else []
    key = {str(level): {"color": colour(n), "marker": marker(n), "ls": ""} for n, level in enumerate(levels)}

    def panel(axes: Any, part: pd.DataFrame) -> None:
        part = part.assign(up=part[second] if second else range(1, len(part) + 1))
        for level, members in part.groupby(by, dropna=False) if by else [(None, part)]:
            style = key.get(str(level), {"color": FAINT if by else colour(0), "marker": "o"})
            dots(axes, members["component_1"], members["up"], color=style["color"], marker=style["marker"])

    paired = second == "second_component_1"
    axis_labels = ("Component 1 (a.u.)", "Component 2 (a.u.)" if second else "Observation")
    axis_labels = ("First set's variate (a.u.)", "Second set's variate (a.u.)") if paired else axis_labels
    title, caption = "First canonical pair" if paired else "Embedding", "Each point is an observation."
    yield from faceted(output, title, caption, axis_labels, panel, keys=split, key=key, key_title=by, size=(3.4, 2.9))


@draws(KR.AccuracyTable, needs="term estimate")
def accuracy(output: Drawable) -> Iterator[Figure]:
    frame = output.frame.drop(columns="p_adjusted", errors="ignore")  # only one of the rows is tested
    chance = frame["estimate"][frame["term"] == "chance"].unique()
    null = float(chance[0]) if len(chance) == 1 else None
    label = "Share predicted rightly" + ("" if null is None else "; the line is chance")
    yield from points(output, frame if null is None else frame[frame["term"] != "chance"], null=null, label=label)


@draws(KR.PermutedScores, needs="estimate")
def permuted(output: Drawable) -> Iterator[Figure]:
    def panel(axes: Any, part: pd.DataFrame) -> None:
        axes.hist(part["estimate"].dropna(), bins=40, range=(0, 1), color=FAINT, histtype="stepfilled")
        for observed in output.summary("balanced_accuracy", part)["estimate"]:
            axes.axvline(observed, color=INK)
        axes.locator_params("y", integer=True)

    caption = "The line is the accuracy with the true labels."
    yield from faceted(output, "Accuracy with shuffled labels", caption, ("Balanced accuracy", "Shuffles"), panel)


@draws(KR.CandidateTable, needs="candidate estimate selected")
def candidates(output: Drawable) -> Iterator[Figure]:
    frame = output.frame.dropna(subset="estimate")

    def panel(axes: Any, part: pd.DataFrame) -> None:
        dots(axes, part["candidate"], part["estimate"])
        chosen = part[part["selected"].astype(bool)]
        axes.plot(chosen["candidate"], chosen["estimate"], "o", ms=10, mfc="none", color=INK)
        axes.locator_params("x", integer=True)
        axes.margins(0.1)

    caption = "A dot for each fold, ringed where the candidate won. These scores chose the model, and so flatter it."
    axis_labels = ("Candidate", "Inner score")
    yield from faceted(output, "Candidates", caption, axis_labels, panel, frame=frame, keys=output.model_keys)
