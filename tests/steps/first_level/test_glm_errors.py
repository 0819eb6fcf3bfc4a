"""The autoregressive GLM's estimates, errors and df, against the method written out with statsmodels and plain loops."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from statsmodels.tsa.ar_model import AutoReg, ar_select_order

from kr.steps.first_level.hrf import response
from kr.values.design import Design
from kr.values.recording import Event
from tests.steps.first_level.test_glm import TWO
from tests.support import call, output

RATE, MEMORY = 4, 16  # the full-band noise model looks back 4 s
BARE = {"short_channels": "none", "drift": "none"}


def recording(seconds, channels, poles=(1,), seed=0):
    """Autoregressive noise, with a 10 s trial every 25 s."""
    shocks = np.random.default_rng(seed).normal(size=(channels, 2, seconds * RATE))
    long = next(channel for channel, short in zip(TWO.channels, TWO.is_short(15), strict=True) if not short)
    events = [Event(onset, 10, "1") for onset in range(10, seconds - 20, 25)]
    return replace(
        TWO,
        data=lfilter([1], poles, shocks),
        channels=tuple(replace(long, name=f"S1_D{number}") for number in range(channels)),
        sampling_rate=RATE,
        events=tuple(replace(event, condition="1", trial=number) for number, event in enumerate(events, 1)),
    )


def slow_spectrum(series):
    """The spectrum of a series' sums over each whole second."""
    return np.fft.rfft(series[: len(series) // RATE * RATE].reshape(-1, RATE).sum(axis=1) / np.sqrt(RATE), norm="ortho")


def smoothed(spectrum, half):
    for _ in range(2):
        spectrum = np.convolve(np.pad(spectrum, half, "reflect"), np.ones(2 * half + 1), "valid")
    return spectrum


def slow_excess(design, residuals, variance):
    """The residuals' power near the frequencies on which the first coefficient rests, over `variance`; and its df."""
    inverse = np.linalg.inv(design.T @ design)
    spectra = np.array([slow_spectrum(column) for column in design.T])
    left = np.maximum(1 - np.array([(at.conj() @ inverse @ at).real for at in spectra.T]), 0)  # less the leverage
    bins = max(4, round(0.01 * len(residuals) / RATE))
    reliance = smoothed(np.abs(slow_spectrum(np.linalg.pinv(design)[0])) ** 2, bins // 2)
    excess = reliance @ np.abs(slow_spectrum(residuals)) ** 2 / (variance * reliance @ left)
    return excess, 2 * (reliance @ left) ** 2 / (reliance**2 @ left)  # each frequency's power has two df


def by_the_book(series, design):
    """The first coefficient, its error and its df, as docs/glm.md describes them."""
    residuals = sm.OLS(series, design).fit().resid
    order = len(ar_select_order(residuals, MEMORY, "bic", trend="n").ar_lags)
    taps = np.r_[1, -AutoReg(residuals, order, trend="n", hold_back=MEMORY).fit().params]
    white_design = lfilter(taps, 1, design, axis=0)[MEMORY:]
    fit = sm.OLS(lfilter(taps, 1, series)[MEMORY:], white_design).fit()

    excess, df = slow_excess(white_design, fit.resid, fit.scale)
    return fit.params[0], fit.bse[0] * np.sqrt(excess), df


@pytest.mark.parametrize(("seconds", "poles"), [(204, [1, -0.8]), (804, [1, -1.1, 0.5, -0.2])])
def test_ar_agrees_with_the_method_written_out(seconds, poles):
    signal = recording(seconds, 2, poles)
    design = np.column_stack([response("spm", signal.times, signal.events), np.ones(signal.samples)])
    expected = [by_the_book(series, design) for series in signal.data.reshape(4, -1)]
    table = output("glm", signal, noise="ar", band="full", **BARE)
    np.testing.assert_allclose(table[["estimate", "standard_error", "df"]], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "noise", [{}, {"band": "full"}, {"band": "full", "noise": "ar"}], ids=["default", "full", "ar"]
)
def test_df_says_how_much_the_error_varies_between_repetitions(noise):
    """A variance with ν degrees of freedom has a relative variance of 2/ν."""
    table = output("glm", recording(300, 200, [1, -0.5]), **BARE | noise)
    variance = table.standard_error**2
    assert table.df.mean() == pytest.approx(2 * variance.mean() ** 2 / variance.var(), rel=0.25)
    assert variance.mean() == pytest.approx((table.estimate**2).mean(), rel=0.2)


def test_a_factors_contrast_is_between_the_means_of_its_conditions():
    signal = recording(204, 1)
    events = [replace(event, condition="abc"[event.trial % 3]) for event in signal.events]
    design = Design(conditions={"a": {"side": "left"}, "b": {"side": "left"}, "c": {"side": "right"}})
    facts = {"design": design, "contrasts": {"side": {"side": {"right": 1, "left": -1}}}}
    outputs = call("glm", replace(signal, events=tuple(events)), facts, **BARE).outputs
    wide = pd.pivot(outputs["estimates"], index="chromophore", columns="condition", values="estimate")
    np.testing.assert_allclose(outputs["contrasts"].estimate, wide.c - (wide.a + wide.b) / 2)
    assert set(outputs["contrasts"].n) == {len(events)}


def test_ar_irls_has_hubers_error_for_the_bisquare_fit():
    """In white noise, with a memory of one sample, the noise model drops the first sample and changes no other."""
    signal = recording(204, 1)
    signal = signal.with_data(np.random.default_rng(1).standard_t(2.5, signal.data.shape))
    design = np.column_stack([response("spm", signal.times, signal.events), np.ones(signal.samples)])[1:]
    fit = sm.RLM(signal.data[0, 0, 1:], design, sm.robust.norms.TukeyBiweight()).fit()
    weighted = design * np.sqrt(fit.weights)[:, None]
    inverse, pulls = np.linalg.inv(weighted.T @ weighted), fit.weights * fit.resid
    variance = pulls @ pulls / fit.df_resid / fit.model.M.psi_deriv(fit.sresid).mean() ** 2 * fit.weights.mean()
    excess, df = slow_excess(weighted, pulls, pulls @ pulls / fit.df_resid)
    row = output("glm", signal, noise="ar_irls", band="full", ar_max_s=0.25, **BARE).iloc[0]
    assert row.estimate == pytest.approx(fit.params[0], abs=0.01 * fit.bse[0])
    assert (row.standard_error, row.df) == pytest.approx((np.sqrt(variance * inverse[0, 0] * excess), df), rel=1e-3)
