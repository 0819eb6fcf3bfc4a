"""A verdict rests on the comparison that its hypothesis states."""

import tempfile
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from kr import Project, Refusal
from tests.hypotheses.trial import evidence_cells, run_steps, three_groups, verdicts, write_study

ANOVA = {"use": "anova", "value": "score", "factors": ["dose"]}
LINEAR = {"use": "linear_regression", "value": "score", "predictors": ["dose", "age"]}


@pytest.mark.parametrize("order", list(permutations(["low", "mid", "high"]))[::2])
def test_a_model_tests_the_stated_pair_whichever_level_is_the_reference(project, order):
    table = three_groups(["low", "mid", "high"])
    hypotheses = {
        "rises": {"factor": "dose", "levels": ["high", "mid"], "expect": "positive"},
        "falls": {"factor": "dose", "levels": ["mid", "high"], "expect": "positive"},
        "matters": {"factor": "dose", "expect": "different"},
    }
    write_study(table, hypotheses, factors={"dose": {"varies": "between", "levels": list(order)}})
    run = run_steps(project, {"linear": LINEAR, "anova": ANOVA})
    expected = {"rises": "supported", "falls": "contradicted", "matters": "supported"}
    assert verdicts(run) == {(step, name): word for step in ("linear", "anova") for name, word in expected.items()}
    fit = smf.ols("score ~ C(dose, Treatment('mid')) + age", table).fit()
    cells, term = evidence_cells(run, "linear", "rises"), "C(dose, Treatment('mid'))[T.high]"
    assert (abs(cells["estimate"]), cells["p"]) == pytest.approx((fit.params[term], fit.pvalues[term]))
    assert evidence_cells(run, "linear", "matters")["df"] == 2


def interaction_table():
    """Patients differ from controls in the first condition and the other way round in the second: on average, not."""
    random, row = np.random.default_rng(1), np.arange(80)
    group, condition = np.array(["control", "patient"])[row % 2], np.array(["easy", "hard"])[row // 2 % 2]
    table = pd.DataFrame(
        {"participant": row, "group": group, "condition": condition, "age": random.uniform(20, 60, 80)}
    )
    return table.assign(score=random.normal((group == "patient") * np.where(condition == "easy", 2, -2)))


def test_a_factor_in_an_interaction_means_its_average_effect(project):
    table = interaction_table()
    write_study(table, {"higher": {"factor": "group", "levels": ["patient", "control"], "expect": "positive"}})
    crossed = LINEAR | {"predictors": ["group", "condition", "group:condition"]}
    aged = LINEAR | {"predictors": ["age", "group", "age:group"], "by": []}
    run = run_steps(project, {"crossed": crossed, "aged": aged})
    assert set(verdicts(run).values()) == {"inconclusive"}
    averaged = smf.ols("score ~ group * C(condition, Sum)", table).fit()
    centred = smf.ols("score ~ group * centred", table.assign(centred=table.age - table.age.mean())).fit()
    for step, fit in {"crossed": averaged, "aged": centred}.items():
        cells = evidence_cells(run, step, "higher")
        assert (cells["estimate"], cells["p"]) == pytest.approx(
            (fit.params["group[T.patient]"], fit.pvalues["group[T.patient]"])
        )


@pytest.mark.parametrize(
    ("term", "predictors", "message"),
    [
        (
            "group[patient]",
            ["group", "condition", "group:condition"],
            r"condition is easy.*levels: \[patient, control\]",
        ),
        ("group[patient]", ["age", "group", "age:group"], "age is 0.*factor: group"),
        ("age", ["age", "group", "age:group"], "group is control.*`against: age`"),
    ],
)
def test_a_bare_term_of_an_interaction_is_refused(project, term, predictors, message):
    write_study(interaction_table(), {"bare": {"where": {"term": term}, "expect": "positive"}})
    with pytest.raises(Refusal, match=message):
        run_steps(project, {"model": LINEAR | {"predictors": predictors, "by": []}})


def test_an_interaction_and_a_simple_effect_can_be_hypotheses(project):
    pair = {"factor": "group", "levels": ["patient", "control"], "expect": "positive"}
    hypotheses = {
        "crossing": {"where": {"term": "group:condition"}, "expect": "different"},
        "when_easy": pair | {"where": {"condition": "easy"}},
        "when_hard": pair | {"where": {"condition": "hard"}},
    }
    write_study(interaction_table(), hypotheses)
    anova = ANOVA | {"factors": ["group", "condition"], "pairwise": "all"}
    model = LINEAR | {"predictors": ["group", "condition", "group:condition"]}
    assert verdicts(run_steps(project, {"anova": anova, "model": model})) == {
        ("anova", "crossing"): "supported",
        ("anova", "when_easy"): "supported",
        ("anova", "when_hard"): "contradicted",
        ("model", "crossing"): "supported",
    }


def test_a_verdict_rests_on_the_corrected_p(project):
    """One channel of eight has p = 0.02, which is 0.16 among them all."""
    noise = stats.zscore(np.random.default_rng(0).normal(size=20), ddof=1)
    shift = stats.t.isf(0.01, 19) / np.sqrt(20)
    rows = [
        {"participant": n, "channel": f"S{c}_D{c}", "estimate": noise[n] + shift * (c == 1)}
        for c in range(1, 9)
        for n in range(20)
    ]
    write_study(pd.DataFrame(rows), {"rise": {"where": {"channel": "S1_D1"}, "expect": "positive"}})
    steps = {name: {"use": "one_sample_t", "correction": name} for name in ("none", "bonferroni")}
    steps["lenient"] = {"use": "one_sample_t", "correction": "bonferroni", "alpha": 0.17}
    run = run_steps(project, steps)
    assert evidence_cells(run, "bonferroni", "rise")["p_adjusted"] == pytest.approx(0.16)
    assert list(verdicts(run).values()) == ["supported", "inconclusive", "supported"]


def test_a_hypothesis_takes_no_verdict_from_another_variable(project):
    table = three_groups(["low", "mid", "high"])
    rises = {"factor": "dose", "levels": ["high", "low"], "expect": "positive"}
    test = {"use": "two_sample_t", "factor": "dose", "levels": ["high", "low"]}
    steps = {"scores": test | {"value": "score"}, "ages": test | {"value": "age"}}
    write_study(table, {"rises": rises})
    with pytest.raises(Refusal, match=r"age, score. Add `value`"):
        run_steps(project, steps)
    named = steps | {"scores": steps["scores"] | {"tests": ["rises"]}}
    assert verdicts(run_steps(project, named)) == {("scores", "rises"): "supported"}

    write_study(table, {"rises": rises | {"value": "score"}})
    assert verdicts(run_steps(project, steps)) == {("scores", "rises"): "supported"}
    with pytest.raises(Refusal, match="does not make the comparison of rises"):
        run_steps(project, steps, tests=["rises"])

    write_study(table.rename(columns={"score": "estimate"}), {"rises": rises})
    assert verdicts(run_steps(project, {"ages": steps["ages"]})) == {}


@pytest.mark.parametrize(
    ("mean", "alternative", "expect", "verdict"),
    [
        (0, "two_sided", "positive", "no effect"),
        (0, "two_sided", "different", "no effect"),
        (-1, "two_sided", "positive", "contradicted"),
        (0, "greater", "positive", "no effect"),
        (-1, "greater", "positive", "contradicted"),
        (1, "less", "positive", "inconclusive"),
        (-1, "greater", "different", "inconclusive"),
        (1, "greater", "positive", "supported"),
    ],
)
def test_a_bayes_factor_tells_no_effect_from_an_opposite_one(project, mean, alternative, expect, verdict):
    values = mean + stats.zscore(np.random.default_rng(0).normal(size=60))
    write_study(pd.DataFrame({"participant": range(60), "estimate": values}), {"claim": {"expect": expect}})
    run = run_steps(project, {"bayes": {"use": "bayes_t", "alternative": alternative}})
    assert verdicts(run) == {("bayes", "claim"): verdict}


AWKWARD = st.text(st.sampled_from("ab, -:[]^.'\"{}()é/=#%*|"), max_size=6).map(lambda middle: f"x{middle}y")


def numbers_and_verdicts(factor, levels, regions):
    table = pd.concat(
        three_groups(levels, factor=factor, seed=n, size=8).assign(region=r) for n, r in enumerate(regions)
    )
    table["age"] = np.tile(table.age[:24], 2)
    where = {"where": {"region": regions[1]}, "factor": factor}
    hypotheses = {
        "rises": where | {"levels": [levels[2], levels[1]], "expect": "positive"},
        "matters": where | {"levels": list(levels), "expect": "different"},
    }
    write_study(table, hypotheses, factors={factor: {"varies": "between", "levels": list(levels)}})
    steps = {
        "anova": ANOVA | {"factors": [factor]},
        "linear": LINEAR | {"predictors": [factor, "age", f"{factor}:age"]},
        "ranks": {"use": "kruskal_wallis", "value": "score", "factor": factor},
        "chosen": {"use": "compare", "value": "score", "factor": factor, "levels": [levels[1], levels[2]]},
    }
    with tempfile.TemporaryDirectory() as store:
        run = run_steps(Project(store), steps)
        tables = [run.results(step) for step in (*steps, "anova.pairwise", "linear.effects", "linear.terms")]
        return [table.select_dtypes("number") for table in tables], verdicts(run)


@settings(max_examples=8)
@given(
    AWKWARD,
    st.lists(AWKWARD, min_size=3, max_size=3, unique=True),
    st.lists(AWKWARD, min_size=2, max_size=2, unique=True),
)
@example("site", ["Leeds, UK", "Paris, FR", "Rome, IT"], ["left - front", "left"])
@example("age band", ["18 - 30", "31 - 59", "60 - 75"], ["a]:b[", "a"])
def test_no_name_changes_a_number_or_a_verdict(factor, levels, regions):
    plain_tables, plain_verdicts = numbers_and_verdicts("dose", ["low", "mid", "high"], ["left", "right"])
    tables, judged = numbers_and_verdicts(factor, levels, regions)
    assert judged == plain_verdicts and len(judged) == 6 and judged["anova", "matters"] == "supported"
    for table, plain in zip(tables, plain_tables, strict=True):
        pd.testing.assert_frame_equal(table, plain)


def test_a_step_that_tests_another_variable_says_how_to_reach_it(project):
    table = three_groups(["low", "mid", "high"])
    write_study(table.assign(estimate=table.age), {"matters": {"factor": "dose", "expect": "different"}})
    assert "a hypothesis without `value` is about the column estimate" in run_steps(project, {"anova": ANOVA}).explain()
