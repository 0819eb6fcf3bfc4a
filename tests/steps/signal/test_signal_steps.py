from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mne.preprocessing import nirs

from kr import Refusal
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.values.recording import Event
from tests.support import call, haemoglobin, labelled, output, read

mne.set_log_level("ERROR")
SHORT = simulate(Scenario(long_channels=3, short_channels=1, duration_s=120), 0)


@pytest.fixture(params=["simulated", "real"])
def pair(request):
    """One recording, as kr and as MNE read it from SNIRF."""
    source = simulate(Scenario(duration_s=200, motions_per_minute=3, uncoupled=(2,)), 1)
    if request.param == "real":
        source = read(request.getfixturevalue("shared") / "data/tapping/subj2/20130904_FingerTapping.nirs")
    # MNE takes the magnitude of a negative intensity, where kr interpolates.
    write_snirf(source.without(set(np.array(source.names)[source.data.min(axis=(1, 2)) <= 0])), Path("one.snirf"), "x")
    ours, theirs = read("one.snirf"), mne.io.read_raw_snirf("one.snirf", preload=True)
    # MNE names and orders channels by index, so they are matched by their samples.
    names = {series.tobytes(): name for series, name in zip(theirs.get_data(), theirs.ch_names, strict=True)}
    return ours, theirs.reorder_channels([names[series.tobytes()] for series in ours.series])


def test_density_tddr_and_beer_lambert_agree_with_mne(pair):
    ours, theirs = output("optical_density", pair[0]), nirs.optical_density(pair[1])
    np.testing.assert_allclose(ours.series, theirs.get_data(), atol=1e-12)
    ours, theirs = output("tddr", ours), nirs.tddr(theirs)
    np.testing.assert_allclose(ours.series, theirs.get_data(), atol=1e-6 * np.abs(ours.series).max())
    ours, theirs = output("beer_lambert", ours), nirs.beer_lambert_law(theirs, ppf=6)
    gaps = np.abs(ours.series - 1e6 * theirs.get_data()).max(axis=1)
    assert (gaps < 2e-4 * np.abs(ours.series).max(axis=1)).all()


def test_scalp_coupling_agrees_with_mne_and_records_what_it_excludes(pair):
    outcome = call("scalp_coupling", output("optical_density", pair[0]), threshold=0.8, glitches="counted")
    quality = outcome.outputs["quality"]
    np.testing.assert_allclose(
        quality.estimate, nirs.scalp_coupling_index(nirs.optical_density(pair[1]))[::2], atol=0.005
    )
    poor = quality[quality.estimate < 0.8]
    assert len(poor) and [(e.keys["channel"], e.observed) for e in outcome.exclusions] == list(
        zip(poor.channel, poor.estimate, strict=True)
    )
    assert not set(poor.channel) & set(outcome.outputs["signal"].names)


@pytest.mark.parametrize("rate", [0.9, 2, 50, 250])
def test_tddr_agrees_with_mne_at_any_rate(rate):
    from mne.preprocessing.nirs._tddr import _TDDR

    data = np.random.default_rng(0).standard_t(2, (1, 2, 3001)).cumsum(axis=2)
    signal = replace(SHORT, data=data, channels=SHORT.channels[:1], sampling_rate=rate)
    np.testing.assert_allclose(output("tddr", signal).series, _TDDR(data[0].T, rate).T, atol=1e-4)


def test_a_band_above_nyquist_is_refused():
    with pytest.raises(Refusal, match="cardiac band"):
        call("scalp_coupling", replace(SHORT, sampling_rate=2.0))


@given(st.sampled_from([0.0, -1.0, np.nan, np.inf]), st.integers(0, SHORT.samples - 1))
def test_one_bad_sample_spoils_nothing_else(bad, index):
    data = SHORT.data.copy()
    data[1, 0, index] = bad
    outcome, clean = call("optical_density", SHORT.with_data(data)), output("optical_density", SHORT).data
    np.testing.assert_allclose(
        np.delete(outcome.outputs["signal"].data, index, 2), np.delete(clean, index, 2), atol=1e-4
    )
    assert outcome.repairs == ["S2_D2: 1 missing, zero, negative, saturated or frozen samples were interpolated."]


def test_dead_and_flat_channels_are_excluded():
    data = SHORT.data.copy()
    data[0, 0, 100:], data[1, 1] = 0, 0.5
    outcome = call("optical_density", SHORT.with_data(data))
    assert [(e.keys["channel"], e.rule) for e in outcome.exclusions] == [
        ("S1_D1", "invalid_samples"),
        ("S2_D2", "flat"),
    ]
    assert outcome.outputs["signal"].names == SHORT.names[2:]


@pytest.mark.parametrize(("frequency", "gain"), [(0.002, 0), (0.02, 0.5), (0.1, 1), (0.4, 0.5), (1.5, 0)])
def test_band_pass_has_a_butterworth_gain_and_no_delay(frequency, gain):
    wave = np.sin(2 * np.pi * frequency * np.arange(20_000) / SHORT.sampling_rate)
    filtered = output("band_pass", SHORT.with_data(np.tile(wave, (4, 2, 1))), low_hz=0.02, high_hz=0.4)
    np.testing.assert_allclose(filtered.data[0, 0, 5000:-5000], gain * wave[5000:-5000], atol=1e-3)


def test_block_average_agrees_with_mne_epochs():
    signal = haemoglobin(simulate(Scenario(effects={"1": 1.0}, sampling_rate=5, duration_s=300), 2))
    signal = labelled(replace(signal, events=(*signal.events, Event(295, 10, "1"))))
    outcome = call("block_average", signal, start_s=-2, end_s=20, overlap="ignore", short_channels="none")
    raw = mne.io.RawArray(signal.series[:16], mne.create_info(16, 5, "hbo"))
    onsets = [[round(event.onset_s * 5), 0, 1] for event in signal.events]
    evoked = mne.Epochs(raw, np.array(onsets), tmin=-2, tmax=20, baseline=(None, -0.2)).average()
    curves = outcome.outputs["curves"]
    np.testing.assert_allclose(curves.estimate, evoked.data.ravel(), atol=1e-12)
    assert set(curves.n) == {evoked.nave}
    assert [e.keys["trial"] for e in outcome.exclusions] == [len(signal.events)]


def test_edges_are_not_averaged_into_regions_by_one_end():
    edges = pd.DataFrame({"channel": ["S1_D1"], "channel_2": ["S2_D2"], "estimate": [0.5]})
    with pytest.raises(Refusal, match="between: regions"):
        call("region_average", edges)
