"""Fits the stages of a model. Labels are 0, 1, …, and -1 where a row has none."""

import numpy as np
from sklearn.decomposition import PCA, FastICA
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression

from kr.errors import Refusal
from kr.steps.learning import network
from kr.steps.learning.estimators import recipe, signs
from kr.steps.learning.fitted import Settings, Stage, dense, through

MAX_PAIRWISE = 5000

# The settings that each method reads, besides the seed.
_NETWORK = ("layers", "pretraining", "corruption", "epochs")
READS = {
    "none": (),
    "standardize": (),
    "select_features": ("keep",),
    "pca": ("components",),
    "ica": ("components",),
    "kernel_pca": ("components",),
    "isomap": ("components", "neighbours"),
    "lle": ("components", "neighbours"),
    "autoencoder": _NETWORK,
    "lda": (),
    "logistic": ("penalty",),
    "svm": ("penalty", "kernel"),
    "random_forest": ("trees",),
    "network": _NETWORK,
}
MAPPINGS = ("pca", "ica", "kernel_pca", "isomap", "lle")


def scale(points: np.ndarray) -> Stage:
    spread = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0, ddof=len(points) > 1), 1.0)
    return Stage("scale", {"centre": points.mean(axis=0)[None], "spread": spread[None]})


def check_room(method: str, points: np.ndarray, settings: Settings) -> None:
    """Refuse an embedding for which there are too few observations, or too many."""
    count, width = points.shape
    if not np.ptp(points, axis=0).any():
        raise Refusal("All observations are the same, so there is nothing to embed.", at=("features",))
    if settings["components"] > (most := min(count - 1, count if method == "kernel_pca" else width)):
        cause = (
            f"{count} observations of {width} features give {most} components at most, not {settings['components']}."
        )
        raise Refusal(cause, at=("components",))
    if method in ("isomap", "lle", "laplacian_eigenmaps", "diffusion_map") and settings["neighbours"] >= count:
        raise Refusal(f"It must be below the number of observations, which is {count}.", at=("neighbours",))
    if method not in ("pca", "ica", "tsne", "som") and count > MAX_PAIRWISE:
        raise Refusal(f"{method} compares all pairs, so takes {MAX_PAIRWISE} observations at most. There are {count}.")


def _projection(method: str, points: np.ndarray, settings: Settings) -> Stage:
    components, centre = settings["components"], points.mean(axis=0)
    if method == "pca":
        weights = PCA(components, svd_solver="full").fit(points).components_.T
    else:
        if components > (rank := np.linalg.matrix_rank(points - centre)):
            raise Refusal(f"The features span {rank} dimensions, so have no {components} sources.", at=("components",))
        model = FastICA(components, max_iter=1000, random_state=settings["seed"]).fit(points)
        weights = model.components_.T[:, np.argsort(-np.square(model.mixing_).sum(axis=0), kind="stable")]
        weights = weights * signs((points - centre) @ weights)
    return dense("affine", weights, -centre @ weights)


def _hidden(weights: network.Weights) -> list[Stage]:
    return [dense("hidden", matrix, bias) for matrix, bias in zip(weights[::2], weights[1::2], strict=True)]


def fit_transform(method: str, points: np.ndarray, labels: np.ndarray, settings: Settings) -> list[Stage]:
    """The stages of one way to make features. Only select_features looks at the labels."""
    if method in MAPPINGS:
        check_room(method, points, settings)
    match method:
        case "none":
            return []
        case "standardize":
            return [scale(points)]
        case "select_features":
            scores = np.nan_to_num(f_classif(points[labels >= 0], labels[labels >= 0])[0], nan=-1)
            return [Stage("select", {"kept": np.sort(np.argsort(-scores, kind="stable")[: settings["keep"]])[None]})]
        case "pca" | "ica":
            return [_projection(method, points, settings)]
        case "autoencoder":
            scaling = scale(points)
            weights = network.pretrain(scaling(points), *(settings[name] for name in (*_NETWORK, "seed")))
            return [scaling, *_hidden(weights)]
    return [Stage(method, recipe(method, points, None, settings))]


def fine_tuned(encoder: list[Stage], points: np.ndarray, labels: np.ndarray, settings: Settings) -> list[Stage]:
    """A classifier that starts from an encoder's hidden layers, which follow its other stages."""
    fixed = [stage for stage in encoder if stage.kind != "hidden"]
    start = [stage.parts[name] for stage in encoder[len(fixed) :] for name in ("weights", "bias")]
    has_label = labels >= 0
    weights = network.fine_tune(
        start, through(fixed, points[has_label]), labels[has_label], settings["epochs"], settings["seed"]
    )
    return [*fixed, *_hidden(weights[:-2]), dense("affine", *weights[-2:])]


def fit_classifier(method: str, points: np.ndarray, labels: np.ndarray, settings: Settings) -> list[Stage]:
    """Stages that end in a score for each class. Classes weigh the same, whatever their sizes."""
    if method == "network":
        encoder = settings.get("encoder") or fit_transform("autoencoder", points, labels, settings)
        return fine_tuned(encoder, points, labels, settings)
    points, labels = points[labels >= 0], labels[labels >= 0]
    if method in ("svm", "random_forest"):
        return [Stage(method, recipe(method, points, labels, settings))]
    if method == "lda":
        return [_discriminant(points, labels)]
    model = LogisticRegression(C=1 / settings["penalty"], class_weight="balanced", max_iter=1000).fit(points, labels)
    both = np.array([-0.5, 0.5]) if len(model.classes_) == 2 else 1.0
    return [dense("affine", model.coef_.T * both, model.intercept_ * both)]


def _discriminant(points: np.ndarray, labels: np.ndarray) -> Stage:
    """LDA with the pooled correlation matrix shrunk by Ledoit and Wolf's rule (2004).

    It works on the smaller Gram matrix. scikit-learn's is cubic in the features, too slow to repeat for each shuffle.
    """
    means = np.array([points[labels == code].mean(axis=0) for code in range(labels.max() + 1)])
    centre, residuals, (count, width) = means.mean(axis=0), points - means[labels], points.shape
    spread = np.sqrt(np.square(residuals).mean(axis=0))
    # A feature may vary only between the classes, or not at all.
    spread = np.where(np.ptp(points, axis=0) > 0, np.maximum(spread, 1e-6 * means.std(axis=0)), 1.0)
    residuals /= spread * np.sqrt(count)
    gram = residuals.T @ residuals if width <= count else residuals @ residuals.T
    level, squared = np.trace(gram) / width, np.square(gram).sum()
    noise, distance = np.square(np.square(residuals).sum(axis=1)).sum() - squared / count, squared - width * level**2
    shrinkage = np.clip(noise / distance, 1e-6, 1) if distance > 0 else 1.0
    ridge, targets = shrinkage * max(level, 1e-6), ((means - centre) / spread).T
    system = (1 - shrinkage) * gram + ridge * np.eye(len(gram))
    if width <= count:
        weights = np.linalg.solve(system, targets)
    else:
        weights = (targets - (1 - shrinkage) * residuals.T @ np.linalg.solve(system, residuals @ targets)) / ridge
    weights /= spread[:, None]
    return dense("affine", weights, -((means + centre) / 2 * weights.T).sum(axis=1))
