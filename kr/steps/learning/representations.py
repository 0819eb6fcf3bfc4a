"""The steps that give each observation a few coordinates."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.manifold import trustworthiness

from kr.errors import Refusal
from kr.steps.kit.fitting import fit_groups
from kr.steps.learning.estimators import signs
from kr.steps.learning.fitted import Model, through
from kr.steps.learning.learners import MAPPINGS, check_room, fine_tuned, fit_transform, scale
from kr.steps.learning.libraries import recorded
from kr.steps.learning.manifolds import PLACINGS
from kr.steps.learning.observations import Layout, coordinates, summary_rows
from kr.steps.learning.scoring import class_codes, unit_names
from kr.values.design import Design
from kr.values.outcome import Outcome

_JUDGED = 2000


def _faithfulness(points: np.ndarray, places: np.ndarray, neighbours: int, seed: int) -> dict[str, float]:
    """Whether neighbours in the embedding are so in the data, and the other way round (Venna and Kaski 2001)."""
    if len(points) < 3:
        raise Refusal(f"An embedding needs at least 3 observations, and there are {len(points)}.")
    rows = np.sort(np.random.default_rng(seed).permutation(len(points))[:_JUDGED])
    near = min(neighbours, (len(rows) - 1) // 2)
    return {
        "trustworthiness": trustworthiness(points[rows], places[rows], n_neighbors=near),
        "continuity": trustworthiness(places[rows], points[rows], n_neighbors=near),
    }


def embed(
    table: pd.DataFrame,
    *,
    method: str,
    components: int,
    neighbours: int,
    perplexity: float | None,
    grid: int,
    features: Any,
    standardize: bool,
    observation: list[str] | None,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    """Place each observation in `components` dimensions by `method`, and say how faithful that is."""
    settings = {
        "components": components,
        "neighbours": neighbours,
        "perplexity": perplexity,
        "grid": grid,
        "seed": seed,
    }
    layout = Layout(features, value, observation, unit_of_analysis, design)

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        observed = layout.read(rows, keys)
        stages = [scale(observed.matrix)] if standardize else []
        points, tables = through(stages, observed.matrix), {}
        warnings: list[str] = []
        with recorded(warnings):
            if method in MAPPINGS:
                stages += fit_transform(method, points, np.empty(0), settings)
                places = through(stages[-1:], points)
                tables["model"] = Model(stages, observed.names, unit_names(observed, unit_of_analysis), by).table()
            else:
                check_room(method, points, settings)
                places = PLACINGS[method](points, settings)
                places = places * signs(places)
        summary = _faithfulness(points, places, neighbours, seed)
        if method == "pca":
            shares = places.var(axis=0) / points.var(axis=0).sum()
            summary |= {f"explained_variance[component_{index}]": share for index, share in enumerate(shares, 1)}
        tables |= {"embedding": coordinates(observed.rows, places), "summary": summary_rows(summary, len(places))}
        return Outcome(tables, observed.exclusions, warnings)

    return fit_groups(table, by, fit, sort=True)


def autoencoder(
    table: pd.DataFrame,
    *,
    layers: list[int],
    pretraining: str,
    corruption: float,
    epochs: int,
    fine_tune: str | None,
    neighbours: int,
    features: Any,
    standardize: bool,
    observation: list[str] | None,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    """Encode each observation by a network that is pretrained layer by layer, and tuned on `fine_tune` if given."""
    if not standardize:
        raise Refusal("A network learns only from standardised features.", at=("standardize",))
    settings = {"layers": layers, "pretraining": pretraining, "corruption": corruption, "epochs": epochs, "seed": seed}
    layout = Layout(features, value, observation, unit_of_analysis, design, (fine_tune,) if fine_tune else ())

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        observed = layout.read(rows, keys)
        stages, tables = fit_transform("autoencoder", observed.matrix, np.empty(0), settings), {}
        description = observed.names, unit_names(observed, unit_of_analysis), by, list(layout.labels)
        if fine_tune:
            labels, classes = class_codes(observed.rows[fine_tune], design)
            classifier = fine_tuned(stages, observed.matrix, labels, settings)
            stages, tables["classifier"] = classifier[:-1], Model(classifier, *description, classes).table()
        points, codes = stages[0](observed.matrix), through(stages, observed.matrix)
        summary = _faithfulness(points, codes, neighbours, seed)
        basis = np.column_stack([np.ones(len(codes)), codes])
        left = points - basis @ np.linalg.lstsq(basis, points)[0]
        summary["explained_variance"] = 1 - np.square(left).sum() / (np.square(points).sum() or 1)
        tables["model"] = Model(stages, *description).table()
        tables |= {"embedding": coordinates(observed.rows, codes), "summary": summary_rows(summary, len(codes))}
        return Outcome(tables, observed.exclusions)

    return fit_groups(table, by, fit, sort=True)
