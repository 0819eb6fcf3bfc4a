"""Each column of an edge, against regressions, SciPy and counting by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal as filters
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.tsa.ar_model import AutoReg, ar_select_order

from kr.steps.first_level.hrf import response
from kr.values.design import Membership
from kr.values.recording import Event
from tests.steps.dependence.test_dependence import RATE, hbo, recording, sluggish
from tests.steps.learning_support import people
from tests.support import call, labelled, output

RAW = {"band": "full", "prewhiten": False, "surrogates": 0}


def residuals(series, regressors):
    return sm.OLS(series, sm.add_constant(np.transpose(regressors))).fit().resid


def test_a_partial_correlation_is_a_regression_among_each_series_innovations():
    series = sluggish(0, 3, 420) + 0.7 * sluggish(1, 1, 420)
    centred = series - series.mean(axis=1, keepdims=True)
    orders = [len(ar_select_order(row, 20, "bic", trend="n").ar_lags) for row in centred]
    first, *others = (AutoReg(row, n, "n", hold_back=20).fit().resid for row, n in zip(centred, orders, strict=True))
    fit = sm.OLS(first, sm.add_constant(np.transpose(others))).fit()
    edges = hbo("connectivity", series, method="partial_correlation", max_lag_s=4).loc["c0"]
    t = fit.tvalues[1:]
    np.testing.assert_allclose(edges.estimate, t / np.sqrt(t**2 + fit.df_resid), rtol=1e-6)
    np.testing.assert_allclose(edges[["statistic", "p"]].T, [t, fit.pvalues[1:]], rtol=1e-5)
    assert set(edges.df) == {fit.df_resid} and set(edges.n) == {400}


@pytest.mark.parametrize("method", ["correlation", "coherence"])
def test_surrogates_are_circular_shifts(method):
    series = np.random.default_rng(3).normal(size=(2, 61))
    series[1] -= 0.2 * series[0]

    def measure(shift):
        if method == "correlation":
            return np.corrcoef(series[0], np.roll(series[1], shift))[0, 1]
        return filters.coherence(series[0], np.roll(series[1], shift), fs=RATE, nperseg=20)[1][2:5].mean()

    observed, *null = map(measure, range(61))
    band = {"segment_s": 4, "low_hz": 0.5, "high_hz": 1, "band": "full"}
    outputs = call("connectivity", recording(series), method=method, prewhiten=False, surrogates=3000, **band).outputs
    edge = outputs["edges"].iloc[0]
    assert edge.estimate == pytest.approx(observed)
    assert edge.p == pytest.approx((np.abs(null) >= abs(observed)).mean(), abs=0.025)
    assert edge.effect_size == pytest.approx((observed - np.mean(null)) / np.std(null), abs=0.07)
    assert outputs["null"].estimate[0] == pytest.approx(stats.ks_2samp([observed], null).statistic, abs=0.025)


def test_edges_are_corrected_together():
    edges = output("granger", recording(sluggish(0, 3, 400)), band="full", order=2, correction="holm")
    np.testing.assert_allclose(edges.p_adjusted, multipletests(edges.p, method="holm")[1])


def crossings(series, height):
    above = series > series.mean() + height * series.std()
    return np.flatnonzero(above[1:] & ~above[:-1]) + 1


def directed_tiling(first, second, reach, samples):
    """Cutts and Eglen's formula, with tiles after the first's events and before the second's."""

    def half(events, others, way):
        hits = np.mean([any(0 < way * (event - other) <= reach for other in others) for event in events])
        middles = np.arange(samples - 1) + 0.5
        share = np.mean([any(0 < way * (middle - other) < reach for other in others) for middle in middles])
        return (hits - share) / (1 - hits * share) / 2

    return half(second, first, 1) + half(first, second, -1)


@pytest.mark.parametrize("given", [None, "c2"])
def test_directional_tiling_counts_the_rises_that_follow(given):
    series = np.random.default_rng(0).normal(3, 2, (3, 150))
    series[1] += np.roll(series[0], 2) + np.roll(series[2], 1)
    series[0, [0, 3]] = 12  # a series that starts high has not risen
    options = {"method": "conditional_sttc", "given": given} if given else {"method": "directional_sttc"}
    edges = hbo("connectivity", series, threshold_sd=0.8, window_s=0.6, **options, **RAW)
    if given:
        series = np.array(
            [
                residuals(row[3:], [series[2, lag : 147 + lag] for lag in range(4)])
                for row in series - series.mean(axis=1, keepdims=True)
            ]
        )
    first, second = (crossings(row, 0.8) for row in series[:2])
    expected = [directed_tiling(*pair, 3, series.shape[1]) for pair in [(first, second), (second, first)]]
    np.testing.assert_allclose(edges.estimate[[("c0", "c1"), ("c1", "c0")]], expected, rtol=1e-6)


def test_nodes_are_means_of_regions_less_the_task_and_the_scalp():
    signal = recording(sluggish(0, 5, 600))
    channels = (*signal.channels[:4], replace(signal.channels[4], distance_mm=8))
    events = (Event(10, 10, "a"), Event(60, 10, "a"), Event(35, 5, "b"), Event(90, 5, "c", role="ignored"))
    signal = labelled(replace(signal, channels=channels, events=events))
    tasks = [response("spm", signal.times, trials) for trials in (events[:2], events[2:3])]
    nuisances = [*tasks, *np.gradient(tasks, axis=1), *signal.data[4]]
    expected = np.corrcoef([residuals(row, nuisances) for row in (signal.data[:2, 0].mean(axis=0), signal.data[2, 0])])
    regions = [Membership("x", "c0"), Membership("x", "c1"), Membership("y", "c2", "me"), Membership("y", "c3", "you")]
    facts = {"regions": [*regions, Membership("y", "c4")], "keys": {"participant": "me"}}
    edges = output("connectivity", signal, facts, between="regions", remove_task=True, **RAW)
    assert edges.estimate[0] == pytest.approx(expected[0, 1])


def test_a_dyad_shares_the_time_that_both_recordings_cover():
    series = sluggish(0, 2, 300) + sluggish(1, 1, 300)
    ours = replace(recording(series[:1]), events=(Event(12, 0, "go"), Event(30, 0, "go")))
    theirs = replace(recording(series[1:, 10:250]), events=(Event(10, 0, "go"), Event(20, 0, "go")))
    facts = {"partner": (theirs, {"participant": "b"})}
    edge = output("connectivity", ours, facts, between="dyad", remove_task=False, **RAW).iloc[0]
    assert (edge.estimate, edge.n) == pytest.approx((np.corrcoef(series[:, 10:250])[0, 1], 240))


@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_granger_at_its_chosen_order_is_the_f_test_of_that_regression(conditional, seed):
    series = sluggish(seed, 3, 260)
    series[1] += 0.12 * np.roll(series[0], 4)
    series[2] += 0.1 * np.roll(series[0], 3)
    count = 3 if conditional else 2
    lags = sm.tsa.lagmat(series[:count].T, 10, trim="both")

    def fit(target, columns):
        return sm.OLS(series[target, 10:], sm.add_constant(columns)).fit()

    targets = range(3) if conditional else [1]
    order = 1 + np.argmin([sum(fit(target, lags[:, : count * n]).bic for target in targets) for n in range(1, 11)])
    full, without = fit(1, lags[:, : count * order]), fit(1, np.delete(lags[:, : count * order], np.s_[::count], 1))
    statistic, p, df = full.compare_f_test(without)
    strongest = 1 + np.abs(full.tvalues[1::count]).argmax()
    edge = hbo("granger", series, conditional=conditional, max_lag_s=2).loc["c0", "c1"]
    np.testing.assert_allclose(
        edge[["estimate", "statistic", "p", "df", "df2", "lag_s", "n"]].tolist(),
        [np.log(without.ssr / full.ssr), statistic, p, df, full.df_resid, strongest / RATE, 250],
        rtol=1e-6,
    )


def partial(points):
    """The correlation of the first two columns, given the rest."""
    return stats.pearsonr(*(residuals(points[:, column], points[:, 2:].T) for column in (0, 1))).statistic


POINTS = np.random.default_rng(0).normal(size=(40, 4)).cumsum(axis=1)
FEATURES = ["x0", "x1", "x2", "x3"]


def test_a_graphical_models_interval_is_fishers():
    edge = output("graphical_model", people(POINTS), features=FEATURES, alpha=0.1).iloc[0]
    limits = np.tanh(stats.norm.interval(0.9, np.arctanh(partial(POINTS)), 1 / np.sqrt(40 - 2 - 3)))
    fit = sm.OLS(POINTS[:, 0], sm.add_constant(POINTS[:, 1:])).fit()
    assert (edge.estimate, edge.ci_low, edge.ci_high) == pytest.approx((partial(POINTS), *limits))
    assert (edge.statistic, edge.df, edge.p) == pytest.approx((fit.tvalues[1], fit.df_resid, fit.pvalues[1]))


@pytest.mark.parametrize("controls", [0, 2])
def test_a_difference_of_correlations_is_tested_on_fishers_scale(controls):
    table = people(POINTS, group=np.repeat(["a", "b"], [15, 25]))
    given = {"factor": "group", "levels": ["b", "a"], "partial": bool(controls), "prior_scale": 0.4}
    edge = output("differential_association", table, features=FEATURES, **given).iloc[0]
    a, b = (partial(rows) if controls else np.corrcoef(rows.T)[0, 1] for rows in (POINTS[:15], POINTS[15:]))
    gap, variance = np.arctanh(b) - np.arctanh(a), 1 / (12 - controls) + 1 / (22 - controls)
    z = gap / np.sqrt(variance)
    factor = np.sqrt(variance / (variance + 0.16)) * np.exp(z**2 / 2 * 0.16 / (variance + 0.16))
    np.testing.assert_allclose(
        edge[["estimate", "effect_size", "statistic", "p", "bayes_factor"]].tolist(),
        [b - a, gap, z, stats.chi2.sf(z**2, 1), factor],
    )


def test_entropy_bins_by_width_and_divergence_by_quantile():
    table = pd.DataFrame({"participant": range(8), "group": [*"xxxyxyyy"], "estimate": [0.0, 1, 2, 3, 4, 5, 6, 99]})
    assert output("entropy", table, bins=2).estimate.item() == pytest.approx(stats.entropy([7, 1], base=2))
    divergence = output("kl_divergence", table, bins=2, factor="group", levels=["x", "y"], prior=0.5)
    assert divergence.estimate.item() == pytest.approx(stats.entropy([3.5, 1.5], [1.5, 3.5], base=2))


def test_granger_takes_a_single_lag_and_cannot_tell_a_series_from_its_copy():
    series = sluggish(0, 2, 200)
    fit = sm.OLS(series[1, 1:], sm.add_constant(series[:, :-1].T)).fit()
    assert hbo("granger", series, order=1).p["c0", "c1"] == pytest.approx(fit.pvalues[1])
    assert hbo("granger", series[[0, 1, 1]], order=2, conditional=True).not_estimable.notna().all()


def test_a_dyad_aligns_on_a_marker_that_both_have_and_one_series_has_no_edge():
    ours = replace(recording(sluggish(0, 1, 300)), events=(Event(1, 0, "ours"), Event(12, 0, "go")))
    theirs = replace(ours, events=(Event(2, 0, "theirs"), Event(12, 0, "go")))
    facts = {"partner": (theirs, {"participant": "b"})}
    assert output("connectivity", ours, facts, between="dyad", remove_task=False, **RAW).estimate[0] == pytest.approx(1)
    assert [exclusion.rule for exclusion in call("connectivity", ours).exclusions] == ["nothing_to_estimate"]
