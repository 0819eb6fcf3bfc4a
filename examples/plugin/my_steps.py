"""A test of one's own. Use it with: kr run robust.yaml --study STUDY --plugin my_steps.py"""

from typing import Annotated

import numpy as np
from scipy import stats

import kr


@kr.step(label="trimmed-mean test", citation="Yuen 1974")
def trimmed_t(
    first: np.ndarray,
    second: np.ndarray,
    *,
    trim: Annotated[float, kr.Range(at_least=0, below=0.5)] = 0.2,
    alternative: str = "two_sided",
) -> kr.TestResult:
    """Tests the difference between the trimmed means of two independent groups.

    Args:
        trim: The share of values that is cut from each end of each group.
    """
    test = stats.ttest_ind(first, second, equal_var=False, trim=trim, alternative=alternative.replace("_", "-"))
    difference = stats.trim_mean(first, trim) - stats.trim_mean(second, trim)
    return kr.TestResult(estimate=difference, statistic=test.statistic, p=test.pvalue, df=test.df)
