"""A region's standard error, total haemoglobin's, and group tests weighted by precision, on real noise."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from kr.values.design import Design, Membership
from tests.support import call
from tests.validity.noise import HELD_OUT, recordings, with_trials

DESIGN = Design(
    sources=("participant", "recording"),
    measured=("channel", "region", "condition", "chromophore"),
    computed=("estimate", "standard_error", "ci_low", "ci_high", "statistic", "df", "p", "n", "unit", "coverage"),
)
BY = ["participant", "condition", "chromophore"]


@cache
def null_fits(design, draws, size=4, names=HELD_OUT, **settings):
    """The channels' and the regions' estimates for invented trials. A region is `size` channels that follow each other."""
    random, estimates, errors, members = np.random.default_rng(0), [], [], []
    for index, noise in enumerate(recordings(names) * draws):
        outputs = call("glm", with_trials(noise, design, random, ("a", "b")), hbt=True, **settings).outputs
        keys = {"participant": f"p{index}", "recording": f"p{index}"}
        estimates.append(outputs["estimates"].assign(**keys))
        errors.append(outputs["errors"].assign(**keys))
        channels = outputs["estimates"].channel.unique()
        members += [Membership(f"r{place // size}", name, keys["participant"]) for place, name in enumerate(channels)]
    estimates, errors = (pd.concat(tables, ignore_index=True) for tables in (estimates, errors))
    facts = {"design": DESIGN, "regions": members}
    regions = call(
        "region_average", estimates, facts, {"errors": errors}, by=[*BY, "recording"], missing_channels="ignore"
    )
    return estimates, regions.outputs["table"]


def rate(p):
    return (p.dropna() <= 0.05).mean()
