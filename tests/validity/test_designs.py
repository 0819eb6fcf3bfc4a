"""The models that the design chooses hold the error rate of a study's whole family of hypotheses."""

import numpy as np

from tests.steps.null_tables import SHAPES
from tests.validity.designs import DESIGNS, p_values
from tests.validity.estimates import real


def false_families(count, shape):
    """The share of null experiments, over all designs, in which any hypothesis is significant."""
    corrected = [p_values(*design(count, shape, np.random.default_rng(1))) for design in DESIGNS.values()]
    assert all(p.notna().all(axis=None) and len(p) == count for p in corrected)
    return np.mean([(p <= 0.05).any(axis=1) for p in corrected])


def test_the_family_holds_its_level():
    assert 0.03 <= false_families(200, SHAPES["normal"]) <= 0.07


def test_the_family_holds_its_level_on_estimates_from_real_noise():
    """Their long tails make t-tests cautious, so the rate has no lower bound."""
    assert false_families(70, real) <= 0.07
