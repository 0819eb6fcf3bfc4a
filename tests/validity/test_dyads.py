"""Dyads of two real recordings, of people who never met, and the test of a group of them against pseudo-dyads.

KR_VALIDITY_STUDIES=200 gives the manual's figures.
"""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import output
from tests.validity.networks import coupled, person_of, probe, share, slow_wave, strangers, stretch, unrelated
from tests.validity.noise import HELD_OUT, with_response, with_trials

STUDIES = int(os.environ.get("KR_VALIDITY_STUDIES", 10)) // 5
SECONDS, DYADS, CHANNELS = 250, 8, 6
# Nobody gives channels to both sides of a dyad.
SIDES = [[name for name in HELD_OUT if (person_of(name) in ("subject4", "subj3")) == side] for side in (False, True)]


def study_of(random, r=0.0):
    """All do one task, with a response whose latency and width are their own. The first channels correlate at `r`."""
    schedule = with_trials(probe(unrelated(HELD_OUT, 1, SECONDS, random)), (20.0, (10.0, 20.0)), random).events
    dyads = []
    for _ in range(DYADS):
        first, second = (unrelated(names, CHANNELS, SECONDS, random) for names in SIDES)
        if r:
            first[0], second[0] = coupled(first[0], second[0], r, slow_wave(first[0].shape, random))
        people = (replace(probe(series), events=schedule) for series in (first, second))
        shapes = random.normal(0, 1.5, (2, CHANNELS)), random.uniform(0.8, 1.25, (2, CHANNELS))
        dyads.append([with_response(person, 2.0, "a", *shape) for person, *shape in zip(people, *shapes, strict=True)])
    return dyads


def group_p(dyads, **given):
    """For each edge, the one-sided p of its excess over the dyads."""
    seconds, tables = [(second, {"participant": f"b{n}"}) for n, (_, second) in enumerate(dyads)], []
    for index, (first, _) in enumerate(dyads):
        facts = {"partner": seconds[index], "strangers": [*seconds[index + 1 :], *seconds[:index]]}
        tables.append(output("connectivity", first, facts, between="dyad", surrogates=0, pseudo_dyads=3, **given))
    edges = pd.concat(tables).groupby(["channel", "channel_2", "chromophore"])
    return edges.excess.agg(lambda excess: stats.ttest_1samp(excess, 0, alternative="greater").pvalue)


@pytest.mark.parametrize(
    "given",
    [{"method": "wavelet_coherence"}, {"method": "coherence"}, {"method": "correlation"}],
    ids=str,
)
def test_doing_the_same_task_is_not_coupling_and_coupling_is_found(given):
    random = np.random.default_rng(0)
    p = pd.concat(group_p(study_of(random, 0.6), **given) for _ in range(STUDIES))
    is_coupled = (p.index.get_level_values(0) == "c0") & (p.index.get_level_values(1) == "c0")
    false = share([p[~is_coupled]], f"false group edges, {given}")
    assert (0.03 <= false <= 0.07) if STUDIES >= 40 else false <= 0.05 + 2.4 * np.sqrt(0.05 * 0.95 / len(p))
    assert share([p[is_coupled]], "r = 0.6 found in eight dyads") >= 0.75


def test_a_dyads_own_p_for_wavelet_coherence():
    random, p = np.random.default_rng(0), []
    for names in random.permutation(strangers(HELD_OUT, 290))[: 2 * STUDIES]:
        first, second = (probe(stretch(name, 7, 290, random)) for name in names)
        facts = {"partner": (second, {"participant": "b"})}
        p.append(output("connectivity", first, facts, between="dyad", method="wavelet_coherence", surrogates=19).p)
    assert share(p, "false edges of one dyad, wavelet coherence") <= 0.07
