"""The refusal of a test that pools variances, where the smaller groups spread grossly more than the larger.

Such a test then finds too much: 16% of null effects, for 10 people with an SD of 2 against 30 with an SD of 1. The
decision is one for the whole step. To choose each channel's test by its own spread would distort its p.
"""

import numpy as np
from scipy.special import fdtri

from kr.errors import Refusal, listing

CHECKED = "checked"
SIZE_RATIO = 1.5
# The median over many tests is less prone to chance, and so can be held to a lower ratio.
VARIANCE_RATIO, VARIANCE_RATIO_OF_MANY, MANY_TESTS = 2.5, 2.0, 10
_LEAST_DF, _BEYOND_CHANCE = 4, 0.975


def group_variances(test: np.ndarray, group: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Test × group: how many units there are, and their variance. Each unit has its squared residual, or NaN."""
    known = ~np.isnan(squares)
    shape = (test.max(initial=0) + 1, group.max(initial=0) + 1)
    n, sums = np.zeros((2, *shape))
    np.add.at(n, (test[known], group[known]), 1)
    np.add.at(sums, (test[known], group[known]), squares[known])
    return n, sums / np.maximum(n - 1, 1)


@np.errstate(divide="ignore", invalid="ignore")
def gross_spread(n: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Which groups are the smaller, and how many times the others' variance they have; None unless that is gross."""
    sizes = n.sum(axis=0)
    smaller = (sizes > 0) & (sizes * SIZE_RATIO <= sizes.max(initial=0))
    df = np.maximum(n - 1, 0)
    squares = np.where(df > 0, df * variance, 0)
    small, large = (squares[:, side].sum(axis=1) / df[:, side].sum(axis=1) for side in (smaller, ~smaller))
    known = ~np.isnan(small / large)
    if df[known][:, smaller].sum() < _LEAST_DF:
        return None
    ratio = float(np.median((small / large)[known]))
    # Groups of a handful reach the stated ratio by chance too often, and must pass what chance gives.
    by_chance = fdtri(df[known][:, smaller].sum(), df[known][:, ~smaller].sum(), _BEYOND_CHANCE)
    gross = max(VARIANCE_RATIO_OF_MANY if known.sum() >= MANY_TESTS else VARIANCE_RATIO, by_chance)
    return (smaller, ratio) if ratio >= gross else None


def require_like_spreads(factor: str, levels: list[str], n: np.ndarray, variance: np.ndarray, robust_form: str) -> None:
    """`n` and `variance` are test × level. `robust_form` names what the step does with `equal_variance: false`."""
    if not (gross := gross_spread(n, variance)):
        return
    smaller, ratio = gross
    sizes = n.max(axis=0)
    small, large = (
        listing(f"{levels[index]} (n = {sizes[index]:g})" for index in np.flatnonzero(side & (sizes > 0)))
        for side in (smaller, ~smaller)
    )
    raise Refusal(
        f"In {factor}, the variance of {small} is {ratio:.1f} times that of {large}. This test takes them to be equal, "
        f"so its p-values would be too small. Set `equal_variance: false`, for {robust_form}.",
        at=("equal_variance",),
    )
