import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

from kr import Refusal
from kr.readers.recordings import read_recording
from kr.values.recording import Montage
from tests.readers.dialects import RECORDING
from tests.support import FIRST_LEVEL, analysis, haemoglobin, kr, need, read


def validator_errors(folder):
    program = shutil.which("bids-validator-deno", path=os.pathsep.join([str(Path(sys.executable).parent), os.defpath]))
    need(program, "bids-validator-deno")
    quiet = os.environ | {"DENO_NO_UPDATE_CHECK": "1"}
    done = subprocess.run([program, str(folder), "--json"], capture_output=True, env=quiet, timeout=120)
    issues = json.loads(done.stdout)["issues"]["issues"]
    return [(issue["code"], issue.get("location")) for issue in issues if issue["severity"] == "error"]


def read_back(signal):
    """As kr reads it from a BIDS folder."""
    stem = str(signal).removesuffix("nirs.snirf")
    suffixes = {"events": "events.tsv", "channels": "channels.tsv", "settings": "nirs.json"}
    files = {role: [Path(stem + suffix)] for role, suffix in suffixes.items()}
    files |= {role: sorted(signal.parent.glob(f"*_{role}.*"))[:1] for role in ("optodes", "coordsystem")}
    return read_recording(files | {"signal": [signal]}, {})


def test_a_derivative_holds_the_last_signal_and_every_table(simulated, project):
    project.run(analysis(FIRST_LEVEL), simulated)
    shutil.rmtree(project.store.root / "cache")
    assert kr("export", "out", "--derivatives").returncode == 0
    assert json.loads(Path("out/dataset_description.json").read_text())["DatasetType"] == "derivative"
    assert len(list(Path("out").rglob("*.snirf"))) == 12
    stem = "out/sub-p2/ses-b/nirs/sub-p2_ses-b_task-small"
    raw = mne.io.read_raw_snirf(f"{stem}_nirs.snirf", verbose="error")
    names = pd.read_csv(f"{stem}_channels.tsv", sep="\t").name.tolist()
    np.testing.assert_allclose(
        1e6 * raw.get_data(names), haemoglobin(read(simulated.parent / "p2/b.snirf")).series, atol=1e-12
    )
    assert set(pd.read_csv(f"{stem}_events.tsv", sep="\t").trial_type) == {"left", "right"}
    table = pd.read_csv(next(Path("out/tables").glob("*betas_estimates.tsv")), sep="\t")
    np.testing.assert_allclose(table.estimate, project.results("betas").estimate, rtol=1e-12)
    with pytest.raises(Refusal, match="not an empty folder"):
        project.export("out", derivatives=True)


def test_the_tapping_derivative_is_valid_and_both_kr_and_mne_read_it_back(shared, project):
    study = shared / "data/tapping/study.yaml"
    project.run(analysis({"od": {"use": "optical_density"}, "hb": {"use": "beer_lambert"}}), study)
    project.export("out", derivatives=True)
    assert validator_errors("out") == []
    signals = sorted(Path("out").rglob("*.snirf"))
    originals = sorted(path for path in study.parent.glob("*/*.nirs") if path.parent.name != "homer2")
    assert len(signals) == len(originals) == 6
    for signal, original in zip(signals, originals, strict=True):
        expected, ours = haemoglobin(read(original)), read_back(signal)
        assert not ours.doubts and ours.names == expected.names
        np.testing.assert_allclose(ours.series, expected.series, atol=1e-9)
        np.testing.assert_allclose(ours.distances_mm(), expected.distances_mm())
        onsets = [event.onset_s for event in expected.events]
        assert [event.onset_s for event in ours.events] == pytest.approx(onsets)
        theirs = mne.io.read_raw_snirf(signal, verbose="error")
        names = [f"{name} {chromophore}" for name in expected.names for chromophore in ("hbo", "hbr")]
        np.testing.assert_allclose(1e6 * theirs.get_data(names), expected.series, atol=1e-9)
        np.testing.assert_allclose(theirs.annotations.onset, onsets)
        assert list(theirs.annotations.description) == [event.marker for event in ours.events]
    added = project.add("out")
    assert (added.participants, added.recordings, added.warnings) == (3, 6, [])


def test_a_derivative_keeps_what_the_raw_files_said_and_stays_valid(project):
    channels = tuple(replace(c, wavelengths=(757.0, 853.0), nominal=(760.0, 850.0)) for c in RECORDING.channels)
    recording = replace(RECORDING, channels=channels, montage=Montage(landmarks={"Nz": (0.0, 90.0, 0.0)}))
    for person in ("a", "b"):
        replace(recording, data=recording.data + (person == "b")).save(Path(f"{person}_first.snirf"), person)
    rows = ["onset,duration,trial_type,hand,stim_file", "20,n/a,tap,left,x.png", "40,2,BAD_cough,,", "60,5,tap,right,"]
    Path("events.csv").write_text("\n".join(rows))
    Path("people.csv").write_text("participant,age,group,shoe\na,30,old,40\nb,20,young,41\n")
    Path("study.yaml").write_text(
        'study: s\nrecordings: "{participant}_{run}.snirf"\nevents: events.csv\nparticipants: people.csv\n'
        "factors: {group: {varies: between}}\ncorrections: {distance_mm: 28}"
    )
    steps = {
        "od": {"use": "optical_density"},
        "hb": {"use": "beer_lambert", "ppf": "age"},
        "slow": {"use": "band_pass", "from": "od"},
    }
    project.run(analysis(steps), "study.yaml")
    project.export("out", derivatives=True)
    assert validator_errors("out") == []
    stem = "out/sub-a/nirs/sub-a_task-s_acq-firstslow"
    table = pd.read_csv(f"{stem}_channels.tsv", sep="\t")
    assert set(zip(table.wavelength_nominal, table.wavelength_actual, strict=True)) == {(760, 757), (850, 853)}
    again = read_back(Path(f"{stem}_nirs.snirf"))
    assert [(event.columns["hand"], event.has_duration) for event in again.events] == [("left", False), ("right", True)]
    assert [(span.start_s, span.stop_s) for span in again.bad_spans] == [(40, 42)]
    assert set(again.distances_mm()) == {28} and again.montage.landmarks == {"Nz": (0, 90, 0)}
    people = pd.read_csv("out/participants.tsv", sep="\t")
    assert people.to_dict("list") == {"participant_id": ["sub-a", "sub-b"], "age": [30, 20], "group": ["old", "young"]}
