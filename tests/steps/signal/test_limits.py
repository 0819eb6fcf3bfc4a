"""Where signal steps draw their lines: ends of filters and crops, and which samples, channels and trials count."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal as filters
from scipy import stats

from kr import Refusal
from kr.steps.signal.beer_lambert import absorption
from kr.steps.signal.coupling import cardiac_band
from kr.steps.signal.intake import label_recording
from kr.steps.signal.invalid_samples import mend_invalid
from kr.values.recording import Event
from tests.steps.signal.test_cleaning import DENSITY, LIGHT, dropped, holding
from tests.support import call, labelled, output

RATE = 8


def test_variation_agrees_with_scipy_when_every_sample_is_valid():
    percents = 100 * stats.variation(LIGHT.data, axis=2).max(axis=1)
    quality = call("coefficient_of_variation", LIGHT).outputs["quality"].estimate
    np.testing.assert_allclose(quality, percents)
    at_the_limit = call("coefficient_of_variation", LIGHT, max_percent=float(np.sort(quality)[-2]))
    assert dropped(at_the_limit) == [LIGHT.names[percents.argmax()]]
    assert dropped(call("distance", LIGHT, min_mm=8, max_mm=30)) == []


def test_homers_band_pass_is_matlabs_filtfilt_twice():
    expected = DENSITY.data
    for order, edge, band in [(3, 0.5, "low"), (5, 0.1, "high")]:
        expected = filters.filtfilt(*filters.butter(order, edge, band, fs=RATE), expected, padlen=3 * order)
    filtered = output("band_pass", DENSITY, low_hz=0.1, high_hz=0.5, order=3, design="homer")
    np.testing.assert_allclose(filtered.data, expected, atol=1e-7)


@pytest.mark.parametrize(("low_hz", "mirrored"), [(0.05, 160), (0.002, DENSITY.samples - 1)])
def test_a_filter_mirrors_each_end_for_one_period_of_its_lowest_cut_off(low_hz, mirrored):
    extended = np.pad(DENSITY.series, [(0, 0), (mirrored, mirrored)], "reflect")
    sections = filters.butter(3, [low_hz, 0.5], "band", fs=RATE, output="sos")
    expected = filters.sosfiltfilt(sections, extended, padtype=None)[:, mirrored:-mirrored]
    np.testing.assert_allclose(output("band_pass", DENSITY, low_hz=low_hz, high_hz=0.5).series, expected, atol=1e-12)


def test_a_cut_off_at_half_the_rate_is_refused():
    with pytest.raises(Refusal, match="half the sampling rate"):
        call("low_pass", DENSITY, high_hz=RATE / 2)


@pytest.mark.parametrize(("factor", "gap"), [(2, 1e-12), (5, 1e-5)])  # fifths fall between the kernel's points
def test_resampling_by_a_whole_factor_is_scipys_kaiser_filter_to_both_ends(factor, gap):
    taps = filters.firwin(24 * factor + 1, 1 / factor, window=("kaiser", 8))
    expected = filters.resample_poly(DENSITY.series, 1, factor, axis=1, window=taps, padtype="reflect")
    np.testing.assert_allclose(output("resample", DENSITY, rate_hz=RATE / factor).series, expected, atol=gap)


def test_crop_keeps_the_trials_that_start_on_its_first_and_last_samples():
    onsets = [19.9, 20, 100, 100.125]
    signal = labelled(replace(DENSITY, events=tuple(Event(onset, 5, "1") for onset in onsets)))
    outcome = call("crop", signal, start_s=20, end_s=100)
    assert dropped(outcome) == [1, 4] and outcome.notes == {"first_s": 20, "last_s": 100}
    assert [event.onset_s for event in outcome.outputs["signal"].events] == pytest.approx([-0.1, 0, 80, 80.125])
    assert output("crop", signal, start_s=20, end_s=20.125).samples == 2


def test_peak_power_and_its_share_are_those_of_a_pure_pulse():
    """One tone at both wavelengths has a peak of 0.5. Here a third of the windows have a pulse at only one."""
    pulse = np.sin(2 * np.pi * DENSITY.times * 160 / 159)
    data = np.tile([pulse, np.where(DENSITY.times < 200, pulse, np.sin(2 * np.pi * 1.4 * DENSITY.times))], (6, 1, 1))
    quality = call("peak_power", DENSITY.with_data(data), window_s=10).outputs["quality"]
    np.testing.assert_allclose(
        quality.groupby("term").estimate.mean()[["peak_power", "pulsing_share"]], [0.5, 2 / 3], 0.03
    )
    for least, share in [(0.4, 2 / 3), (0, 1)]:
        outcome = call("windowed_coupling", DENSITY.with_data(data), threshold=-1, min_peak_power=least)
        assert outcome.outputs["quality"].estimate.iloc[-1] == pytest.approx(share)


def interpolated(series, quantity="intensity", rate=RATE):
    """The samples that are mended."""
    signal = holding(series, quantity=quantity, sampling_rate=rate)
    return np.flatnonzero(mend_invalid(signal, 0.05).outputs["signal"].data[0, 0] != series).tolist()


@pytest.mark.parametrize("quantity", ["intensity", "haemoglobin"])
@pytest.mark.parametrize(("rate", "least"), [(8, 24), (3, 12)])
@pytest.mark.parametrize("start", [0, 101, 2376])
def test_a_series_is_frozen_after_three_seconds_or_twelve_samples(quantity, rate, least, start):
    for length in (least - 1, least):
        series = np.random.default_rng(0).normal(10 if quantity == "intensity" else 0, 1, 2400)
        series[start : start + length] = series.mean()
        assert interpolated(series, quantity, rate) == (list(range(start, start + length)) if length == least else [])


@pytest.mark.parametrize(
    ("quantity", "count", "mended"), [("intensity", 4, 0), ("intensity", 5, 5), ("haemoglobin", 5, 0)]
)
def test_light_is_saturated_from_five_samples_at_its_highest_value(quantity, count, mended):
    series = np.random.default_rng(0).normal(10, 1, 2400)
    series[100 * np.arange(1, count + 1)] = 20
    assert len(interpolated(series, quantity)) == mended


@pytest.mark.parametrize(("gaps", "kept"), [(600, True), (601, False)])
def test_a_channel_may_have_just_the_permitted_share_of_invalid_samples(gaps, kept):
    data = LIGHT.data.copy()
    data[0, 1, 100 : 100 + gaps] = 0
    outcome = mend_invalid(LIGHT.with_data(data), 0.25)
    assert [exclusion.observed for exclusion in outcome.exclusions] == ([] if kept else [pytest.approx(gaps / 2400)])


def test_a_trial_counts_while_it_or_its_response_is_in_the_recording():
    events = tuple(Event(onset, 10, "1") for onset in (-40.5, -40, 299.9, 300))
    outcome = label_recording(replace(LIGHT, events=events), attributes={}, conditions={}, exclude=[])
    assert dropped(outcome) == [1, 4] and not outcome.warnings
    assert [event.role for event in outcome.outputs["signal"].events] == [
        "nuisance",
        "interest",
        "interest",
        "nuisance",
    ]
    late = replace(LIGHT, events=(events[2], events[3], events[3]))
    assert "Most of its trials" in label_recording(late, attributes={}, conditions={}, exclude=[]).warnings[0]


@pytest.mark.parametrize("ppf", [[7, 6, 5], {"850": 5, "690 nm": 7, "781": 6}])
def test_each_of_three_wavelengths_takes_its_own_path_factor(ppf):
    extinction = np.array([[710, 1075.44], [276, 2051.96], [1058, 691.32]])  # Prahl's, per cm and mol/L
    concentrations = np.random.default_rng(0).normal(size=(4, 2, 50))
    data = np.log(10) * extinction * [[6], [7], [5]] * 3.0 @ (1e-6 * concentrations)
    channels = tuple(replace(channel, wavelengths=(780, 690, 850)) for channel in DENSITY.channels[:4])
    np.testing.assert_allclose(
        output("beer_lambert", replace(DENSITY, data=data, channels=channels), ppf=ppf).data, concentrations
    )


def test_the_scalp_control_puts_the_short_channels_mean_in_each_long_one():
    signal = output("beer_lambert", DENSITY)
    scalp = output("scalp_signal", signal, method="mean")
    assert scalp.names == signal.names[:4]
    np.testing.assert_allclose(scalp.data, np.tile(signal.data[4:].mean(axis=0), (4, 1, 1)))


@pytest.mark.parametrize("series", [np.full(2400, 3.0), np.sin(np.arange(2400)) - 5])
def test_light_that_is_constant_or_negative_has_no_signal_to_noise_ratio(series):
    outcome = call("signal_to_noise", holding(series, quantity="intensity"))
    assert outcome.outputs["quality"].estimate.isna().all() and dropped(outcome) == DENSITY.names


def test_a_processed_file_is_mended_as_it_comes_in():
    data = DENSITY.data.copy()
    data[0, 0, 5], data[1, 1] = np.nan, 0
    signal = replace(DENSITY, data=data, flagged={DENSITY.names[2]: "Marked as bad."})
    outcome = label_recording(signal, attributes={}, conditions={}, exclude=[])
    assert [exclusion.rule for exclusion in outcome.exclusions] == ["file", "flat"] and len(outcome.repairs) == 1
    assert outcome.outputs["signal"].data[0, 0, 5] == pytest.approx(data[0, 0, [4, 6]].mean())


def test_the_scalp_control_needs_both_long_and_short_channels():
    signal = output("beer_lambert", DENSITY)
    for names in (signal.names[:4], signal.names[4:]):
        assert [exclusion.rule for exclusion in call("scalp_signal", signal.without(names)).exclusions] == [
            "no_scalp_signal"
        ]


def test_the_cardiac_band_keeps_a_pulse_to_both_ends_at_the_lowest_rate_that_shows_it():
    """A sine that starts and ends at zero is its own odd mirror image."""
    pulse = np.sin(2 * np.pi * np.arange(161) / 3.2)
    np.testing.assert_allclose(cardiac_band(pulse[None, None] + 5, 3.2, 0.7, 1.5)[0, 0], pulse, atol=5e-3)
    quality = call("scalp_coupling", holding(pulse, sampling_rate=3.2), high_hz=1.5).outputs["quality"]
    np.testing.assert_allclose(quality.estimate, 1)


@pytest.mark.parametrize("wavelengths", [(100.0, 850.0), (760.0, 5000.0)])
def test_one_wavelength_beyond_the_extinction_table_is_refused(wavelengths):
    with pytest.raises(Refusal, match="tabulated from"):
        absorption(wavelengths)


def test_coupling_needs_two_wavelengths():
    with pytest.raises(Refusal, match="has one"):
        call("scalp_coupling", replace(DENSITY, data=DENSITY.data[:, :1]))


def test_a_windows_coupling_is_pearsons_correlation():
    pulse = cardiac_band(DENSITY.data, RATE, 0.7, 1.5).reshape(len(DENSITY.channels), 2, -1, 2 * RATE)
    expected = np.median(stats.pearsonr(pulse[:, 0], pulse[:, 1], axis=-1).statistic, axis=1)
    quality = call("windowed_coupling", DENSITY, window_s=2, low_hz=0.7, high_hz=1.5).outputs["quality"]
    np.testing.assert_allclose(quality.estimate[quality.term == "windowed_coupling"], expected)


def test_a_smooth_series_with_a_few_repeats_may_hold_its_value():
    """A simulated series is not noisy enough for a plateau to mean a frozen detector, and a repeat is no turn."""
    series = np.sin(DENSITY.times / 20)
    series[1::8] = series[::8]
    series[1000:1100] = series[1000]
    outcome = mend_invalid(holding(series), 0.05)
    assert not outcome.repairs and not outcome.exclusions
