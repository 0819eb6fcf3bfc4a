"""Bad spans come from every source, are recorded, and spoil nothing outside themselves."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kr.engine.signals import fingerprint
from kr.errors import Refusal
from kr.hypotheses.frozen import _of_study_key
from kr.readers.recordings import read_file, read_recording
from kr.steps.signal.coupling import scalp_coupling, windowed_coupling
from kr.steps.signal.filtering import band_pass
from kr.steps.signal.intake import label_recording, whole_exclusions
from kr.steps.signal.optical_density import optical_density
from kr.steps.signal.quality import signal_to_noise
from kr.steps.signal.spline import spline
from kr.steps.signal.targeted_pca import targeted_pca
from kr.steps.signal.tddr import tddr
from kr.steps.signal.timing import crop, resample
from kr.steps.signal.wavelet import wavelet
from kr.values.recording import BadSpan
from tests.readers import devices
from tests.readers.devices import ONSETS, TIMES

MOTION = {"threshold": 13.5, "relative_to": "sd", "max_change": None, "motion_s": 0.5, "margin_s": 1.0}


def entered(recording, exclude=()):
    return label_recording(recording, attributes={"participant": "p1"}, conditions={}, exclude=list(exclude))


def ends(recording):
    return [(span.start_s, span.stop_s, span.channel) for span in recording.bad_spans]


def test_each_kind_of_file_gives_its_bad_spans():
    bad = (TIMES >= 40) & (TIMES <= 44)
    recordings = [
        read_file(devices.homer(tIncMan=1 - bad), {}),
        read_file(devices.hitachi(removed=bad), {}),
        read_file(devices.snirf({"stim2/name": "BAD_motion", "stim2/data": [[40, 4, 1]]}), {}),
    ]
    rows = [(onset, 5, "tap", 1) for onset in ONSETS] + [(40, 4, "BAD_motion", 9)]
    table = devices.text("events.tsv", ["onset\tduration\ttrial_type\tvalue"], rows)
    for signal, corrections in ((Path("a.snirf"), {}), (Path("a.nirs"), {"marker_column": "value"})):
        recordings.append(read_recording({"signal": [signal], "events": [table]}, corrections))
    for recording in recordings:
        assert ends(recording) == [(40, 44, None)] and [event.onset_s for event in recording.events] == ONSETS
        (exclusion,) = entered(recording).exclusions
        assert (exclusion.what, exclusion.keys, exclusion.rule) == ("span", {"from_s": 40, "to_s": 44}, "file")


def test_conditions_that_only_start_with_bad_stay_conditions_and_an_untimed_event_is_excluded():
    rows = [(20, 5, "bad"), (60, 5, "badminton"), (100, 5, "BADGE"), ("n/a", 5, "bad")]
    table = devices.text("events.tsv", ["onset\tduration\ttrial_type"], rows)
    recording = read_recording({"signal": [devices.snirf()], "events": [table]}, {})
    assert len(recording.events) == 3 and not recording.bad_spans
    assert [exclusion.rule for exclusion in entered(recording).exclusions] == ["no_onset"]


def test_a_rule_with_times_excludes_only_a_span():
    rules = [
        {"where": {"participant": ["p1"]}, "to_s": 10.0, "reason": "Settling."},
        {"where": {"channel": ["S1_D2"]}, "from_s": 200.0, "reason": "It slipped."},
        {"where": {"channel": ["S2_D2"]}, "from_s": 0.0, "reason": "It never held."},
        {"where": {"participant": ["p2"]}, "from_s": 50.0, "reason": "Another person."},
    ]
    signal = entered(read_file(devices.snirf(), {}), rules).outputs["signal"]
    assert ends(signal) == [(0, 10, None), (200, 219.5, "S1_D2")] and signal.names == ["S1_D1", "S1_D2", "S2_D1"]
    assert not whole_exclusions({"participant": "p1"}, rules) and signal.conditions == ["tap"]


def test_spans_follow_a_crop_and_a_resampling():
    spans = (BadSpan(2, 4, "early"), BadSpan(8, 15, "cut"), BadSpan(50.5, 51, "brief"))
    signal = replace(read_file(devices.snirf(), {}), bad_spans=spans)
    cropped = crop(signal, start_s=10, end_s=None, around_trials_s=None).outputs["signal"]
    assert ends(cropped) == [(0, 5, None), (40.5, 41, None)]
    slow = resample(cropped, rate_hz=0.25)
    assert slow.times[~slow.usable()[0]].tolist() == [0, 4, 40]
    assert "bad spans" in fingerprint(cropped) and "bad" not in fingerprint(replace(cropped, bad_spans=()))


@pytest.fixture(scope="module")
def real(shared):
    return read_file(shared / "data/noise/subject4_day2.nirs", {})


def processed(recording):
    light = entered(recording).outputs["signal"]
    outcome = optical_density(light, max_invalid=0.05)
    density = outcome.outputs["signal"]
    cardiac = {"threshold": -1, "low_hz": 0.5, "high_hz": 2.5}
    return {
        "ratio": signal_to_noise(light, threshold=0).outputs["quality"],
        "coupling": scalp_coupling(density, glitches="checked", **cardiac).outputs["quality"],
        "windows": windowed_coupling(density, min_peak_power=0, window_s=5, min_share=0, **cardiac).outputs["quality"],
    }, {
        "density": density,
        "filter": band_pass(density, low_hz=0.02, high_hz=0.5, order=3, design="butterworth"),
        "tddr": tddr(density),
        "wavelet": wavelet(density, iqr=1.5, wavelet="db2", down_to_hz=0.2),
        "spline": spline(density, smoothing=0.99, **MOTION).outputs["signal"],
        "pca": targeted_pca(density, variance=0.97, passes=2, channel_share=0.1, **MOTION).outputs["signal"],
    }


@pytest.mark.parametrize("garbage", [np.nan, 0.0, 1e6])
def test_garbage_in_a_bad_span_changes_nothing(real, garbage):
    spans = (BadSpan(0, 20, "start"), BadSpan(60, 90, "middle"), BadSpan(100, 120, "one", channel=real.names[3]))
    clean = replace(real, bad_spans=spans)
    noise = np.random.default_rng(0).normal(size=real.data.shape) * garbage
    spoilt = clean.with_data(np.where(clean.usable()[:, None], clean.data, noise))
    (tables, signals), (spoilt_tables, spoilt_signals) = processed(clean), processed(spoilt)
    for name, table in tables.items():
        np.testing.assert_array_equal(spoilt_tables[name]["estimate"], table["estimate"])
    for name, signal in signals.items():
        assert signal.names == real.names and np.isfinite(signal.data).all()
        np.testing.assert_array_equal(spoilt_signals[name].data, signal.data)


def test_a_long_bad_span_does_not_bias_what_steps_learn(real):
    """The answer is that of the recording cut short where the span starts."""
    kept = real.samples * 2 // 5
    marked = replace(real, bad_spans=(BadSpan(kept / real.sampling_rate, np.inf, "end"),))
    short = replace(real, data=real.data[..., :kept], aux=real.aux[:, :kept])
    (tables, signals), (short_tables, short_signals) = processed(marked), processed(short)
    for name, table in tables.items():
        np.testing.assert_allclose(table["estimate"], short_tables[name]["estimate"], rtol=1e-7)
    for name in set(signals) - {"filter"}:
        np.testing.assert_allclose(signals[name].data[..., :kept], short_signals[name].data, atol=1e-9)


def test_a_run_records_its_spans_and_a_registration_freezes_them(project):
    Path("p1").mkdir()
    devices.snirf({"stim2/name": "BAD_motion", "stim2/data": [[40, 4, 1]]}, name="p1/a.snirf")
    study = (
        "study: spans\nrecordings: '{participant}/a.snirf'\nexclude:\n- {where: {participant: p1}, reason: A cough., "
    )
    Path("analysis.yaml").write_text("analysis: light\nsteps:\n  od: {use: optical_density}\n")
    Path("study.yaml").write_text(study + "from_s: 90, to_s: 80}\n")
    with pytest.raises(Refusal, match="to_s must come after"):
        project.run("analysis.yaml", "study.yaml")
    Path("study.yaml").write_text(study + "from_s: 80, to_s: 90}\n")
    run = project.run("analysis.yaml", "study.yaml")
    rows = project.exclusions()[["excluded", "from_s", "to_s", "rule"]].to_numpy().tolist()
    assert rows == [["span", 40, 44, "file"], ["span", 80, 90, "study"]]
    assert "from 80 to 90 s" in run.methods(full=True) and run.reproduce().verdict == "identical"

    rule = {"where": {"participant": ["p1"]}, "reason": "A cough."}
    frozen = {_of_study_key("exclude", [rule | times])["exclude"].value for times in ({}, {"to_s": 9.0}, {"to_s": 8.0})}
    assert len(frozen) == 3
