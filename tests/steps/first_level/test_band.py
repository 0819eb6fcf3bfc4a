"""The GLM in the band of the response: against the method written out, and at its limits."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from kr.steps.first_level.hrf import response
from kr.values.recording import Event
from tests.steps.first_level.test_glm_errors import BARE, RATE, recording
from tests.support import call, output

NUMBERS = ["estimate", "standard_error", "df"]


def with_trials(signal, onsets, duration_s, conditions="1"):
    names = np.resize(list(conditions), len(onsets)).tolist()
    events = (Event(onset, duration_s, name, condition=name) for onset, name in zip(onsets, names, strict=True))
    return replace(signal, events=tuple(events))


def written_out(series, regressor):
    """The estimate, its error and its df without motion, by dense matrices and statsmodels."""
    samples, seconds = len(series), len(series) / RATE
    orders = np.arange(1, int(2 * seconds * 0.16) + 1)
    transform = np.cos(np.pi * np.outer(orders, np.arange(samples) + 0.5) / samples)
    y, x, hz = transform @ series, transform @ regressor, orders / (2 * seconds)
    spectra = [(hz**2 + 0.064**2) / (hz**2 + corner**2) for corner in (0, 0.005, 0.01, 0.02, 0.04)]
    first = sm.WLS(y, x, 1 / spectra[0]).fit().resid
    spectrum = min(spectra, key=lambda power: np.log(np.mean(first**2 / power)) + np.log(power).mean())
    fade = np.cos(np.pi / 2 * np.maximum(0, (orders / (len(orders) + 1) - 0.3) / 0.7)) ** 2
    y, x = y / np.sqrt(spectrum), x / np.sqrt(spectrum)
    fit, influence = sm.WLS(y, x, fade).fit(), fade * x / (fade * x @ x)
    residual_maker = np.eye(len(y)) - np.outer(x, influence)
    free, nearby = np.diag(residual_maker @ residual_maker.T), influence**2
    for _ in range(2):
        nearby = np.convolve(np.pad(nearby, 4, "symmetric"), np.ones(9), "valid")
    variance = influence @ influence * (nearby @ fit.resid**2) / (nearby @ free)
    return fit.params[0], np.sqrt(variance), (nearby @ free) ** 2 / (nearby**2 @ free)


@pytest.mark.parametrize("poles", [[1], [1, -0.97], [1, -1]])
def test_it_agrees_with_the_method_written_out(poles):
    signal = recording(304, 2, poles)
    expected = [written_out(series, response("spm", signal.times, signal.events)) for series in signal.series]
    np.testing.assert_allclose(output("glm", signal, noise="ar", **BARE)[NUMBERS], expected, rtol=1e-6)


@given(st.floats(5, 290), st.floats(1, 6), st.booleans())
def test_a_jump_or_a_spike_of_any_size_barely_moves_the_estimate(onset_s, exponent, lasts):
    signal = recording(304, 1)
    artefact = 10**exponent * 3 * ((signal.times > onset_s) & (lasts | (signal.times < onset_s + 0.6)))
    clean, moved = (output("glm", signal.with_data(data), **BARE) for data in (signal.data, signal.data + artefact))
    assert (np.abs(moved.estimate - clean.estimate) < 1.5 * clean.standard_error).all()


def test_a_channels_result_does_not_depend_on_the_others():
    signal = recording(304, 12, [1, -0.9])
    shocks = np.random.default_rng(0).standard_t(1.5, signal.data.shape)
    signal = signal.with_data(signal.data + 0.1 * shocks.cumsum(axis=2))
    together, alone = output("glm", signal, **BARE), output("glm", signal.without(signal.names[:-1]), **BARE)
    np.testing.assert_allclose(alone[NUMBERS], together[NUMBERS][-2:], rtol=1e-8)


@pytest.mark.parametrize("rate", [0.25, 1, 10.17, 100])
def test_any_sampling_rate_gives_the_response(rate):
    signal = recording(304, 1)
    times = np.arange(round(304 * rate)) / rate
    noise = 0.01 * np.random.default_rng(0).normal(size=(1, 2, len(times)))
    signal = replace(signal, sampling_rate=rate, data=100 + noise + response("spm", times, signal.events))
    np.testing.assert_allclose(output("glm", signal, **BARE).estimate, 1, atol=0.02)


def test_the_band_widens_for_a_design_that_lies_above_it():
    signal = recording(304, 4)
    assert call("glm", signal, **BARE).notes["band_edge_hz"] == 0.16
    assert call("glm", signal, hrf="fir", **BARE).notes["band_edge_hz"] >= 0.25
    alternating = with_trials(signal, np.arange(-40, 304, 3), 1, "12")
    facts = {"contrasts": {"d": {"condition": {"1": 1, "2": -1}}}}
    first = response("spm", signal.times, alternating.events[::2])
    outcome = call("glm", alternating.with_data(0.01 * signal.data + first), facts, **BARE)
    assert outcome.notes["band_edge_hz"] > 1 / 6
    np.testing.assert_allclose(outcome.outputs["contrasts"].estimate, 1, atol=0.05)


@pytest.mark.parametrize(("seconds", "onsets", "duration_s"), [(45, [5, 22], 5), (300, [90], 120)])
def test_too_little_data_gives_an_estimate_and_no_p(seconds, onsets, duration_s):
    signal = with_trials(recording(seconds, 2), onsets, duration_s)
    table = output("glm", signal.with_data(0.01 * signal.data + response("spm", signal.times, signal.events)), **BARE)
    np.testing.assert_allclose(table.estimate, 1, atol=0.02)
    assert table[["standard_error", "statistic", "p", "ci_low"]].isna().all(axis=None)
    assert table.not_estimable.str.contains("tested over participants").all()
