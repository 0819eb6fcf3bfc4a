"""Tukey's bisquare, and the scale that it is used with."""

import numpy as np

TUNING = 4.685  # 95% efficient on normal errors


def robust_scale(deviations: np.ndarray) -> float:
    """The standard deviation of normal errors that have this median absolute deviation."""
    size, middle = np.abs(deviations), len(deviations) // 2
    size.partition(middle)
    return 1.4826 * float(size[middle] if len(size) % 2 else (size[middle] + size[:middle].max()) / 2)


def bisquare_root(deviations: np.ndarray, scale: float) -> np.ndarray:
    """The square root of each deviation's weight."""
    root = np.square(deviations)
    root *= -1 / (TUNING * scale) ** 2
    root += 1
    return np.maximum(root, 0, out=root)
