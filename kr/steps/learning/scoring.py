"""Labels and units as codes, and how well predictions match the labels."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from kr.errors import Refusal, unknown
from kr.steps.kit.folds import ranks
from kr.steps.learning.observations import Observations
from kr.values.design import Design

MAX_CLASSES = 100


def words(cells: pd.Series) -> pd.Series:
    """Cells as text. A column of whole numbers is one of doubles once it has a gap, and 1.0 is the label 1."""
    return cells.map(lambda c: str(int(c) if isinstance(c, float) and c.is_integer() else c), na_action="ignore")


def class_codes(cells: pd.Series, design: Design) -> tuple[np.ndarray, list[str]]:
    """Each row's class, or -1 if it has none, and the classes' names."""
    classes = design.levels(str(cells.name), words(cells).dropna())
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise Refusal(f"'{cells.name}' must hold from 2 to {MAX_CLASSES} classes, and holds {len(classes)}.")
    return pd.Index(classes).get_indexer(words(cells)), classes


def unit_codes(rows: pd.DataFrame, unit: str) -> np.ndarray:
    if unit not in rows:
        cause = unknown("column", unit, rows.columns).cause
        raise Refusal(f"{cause} Name the column of independent units in `unit_of_analysis`.", at=("unit_of_analysis",))
    if rows[unit].isna().any():
        raise Refusal(
            f"Some rows have no {unit}, so they cannot be kept apart from the rest.", at=("unit_of_analysis",)
        )
    return ranks(rows[unit])


def unit_names(observed: Observations, unit: str) -> list[str]:
    return list(dict.fromkeys(words(observed.rows[unit]).dropna())) if unit in observed.rows else []


def balanced_accuracy(labels: np.ndarray, predicted: np.ndarray) -> float:
    """The mean over classes of the share that was predicted rightly. Rows without a label do not count."""
    has_label = labels >= 0
    counts, hits = np.bincount(labels[has_label]), np.bincount(labels[has_label], (predicted == labels)[has_label])
    return float((hits[counts > 0] / counts[counts > 0]).mean())


def _interval(share: float, pulls: np.ndarray, most: float, alpha: float, widen: float) -> tuple[float, float]:
    """Wilson's interval, at the sample size that the units' `pulls` on the share imply, or at `most` if that is less."""
    if (count := len(pulls)) < 2:
        return np.nan, np.nan
    variance = np.square(pulls).sum() * count / (count - 1)
    size = (min(share * (1 - share) / variance, most) if variance > 1e-20 else most) / widen
    reach = stdtrit(count - 1, 1 - alpha / 2) ** 2 / size
    half = np.sqrt(reach * share * (1 - share) + reach**2 / 4)
    return max((share + reach / 2 - half) / (1 + reach), 0), min((share + reach / 2 + half) / (1 + reach), 1)


def scores(
    labels: np.ndarray, predicted: np.ndarray, units: np.ndarray, classes: list[str], alpha: float, widen: float
) -> dict[str, pd.DataFrame]:
    """The summary rows and the confusion matrix. `widen` multiplies the variance behind the intervals."""
    has_label = labels >= 0
    labels, predicted, units = labels[has_label], predicted[has_label], units[has_label]
    counts = np.bincount(labels * len(classes) + predicted, minlength=len(classes) ** 2).reshape(len(classes), -1)
    sizes, right = counts.sum(axis=1), (labels == predicted) * 1.0
    shares, present = counts / np.maximum(sizes, 1)[:, None], np.flatnonzero(sizes)
    recalls, errors = np.diag(shares), right - np.diag(shares)[labels]
    measures = {
        "balanced_accuracy": (recalls[present].mean(), 1 / (sizes[labels] * len(present)), errors),
        "accuracy": (right.mean(), np.full(len(labels), 1 / len(labels)), right - right.mean()),
    } | {f"recall[{classes[code]}]": (recalls[code], (labels == code) / sizes[code], errors) for code in present}
    # A label that belongs to the unit is one piece of evidence, however many rows repeat it.
    of_units = len(np.unique(units * len(classes) + labels)) == len(np.unique(units))
    rows = []
    for term, (estimate, weights, deviations) in measures.items():
        totals = np.bincount(units, weights)
        pulls, most = (
            np.bincount(units, weights * deviations)[totals > 0],
            1 / np.square(totals if of_units else weights).sum(),
        )
        low, high = _interval(estimate, pulls, most, alpha, widen)
        rows.append({"term": term, "estimate": estimate, "ci_low": low, "ci_high": high, "n": int((weights > 0).sum())})
    rows.append({"term": "chance", "estimate": 1 / len(classes), "n": len(labels)})
    actual, guess = np.array(classes, dtype=object)[np.indices(counts.shape).reshape(2, -1)]
    confusion = {"actual": actual, "predicted": guess, "estimate": shares.ravel(), "n": counts.ravel()}
    return {"summary": pd.DataFrame(rows), "confusion": pd.DataFrame(confusion)}
