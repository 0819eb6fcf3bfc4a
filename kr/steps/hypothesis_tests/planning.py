"""The sample that a planned test needs, for callers outside an analysis."""

from enum import Enum

import pandas as pd

from kr.steps.hypothesis_tests.power import power


class Layout(Enum):
    """How a planned sample is arranged. Paired differences are one sample."""

    ONE_SAMPLE = "one_sample_t"
    TWO_GROUPS = "two_sample_t"
    SEVERAL_GROUPS = "anova"
    CORRELATION = "correlation"


def needed_per_group(layout: Layout, groups: int, effect: float, wanted: float, level: float, one_sided: bool) -> int:
    """The units in each group that give the `wanted` power at p ≤ `level`. `effect` is Cohen's d, f or r."""
    planned = power(
        pd.DataFrame(),
        test=layout.value,
        n=None,
        power=wanted,
        effect_size=effect,
        groups=groups,
        alpha=level,
        alternative="greater" if one_sided else "two_sided",
    )
    return int(planned["n"][0])
