"""The estimators that have no compact form as weights, fitted from their training points and settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.manifold import Isomap, LocallyLinearEmbedding
from sklearn.svm import SVC

from kr.errors import Refusal, unknown

_SETTINGS = {
    "kernel_pca": ("components", "seed"),
    "isomap": ("components", "neighbours"),
    "lle": ("components", "neighbours"),
    "svm": ("penalty", "kernel"),
    "random_forest": ("trees", "seed"),
}


def recipe(kind: str, points: np.ndarray, labels: np.ndarray | None, settings: dict[str, Any]) -> dict[str, Any]:
    """What `refit` needs."""
    parts: dict[str, Any] = {"points": points.copy(order="C")} | ({} if labels is None else {"labels": labels[:, None]})
    used_settings = {name: settings[name] for name in _SETTINGS[kind]}
    return parts | {
        name: [value] if isinstance(value, str) else np.array([[value]]) for name, value in used_settings.items()
    }


def signs(points: np.ndarray) -> np.ndarray:
    """An eigenvector's sign is arbitrary, so each coordinate is turned to have its largest value positive."""
    return np.where(points[np.abs(points).argmax(axis=0), np.arange(points.shape[1])] < 0, -1.0, 1.0)


def refit(kind: str, parts: dict[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    """A function from points to their coordinates, or to a score for each class."""
    if kind not in _SETTINGS:
        raise unknown("kind of layer", kind, _SETTINGS)
    if "points" not in parts:
        raise Refusal("This model has lost its training rows, as happens when a participant is forgotten. Fit it anew.")
    points = parts["points"]
    whole = {name: int(parts[name].item()) for name in _SETTINGS[kind] if name not in ("penalty", "kernel")}
    if "labels" in parts:
        labels = parts["labels"][:, 0].astype(int)
        if kind == "svm":
            model = SVC(C=1 / parts["penalty"].item(), kernel=parts["kernel"][0], class_weight="balanced")
        else:
            model = RandomForestClassifier(whole["trees"], class_weight="balanced", random_state=whole["seed"])
        model.fit(points, labels)
        return lambda new: np.eye(len(model.classes_))[model.predict(new)]
    if kind == "kernel_pca":
        width = points.var(axis=0).sum() or 1.0
        return (
            KernelPCA(whole["components"], kernel="rbf", gamma=1 / width, random_state=whole["seed"])
            .fit(points)
            .transform
        )
    # ARPACK starts from a random vector that Isomap does not seed, and often fails on LLE's singular matrix.
    family = Isomap if kind == "isomap" else LocallyLinearEmbedding
    model = family(n_neighbors=whole["neighbours"], n_components=whole["components"], eigen_solver="dense").fit(points)
    return lambda new: model.transform(new) * signs(model.embedding_)
