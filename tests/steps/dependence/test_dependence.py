import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import signal as filters
from scipy import stats
from sklearn.metrics import mutual_info_score
from statsmodels.tsa.stattools import grangercausalitytests

from kr import Recording, Refusal
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.steps.dependence import measures as dependence
from kr.values.recording import Channel
from tests.support import analysis, call, haemoglobin, output

RATE = 5.0


def recording(series):
    """HbO is `series`, and HbR the same backwards."""
    channels = tuple(Channel(f"c{n}", "s", "d", (), distance_mm=30) for n in range(len(series)))
    return Recording(np.stack([series, series[:, ::-1]], axis=1), "haemoglobin", RATE, channels)


def sluggish(seed, count, samples=2000):
    return filters.lfilter([1], [1, -1.3, 0.36], np.random.default_rng(seed).normal(size=(count, samples)))


def hbo(name, series, **given):
    """In the full band, where each measure is the textbook's. tests/validity/test_networks.py has the slow band."""
    return (
        output(name, recording(series), **{"band": "full"} | given)
        .query("chromophore == 'hbo'")
        .set_index(["channel", "channel_2"])
    )


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *(
            ("connectivity", {"method": m, "surrogates": 39})
            for m in ("correlation", "coherence", "mutual_information", "partial_correlation")
        ),
        *(("connectivity", {"method": m, "surrogates": 39, "window_s": 3}) for m in ("sttc", "directional_sttc")),
        ("connectivity", {"method": "conditional_sttc", "given": "c0", "surrogates": 39, "window_s": 3}),
        ("connectivity", {"prewhiten": False, "surrogates": 39}),
        ("granger", {}),
        ("granger", {"conditional": True}),
    ],
    ids=str,
)
def test_independent_autocorrelated_series_give_about_five_percent_false_edges(name, given):
    p = pd.concat(hbo(name, sluggish(seed, 24), **given).p for seed in range(4))
    assert 0.025 < (p <= 0.05).mean() < 0.075


def test_a_planted_direction_and_lag_are_found_and_conditioning_removes_a_relay():
    a, b, c = np.random.default_rng(0).normal(size=(3, 4000))
    b = 0.7 * b + np.roll(a, 3)
    c = 0.7 * c + np.roll(b, 2)
    series = filters.lfilter([1], [1, -0.7], [a, b, c])
    pairwise, conditional = hbo("granger", series), hbo("granger", series, conditional=True)
    assert set(pairwise[pairwise.p < 0.001].index) == {("c0", "c1"), ("c1", "c2"), ("c0", "c2")}
    assert set(conditional[conditional.p < 0.001].index) == {("c0", "c1"), ("c1", "c2")}
    assert (
        pairwise.lag_s["c0", "c1"] == conditional.lag_s["c0", "c1"] == 3 / RATE
        and pairwise.lag_s["c0", "c2"] == 5 / RATE
    )
    tiled = hbo("connectivity", np.array([a, b, c]), method="directional_sttc")
    assert tiled.p["c0", "c1"] == 0.005 and tiled.p["c1", "c0"] > 0.05
    driven = np.array([a, b, 0.7 * np.random.default_rng(1).normal(size=4000) + np.roll(a, 5)])
    assert hbo("connectivity", driven, method="directional_sttc").p["c1", "c2"] == 0.005
    assert hbo("connectivity", driven, method="conditional_sttc", given="c0").p["c1", "c2"] > 0.05


@pytest.mark.parametrize("low_passed", [False, True])
def test_granger_agrees_with_statsmodels(low_passed):
    series = sluggish(1, 3)
    series[1] += 0.1 * np.roll(series[0], 2)
    if low_passed:
        series = filters.filtfilt(*filters.butter(3, 0.3, fs=RATE), series)
    with warnings.catch_warnings(action="ignore"):
        expected = grangercausalitytests(series[[1, 0]].T, [8])[8][0]["ssr_ftest"]
    np.testing.assert_allclose(
        hbo("granger", series, order=8).loc[("c0", "c1"), ["statistic", "p", "df2", "df"]].tolist(), expected, rtol=1e-5
    )
    lags = sm.tsa.lagmat(series.T, 8, trim="both")
    full, without = (
        sm.OLS(series[1, 8:], sm.add_constant(each)).fit() for each in (lags, np.delete(lags, np.s_[::3], axis=1))
    )
    assert hbo("granger", series, order=8, conditional=True).statistic["c0", "c1"] == pytest.approx(
        full.compare_f_test(without)[0], rel=1e-5
    )


def test_grangers_order_is_that_of_least_bic():
    series = sluggish(2, 2)
    series[1] += 0.2 * np.roll(series[0], 6)
    lags = sm.tsa.lagmat(series.T, 20, trim="both")
    bics = [sm.OLS(series[1, 20:], sm.add_constant(lags[:, : 2 * order])).fit().bic for order in range(1, 21)]
    assert hbo("granger", series).df["c0", "c1"] == np.argmin(bics) + 1 > 5


def test_coherence_and_phase_agree_with_scipy():
    series = sluggish(3, 2)
    series[1] += 3 * np.roll(series[0], 4)
    found = hbo("connectivity", series, method="coherence", surrogates=0).iloc[0]
    frequencies, expected = filters.coherence(*series, fs=RATE, nperseg=300)
    band = (frequencies >= 0.01) & (frequencies <= 0.08)
    cross = filters.csd(*series, fs=RATE, nperseg=300)[1]
    assert found.estimate == pytest.approx(expected[band].mean())
    assert (
        found.phase == pytest.approx(np.angle((cross / abs(cross) * np.sqrt(expected))[band].sum())) and found.phase < 0
    )


def test_correlation_information_and_ks_agree_with_their_libraries():
    series = sluggish(4, 2) + sluggish(5, 1)
    assert hbo("connectivity", series, prewhiten=False).estimate.item() == pytest.approx(np.corrcoef(series)[0, 1])
    expected = mutual_info_score(*(pd.qcut(each, 4, labels=False) for each in series)) / np.log(2)
    assert hbo("connectivity", series, method="mutual_information", prewhiten=False).estimate.item() == pytest.approx(
        expected
    )
    signals = (recording(sluggish(6, 20) + weight * sluggish(7, 1)) for weight in (1, 0))
    tied, free = (call("connectivity", signal, band="full").outputs["null"].estimate[0] for signal in signals)
    assert tied == 1 and free < 0.1


def test_sttc_agrees_with_elephant():
    """The figures are Elephant 1.2.1's for these events, at 1 s a sample."""
    events = np.zeros((2, 200), dtype=bool)
    events[0, [1, 20, 24, 90, 150, 198]], events[1, [22, 60, 93, 94, 140, 197]] = True, True
    assert [dependence.tiling(events, reach, False)(events)[0, 1] for reach in (3, 10)] == pytest.approx(
        [0.47563709416241595, 0.6150702549585176]
    )


def test_a_shared_task_and_scalp_are_removed():
    signal = haemoglobin(simulate(Scenario({"1": 3.0}), 0))
    raw, clean = (
        output("connectivity", signal, prewhiten=False, surrogates=0, remove_task=on).query("chromophore == 'hbo'")
        for on in (False, True)
    )
    assert raw.estimate.mean() > 0.8 > clean.estimate.mean() + 0.3


def test_a_dyad_is_aligned_on_its_marker_and_traced_to_both_files(project):
    shared = simulate(Scenario(long_channels=2, short_channels=0, sampling_rate=RATE, duration_s=300), 0)
    late = tuple(replace(event, onset_s=event.onset_s - 7) for event in shared.events)
    noise = 1 + 0.001 * np.random.default_rng(0).normal(size=shared.data.shape)
    write_snirf(shared, Path("d1_a.snirf"), "a")
    write_snirf(replace(shared, data=(shared.data * noise)[..., 35:], events=late), Path("d1_b.snirf"), "b")
    Path("study.yaml").write_text('study: s\nrecordings: "{dyad}_{participant}.snirf"')
    steps = {
        "od": {"use": "optical_density"},
        "hb": {"use": "beer_lambert"},
        "tie": {"use": "connectivity", "between": "dyad"},
    }
    project.run(analysis(steps), "study.yaml")
    edges = project.results("tie").query("chromophore == 'hbo'")
    assert len(edges) == 4 and set(edges.participant + edges.participant_2 + edges.inference_level) == {"abassociation"}
    assert (edges[edges.channel == edges.channel_2].estimate > 0.7).all()
    assert project.why("tie/0").query("kind == 'file'").name.tolist() == ["d1_a.snirf", "d1_b.snirf"]
    assert project.run(analysis(steps), "study.yaml").cached == 7


def test_the_ready_analysis_runs_and_biased_edges_are_not_tested_against_zero(shared, project):
    study = shared / "data/tapping/study.yaml"
    project.run("connectivity", study)
    assert project.results("edges").query("chromophore == 'hbo'").estimate.median() > 0
    steps = {
        "od": "optical_density",
        "hb": "beer_lambert",
        "edges": "connectivity",
        "people": "average",
        "group": "one_sample_t",
    }
    with pytest.raises(Refusal, match="above 0 even between independent series"):
        project.run(analysis({name: {"use": use} for name, use in steps.items()}), study)


def test_entropy_and_divergence():
    table = pd.DataFrame({"participant": range(12), "g": [*"x" * 8, *"y" * 4], "kind": [*"aaaabbcc", *"abbc"]})
    assert output("entropy", table[:8], value="kind").estimate.item() == 1.5
    found = output("kl_divergence", table, value="kind", factor="g", levels=["x", "y"], prior=0)
    assert found.estimate.item() == pytest.approx(0.25) == stats.entropy([2, 1, 1], [1, 2, 1], base=2)
