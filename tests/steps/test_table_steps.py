import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from kr import Project, Refusal
from kr.steps.kit.corrections import adjusted
from tests.support import FIRST_LEVEL, SHARED, analysis, call, output, variant

CASES = SHARED / "reference/cases.json"


def cases():
    listed = json.loads(CASES.read_text()) if CASES.exists() else [{"name": "absent", "step": {"use": "skip"}}]
    return [pytest.param(case, id=case["name"]) for case in listed]


@pytest.mark.parametrize("case", cases())
def test_agrees_with_r(case, shared, project):
    project.run(analysis({"it": case["step"] | {"from": f"study.{case['table']}"}}), shared / "reference/study.yaml")
    table = project.results("it")
    for expected in case["expect"]:
        rows = table
        for column, cell in expected.items():
            rows = rows[rows[column] == cell] if isinstance(cell, str) else rows
        assert len(rows) == 1
        numbers = {column: cell for column, cell in expected.items() if not isinstance(cell, str)}
        assert rows.iloc[0][list(numbers)].to_dict() == pytest.approx(numbers, rel=case["tolerance"], abs=0)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.sampled_from(["bonferroni", "holm", "fdr_bh", "fdr_by"]))
def test_corrections_agree_with_statsmodels(p, method):
    np.testing.assert_allclose(
        adjusted(np.array(p), method), multipletests(p, method=method, maxiter=1)[1], rtol=1e-12, atol=1e-300
    )


@pytest.mark.parametrize("alternative", ["two_sided", "greater", "less"])
def test_one_sample_t_agrees_with_scipy_and_explains_what_it_cannot_test(alternative):
    values = np.random.default_rng(0).normal(0.3, 1, 9)
    table = pd.DataFrame({"channel": [*"a" * 10, "b", "c", "c", "c"], "estimate": [*values, np.nan, 1, 0.1, 0.1, 0.1]})
    outcome = call("one_sample_t", table.assign(participant=range(14)), by="channel", alternative=alternative)
    expected, tests = stats.ttest_1samp(values, 0, alternative=alternative.replace("_", "-")), outcome.outputs["tests"]
    found = tests.loc[0, ["p", "p_adjusted", "ci_low", "ci_high"]].tolist()
    np.testing.assert_allclose(found, [expected.pvalue, expected.pvalue, *expected.confidence_interval()])
    assert tests.not_estimable.notna().tolist() == [False, True, True]
    assert outcome.notes["family_size"] == 1 and len(outcome.exclusions) == 1


def test_regression_with_an_interaction_and_a_redundant_term_agrees_with_statsmodels(simulated):
    cohort = pd.read_csv(simulated.with_name("cohort.csv")).eval("months = age * 12")
    table = output(
        "linear_regression", cohort, value="score", predictors=["age", "months", "group", "age:group"]
    ).set_index("term")
    patient = cohort.group == "patient"
    expected = sm.OLS(cohort.score, np.column_stack([np.ones(36), cohort.age, patient, cohort.age * patient])).fit()
    terms = ["intercept", "age", "group[patient]", "age:group[patient]"]
    np.testing.assert_allclose(
        table.loc[terms, ["estimate", "p"]], np.column_stack([expected.params, expected.pvalues])
    )
    assert (
        table.estimate["r_squared"] == pytest.approx(expected.rsquared)
        and "combination" in table.not_estimable["months"]
    )


@pytest.fixture(scope="module")
def averaged(simulated, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("store"))
    steps = {"regions": {"use": "region_average"}, "people": {"use": "average"}, "contrasts": {"use": "contrast"}}
    project.run(analysis(FIRST_LEVEL | steps, folder=tmp_path_factory.mktemp("analysis")), simulated)
    return project


def test_averages_and_contrasts_agree_with_pandas(averaged):
    betas = averaged.results("betas")
    betas["region"] = np.where(betas.channel.isin(["S1_D1", "S2_D2"]), "left_motor", "right_motor")
    keys = ["participant", "chromophore", "region", "condition"]
    expected = betas.groupby(keys).estimate.mean()
    people = averaged.results("people")
    pd.testing.assert_series_equal(people.set_index(keys).estimate.sort_index(), expected)
    assert "p" not in people and "session" not in people and set(people.group) == {"control", "patient"}
    difference = expected.xs("right", level=3) - expected.xs("left", level=3)
    found = averaged.results("contrasts").query("contrast == 'crossover'").set_index(keys[:2]).estimate.sort_index()
    pd.testing.assert_series_equal(found, difference.xs("left_motor", level=2) - difference.xs("right_motor", level=2))
    assert found.xs("hbo", level=1).mean() == pytest.approx(1.6, rel=0.1)


def test_a_contrast_spans_recordings_and_a_missing_cell_is_an_exclusion(simulated, project):
    extra = "exclude: [{where: {participant: p2, session: b}, reason: Fell asleep}]"
    study = variant(simulated, "contrasts:\n", "contrasts:\n  later: {session: {b: 1, a: -1}}\n", extra)
    project.run(analysis(FIRST_LEVEL | {"contrasts": {"use": "contrast"}}), **study)
    keys = ["participant", "channel", "condition", "chromophore"]
    wide = project.results("betas").pivot(index=keys, columns="session", values="estimate").dropna()
    found = project.results("contrasts").query("contrast == 'later'").set_index(keys).estimate.sort_index()
    np.testing.assert_allclose(found, wide.b - wide.a)
    assert set(project.exclusions().query("rule == 'missing_cell'").participant) == {"p2"}


def test_sessions_are_never_counted_as_participants(simulated, project):
    with pytest.raises(Refusal, match=r"2 rows for participant p1.*session.*average"):
        project.run(analysis(FIRST_LEVEL | {"group": {"use": "one_sample_t"}}), simulated)
