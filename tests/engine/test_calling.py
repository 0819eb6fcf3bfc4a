"""What the engine does around a plug-in's function: its arguments, columns, comparisons and correction."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kr import Refusal
from kr.engine.calling import call_function, complete
from kr.errors import StepFailure
from kr.ontology import plugins
from kr.ontology.catalogue import catalogue
from kr.ontology.checking import with_defaults
from kr.steps.kit import COMPARISON, Comparison, NotEstimable, Predictor, TestResult, fit_groups, sample_test
from kr.values.design import Design
from kr.values.outcome import Outcome

BLOCK = """
@prefix kr: <https://w3id.org/fnirs-kr#> .
<https://example.org/lab#Mine> a <http://www.w3.org/2002/07/owl#Class> ;
    <http://www.w3.org/2000/01/rdf-schema#subClassOf> kr:OneOrTwoSampleTest, kr:LocationTest ;
    <http://www.w3.org/2004/02/skos/core#notation> "mine" ; kr:implementedBy "mine:mine" .
"""
P = np.array([0.01, 0.02, 0.04, np.nan])
ARMS = pd.DataFrame({"participant": [*range(20)] * 2, "arm": ["a", "b"] * 20, "channel": np.repeat(["x", "y"], 20)})
ARMS["estimate"] = np.random.default_rng(0).standard_t(2, 40) + (ARMS.arm == "a")


@pytest.fixture
def run(tmp_path):
    """Runs a function as the plug-in step `mine`, and gives its outcome."""
    Path(tmp_path, "mine.ttl").write_text(BLOCK)
    Path(tmp_path, "mine.py").write_text("def mine(table): ...")
    step = catalogue([plugins.named(tmp_path / "mine.ttl")]).step("mine")

    def running(function, table=ARMS, **settings):
        vars(step)["function"] = function
        arguments = with_defaults(step, settings, ()) | {"table": table, "design": Design()}
        return complete(step, arguments, call_function(step, arguments))

    return running


def bare(table, mu, factor, levels, alternative):
    return pd.DataFrame({"chromophore": ["hbo", "hbo", "hbr", "hbr"], "estimate": 1.0, "p": P})


def test_a_bare_p_is_corrected_and_gets_its_comparison(run):
    outcome = run(bare, factor="arm", levels=["b", "a"], mu=2, alternative="less")
    tests = outcome.outputs["tests"]
    np.testing.assert_allclose(tests.p_adjusted, [*stats.false_discovery_control(P[:3]), np.nan])
    assert set(tests[COMPARISON]) == {Comparison("estimate", (Predictor("arm", ("b", "a")),), null=2, looks=-1)}
    assert outcome.notes == {"family_size": 3}


def test_the_recorded_correction_is_made_whatever_the_function_claims(run):
    def careless(table, correction, family, **others):
        return bare(table, 0, None, None, None).assign(p_adjusted=P)

    outcome = run(careless, correction="bonferroni", family=["chromophore"])
    np.testing.assert_allclose(outcome.outputs["tests"].p_adjusted, [0.02, 0.04, 0.04, np.nan])


def test_a_setting_that_nothing_reads_is_refused(run):
    with pytest.raises(Refusal, match="takes no `alternative`, which is greater"):
        run(lambda table: {"p": P}, alternative="greater")


@pytest.mark.parametrize(
    ("table", "message"), [({"pval": P}, "no column 'p'.*It has pval"), ({"p": [7.0]}, "between 0 and 1")]
)
def test_a_table_of_tests_must_have_a_p(run, table, message):
    with pytest.raises(StepFailure, match=message):
        run(lambda **given: table)


@sample_test
def trimmed(first, second, *, mu):
    if not np.ptp(first):
        raise NotEstimable("It is flat.")
    test = stats.ttest_ind(first - mu, second, equal_var=False, trim=0.2)
    return TestResult(stats.trim_mean(first, 0.2) - stats.trim_mean(second, 0.2), test.statistic, test.pvalue)


def test_a_function_of_one_groups_samples_is_a_whole_step(run):
    table = pd.concat([ARMS, ARMS[:20].assign(channel="flat", estimate=1.0)])
    tests = run(
        trimmed, table, factor="arm", levels=["a", "b"], by=["channel"], mu=0.5, correction="bonferroni"
    ).outputs["tests"]
    first, second = (ARMS.query(f"channel == 'y' and arm == '{arm}'").estimate for arm in "ab")
    p = stats.ttest_ind(first - 0.5, second, equal_var=False, trim=0.2).pvalue
    assert (tests.p[1], tests.p_adjusted[1]) == pytest.approx((p, min(2 * p, 1)))
    assert (tests.not_estimable[2], tests.n_first[0], tests[COMPARISON][0].null) == ("It is flat.", 10, 0.5)


def test_one_groups_failed_fit_stops_no_other():
    def fit(keys, rows):
        if keys == {"channel": "x"}:
            raise NotEstimable("No luck.")
        return Outcome({"summary": pd.DataFrame({"estimate": [rows.estimate.max()]})}, notes={"rows": len(rows)})

    outcome = fit_groups(ARMS, ["channel"], fit, main="summary")
    summary = outcome.outputs["summary"].set_index("channel")
    assert (summary.not_estimable["x"], summary.estimate["y"]) == ("No luck.", ARMS.estimate[20:].max())
    assert outcome.notes == {"rows (channel y)": 20}
