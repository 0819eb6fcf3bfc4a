"""Embeddings that place the given observations, and have no map for new ones."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, SpectralEmbedding, smacof

from kr.errors import Refusal
from kr.steps.learning.fitted import Settings
from kr.steps.learning.libraries import optional


def _principal(points: np.ndarray, settings: Settings) -> np.ndarray:
    return PCA(settings["components"], svd_solver="full").fit_transform(points)


def mds(points: np.ndarray, settings: Settings) -> np.ndarray:
    """Metric scaling: the least raw stress, from the classical solution."""
    start = _principal(points, settings)
    return smacof(squareform(pdist(points)), n_components=start.shape[1], init=start, n_init=1, eps=1e-6)[0]


def sammon(points: np.ndarray, settings: Settings) -> np.ndarray:
    """The least stress when each pair weighs the inverse of its distance (Sammon 1969). Equal points weigh nothing."""
    distances = pdist(points)
    size = distances.mean()
    distances /= size
    weights = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0) / distances.sum()
    start = _principal(points, settings) / size

    def stress(flat: np.ndarray) -> tuple[float, np.ndarray]:
        places = flat.reshape(start.shape)
        mapped = pdist(places)
        excess = weights * (mapped - distances)
        pull = squareform(excess / np.maximum(mapped, 1e-12))
        return excess @ (mapped - distances), 2 * (pull.sum(axis=1)[:, None] * places - pull @ places).ravel()

    optimum = minimize(stress, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 300, "gtol": 1e-9})
    return optimum.x.reshape(start.shape) * size


def laplacian_eigenmaps(points: np.ndarray, settings: Settings) -> np.ndarray:
    model = SpectralEmbedding(settings["components"], n_neighbors=settings["neighbours"], random_state=settings["seed"])
    return model.fit_transform(points)


def diffusion_map(points: np.ndarray, settings: Settings) -> np.ndarray:
    """One step of the walk whose sampling density is divided out (Coifman and Lafon 2006, with their alpha at 1).

    The Gaussian kernel's width is the median distance to the last of the `neighbours`.
    """
    squared, count = squareform(pdist(points, "sqeuclidean")), len(points)
    width = np.median(np.partition(squared, settings["neighbours"], axis=1)[:, settings["neighbours"]])
    if not width:
        raise Refusal("Most observations are the same as all their neighbours. Raise it.", at=("neighbours",))
    kernel = np.exp(-squared / width)
    kernel /= np.outer(density := kernel.sum(axis=1), density)
    root = np.sqrt(kernel.sum(axis=1))
    stationary = root / np.linalg.norm(root)
    walk = kernel / np.outer(root, root) - np.outer(stationary, stationary)
    values, vectors = eigh(walk, subset_by_index=(count - settings["components"], count - 1))
    return (vectors * values / stationary[:, None])[:, ::-1]


def tsne(points: np.ndarray, settings: Settings) -> np.ndarray:
    if settings["components"] > 3:
        raise Refusal("t-SNE gives 3 components at most.", at=("components",))
    perplexity = settings["perplexity"] or min(30, (len(points) - 1) / 3)
    if perplexity >= len(points):
        raise Refusal(f"It must be below the number of observations, which is {len(points)}.", at=("perplexity",))
    model = TSNE(settings["components"], perplexity=perplexity, random_state=settings["seed"])
    return model.fit_transform(points).astype(float)


def som(points: np.ndarray, settings: Settings) -> np.ndarray:
    """The place, on a line or a square grid, of each observation's best-matching node."""
    if settings["components"] > 2:
        raise Refusal("A self-organising map has 1 or 2 components.", at=("components",))
    side, square = settings["grid"], settings["components"] == 2
    points = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).max())
    nodes = optional("minisom", "MiniSom").MiniSom(
        side, side if square else 1, points.shape[1], sigma=side / 3, random_seed=settings["seed"]
    )
    (nodes.pca_weights_init if square else nodes.random_weights_init)(points)
    nodes.train(points, max(len(points), 100 * side ** settings["components"]), random_order=True)
    return np.array([nodes.winner(point) for point in points], dtype=float)[:, : settings["components"]] + 1


PLACINGS = {method.__name__: method for method in (mds, sammon, laplacian_eigenmaps, diffusion_map, tsne, som)}
