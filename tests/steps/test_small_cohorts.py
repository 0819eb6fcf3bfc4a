"""Defaults on a table of a dozen participants."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr import Refusal
from tests.support import analysis, call, output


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


def test_levels_that_differ_only_in_case_are_refused(cohort, project):
    cohort.assign(sex=[*"fFmm"] * 3).to_csv("data.csv", index=False)
    Path("study.yaml").write_text("study: cased\ntables: {data: data.csv}\n")
    step = {"use": "two_sample_t", "from": "study.data", "factor": "sex", "levels": ["m", "f"]}
    with pytest.raises(Refusal, match="both 'f' and 'F'"):
        project.run(analysis({"it": step}), "study.yaml")
