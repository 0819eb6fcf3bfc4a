"""Shapiro and Wilk's test, for many samples at once."""

import numpy as np
from scipy.stats import shapiro

from kr.steps.kit.samples import summary

MOST_OBSERVATIONS = 5000  # the largest sample for which Royston's approximation of p is known to hold


def normality(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """W and p for each row, without its NaNs. Both are NaN for a row that is constant, too short or too long."""
    w, p = np.full((2, len(values)), np.nan)
    if not values.size:
        return w, p
    n, mean, variance = summary(values)
    testable = (n >= 3) & (n <= MOST_OBSERVATIONS) & (variance > 0)
    for size in np.unique(n[testable]):  # SciPy is far slower on rows with NaNs, so rows of one size go together
        rows = testable & (n == size)
        standardised = (values[rows] - mean[rows, None]) / np.sqrt(variance[rows, None])
        w[rows], p[rows] = shapiro(np.sort(standardised, axis=1)[:, :size], axis=1)
    return w, p
