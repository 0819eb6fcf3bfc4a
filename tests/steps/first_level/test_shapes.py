"""The response's bases and the epochs, against their formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from kr.steps.first_level.hrf import response
from kr.values.recording import Event
from tests.steps.first_level.test_glm_errors import BARE, RATE, recording
from tests.support import call, labelled, output

SIGNAL = recording(204, 2)
ONSETS = np.array([event.onset_s for event in SIGNAL.events])


def fitted(regressors):
    return sm.OLS(SIGNAL.data[0, 0], np.column_stack([*regressors, np.ones(SIGNAL.samples)])).fit()


@pytest.mark.parametrize("hrf", ["fir", "gaussian"])
def test_a_free_shape_is_a_regression_on_tents_or_bells(hrf):
    def basis(lags):
        away = np.abs(lags - np.arange(2, 16, 2)[:, None]) / 2
        return np.maximum(1 - away, 0) if hrf == "fir" else np.exp(-(away**2) / 2)

    def sums(weights):
        return fit.t_test(np.pad(np.atleast_2d(weights), [(0, 0), (0, 1)]))

    fit = fitted(sum(basis(SIGNAL.times - onset) for onset in ONSETS))
    outputs = call("glm", SIGNAL, noise="ols", hrf=hrf, basis_step_s=2, basis_tail_s=6, **BARE).outputs
    curve = outputs["curves"].query("channel == 'S1_D0' and chromophore == 'hbo'")
    assert curve.time.tolist() == list(range(17)) and set(curve.n) == {len(ONSETS)}
    expected = sums(basis(np.arange(17)).T)
    np.testing.assert_allclose(curve[["estimate", "standard_error"]].T, [expected.effect, expected.sd], atol=1e-6)
    lags = np.linspace(5, 16, 11_001)  # from 5 s after the onset to 6 s after the end
    window = sums(np.trapezoid(basis(lags), lags) / 11)
    row = outputs["estimates"].iloc[0]
    assert (row.estimate, row.standard_error) == pytest.approx((window.effect.item(), window.sd.item()), rel=1e-4)


@pytest.mark.parametrize(("derivatives", "count"), [("time", 1), ("time_and_width", 2)])
def test_derivatives_are_spms_with_what_the_response_explains_taken_out(derivatives, count):
    def shapes(lags):
        """Of a 10 s block: the response, its slope, and its change when the peak is 1% wider."""

        def block(shape, scale=1, of=stats.gamma.cdf):
            return of(lags.clip(max=32), shape, scale=scale) - of((lags - 10).clip(max=32), shape, scale=scale)

        slope = block(6, of=stats.gamma.pdf) - block(16, of=stats.gamma.pdf) / 6
        return np.array([block(6) - block(16) / 6, slope, block(6) - block(6 / 1.01, 1.01)])[: count + 1]

    lone = shapes(np.arange(0, 42, 0.005))
    response, *others = sum(shapes(SIGNAL.times - onset) for onset in ONSETS)
    shares = lone[1:] @ lone[0] / (lone[0] @ lone[0])
    fit = fitted([response / lone[0].max(), *(others - np.outer(shares, response))])
    row = call("glm", SIGNAL, noise="ols", derivatives=derivatives, **BARE).outputs["estimates"].iloc[0]
    assert (row.estimate, row.standard_error, row.df) == pytest.approx(
        (fit.params[0], fit.bse[0], fit.df_resid), rel=1e-4
    )


def epochs(onsets, before, after):
    """Trial × channel × chromophore × lag, less the mean before the onset."""
    cut = np.array(
        [SIGNAL.data[..., round((onset - before) * RATE) : round((onset + after) * RATE) + 1] for onset in onsets]
    )
    return cut - cut[..., : before * RATE].mean(axis=3, keepdims=True)


def test_block_average_takes_the_trials_that_just_fit_and_gives_their_standard_error():
    onsets = [2.75, 3, 90.1, 193.75, 194]
    signal = labelled(replace(SIGNAL, events=tuple(Event(onset, 5, "1") for onset in onsets)))
    outcome = call("block_average", signal, start_s=-3, end_s=10, overlap="ignore", short_channels="none")
    trials, curves = epochs(onsets[1:-1], 3, 10), outcome.outputs["curves"]
    np.testing.assert_allclose(curves.estimate, trials.mean(axis=0).ravel(), atol=1e-12)
    np.testing.assert_allclose(curves.standard_error, stats.sem(trials).ravel())
    np.testing.assert_allclose(curves.time[:53], np.linspace(-3, 10, 53))
    assert [exclusion.keys["trial"] for exclusion in outcome.exclusions] == [1, 5]


def test_a_trials_features_are_measured_from_its_own_baseline():
    given = {"measures": ["mean", "peak"], "baseline_s": 3, "start_s": 2, "end_s": 9, "peak": "expected"}
    features = call("trial_features", SIGNAL, **given).outputs["features"]
    window = epochs(ONSETS, 3, 9)[..., 5 * RATE :]
    peaks = np.stack([window[:, :, 0].max(axis=2), window[:, :, 1].min(axis=2)], axis=2)
    np.testing.assert_allclose(features.estimate, np.stack([window.mean(axis=3), peaks], axis=3).ravel())
    assert set(features.n) == {1}


@pytest.mark.parametrize("gap_s", [3, 0.5, 0.05])
def test_an_effect_is_doubted_from_30_times_its_lone_variance_and_withheld_from_1000(gap_s):
    twins = tuple(replace(event, condition="twin", onset_s=event.onset_s + gap_s) for event in SIGNAL.events)
    fit = fitted([response("spm", SIGNAL.times, events) for events in (SIGNAL.events, twins)])
    lone = response("spm", SIGNAL.times, SIGNAL.events[:1])
    inflation = fit.normalized_cov_params[0, 0] * len(ONSETS) * (lone @ lone)
    outcome = call("glm", replace(SIGNAL, events=SIGNAL.events + twins), noise="ols", **BARE)
    assert [f"{inflation:.3g} times" in warning for warning in outcome.warnings[:1]] == [True] * int(inflation > 30)
    assert outcome.outputs["estimates"].estimate.isna().all() == (inflation > 1000)


def test_an_instants_response_is_over_after_32_seconds():
    assert not response("spm", np.array([-1, 32, 40]), [Event(0, 0, "1")]).round(3).any()
    assert response("spm", np.array([5.0]), [Event(0, 0, "1")]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("step", ["block_average", "trial_features"])
def test_a_recording_without_a_whole_trial_or_a_long_channel_is_excluded(step):
    for outcome in (call(step, replace(SIGNAL, events=())), call(step, SIGNAL, short_mm=35)):
        assert not outcome.outputs and [exclusion.rule for exclusion in outcome.exclusions] == ["nothing_to_estimate"]


def test_the_drawn_design_is_the_mean_over_each_stretch():
    shown = call("glm", SIGNAL, noise="ols", **BARE).outputs["design"].query("term == '1'")
    np.testing.assert_allclose(shown.time, SIGNAL.times.reshape(-1, 4).mean(axis=1))
    np.testing.assert_allclose(shown.estimate, response("spm", SIGNAL.times, SIGNAL.events).reshape(-1, 4).mean(axis=1))


def test_a_window_may_span_the_whole_curve():
    curve = pd.DataFrame({"participant": "a", "time": [0.0, 1, 2], "estimate": [0.0, 1, 5]})
    assert output("response_features", curve, by="participant", measures="area", start_s=0, end_s=2).estimate[0] == 3.5


def test_short_channels_that_repeat_each_other_give_one_component():
    short = tuple(replace(channel, name=f"short{n}", distance_mm=8) for n, channel in enumerate(SIGNAL.channels))
    scalp = SIGNAL.data[1, 0] * np.array([[[1], [2]], [[3], [-1]]])
    signal = replace(SIGNAL, data=np.vstack([SIGNAL.data[:1], scalp]), channels=SIGNAL.channels[:1] + short)
    row = output("glm", signal, noise="ols", drift="none", short_channels="pca", short_variance=1).iloc[0]
    fit = fitted([response("spm", SIGNAL.times, SIGNAL.events), SIGNAL.data[1, 0]])
    assert (row.estimate, row.df) == pytest.approx((fit.params[0], fit.df_resid))


def test_the_shortest_free_shape_is_one_tent():
    lags = SIGNAL.times[:, None] - ONSETS
    fit = fitted([np.maximum(1 - np.abs(lags - 10) / 10, 0).sum(axis=1)])
    outputs = call("glm", SIGNAL, noise="ols", hrf="fir", basis_step_s=10, basis_tail_s=6, **BARE).outputs
    assert outputs["curves"].query("time == 10").estimate.iloc[0] == pytest.approx(fit.params[0])
    assert outputs["estimates"].df[0] == fit.df_resid
