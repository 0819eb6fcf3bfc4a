"""The options of `beer_lambert` and `glm`, and response features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.integrate import trapezoid

from kr import Refusal
from kr.simulation.physiology import Scenario, simulate
from kr.steps.first_level.hrf import response
from kr.values.recording import Event
from tests.support import call, haemoglobin, output

SCENARIO = Scenario({"1": 0.0}, long_channels=4, duration_s=400, sampling_rate=5)
NULL = haemoglobin(simulate(SCENARIO, 0))
DENSITY = output("optical_density", simulate(SCENARIO, 0))
BY = ["channel", "condition", "chromophore"]


def plus(series, signal=NULL, noise=1e-3):
    """The signal, made faint, with this series in every long channel's HbO."""
    data = noise * signal.data
    data[:4, 0] += series
    return signal.with_data(data)


def hbo(table):
    return table[table.chromophore == "hbo"]


@pytest.mark.parametrize(("table", "file"), [("prahl", "gratzer"), ("wray", "wray"), ("cope", "cope")])
@pytest.mark.parametrize("ppf", [[7, 6, 5], {"850": 5, "690 nm": 7, "781": 6}])
def test_three_wavelengths_each_with_its_factor_give_back_the_concentrations(shared, table, file, ppf):
    known = pd.read_csv(shared / f"data/extinction/{file}.csv")
    wavelengths, factors = (780, 690, 850), np.array([[6], [7], [5]])
    extinction = np.column_stack([np.interp(wavelengths, known["lambda"], known[each]) for each in ("hbo", "hbr")])
    density = np.log(10) * extinction * factors * 3.0 @ (1e-6 * NULL.data[:4])
    channels = tuple(replace(each, wavelengths=wavelengths) for each in NULL.channels[:4])
    found = output("beer_lambert", replace(DENSITY, data=density, channels=channels), ppf=ppf, extinction=table)
    np.testing.assert_allclose(found.data, NULL.data[:4], atol=1e-10)


def test_the_factor_by_age_follows_the_published_formula():
    outcome = call("beer_lambert", DENSITY, {"covariates": {"Age": 25}}, ppf="age")
    factors = [223.3 + 0.05624 * 25**0.8493 - 5.723e-7 * nm**3 + 0.001245 * nm**2 - 0.9025 * nm for nm in (760, 850)]
    assert list(outcome.notes.values()) == pytest.approx(factors)
    np.testing.assert_allclose(outcome.outputs["signal"].data, output("beer_lambert", DENSITY, ppf=factors).data, 1e-6)


@pytest.mark.parametrize(
    ("ppf", "age", "cause"),
    [
        ("age", None, "no `age`"),
        ("age", np.nan, "no `age`"),
        ("age", 0, "not an age"),
        ("age", "20-25", "not an age"),
        ([6, 6, 6], 30, "each wavelength"),
        ({"760": 6, "830": 5}, 30, "each wavelength"),
        ({"red": 6}, 30, "must be wavelengths"),
    ],
)
def test_a_factor_that_would_be_a_guess_is_refused(ppf, age, cause):
    with pytest.raises(Refusal, match=cause):
        call("beer_lambert", DENSITY, {"covariates": {"age": age}}, ppf=ppf)


def test_gamma_is_one_gamma_density():
    times = np.arange(0, 30, 0.01)
    expected = stats.gamma.pdf(times, 6) / stats.gamma.pdf(5, 6)
    np.testing.assert_allclose(response("gamma", times, [Event(0, 0, "1")]), expected, atol=1e-6)


@pytest.mark.parametrize("hrf", ["fir", "gaussian"])
def test_a_free_shape_recovers_an_unusual_response(hrf):
    def shape(lags):
        return np.exp(-0.5 * ((lags - 11) / 3) ** 2) - 0.5 * np.exp(-0.5 * ((lags - 20) / 3) ** 2)

    signal = plus(sum(shape(NULL.times - event.onset_s) for event in NULL.events), noise=0.2)
    outputs = call("glm", signal, hrf=hrf, window_s=[8, 14]).outputs
    curve = hbo(outputs["curves"]).groupby("time").estimate.mean()
    np.testing.assert_allclose(curve, shape(curve.index), atol=0.08)
    assert hbo(outputs["estimates"]).estimate.mean() == pytest.approx(shape(np.linspace(8, 14, 99)).mean(), abs=0.04)


@pytest.mark.parametrize("hrf", ["fir", "gaussian"])
def test_free_shapes_are_calibrated(hrf):
    scenario = replace(SCENARIO, long_channels=8, duration_s=300)
    table = pd.concat(output("glm", haemoglobin(simulate(scenario, seed)), hrf=hrf, noise="ar") for seed in range(60))
    assert 0.02 < (table.p < 0.05).mean() < 0.08


def test_derivatives_absorb_a_late_response():
    signal = plus(response("spm", NULL.times - 1, NULL.events))
    plain, timed, both = (
        hbo(output("glm", signal, noise="ols", drift="none", short_channels="none", derivatives=each)).mean(
            numeric_only=True
        )
        for each in ("none", "time", "time_and_width")
    )
    assert both.standard_error < timed.standard_error < plain.standard_error / 4
    assert timed.estimate == pytest.approx(plain.estimate, abs=0.01)


def test_modulators_aux_polynomials_and_short_components_agree_with_statsmodels():
    random = np.random.default_rng(0)
    events = tuple(replace(event, amplitude=random.uniform(1, 5)) for event in NULL.events)
    signal = replace(NULL, events=events, aux=1e9 + random.normal(size=(2, NULL.samples)), aux_names=("x", "y"))
    outputs = call(
        "glm", signal, noise="ols", modulators="amplitude", aux="y", drift="polynomial", short_channels="pca"
    ).outputs
    singles = np.array([response("spm", signal.times, [event]) for event in events])
    heights = np.array([event.amplitude for event in events])
    scalp = sm.PCA(signal.series[8:].T)
    components = scalp.factors[:, : np.argmax(scalp.rsquare >= 0.9)]
    design = [singles.sum(axis=0), (heights - heights.mean()) @ singles, signal.aux[1] - 1e9, *components.T]
    fitted = sm.OLS(signal.data[0, 0], np.column_stack([*design, np.vander(signal.times / 400, 4)])).fit()
    rows = pd.concat([outputs["estimates"][:1], outputs["modulation"][:1]])
    np.testing.assert_allclose(rows[["estimate", "p"]].T, [fitted.params[:2], fitted.pvalues[:2]], rtol=1e-6)
    shown = outputs["design"].query("term == '1'")
    np.testing.assert_allclose(shown.estimate, np.interp(shown.time, signal.times, design[0]), atol=0.01)


def test_a_constant_modulator_is_not_estimable_and_a_missing_value_is_recorded():
    events = tuple(replace(e, columns={"rt": None if e.trial == 2 else e.trial % 3}) for e in NULL.events)
    outcome = call("glm", replace(NULL, events=events), noise="ar", modulators=["amplitude", "rt"])
    slopes = outcome.outputs["modulation"].set_index("term")
    assert slopes.estimate["amplitude"].isna().all() and slopes.estimate["rt"].notna().all()
    assert set(slopes.n["rt"]) == {len(events) - 1} and [e.keys["trial"] for e in outcome.exclusions] == [2]


@pytest.mark.parametrize("hrf", ["spm", "fir"])
def test_a_near_duplicate_condition_gives_no_number(hrf):
    twins = tuple(replace(event, condition="twin", onset_s=event.onset_s + 0.02) for event in NULL.events)
    outcome = call("glm", replace(NULL, events=NULL.events + twins), noise="ar", hrf=hrf)
    assert outcome.outputs["estimates"].estimate.isna().all() and "hard to tell" in outcome.warnings[0]


def test_a_trial_that_has_barely_begun_gives_no_number():
    table = output("glm", replace(NULL, events=(*NULL.events, Event(398, 10, "2", condition="last"))), noise="ar")
    assert (table.estimate.isna() == (table.condition == "last")).all()


@pytest.mark.parametrize("noise", ["ar", "ar_irls"])
def test_a_regressor_within_the_noise_models_start_spoils_nothing(noise):
    early = Event(-27, 10, "1", condition="1").excluded()
    table, clean = (
        output("glm", replace(NULL, events=NULL.events + e), noise=noise, band="full", hrf="fir")
        for e in [(early,), ()]
    )
    np.testing.assert_allclose(table.estimate, clean.estimate, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"hrf": "fir", "derivatives": "time"}, "no derivatives"),
        ({"window_s": [5, 10]}, "needs gaussian or fir"),
        ({"hrf": "fir", "window_s": [5, 50]}, "that are modelled"),
        ({"aux": "belt"}, "no aux signal 'belt'"),
        ({"modulators": "amplitud"}, "Did you mean 'amplitude'"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(options, cause):
    with pytest.raises(Refusal, match=cause):
        call("glm", NULL, **options)


def test_features_of_curves_agree_with_scipy():
    curves = output("block_average", NULL)
    found = output("response_features", curves, by=BY, start_s=3, end_s=12, peak="expected")
    for keys, own in curves.query("3 <= time <= 12").groupby(BY):
        top = own.estimate.idxmax() if keys[2] == "hbo" else own.estimate.idxmin()
        slope, area = stats.linregress(own.time, own.estimate).slope, trapezoid(own.estimate, own.time)
        rows = found[(found[BY] == list(keys)).all(axis=1)]
        np.testing.assert_allclose(rows.estimate, [own.estimate.mean(), own.estimate[top], own.time[top], slope, area])
        assert rows.unit.tolist() == ["µM", "µM", "s", "µM/s", "µM·s"]
    with pytest.raises(Refusal, match="window passes"):
        call("response_features", curves, by=BY, end_s=30)


def test_each_trial_has_its_own_peak_and_latency():
    bumps = [(-1) ** e.trial * e.trial * np.exp(-((NULL.times - e.onset_s - 7) ** 2) / 4) for e in NULL.events]
    found = hbo(output("trial_features", plus(sum(bumps)), measures=["peak", "latency"])).set_index("term")
    trials = found.trial["peak"]
    np.testing.assert_allclose(found.estimate["peak"], (-1) ** trials * trials, rtol=0.01)
    np.testing.assert_allclose(found.estimate["latency"], 7, atol=0.21)
