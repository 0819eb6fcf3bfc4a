"""The leading principal components of some series."""

import numpy as np


def leading_components(rows: np.ndarray, variance: float) -> np.ndarray:
    """The fewest orthonormal time courses that explain this share of the centred `rows`, each scaled to count alike."""
    norms = np.sqrt(np.vecdot(rows, rows))
    scaled = rows / np.where(norms > 0, norms, 1)[:, None]
    wide = len(rows) <= rows.shape[1]
    values, vectors = np.linalg.eigh(scaled @ scaled.T if wide else scaled.T @ scaled)
    values, vectors = values[::-1], vectors.T[::-1]
    wanted = int(np.searchsorted(np.cumsum(values.clip(0)), variance * values.sum())) + 1
    count = min(wanted, int((values > 1e-12 * values[0]).sum()))
    courses = vectors[:count] @ scaled / np.sqrt(values[:count, None]) if wide else vectors[:count]
    # An eigenvector's sign is arbitrary, and must not depend on the channels' order.
    return courses * np.sign(np.take_along_axis(courses, np.abs(courses).argmax(axis=1)[:, None], axis=1))
