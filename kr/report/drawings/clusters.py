"""Clustering: silhouettes, centres, the choice of their number, and trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from kr.report.canvas import GREY, INK, colour, marker, name_ticks, text, zero_line
from kr.report.drawings.faceted import faceted
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.registry import draws
from kr.report.summaries import distinguishing, labels
from kr.report.tables import heading, number
from kr.terms import KR

_MOST_LEAVES, _MOST_JOINS, _MOST_FEATURES = 60, 400, 30


def _key(frame: pd.DataFrame, **style: Any) -> dict[str, dict[str, Any]]:
    clusters = sorted(int(cluster) for cluster in frame["cluster"].dropna().unique())[:12]
    return {str(cluster): {"color": colour(cluster - 1), "marker": marker(cluster - 1)} | style for cluster in clusters}


@draws(KR.SilhouetteTable, needs="cluster silhouette")
def silhouettes(output: Drawable) -> Iterator[Figure]:
    def panel(axes: Any, part: pd.DataFrame) -> None:
        top, middles = 0.0, {}
        for cluster, members in part.groupby("cluster"):
            widths = np.sort(members["silhouette"])[::-1]
            edges = top + np.arange(len(widths) + 1)
            axes.stairs(widths, edges, orientation="horizontal", fill=True, color=colour(int(cluster) - 1))
            middles[f"{number(cluster)} (n = {len(widths)})"] = edges.mean()
            top = edges[-1] + 0.04 * len(part)
        axes.axvline(part["silhouette"].mean(), color=INK, lw=0.8, ls=":")
        axes.set_yticks(list(middles.values()), list(middles))
        axes.set(xlim=(min(0, part["silhouette"].min() - 0.05), 1), ylim=(top, -0.04 * len(part)))

    caption = "One bar for each member; below zero, it lies nearer another cluster. The dotted line is the mean."
    frame, axis_labels = output.frame.dropna(subset="silhouette"), ("Silhouette width", "Cluster")
    yield from faceted(output, "Silhouettes", caption, axis_labels, panel, frame=frame, keys=output.model_keys)


@draws(KR.ClusterCentres, needs="cluster estimate")
def centres(output: Drawable) -> Iterator[Figure]:
    frame, split = output.frame, output.model_keys
    features = distinguishing(frame, [key for key in output.keys if key not in (*split, "cluster")])
    over_time = features == ["time"]
    frame = frame.assign(feature=labels(frame, features))
    names, caption = list(frame["feature"].unique()), ""
    if not over_time and len(names) > _MOST_FEATURES:
        gaps = frame.groupby([*split, "feature"], dropna=False)["estimate"].std().groupby("feature").max()
        caption = f"The {_MOST_FEATURES} of {len(names)} features in which the clusters' means differ most."
        frame = frame[frame["feature"].isin(gaps.nlargest(_MOST_FEATURES).index)]
        names = list(frame["feature"].unique())

    def panel(axes: Any, part: pd.DataFrame) -> None:
        zero_line(axes, upright=not over_time)
        for cluster, members in part.groupby("cluster"):
            style = {"color": colour(int(cluster) - 1), "marker": marker(int(cluster) - 1)}
            if over_time:
                axes.plot(members["time"], members["estimate"], markevery=0.2, **style)
            else:
                axes.plot(members["estimate"], members["feature"].map(names.index), ls="", **style)
        if not over_time:
            name_ticks(axes.yaxis, names, _MOST_FEATURES)
            axes.set_ylim(len(names) - 0.5, -0.5)

    mean = "Mean, in the feature's unit" if "term" in features else f"Mean {output.value_label}"
    axis_labels = ("Time (s)", mean) if over_time else (mean, "")
    size = (3.8, 2.2) if over_time else (4.6, 0.5 + 0.2 * min(len(names), _MOST_FEATURES))
    key = _key(frame, ls="")
    yield from faceted(
        output,
        "Cluster centres",
        caption,
        axis_labels,
        panel,
        frame=frame,
        keys=split,
        key=key,
        key_title="Cluster",
        size=size,
    )


@draws(KR.ClusterSelection, needs="clusters chosen")
def selection(output: Drawable) -> Iterator[Figure]:
    frame = output.frame
    score = next((name for name in ("bic", "log_evidence", "silhouette") if name in frame), None)

    def panel(axes: Any, part: pd.DataFrame) -> None:
        axes.plot(part["clusters"], part[score], "o-")
        chosen = part[part["chosen"].astype(bool)]
        axes.plot(chosen["clusters"], chosen[score], "o", ms=11, mfc="none", color=INK)
        axes.locator_params("x", integer=True)
        axes.margins(0.1)

    if score and frame["clusters"].nunique() > 1:
        axis_labels = ("Number of clusters", "BIC" if score == "bic" else heading(score).capitalize())
        yield from faceted(output, "The number of clusters", "The ring marks the chosen one.", axis_labels, panel)


@draws(KR.Dendrogram, needs="node parent_node position height leaf cluster n")
def dendrogram(output: Drawable) -> Iterator[Figure]:
    def panel(axes: Any, part: pd.DataFrame) -> None:
        nodes = part.set_index("node")
        cluster = nodes["cluster"].dropna().to_dict()
        for parent, pair in nodes.groupby("parent_node").groups.items():  # children come before their parent
            cluster[parent] = cluster.get(pair[0]) if cluster.get(pair[0]) == cluster.get(pair[-1]) else None
        children = nodes.dropna(subset="parent_node").nlargest(2 * _MOST_JOINS, "parent_node")
        parents = nodes.loc[children["parent_node"].astype(int)]
        corners = [(children, children), (children, parents), (parents, parents)]
        lines = np.stack([np.c_[across["position"], up["height"]] for across, up in corners], axis=1)
        shades = [GREY if pd.isna(number) else colour(int(number) - 1) for number in map(cluster.get, parents.index)]
        axes.add_collection(LineCollection(list(lines), colors=shades, linewidths=1))
        leaves = nodes[nodes["n"] == 1].sort_values("position")["leaf"].tolist()
        axes.set_xticks([])
        if len(leaves) <= (_MOST_LEAVES if len(part) == len(output.frame) else _MOST_LEAVES // 2):
            name_ticks(axes.xaxis, [text(leaf, 20) for leaf in leaves], _MOST_LEAVES, rotation=90, fontsize=7)
        axes.set(xlim=(-1, len(leaves)), ylim=(0, 1.04 * nodes["height"].max() or 1))

    caption = "Colours are clusters." + f" The top {_MOST_JOINS} joins are drawn." * bool(
        output.frame["n"].max() > _MOST_JOINS + 1
    )
    axis_labels = ("", f"Height ({output.stage.role(KR.DistanceRole, 'distance')})")
    yield from faceted(output, "Dendrogram", caption, axis_labels, panel, keys=output.model_keys, size=(6.6, 2.6))
