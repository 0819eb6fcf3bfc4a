"""Where a verdict or a run's standing turns from one word to another."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kr import Refusal
from kr.hypotheses.criterion import Criterion
from tests.hypotheses.trial import evidence_cells, run_steps, verdicts, write_study
from tests.support import analysis, count

T_TEST = {"use": "one_sample_t"}


def people_with_t(t, size=20):
    values = stats.zscore(np.random.default_rng(0).normal(size=size), ddof=1) + t / np.sqrt(size)
    return pd.DataFrame({"participant": range(size), "estimate": values})


@pytest.mark.parametrize(
    ("bayes_factor", "effect", "no_effect"),
    [(0.25, False, True), (0.26, False, False), (1, False, False), (3.9, False, False), (4, True, False)],
)
def test_a_bayes_factor_between_the_threshold_and_its_inverse_shows_nothing(bayes_factor, effect, no_effect):
    criterion, cells = Criterion(0.05, 4), {"bayes_factor": bayes_factor, "p": 0.01}
    assert (criterion.rejects(cells), criterion.favours_null(cells)) == (effect, no_effect)


def test_a_test_without_thresholds_is_judged_by_p_whatever_its_bayes_factor():
    criterion = Criterion(0.05)
    assert criterion.rejects({"bayes_factor": 0.01, "p": 0.05})
    assert criterion.rejects({"bayes_factor": 100, "p": 0.051}) is False
    assert not criterion.favours_null({"bayes_factor": 0.01})


@pytest.mark.parametrize(("two_sided_p", "verdict"), [(0.049, "contradicted"), (0.051, "no effect")])
def test_a_one_sided_bayes_factor_contradicts_where_a_two_sided_test_would(project, two_sided_p, verdict):
    write_study(people_with_t(stats.t.ppf(two_sided_p / 2, 19)), {"rise": {"expect": "positive"}})
    run = run_steps(project, {"bayes": {"use": "bayes_t", "alternative": "greater"}})
    assert evidence_cells(run, "bayes", "rise")["bayes_factor"] < 1 / 3
    assert verdicts(run) == {("bayes", "rise"): verdict}


def two_channels():
    return pd.concat(people_with_t(5).assign(channel=name) for name in ("S1_D1", "S2_D2"))


def test_a_lost_row_is_inconclusive_and_one_that_the_step_leaves_out_is_not_tested(project):
    table = two_channels().assign(chromophore=np.repeat(["hbo", "hbr"], 20))
    write_study(table, {"rise": {"where": {"channel": "S2_D2", "chromophore": "hbo"}, "expect": "positive"}})
    run = run_steps(project, {"whole": T_TEST, "part": T_TEST | {"where": {"channel": "S1_D1"}}})
    assert verdicts(run) == {("whole", "rise"): "inconclusive"}
    assert not any("No hypothesis was tested" in warning for warning in run.warnings)


def test_a_hypothesis_must_select_one_result(project):
    write_study(two_channels(), {"rise": {"expect": "positive"}})
    with pytest.raises(Refusal, match=r"selects 2 results.*Add channel"):
        run_steps(project, {"test": T_TEST})


def test_a_step_warns_only_if_it_tests_no_hypothesis(project):
    write_study(people_with_t(5).assign(age=range(20)), {"ageing": {"against": "age", "expect": "positive"}})
    run = run_steps(project, {"mean": T_TEST, "slope": {"use": "correlation", "against": "age"}})
    (warning,) = (warning for warning in run.warnings if "No hypothesis was tested" in warning)
    assert warning.startswith("mean")


def test_only_a_run_as_registered_is_confirmatory_and_a_changed_plan_is_a_new_registration(project):
    write_study(people_with_t(5), {"rise": {"expect": "positive"}})
    step = T_TEST | {"from": "study.data", "tests": "all"}
    planned, changed = analysis({"test": step}, "planned"), analysis({"test": step | {"alpha": 0.1}}, "changed")
    project.run(planned, "study.yaml")
    first = project.register(planned, "study.yaml")
    project.run(changed, "study.yaml")
    assert count(project, "?run kr:standing kr:Confirmatory") == 0
    assert project.register(changed, "study.yaml").sha256 != first.sha256
    assert project.register(planned, "study.yaml") == first
