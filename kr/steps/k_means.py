"""k-means clustering."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples

from kr.errors import Refusal
from kr.steps.features import feature_matrix
from kr.steps.grouping import split
from kr.values.outcome import Outcome


def k_means(
    table: pd.DataFrame,
    *,
    clusters: int,
    starts: int,
    reference: str | None,
    features: Any,
    standardize: bool,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    seed: int,
) -> Outcome:
    parts: dict[str, list[pd.DataFrame]] = {"summary": [], "memberships": [], "centres": []}
    exclusions = []
    for keys, rows in split(table, by):
        found = feature_matrix(rows, features, value, unit_of_analysis, keys)
        exclusions += found.exclusions
        points = found.standardized() if standardize else found.matrix
        if (distinct := len(np.unique(points, axis=0))) <= clusters:
            raise Refusal(f"{clusters} clusters need more than the {distinct} distinct units here.", at=("clusters",))
        model = KMeans(clusters, n_init=starts, tol=0, random_state=seed).fit(points)
        sizes, first = np.bincount(model.labels_), np.unique(model.labels_, return_index=True)[1]
        labels = np.argsort(np.lexsort((first, -sizes)))[model.labels_] + 1
        widths = silhouette_samples(points, labels)
        figures = {"silhouette": widths.mean(), "inertia": model.inertia_}
        if reference:
            counts = pd.crosstab(labels, found.units[reference]).to_numpy()
            figures["purity"] = counts.max(axis=1).sum() / counts.sum()
        parts["summary"].append(
            pd.DataFrame({**keys, "term": list(figures), "estimate": figures.values(), "n": len(points)})
        )
        parts["memberships"].append(found.units[[unit_of_analysis]].assign(**keys, cluster=labels, silhouette=widths))
        parts["centres"] += [
            found.columns.assign(**keys, cluster=label, estimate=found.matrix[labels == label].mean(axis=0))
            for label in range(1, clusters + 1)
        ]
    return Outcome({name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}, exclusions)
