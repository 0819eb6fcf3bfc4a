"""The figures of a multiverse's summary, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kr.steps.hypothesis_tests.joint_test import joint_test
from tests.hypotheses.trial import run_steps, write_study

TWO_UNIVERSES = {"correction": {"vary": ["holm", "fdr_bh"]}}
RISE = {"expect": "positive"}
HIGHER = {"factor": "group", "levels": ["patient", "control"], "expect": "positive"}
GROUPS = {"use": "two_sample_t", "factor": "group", "levels": ["patient", "control"]}


def people(size=12, shift=0):
    random = np.random.default_rng(0)
    columns = {"participant": range(size), "group": np.resize(["patient", "control"], size)}
    return pd.DataFrame(columns | {"estimate": random.normal(shift, 1, size), "age": random.uniform(20, 60, size)})


def summary(project, table, hypothesis, step):
    write_study(table, {"claim": hypothesis})
    run_steps(project, {"test": step | TWO_UNIVERSES})
    return project.robustness()[0]


def mean_z(robustness):
    return robustness["choices"][0]["options"][0]["mean_z"]


@pytest.mark.parametrize("alternative", ["two_sided", "greater"])
def test_z_is_the_normal_deviate_of_the_same_tail_as_t(project, alternative):
    table = people(shift=-1)
    robustness = summary(project, table, RISE, {"use": "one_sample_t", "alternative": alternative})
    assert mean_z(robustness) == pytest.approx(
        stats.norm.ppf(stats.ttest_1samp(table.estimate, 0, alternative="less").pvalue)
    )


@pytest.mark.parametrize(("shift", "least", "most"), [(1e6, 30, 40), (-1e6, -9, -8)])
def test_z_stays_finite_where_p_is_rounded_to_0_or_1(project, shift, least, most):
    robustness = summary(project, people(100, shift), RISE, {"use": "one_sample_t", "alternative": "greater"})
    assert least < mean_z(robustness) < most


def test_two_participants_are_enough_for_a_joint_test(project):
    robustness = summary(project, people(2, shift=5), RISE, {"use": "one_sample_t"})
    assert robustness["joint_p"] == 0.5  # two of the four choices of signs


def test_the_joint_test_of_two_groups_counts_from_mu(project):
    table = people()
    patients, controls = (table.estimate[table.group == group] for group in ("patient", "control"))
    expected = stats.ttest_ind(patients - 2, controls, equal_var=False).statistic
    assert summary(project, table, HIGHER, GROUPS | {"mu": 2})["mean_t"] == pytest.approx(expected)


def test_the_joint_test_takes_the_rows_of_a_result_whose_key_is_empty(project):
    table = pd.concat([people().assign(site=None), people(shift=3).assign(site="Leeds")])
    table["region"] = np.where(table.site.isna(), "left", "right")
    step = {"use": "one_sample_t", "by": ["region", "site"]}
    robustness = summary(project, table, RISE | {"where": {"region": "left"}}, step)
    assert robustness["mean_t"] == pytest.approx(stats.ttest_1samp(people().estimate, 0).statistic)


def test_a_participant_with_fewer_rows_stays_in_the_joint_test(project):
    table = pd.concat([people().assign(side="left"), people(shift=1).assign(side="right")]).iloc[:-1]
    means = table.groupby(["group", "participant"]).estimate.mean()
    expected = stats.ttest_ind(means["patient"], means["control"], equal_var=False).statistic
    robustness = summary(project, table, HIGHER, {"use": "mixed_model", "predictors": ["group"], "by": []})
    assert robustness["mean_t"] == pytest.approx(expected)


def test_a_slope_within_participants_has_no_joint_test(project):
    table = pd.concat([people(), people(shift=1).assign(age=lambda rows: rows.age + 5)])
    table["estimate"] += np.random.default_rng(1).normal(size=len(table))
    step = {"use": "mixed_model", "predictors": ["age"], "by": []}
    robustness = summary(project, table, RISE | {"against": "age"}, step)
    assert robustness["joint_p"] is None and "no single value" in robustness["reason"]


def test_a_models_intercept_is_not_the_participants_mean(project):
    step = {"use": "linear_regression", "predictors": ["age"]}
    robustness = summary(project, people(), RISE | {"where": {"term": "intercept"}}, step)
    assert robustness["joint_p"] is None and "no single value" in robustness["reason"]


def test_an_interaction_has_no_joint_test(project):
    table = people().assign(site=np.repeat(["Leeds", "Rome"], 6))
    crossing = {"where": {"term": "group:site"}, "expect": "different"}
    robustness = summary(project, table, crossing, {"use": "anova", "factors": ["group", "site"]})
    assert robustness["joint_p"] is None and "no single value" in robustness["reason"]


def test_an_edge_between_channels_is_not_the_participants_mean(project):
    table = (
        people(24)
        .assign(participant=np.arange(24) // 2, channel=["S1_D1", "S2_D2"] * 12)
        .drop(columns=["group", "age"])
    )
    robustness = summary(project, table, RISE, {"use": "graphical_model", "features": {"across": ["channel"]}})
    assert robustness["joint_p"] is None and "no single value" in robustness["reason"]


def test_no_effect_at_all_has_a_joint_p_of_one():
    assert joint_test(np.array([[-1.0, 1, -2, 2]]), None, 0)[:2] == (0, 1)
