"""The sample that is suggested after a significant pilot, and the influence of choices in a sampled multiverse."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from kr.advice.sample_size import size_for
from kr.hypotheses.influence import matched_means
from tests.advice.test_sample_size import experiments, pilot


def powers_after_significant_pilots(effect, count, smallest=None):
    """For pilots of 12: the true power of the sample that each significant one is told to take, or NaN for none."""
    table, rows = experiments("one sample", effect, 12, count, np.random.default_rng(0))
    significant = [row for row in rows if table.p[row] <= 0.05 and table.estimate[row] > 0]
    sizes = [size_for(pilot("one sample", table, row), 1, 0.8, smallest, picked=True) for row in significant]
    assert all("n" in size.figures or "--smallest-effect" in size.advice for size in sizes)
    n = np.array([size.figures.get("n", np.nan) for size in sizes])
    return stats.nct.sf(stats.t.isf(0.025, n - 1), n - 1, effect * np.sqrt(n))


def test_a_lucky_pilot_is_seldom_given_too_small_a_sample():
    powers = powers_after_significant_pilots(0.3, 1000)
    assert len(powers) > 120 and (powers < 0.8).mean() <= 0.075


def test_the_smallest_effect_of_interest_sizes_it_instead():
    assert 0.75 < powers_after_significant_pilots(0.3, 300, smallest=0.3).mean() < 0.9


def test_a_strong_pilot_still_sizes_the_study():
    powers = powers_after_significant_pilots(1.5, 30)
    assert (powers >= 0.8).mean() > 0.7


EFFECTS = {"motion": [0, 1, 3], "noise": [0, 4], "ppf": [0, 0, 0], "correction": [0, 0], "drift": [0, 0.5, 1]}


def universes():
    """Every combination of options. The first two choices also interact, and two change nothing."""
    for picks in product(*map(range, map(len, EFFECTS.values()))):
        z = sum(effects[pick] for effects, pick in zip(EFFECTS.values(), picks, strict=True)) + picks[0] * picks[1]
        yield dict(zip(EFFECTS, map(str, picks), strict=True)), z


def test_in_a_sample_a_choice_that_changes_nothing_has_no_influence():
    every, random = list(universes()), np.random.default_rng(0)
    for _ in range(40):
        sample = [every[index] for index in random.choice(len(every), 40, replace=False)]
        gaps = {question: np.ptp(list(matched_means(question, sample).values())) for question in EFFECTS}
        assert gaps["ppf"] == gaps["correction"] == 0 and gaps["noise"] >= 4


def test_in_a_complete_multiverse_the_means_are_the_plain_ones():
    plain = {option: np.mean([z for choices, z in universes() if choices["motion"] == option]) for option in "012"}
    assert matched_means("motion", list(universes())) == pytest.approx(plain)


def test_options_without_a_match_have_no_mean_and_a_nested_choice_is_part_of_its_option():
    assert matched_means("a", [({"a": "0", "b": "0"}, 1.0), ({"a": "1", "b": "1"}, 5.0)]) == {}
    nested = [({"a": "0"}, 1.0), ({"a": "1", "b": "0"}, 2.0), ({"a": "1", "b": "1"}, 4.0)]
    assert matched_means("a", nested) == pytest.approx({"0": 1, "1": 3})
    assert matched_means("b", nested) == pytest.approx({"0": 2, "1": 4})
