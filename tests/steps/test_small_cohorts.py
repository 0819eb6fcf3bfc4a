"""Defaults on a table of a dozen participants."""

import numpy as np
import pandas as pd
import pytest

from kr import Refusal
from tests.support import call, output


@pytest.fixture
def cohort():
    random = np.random.default_rng(0)
    people = pd.DataFrame({"participant": [f"p{n}" for n in range(12)], "sex": [*"ffm"] * 4})
    return people.assign(age=random.uniform(20, 70, 12), estimate=random.normal(size=12))


def test_centres_of_numbers_and_categories_average_to_the_tables(cohort):
    centres = call("autoclass", cohort, features=["age", "sex"]).outputs["centres"]
    expected = {"age": cohort.age.mean(), "sex[f]": 2 / 3, "sex[m]": 1 / 3}
    assert (centres.estimate * centres.n / 12).groupby(centres.term).sum().to_dict() == pytest.approx(expected)


def test_tsne_fits_its_perplexity_to_the_table(cohort):
    given = {"method": "tsne", "features": ["age", "estimate"]}
    assert output("embed", cohort, **given).equals(output("embed", cohort, perplexity=11 / 3, **given))


def test_anova_does_not_take_a_measurement_as_groups(cohort):
    with pytest.raises(Refusal, match="age looks like a measurement"):
        call("anova", cohort, factors=["age"])
