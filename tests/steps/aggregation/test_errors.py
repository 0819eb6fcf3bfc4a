"""The errors of regions, of means over runs and of HbT, and the tests that read them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from kr.errors import Refusal
from kr.simulation.physiology import Scenario, simulate
from kr.values.design import Membership
from tests.support import call, haemoglobin, output
from tests.validity.test_regions import BY, DESIGN

SIGNAL = haemoglobin(simulate(Scenario({"a": 0.5, "b": 0}, long_channels=4, short_channels=0, duration_s=400), 0))
REGION = [Membership("all", name) for name in SIGNAL.names]
FITS = [{}, {"band": "full", "noise": "ar"}, {"noise": "ols"}]


def region_of(signal, members=REGION, by=(*BY, "recording"), **settings):
    outputs, keys = call("glm", signal, **settings).outputs, {"participant": "p", "recording": "p"}
    channels, errors = (outputs[name].assign(**keys) for name in ("estimates", "errors"))
    facts = {"design": DESIGN, "regions": members}
    return channels, call("region_average", channels, facts, {"errors": errors}, by=list(by)).outputs["table"]


@pytest.mark.parametrize("settings", FITS)
def test_copies_of_one_channel_are_no_more_precise_than_it(settings):
    channels, region = region_of(
        SIGNAL.with_data(SIGNAL.data[[0] * 4] * np.array([1, 2, 3, 2])[:, None, None]), **settings
    )
    assert np.allclose(region.standard_error, channels.query("channel == 'S2_D2'").standard_error, rtol=1e-3)


@pytest.mark.parametrize("settings", FITS)
def test_a_regions_error_is_about_that_of_a_fit_to_its_mean_signal(settings):
    pooled = output("glm", SIGNAL.with_data(np.tile(SIGNAL.data.mean(axis=0), (4, 1, 1))), **settings)
    ratios = region_of(SIGNAL, **settings)[1].standard_error / pooled.standard_error[:4]
    assert 0.8 < ratios.mean() < 1.2


def test_a_channels_share_in_an_area_weights_its_error():
    opposed = SIGNAL.with_data(SIGNAL.data[[0] * 4] * np.array([1, -1, 1, 1])[:, None, None])
    channels, region = region_of(opposed, [Membership("r", "S1_D1", weight=0.6), Membership("r", "S2_D2", weight=0.2)])
    assert np.allclose(region.standard_error, channels.standard_error[:4] / 2)


def test_a_mean_over_conditions_has_no_error():
    assert "standard_error" not in region_of(SIGNAL, by=["participant", "chromophore"])[1]


def test_runs_are_independent():
    runs = pd.DataFrame(
        {
            "participant": "p",
            "recording": ["1", "2"],
            "estimate": [1.0, 2],
            "standard_error": [0.3, 0.4],
            "df": [10.0, 20],
        }
    )
    mean = output("average", runs, {"design": DESIGN}, by=["participant"])
    assert mean.standard_error[0] == pytest.approx(0.25)
    assert mean.df[0] == pytest.approx(0.25**2 / (0.09**2 / 10 + 0.16**2 / 20))
    test = output("individual_t", mean, by=["participant"], mu=1)
    assert test.p[0] == pytest.approx(2 * stats.t.sf(2, mean.df[0]))


def test_a_contrast_has_an_error_between_sessions_and_none_within_a_recording():
    cells = pd.MultiIndex.from_product([["p", "q"], ["pre", "post"], ["a", "b"]])
    table = cells.to_frame(index=False, name=["participant", "session", "condition"]).astype(object)
    table = table.assign(estimate=[np.nan] * 2 + [1.0] * 6, standard_error=[0.3, 0.3, 0.4, 0.4] * 2, df=20.0)
    contrasts = {"change": {"session": {"post": 2, "pre": -2}}, "sides": {"condition": {"a": 1, "b": -1}}}
    facts = {"design": replace(DESIGN, sources=("participant", "session")), "contrasts": contrasts}
    result = output("contrast", table, facts, by=list(table)[:3]).set_index("contrast")
    assert result.standard_error["change"].tolist() == pytest.approx([1, 1])
    assert result.df["change"].tolist() == pytest.approx([20 / (0.36**2 + 0.64**2)] * 2)
    assert result.standard_error["sides"].isna().all()
    assert "standard_error" not in output("contrast", table, facts, by=["session", "condition"])


@pytest.mark.parametrize(
    ("step", "settings", "name"),
    [
        ("glm", {}, "estimates"),
        ("glm", {"hrf": "fir"}, "curves"),
        ("block_average", {}, "curves"),
        ("trial_features", {"measures": ["mean", "slope"]}, "features"),
    ],
)
def test_hbt_is_the_sum_and_changes_nothing_else(step, settings, name):
    plain, table = (call(step, SIGNAL, hbt=hbt, **settings).outputs[name] for hbt in (False, True))
    hbo, hbr, hbt = (table[table.chromophore == kind].estimate.to_numpy() for kind in ("hbo", "hbr", "hbt"))
    assert np.allclose(hbt, hbo + hbr)
    pd.testing.assert_frame_equal(table[table.chromophore != "hbt"].reset_index(drop=True), plain)


@pytest.mark.parametrize("step", ["glm", "block_average"])
def test_the_error_of_hbt_allows_for_the_correlation_of_its_parts(step):
    tied = replace(SIGNAL, data=SIGNAL.data[:, [0, 0]] * np.array([[1], [-0.25]]))
    errors = output(step, tied, hbt=True).groupby("chromophore").standard_error
    assert np.allclose(errors.get_group("hbt"), 0.75 * errors.get_group("hbo"), atol=1e-6)


def people(errors):
    estimates = np.random.default_rng(0).normal(0.5, 1, len(errors))
    return pd.DataFrame({"participant": range(len(errors)), "estimate": estimates, "standard_error": errors})


@pytest.mark.parametrize("error", [0.2, np.nan])
def test_equal_errors_give_students_and_welchs_tests(error):
    table = people([error] * 11).assign(level=["a"] * 4 + ["b"] * 7)
    one = output("one_sample_t", table, weights="precision")
    two = output("two_sample_t", table, weights="precision", factor="level", levels=["a", "b"])
    assert one.p[0] == pytest.approx(stats.ttest_1samp(table.estimate, 0).pvalue)
    assert two.p[0] == pytest.approx(stats.ttest_ind(table.estimate[:4], table.estimate[4:], equal_var=False).pvalue)


def test_the_weighted_mean_is_that_of_reml_with_a_sandwich_error():
    table = people(np.linspace(0.1, 0.7, 15))
    values, variances, grid = table.estimate.to_numpy(), table.standard_error.to_numpy() ** 2, np.linspace(0, 3, 30001)
    weights = 1 / (variances + grid[:, None])
    residuals = values - np.average(np.broadcast_to(values, weights.shape), 1, weights)[:, None]
    deviance = (weights * residuals**2 - np.log(weights)).sum(axis=1) + np.log(weights.sum(axis=1))
    expected = sm.WLS(values, np.ones(15), weights[deviance.argmin()]).fit(cov_type="HC2")
    test = output("one_sample_t", table, weights="precision")
    assert [test.estimate[0], test.standard_error[0]] == pytest.approx([expected.params[0], expected.bse[0]], rel=1e-3)


def test_a_person_without_an_error_counts_as_the_noisiest_and_one_without_an_estimate_not_at_all():
    known = people([0.1, 0.5, 0.2, 0.5, 0.3])
    gaps = pd.concat(
        [
            known.assign(standard_error=[0.1, np.nan, 0.2, 0.5, 0.3]),
            pd.DataFrame({"participant": [9], "standard_error": [7.0]}),
        ]
    )
    assert (
        output("one_sample_t", gaps, weights="precision").p[0]
        == output("one_sample_t", known, weights="precision").p[0]
    )


def test_weights_need_errors():
    with pytest.raises(Refusal, match="standard_error"):
        output("one_sample_t", people([1, 1, 1]).drop(columns="standard_error"), weights="precision")
