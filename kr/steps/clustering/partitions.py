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
from kr.steps.clustering.cluster_structure import structure_p
from kr.steps.kit.features import Features, NoFeatures, feature_matrix, with_features
from kr.steps.kit.fitting import NotEstimable, block, fit_each, summary_rows, usable_rows
from kr.steps.kit.grouping import numbers, records, require_independent
from kr.values.comparison import COMPARISON, Comparison
from kr.values.design import Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns, columns_of, stacked

_OUTPUTS = ["summary", "clusters", "memberships", "centres", "selection", "confusion"]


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
        return [each for each in signature(function).parameters.values() if each.kind is each.KEYWORD_ONLY]

    def decorate(method: Callable[..., Partition]) -> Callable[..., Outcome]:
        def step(table: pd.DataFrame, **given: Any) -> Outcome:
            own = {each.name: given.pop(each.name) for each in keywords(method)}
            return cluster_table(table, partial(method, **own), outputs, mixed, **given)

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
        own, outcome = table.iloc[rows], Outcome({})
        if not len(rows):
            raise NotEstimable(f"No row has a {unit_of_analysis}.")
        if reference and (own.groupby(names)[reference].nunique() > 1).any():
            cause = (
                f"One {unit_of_analysis} has several values of '{reference}'. To cluster them apart, add it to `per`."
            )
            raise Refusal(cause, at=("reference",))
        if unit_of_analysis in design.measured:
            own = _over_sources(own, names, features, value, reference, design, outcome)
        try:
            found = feature_matrix(own, features, value, names[0], {}, per=names[1:], mixed=design if mixed else None)
        except NoFeatures as refusal:
            raise NotEstimable(refusal.cause) from None
        varies = np.nanmax(found.matrix, axis=0) > np.nanmin(found.matrix, axis=0)
        distinct, wanted = (
            len(np.unique(np.nan_to_num(found.matrix), axis=0)),
            clusters if isinstance(clusters, int) else 0,
        )
        if len(found.matrix) <= (wanted or 3) or distinct < (wanted or 2) or not varies.any():
            raise NotEstimable(f"There are too few to cluster: {len(found.matrix)}, of which {distinct} differ.")
        outcome.exclusions = found.exclusions + [
            Exclusion("row", row, "constant_feature", "The feature is constant.")
            for row in records(found.columns[~varies])
        ]
        used = with_features(found, varies)
        points = used.standardized() if standardize else used.matrix.copy()
        points[:, list(used.levels)] = used.matrix[:, list(used.levels)]
        space = _plain_space(points, used)

        summary, sizes = [], [wanted] if wanted else list(range(1, min(max_clusters, distinct, len(points) // 2) + 1))
        apart = None
        if not wanted and not used.levels:
            apart = (p := structure_p(space, max_clusters, null_shapes, alpha, seed)) <= alpha
            tested = {COMPARISON: Comparison(value, signed_by=None)}
            summary.append(block(term="structure", estimate=float(apart), p=p, **tested))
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
        if not allowed:
            raise failure
        chosen = max(allowed, key=lambda size: widths[size].mean() if (score := tried[size].score) is None else score)
        best = tried[chosen]
        if not wanted:
            outcome.notes["clusters"] = chosen
            if chosen == 1:
                outcome.warnings.append("No structure was found: the data are compatible with a single cluster.")
        selection = [
            block(clusters=size, chosen=size == chosen, silhouette=widths[size].mean(), **each.statistics)
            for size, each in tried.items()
        ]
        outcome.notes |= best.notes
        outcome.outputs = _report(best, widths[chosen], found, names, reference, resamples, seed, summary, outcome)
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


def _plain_space(points: np.ndarray, found: Features) -> np.ndarray:
    """Points for measuring distances: a category is one indicator for each level, and a gap is the column's mean."""
    parts = [
        np.where(np.isnan(cells), np.nan, cells == np.arange(len(found.levels[place])))
        if place in found.levels
        else cells
        for place, cells in enumerate(points.T[..., None])
    ]
    space = np.hstack(parts)
    return np.where(np.isnan(space), np.nanmean(space, axis=0), space)


def _report(
    best: Partition,
    widths: np.ndarray,
    found: Features,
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
    each: Columns = {"cluster": np.arange(1, count + 1), "n": sizes}
    members = columns_of(found.units[names]) | {"cluster": labels + 1}
    summary = [summary_rows(clusters=count), *summary]
    if count > 1:
        members["silhouette"], each["silhouette"] = widths, np.bincount(labels, widths) / sizes
        summary.append(summary_rows(silhouette=widths.mean()))
        if resamples:
            each["stability"] = stability(labels, best.again, resamples, seed)
            summary.append(summary_rows(stability=float(np.nanmean(each["stability"]))))
    else:
        summary.append(block(term=["silhouette", "stability"], estimate=np.nan, not_estimable="There is one cluster."))
    if best.probabilities is not None:
        members["probability"] = best.probabilities
    tables = {"memberships": members, "centres": _centres(found, labels)}
    summary.append(summary_rows(**best.statistics))
    if reference:
        classes, known = pd.factorize(found.units[reference], sort=True)
        for row in records(found.units.loc[classes < 0, names]):
            said.exclusions.append(
                Exclusion("row", row, "missing_reference", f"It is clustered, but has no {reference}.")
            )
        if (has := classes >= 0).any():
            whole, parts = agreement(labels[has], classes[has], count)
            counts = cross_counts(labels[has], classes[has], count).astype(int)
            each |= parts | {"not_estimable": np.where(counts.any(axis=1), None, f"No member has a {reference}.")}  # type: ignore[call-overload]
            summary.append(summary_rows(**whole))
            cluster, place = np.indices(counts.shape).reshape(2, -1)
            tables["confusion"] = block(
                cluster=cluster + 1, reference=np.array(known, dtype=str)[place], n=counts.ravel()
            )
        else:
            summary.append(block(term="purity", estimate=np.nan, not_estimable=f"No unit has a {reference}."))
    return tables | {"summary": block(**stacked(summary), n=len(labels)), "clusters": each}


def _centres(found: Features, labels: np.ndarray) -> Columns:
    """Each cluster's mean and standard deviation in the features' own units, or its share of each level."""
    places = np.repeat(
        np.arange(len(found.columns)), [len(found.levels.get(i, [0])) for i in range(len(found.columns))]
    )
    columns = {name: cells.copy() for name, cells in columns_of(found.columns.iloc[places]).items()}
    for place, levels in found.levels.items():
        columns["term"][places == place] = [f"{found.columns['term'][place]}[{level}]" for level in levels]
    values = pd.DataFrame(np.where(np.isnan(found.matrix[:, places]), np.nan, _plain_space(found.matrix, found)))
    grouped = values.groupby(labels)
    cells = {"estimate": grouped.mean(), "standard_deviation": grouped.std(), "n": grouped.count()}
    return (
        {"cluster": np.repeat(np.arange(labels.max() + 1) + 1, len(places))}
        | {name: np.tile(keys, labels.max() + 1) for name, keys in columns.items()}
        | {name: each.to_numpy().ravel() for name, each in cells.items()}
    )


def _named_leaves(tree: Columns, members: Columns, names: list[str]) -> Columns:
    """The tree, whose first nodes are the points, with each point's name and cluster."""
    leaves = np.array(
        [" ".join(map(str, cells)) for cells in zip(*(members[name] for name in names), strict=True)], object
    )
    joins = len(leaves) - 1
    return tree | {"leaf": np.r_[leaves, [None] * joins], "cluster": np.r_[members["cluster"], [np.nan] * joins]}
