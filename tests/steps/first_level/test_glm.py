from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal as filters
from scipy import stats

from kr import Refusal
from kr.simulation.physiology import Scenario, simulate
from kr.steps.first_level import serial_regression
from kr.steps.first_level.hrf import response
from kr.values.design import Design
from kr.values.recording import Event
from tests.support import call, haemoglobin, labelled, output, read

TWO = haemoglobin(simulate(Scenario(effects={"1": 0.5, "2": 0.1}, long_channels=4, duration_s=300), 3))
DIFFERENCE = {"contrasts": {"d": {"condition": {"1": 1, "2": -1}}}}


@pytest.mark.parametrize(
    ("hrf", "shapes", "scale", "dip"), [("spm", (6, 16), 1, 1 / 6), ("glover", (6 / 0.9, 12 / 0.9), 0.9, 0.48)]
)
def test_a_block_is_the_convolved_gamma_difference_and_peaks_at_one(hrf, shapes, scale, dip):
    times = np.arange(0, 60, 0.001)
    kernel = (stats.gamma.pdf(times, shapes[0], scale=scale) - dip * stats.gamma.pdf(times, shapes[1], scale=scale))[
        :32000
    ]
    expected = filters.fftconvolve((times >= 3) & (times < 10), kernel)[: len(times)]
    np.testing.assert_allclose(response(hrf, times, [Event(3, 7, "1")]), expected / expected.max(), atol=1e-3)


@pytest.mark.parametrize("source", ["simulated", "real"])
def test_ols_agrees_with_statsmodels(source, request):
    signal = TWO
    if source == "real":
        signal = haemoglobin(read(request.getfixturevalue("shared") / "data/tapping/subj1/Fingertapping_08192013.nirs"))
        signal = labelled(
            replace(
                signal, events=tuple(replace(e, marker="12"[n % 2], duration_s=5) for n, e in enumerate(signal.events))
            )
        )
    outputs = call("glm", signal, DIFFERENCE, noise="ols").outputs
    short, n = signal.is_short(15), signal.samples
    cosines = [np.cos(np.pi * k * (np.arange(n) + 0.5) / n) for k in range(int(0.02 * n / signal.sampling_rate) + 1)]
    trials = [response("spm", signal.times, [e for e in signal.events if e.marker == marker]) for marker in "12"]
    design = np.column_stack([*trials, *cosines, *signal.data[short].mean(axis=0)])
    for index in np.flatnonzero(~short)[:3]:
        fitted = sm.OLS(signal.data[index, 1], design).fit()
        rows = pd.concat([outputs["estimates"], outputs["contrasts"]]).query("chromophore == 'hbr'")
        rows = rows[rows.channel == signal.names[index]]
        test = fitted.t_test(np.pad([[1, 0], [0, 1], [1, -1]], [(0, 0), (0, design.shape[1] - 2)]))
        expected = np.column_stack([test.effect, test.sd, test.pvalue, test.conf_int(), [fitted.df_resid] * 3])
        np.testing.assert_allclose(
            rows[["estimate", "standard_error", "p", "ci_low", "ci_high", "df"]], expected, rtol=1e-7
        )


def test_ar_estimates_agree_with_whitening_by_the_true_model_and_irls_with_statsmodels_rlm():
    random = np.random.default_rng(0)
    design = np.vstack([np.sin(np.arange(20_000) / 30), np.ones(20_000)])
    true_filter = [1, -1.2, 0.4]
    for noise, shocks, model in [
        ("ar", random.normal(size=20_000), sm.OLS),
        ("ar_irls", random.standard_t(2.5, 20_000), sm.RLM),
    ]:
        series = design[0] + filters.lfilter([1], true_filter, shocks)
        options = {"M": sm.robust.norms.TukeyBiweight()} if noise == "ar_irls" else {}
        expected = model(
            filters.lfilter(true_filter, 1, series)[20:], filters.lfilter(true_filter, 1, design).T[20:], **options
        ).fit()
        estimate, error, _ = (
            serial_regression.Model(design, noise, 20, 5).fit(series[None]).contrasts(np.array([[1.0, 0]])).ravel()
        )
        assert abs(estimate - expected.params[0]) < 0.05 * expected.bse[0]
        assert error == pytest.approx(expected.bse[0], rel=0.15)


@pytest.mark.parametrize("motions", [0, 2])
def test_false_positives_and_recovery_under_defaults(motions):
    scenario = Scenario(
        effects={"1": [0.0] * 6 + [0.5]}, long_channels=7, duration_s=300, sampling_rate=5, motions_per_minute=motions
    )
    table = pd.concat(output("glm", haemoglobin(simulate(scenario, seed))) for seed in range(100))
    active = table[table.channel == "S7_D7"].groupby("chromophore").estimate.mean()
    assert 0.025 < (table[table.channel != "S7_D7"].p < 0.05).mean() < 0.065
    np.testing.assert_allclose(active[["hbo", "hbr"]], [0.5, -0.5 / 3], rtol=0.1)


@pytest.mark.parametrize(("method", "left"), [("none", 1), ("mean", 0), ("nearest", 0)])
def test_short_channels_remove_a_scalp_response(method, left):
    scenario = Scenario(scalp_effects={"1": 1.0}, long_channels=4, short_channels=4)
    table = pd.concat(output("glm", haemoglobin(simulate(scenario, seed)), short_channels=method) for seed in range(4))
    assert table[table.chromophore == "hbo"].estimate.mean() == pytest.approx(left, abs=0.4)


def test_auto_falls_back_on_the_record_but_a_chosen_method_is_refused():
    long = TWO.without(["S2_D5", "S4_D6"])
    outcome = call("glm", long)
    assert outcome.notes["short_channels"] == "none" and "short channels were excluded" in outcome.warnings[0]
    assert not call("glm", replace(long, excluded_mm=()), noise="ar").warnings
    with pytest.raises(Refusal, match="No usable channel"):
        call("glm", long, short_channels="mean")


def test_a_contrast_with_a_missing_condition_is_an_exclusion():
    one = replace(TWO, events=tuple(event for event in TWO.events if event.marker == "1"))
    outcome = call("glm", one, DIFFERENCE | {"design": Design(conditions={"1": {}, "2": {}})})
    assert outcome.outputs["contrasts"].empty and [e.rule for e in outcome.exclusions] == ["missing_cell"]


def test_conditions_that_coincide_are_not_estimable_and_spoil_no_other():
    twins = tuple(replace(event, condition="twin") for event in TWO.events if event.marker == "2")
    table, clean = output("glm", replace(TWO, events=TWO.events + twins)), output("glm", TWO)
    assert table[table.condition != "1"].not_estimable.notna().all()
    np.testing.assert_allclose(
        table[table.condition == "1"].estimate, clean[clean.condition == "1"].estimate, atol=2e-3
    )


def test_tapping_raises_hbo_and_lowers_hbr_at_s9_d9(tapping):
    rows = tapping.results("betas").query("channel == 'S9_D9'")
    dropped = tapping.exclusions().query("channel == 'S9_D9'")
    assert rows.recording.nunique() + len(dropped) == 6 and len(dropped) <= 1
    assert (np.sign(rows.estimate) == rows.chromophore.map({"hbo": 1, "hbr": -1})).all()
