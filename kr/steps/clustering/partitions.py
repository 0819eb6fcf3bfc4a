"""What clustering methods share: their points, the choice of how many clusters, and all that is reported of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import silhouette_samples

from kr.errors import Refusal, listing
from kr.steps.clustering.cluster_quality import agreement, cross_counts, stability
from kr.steps.clustering.cluster_structure import FEWEST_MEMBERS, structure
from kr.steps.clustering.points import plain_space, scaled_points, varying, with_units, without_outliers
from kr.steps.kit.features import Features, NoFeatures, feature_matrix, with_features
from kr.steps.kit.fitting import NotEstimable, block, fit_each, summary_rows, usable_rows
from kr.steps.kit.grouping import numbers, records, require_independent
from kr.values.comparison import COMPARISON, Comparison
from kr.values.design import Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns, columns_of, stacked

_OUTPUTS = ["summary", "clusters", "memberships", "centres", "selection", "confusion"]
_NO_STRUCTURE = (
    "No structure was found. That does not show that there is one cluster: "
    "with fewer than 100 units, groups that are under 4 SD apart are often missed."
)


@dataclass
class Partition:
    """`score` ranks partitions of different sizes; without one, the silhouette does.

    `again` clusters some of the rows in the same way. `probabilities` has each point's chance of its own cluster.
    """

    labels: np.ndarray
    again: Callable[[np.ndarray], np.ndarray]
    statistics: dict[str, float] = field(default_factory=dict)
    score: float | None = None
    probabilities: np.ndarray | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Columns] = field(default_factory=dict)
    metric: str = "euclidean"


def clustering_step(*outputs: str, mixed: bool = False) -> Callable[[Callable[..., Partition]], Callable[..., Outcome]]:
    """Make a step of a method: it takes the method's keyword parameters and those of `cluster_table`.

    `outputs` are the method's own tables. A `mixed` method takes categories and gaps, and may prefer one class by its own score.
    """

    def keywords(function: Callable[..., Any]) -> list[Parameter]:
        return [
            parameter
            for parameter in signature(function).parameters.values()
            if parameter.kind is parameter.KEYWORD_ONLY
        ]

    def decorate(method: Callable[..., Partition]) -> Callable[..., Outcome]:
        def step(table: pd.DataFrame, **given: Any) -> Outcome:
            settings = {parameter.name: given.pop(parameter.name) for parameter in keywords(method)}
            return cluster_table(table, partial(method, **settings), outputs, mixed, **given)

        parameters = [signature(step).parameters["table"], *keywords(method), *keywords(cluster_table)]
        step.__signature__ = signature(step).replace(parameters=parameters)  # type: ignore[attr-defined]
        return step

    return decorate


def cluster_table(
    table: pd.DataFrame,
    method: Callable[[np.ndarray, Features, int, int], Partition],
    outputs: tuple[str, ...],
    mixed: bool,
    *,
    clusters: int | str,
    max_clusters: int,
    null_shapes: list[str],
    alpha: float,
    resamples: int,
    reference: str | None,
    per: list[str] | None,
    features: Any,
    standardize: bool,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    names = list(dict.fromkeys([unit_of_analysis, *(per or [])]))
    table, exclusions, keys, members = usable_rows(table, names, unit_of_analysis, by)

    def fit(rows: np.ndarray) -> Outcome:
        group, outcome = table.iloc[rows], Outcome({})
        if not len(rows):
            raise NotEstimable(f"No row has a {unit_of_analysis}.")
        if reference and (group.groupby(names)[reference].nunique() > 1).any():
            cause = (
                f"One {unit_of_analysis} has several values of '{reference}'. To cluster them apart, add it to `per`."
            )
            raise Refusal(cause, at=("reference",))
        if unit_of_analysis in design.measured:
            group = _over_sources(group, names, features, value, reference, design, outcome)
        try:
            measured = feature_matrix(
                group, features, value, names[0], {}, per=names[1:], mixed=design if mixed else None
            )
        except NoFeatures as refusal:
            raise NotEstimable(refusal.cause) from None
        varies = varying(measured)
        distinct, wanted = (
            len(np.unique(np.nan_to_num(measured.matrix), axis=0)),
            clusters if isinstance(clusters, int) else 0,
        )
        if len(measured.matrix) <= (wanted or 3) or distinct < (wanted or 2) or not varies.any():
            raise NotEstimable(f"There are too few to cluster: {len(measured.matrix)}, of which {distinct} differ.")
        outcome.exclusions = measured.exclusions + [
            Exclusion("row", row, "constant_feature", "The feature is constant.")
            for row in records(measured.columns[~varies])
        ]
        used = with_features(measured, varies)
        summary, apart, most = [], None, max_clusters
        if not wanted and not used.levels:
            test = partial(structure, most=max_clusters, shapes=null_shapes, alpha=alpha, seed=seed)
            kept, shown = without_outliers(used, standardize, test)
            outcome.exclusions += [
                Exclusion("row", row, "outlier", "It lies far from all others, and is in no cluster.")
                for row in records(measured.units.loc[~kept, names])
            ]
            measured = with_units(measured, kept)
            used = with_features(measured, varying(measured))
            apart, most = shown.p <= alpha, 2 if shown.is_of_two else max_clusters
            tested = {COMPARISON: Comparison(value, signed_by=None)}
            summary.append(block(term="structure", estimate=float(apart), p=shown.p, **tested))
        points = scaled_points(used, standardize)
        space = plain_space(points, used)
        sizes = [wanted] if wanted else list(range(1, min(max_clusters, distinct, len(points) // 2) + 1))
        tried, widths, failure = {}, {}, NotEstimable()
        for size in sizes:
            try:
                tried[size] = method(points, used, size, seed)
            except NotEstimable as reason:
                failure = reason
                continue
            several = len(set(tried[size].labels)) > 1
            widths[size] = (
                silhouette_samples(space, tried[size].labels, metric=tried[size].metric)
                if several
                else np.full(len(points), np.nan)
            )
        allowed = [size for size in tried if apart is None or (size > 1) == apart or (mixed and apart)]
        if apart:
            sound = [
                size for size in allowed if size <= most and np.bincount(tried[size].labels).min() >= FEWEST_MEMBERS
            ]
            allowed = sound if max(sound, default=1) > 1 else allowed
        if not allowed:
            raise failure
        chosen = max(allowed, key=lambda size: widths[size].mean() if (score := tried[size].score) is None else score)
        best = tried[chosen]
        if not wanted:
            outcome.notes["clusters"] = chosen
            if chosen == 1:
                outcome.warnings.append(_NO_STRUCTURE)
        selection = [
            block(clusters=size, chosen=size == chosen, silhouette=widths[size].mean(), **partition.statistics)
            for size, partition in tried.items()
        ]
        outcome.notes |= best.notes
        outcome.outputs = _report(best, widths[chosen], measured, names, reference, resamples, seed, summary, outcome)
        outcome.outputs |= best.tables | {"selection": stacked(selection)}
        if "dendrogram" in best.tables:
            outcome.outputs["dendrogram"] = _named_leaves(
                best.tables["dendrogram"], outcome.outputs["memberships"], names
            )
        return outcome

    return fit_each(keys, members, fit, [*_OUTPUTS, *outputs], ["clusters"], exclusions)


def _over_sources(
    rows: pd.DataFrame,
    names: list[str],
    features: Any,
    value: str,
    reference: str | None,
    design: Design,
    said: Outcome,
) -> pd.DataFrame:
    """Channels or regions, measured in many participants, as their means. Each participant counts once."""
    across, columns = (features["across"], [value]) if isinstance(features, dict) else ([], features)
    cell = [*names, *across]
    sources = [name for name in design.sources if name in rows and name not in cell and rows[name].nunique() > 1]
    if not sources or not rows.duplicated(cell).any():
        return rows
    require_independent(rows, names[0], [*cell, *sources])
    said.notes["averaged_over"] = listing(sources)
    cell = list(dict.fromkeys([*cell, *filter(None, [reference])]))
    rows = rows[list(dict.fromkeys([*cell, *sources]))].assign(**{name: numbers(rows, name) for name in columns})
    for kept in ([*cell, *({"participant"} & set(sources))], cell):
        rows = rows.groupby(kept, dropna=False, as_index=False)[columns].mean()
    return rows


def _report(
    best: Partition,
    widths: np.ndarray,
    features: Features,
    names: list[str],
    reference: str | None,
    resamples: int,
    seed: int,
    summary: list[Columns],
    said: Outcome,
) -> dict[str, Columns]:
    _, first, labels, sizes = np.unique(best.labels, return_index=True, return_inverse=True, return_counts=True)
    labels = np.argsort(np.lexsort((first, -sizes)))[labels]
    sizes, count = np.bincount(labels), len(sizes)
    per_cluster: Columns = {"cluster": np.arange(1, count + 1), "n": sizes}
    members = columns_of(features.units[names]) | {"cluster": labels + 1}
    summary = [summary_rows(clusters=count), *summary]
    if count > 1:
        members["silhouette"], per_cluster["silhouette"] = widths, np.bincount(labels, widths) / sizes
        summary.append(summary_rows(silhouette=widths.mean()))
        if resamples:
            per_cluster["stability"] = stability(labels, best.again, resamples, seed)
            summary.append(summary_rows(stability=float(np.nanmean(per_cluster["stability"]))))
    else:
        summary.append(block(term=["silhouette", "stability"], estimate=np.nan, not_estimable="There is one cluster."))
    if best.probabilities is not None:
        members["probability"] = best.probabilities
    tables = {"memberships": members, "centres": _centres(features, labels)}
    summary.append(summary_rows(**best.statistics))
    if reference:
        classes, known = pd.factorize(features.units[reference], sort=True)
        for row in records(features.units.loc[classes < 0, names]):
            said.exclusions.append(
                Exclusion("row", row, "missing_reference", f"It is clustered, but has no {reference}.")
            )
        if (has := classes >= 0).any():
            whole, parts = agreement(labels[has], classes[has], count)
            counts = cross_counts(labels[has], classes[has], count).astype(int)
            gaps = np.where(counts.any(axis=1), None, f"No member has a {reference}.")  # type: ignore[call-overload]
            per_cluster |= parts | {"not_estimable": gaps}
            summary.append(summary_rows(**whole))
            cluster, place = np.indices(counts.shape).reshape(2, -1)
            tables["confusion"] = block(
                cluster=cluster + 1, reference=np.array(known, dtype=str)[place], n=counts.ravel()
            )
        else:
            summary.append(block(term="purity", estimate=np.nan, not_estimable=f"No unit has a {reference}."))
    return tables | {"summary": block(**stacked(summary), n=len(labels)), "clusters": per_cluster}


def _centres(features: Features, labels: np.ndarray) -> Columns:
    """Each cluster's mean and standard deviation in the features' own units, or its share of each level."""
    places = np.repeat(
        np.arange(len(features.columns)), [len(features.levels.get(i, [0])) for i in range(len(features.columns))]
    )
    columns = {name: cells.copy() for name, cells in columns_of(features.columns.iloc[places]).items()}
    for place, levels in features.levels.items():
        columns["term"][places == place] = [f"{features.columns['term'][place]}[{level}]" for level in levels]
    values = pd.DataFrame(
        np.where(np.isnan(features.matrix[:, places]), np.nan, plain_space(features.matrix, features))
    )
    grouped = values.groupby(labels)
    cells = {"estimate": grouped.mean(), "standard_deviation": grouped.std(), "n": grouped.count()}
    return (
        {"cluster": np.repeat(np.arange(labels.max() + 1) + 1, len(places))}
        | {name: np.tile(keys, labels.max() + 1) for name, keys in columns.items()}
        | {name: cell.to_numpy().ravel() for name, cell in cells.items()}
    )


def _named_leaves(tree: Columns, members: Columns, names: list[str]) -> Columns:
    """The tree, whose first nodes are the points, with each point's name and cluster."""
    leaves = np.array(
        [" ".join(map(str, cells)) for cells in zip(*(members[name] for name in names), strict=True)], object
    )
    joins = len(leaves) - 1
    return tree | {"leaf": np.r_[leaves, [None] * joins], "cluster": np.r_[members["cluster"], [np.nan] * joins]}
