"""Quality measures, motion corrections, filters and the clock."""

from dataclasses import replace

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as filters
from scipy import stats
from scipy.interpolate import make_smoothing_spline

from kr import Refusal
from kr.simulation.physiology import Scenario, simulate
from kr.steps.signal.coupling import spectral_peak
from kr.steps.signal.invalid_samples import mend_invalid
from kr.steps.signal.spline import spline_residual
from kr.values.recording import Event
from tests.support import call, labelled, output

SCENARIO = Scenario({"1": 1.0}, long_channels=4, duration_s=300, sampling_rate=8)
LIGHT = labelled(simulate(SCENARIO, 0))
DENSITY = output("optical_density", LIGHT)


def holding(series, **changes):
    return replace(DENSITY, data=np.tile(series, (len(DENSITY.channels), 2, 1)), **changes)


def dropped(outcome):
    return [each.keys.get("channel") or each.keys["trial"] for each in outcome.exclusions]


@pytest.mark.parametrize("quantity", ["optical_density", "haemoglobin"])
def test_processed_files_keep_negative_values_but_not_gaps_or_flat_channels(quantity):
    data = DENSITY.data.copy()
    data[0, 0, 5], data[1, 1], data[2, 0, :600] = np.nan, 0, np.inf
    outcome = mend_invalid(DENSITY.with_data(data, quantity), 0.05)
    assert [each.rule for each in outcome.exclusions] == ["flat", "invalid_samples"]
    expected = DENSITY.data[[0, 3, 4, 5]]
    expected[0, 0, 5] = expected[0, 0, [4, 6]].mean()
    np.testing.assert_allclose(outcome.outputs["signal"].data, expected)


def test_variation_agrees_with_scipy_and_passes_over_saturated_samples():
    data = LIGHT.data.copy()
    data[0, 0, 7], data[1, 1], data[2, 0] = np.nan, np.nan, np.resize([1, 0.01], LIGHT.samples)
    expected = stats.variation(np.delete(data, 1, 0), axis=2, nan_policy="omit").max(axis=1)
    for step, figure in [("signal_to_noise", 1 / expected), ("coefficient_of_variation", 100 * expected)]:
        outcome = call(step, LIGHT.with_data(data))
        np.testing.assert_allclose(outcome.outputs["quality"].estimate.drop(1), figure)
        assert dropped(outcome) == ["S2_D2", "S3_D3"]


def test_distance_keeps_a_channel_at_the_limit():
    outcome = call("distance", LIGHT, min_mm=10, max_mm=30)
    assert [(each.observed, each.threshold) for each in outcome.exclusions] == [(8, 10)] * 2
    assert outcome.outputs["signal"].names == LIGHT.names[:4]


def test_a_shared_glitch_passes_a_dead_channel_only_by_the_plain_correlation():
    density = output("optical_density", simulate(replace(SCENARIO, uncoupled=(1,)), 0))
    density.data[:, :, 0] += 3
    assert dropped(call("scalp_coupling", density, glitches="counted")) == []
    assert dropped(call("scalp_coupling", density)) == ["S2_D2"]
    assert dropped(call("windowed_coupling", density)) == dropped(call("peak_power", density)) == ["S2_D2"]


def test_windowed_coupling_is_the_correlation_in_each_window():
    times = DENSITY.times
    data = np.tile([np.sin(2 * np.pi * times), np.sin(2 * np.pi * times + np.where(times < 200, 0.5, 2))], (6, 1, 1))
    quality = call("windowed_coupling", DENSITY.with_data(data)).outputs["quality"].groupby("term").estimate.mean()
    np.testing.assert_allclose(quality[["windowed_coupling", "coupled_share"]], [np.cos(0.5), 2 / 3], atol=1e-3)


def test_peak_power_is_the_periodogram_of_the_unbiased_cross_correlation():
    pair = np.random.default_rng(0).normal(size=(2, 80)) + np.sin(np.arange(80))
    a, b = pair / np.sqrt(np.mean(pair**2, axis=1, keepdims=True))
    lagged = np.correlate(a, b, "full") / (80 - np.abs(np.arange(-79, 80)))
    expected = filters.periodogram(lagged, window=np.hamming(159), scaling="spectrum", detrend=False)[1].max()
    assert spectral_peak(pair) == pytest.approx(expected)


def test_only_trials_with_an_artefact_are_rejected_and_n_follows():
    data, hit = DENSITY.data.copy(), DENSITY.events[2]
    data[:2, :, round(8 * (hit.onset_s + 4)) :] += 0.5
    for options, rule in [({}, "motion"), ({"threshold": 1000, "max_range": 0.4}, "range")]:
        outcome = call("reject_trials", DENSITY.with_data(data), **options)
        assert [(each.keys["trial"], each.rule) for each in outcome.exclusions] == [(hit.trial, rule)]
        assert not call("reject_trials", DENSITY.with_data(data), channel_share=0.5, **options).exclusions
    hb = output("beer_lambert", outcome.outputs["signal"])
    assert set(output("glm", hb, noise="ar").n) == {len(DENSITY.events) - 1}


@pytest.mark.parametrize("rate", [4, 50])
@pytest.mark.parametrize("step", ["spline", "targeted_pca", "reject_trials"])
def test_a_still_recording_shows_no_motion_at_any_rate(step, rate):
    still = labelled(output("optical_density", simulate(replace(SCENARIO, sampling_rate=rate), 1)))
    outcome = call(step, still)
    np.testing.assert_array_equal(outcome.outputs["signal"].data, still.data)
    assert not outcome.exclusions


@pytest.mark.parametrize(("step", "shifts"), [("spline", 1), ("targeted_pca", 1), ("wavelet", 0)])
def test_a_correction_removes_most_of_a_known_artefact(step, shifts):
    times, sizes = DENSITY.times, np.random.default_rng(0).uniform(0.5, 1.5, (6, 2, 1))
    motion = sizes * (np.exp(-np.abs(times - 100) / 0.2) + np.exp(-np.abs(times - 52) / 0.3) + shifts * (times > 200))
    left = output(step, DENSITY.with_data(DENSITY.data + motion)).data - DENSITY.data
    assert left.std(axis=2).mean() < (0.1 if shifts else 0.5) * motion.std(axis=2).mean()


@given(st.integers(5, 200), st.floats(0.01, 0.999), st.sampled_from([2.0, 7.8, 50.0]))
def test_the_spline_is_scipys(samples, smoothing, rate):
    times, series = np.arange(samples) / rate, np.random.default_rng(samples).normal(size=samples).cumsum()
    fitted = make_smoothing_spline(times, series, lam=(1 - smoothing) / smoothing)(times)
    np.testing.assert_allclose(spline_residual(series[None], rate, smoothing)[0], series - fitted, atol=1e-5)


@pytest.mark.parametrize("name", ["db2", "sym4", "haar"])
def test_wavelet_agrees_with_pywavelets_stationary_transform(name):
    series = np.sin(np.arange(4096) * 2 * np.pi / 4096 * np.array([[1201], [599], [301], [149], [75]])).sum(axis=0)
    series[[1500, 2600]] += [400, -300]
    smooth, *details = pywt.swt(series, name, level=5, trim_approx=True)
    for detail in details:
        low, high = np.percentile(detail, [25, 75])
        detail[(detail < low - 1.5 * (high - low)) | (detail > high + 1.5 * (high - low))] = 0
    expected = pywt.iswt([smooth, *details], name)
    gap = (output("wavelet", holding(series), wavelet=name).data[0, 0] - expected)[300:-300]
    # The ends are treated differently, which moves the quartiles past a few coefficients.
    assert np.median(np.abs(gap)) < 1e-9 and np.abs(gap).max() < 2e-3 * np.abs(series - expected).max()


def test_cbsi_removes_what_moves_both_chromophores_alike():
    response, motion = np.sin(2 * np.pi * DENSITY.times / 30), np.sin(2 * np.pi * DENSITY.times / 4)
    mixed = DENSITY.with_data(np.tile([response + motion, (motion - response) / 3], (6, 1, 1)), "haemoglobin")
    np.testing.assert_allclose(output("cbsi", mixed).data[0], [response, -response / 3], atol=1e-12)


@pytest.mark.parametrize("frequency", [0.03, 0.1, 0.3])
def test_low_and_high_pass_have_a_butterworth_gain(frequency):
    wave = np.sin(2 * np.pi * frequency * np.arange(8000) / 8)
    gain = 1 / (1 + (np.tan(np.pi * frequency / 8) / np.tan(np.pi * 0.1 / 8)) ** 6)
    for step, edge, kept in [("low_pass", "high_hz", gain), ("high_pass", "low_hz", 1 - gain)]:
        found = output(step, holding(wave), **{edge: 0.1}).data[0, 0]
        np.testing.assert_allclose(found[2000:-2000], kept * wave[2000:-2000], atol=1e-6)


def test_detrend_agrees_with_scipy_and_polyfit():
    np.testing.assert_allclose(output("detrend", DENSITY).data, filters.detrend(DENSITY.data), atol=1e-12)
    cubic = np.polynomial.Polynomial.fit(DENSITY.times, DENSITY.data[0, 0], 3)(DENSITY.times)
    np.testing.assert_allclose(output("detrend", DENSITY, order=3).data[0, 0], DENSITY.data[0, 0] - cubic, atol=1e-12)


@given(st.floats(0.5, 4))
def test_resampling_keeps_slow_waves_and_does_not_fold_fast_ones(rate):
    def slow(times):
        return 3 + np.sin(2 * np.pi * 0.2 * rate * times)

    series = slow(DENSITY.times) + np.sin(2 * np.pi * 0.9 * rate * DENSITY.times)
    found = output("resample", holding(series, aux=series[None], aux_names=("belt",)), rate_hz=rate)
    assert found.sampling_rate == rate and 0 <= DENSITY.times[-1] - found.times[-1] + 1e-6 < 1 / rate + 1e-6
    for each in (found.data[0, 0], found.aux[0]):
        np.testing.assert_allclose(each[13:-13], slow(found.times)[13:-13], atol=5e-4)


def test_upsampling_is_refused():
    with pytest.raises(Refusal, match="invent"):
        call("resample", DENSITY, rate_hz=10)


def test_crop_moves_events_and_aux_with_the_samples():
    events = (Event(10, 5, "1"), Event(50, 5, "1"), Event(200, 5, "1"))
    signal = labelled(replace(DENSITY, events=events, aux=DENSITY.times[None], aux_names=("clock",)))
    outcome = call("crop", signal, start_s=20.06, end_s=100)
    cut = outcome.outputs["signal"]
    onset = round(cut.events[1].onset_s * 8)
    assert dropped(outcome) == [1, 3] and cut.aux[0, onset] == 50 and cut.aux[0, -1] == 100
    np.testing.assert_array_equal(cut.data[..., onset], signal.data[..., 400])
    assert output("crop", signal, around_trials_s=4).aux[0, [0, -1]].tolist() == [6, 209]


def test_short_channel_regression_takes_its_slope_from_the_slow_band_and_not_the_pulse():
    slow, pulse = np.sin(0.3 * DENSITY.times), 3 * np.sin(7 * DENSITY.times)
    is_short = DENSITY.is_short(15)[:, None, None]
    signal = DENSITY.with_data(np.where(is_short, slow + pulse, 0.8 * slow + 0.2 * pulse).repeat(2, axis=1))
    left = output("short_channel_regression", signal).data[0, 0]
    assert abs(np.polyfit(slow, left, 1)[0]) < 0.01


def test_short_channel_regression_fits_each_wavelength_to_the_nearest_short_channel():
    found = output("short_channel_regression", DENSITY, band="full")
    for long, short in [(0, 4), (1, 4), (2, 4), (3, 5)]:
        for colour in (0, 1):
            scalp, own = DENSITY.data[short, colour], DENSITY.data[long, colour]
            np.testing.assert_allclose(found.data[long, colour], own - np.polyfit(scalp, own, 1)[0] * scalp, atol=1e-3)
            assert abs(np.corrcoef(found.data[long, colour], scalp)[0, 1]) < 1e-10


@pytest.mark.parametrize("step", ["short_channel_regression", "glm"])
def test_nearest_without_positions_is_refused(step):
    hb = output("beer_lambert", DENSITY)
    lost = tuple(replace(each, source_position=None, detector_position=None) for each in hb.channels)
    with pytest.raises(Refusal, match="no positions"):
        call(step, replace(hb, channels=lost), short_channels="nearest")


def spoilt(change):
    data = LIGHT.data.copy()
    change(data[0, 1])
    return mend_invalid(replace(LIGHT, data=data), 0.05)


@pytest.mark.parametrize(
    ("change", "share"),
    [
        (lambda series: np.minimum(series, np.quantile(series, 0.7), out=series), 0.3),
        (lambda series: series[1200:].fill(series[1200]), 0.5),
    ],
)
def test_a_clipped_or_frozen_channel_is_excluded(change, share):
    (exclusion,) = spoilt(change).exclusions
    assert exclusion.keys == {"channel": LIGHT.names[0]}
    assert f"{share:.1%}" in exclusion.reason


def test_a_short_saturation_is_interpolated_and_spoils_nothing_else():
    outcome = spoilt(lambda series: series[100:108].fill(65535))
    expected = LIGHT.data.copy()
    expected[0, 1, 99:109] = np.linspace(*expected[0, 1, [99, 108]], 10)
    np.testing.assert_allclose(outcome.outputs["signal"].data, expected)
    assert len(outcome.repairs) == 1


@pytest.mark.parametrize(
    "series",
    [
        2 - (LIGHT.times % 60 > 50),
        2 - np.sin(LIGHT.times / 5).clip(0),
        np.round(100 + np.sin(LIGHT.times / 20) + np.random.default_rng(0).normal(0, 0.15, LIGHT.samples)),
    ],
)
def test_noise_free_and_coarse_series_may_hold_their_value(series):
    outcome = mend_invalid(holding(series.astype(float), quantity="intensity"), 0.05)
    assert not outcome.repairs and not outcome.exclusions
