"""Real files of every format, beside MNE where it reads them rightly."""

import json
import shutil
from collections import Counter
from pathlib import Path

import h5py
import mne
import numpy as np
import pytest
from scipy.io import loadmat

from kr import Recording, Refusal
from kr.readers.formats import files_of, recordings_in
from kr.readers.identity import identifying_fields
from kr.readers.recordings import read_file, read_recording
from tests.support import FIRST_LEVEL, analysis, haemoglobin, kr, read

HITACHI = "hitachi/sample_MES_Probe1.csv"
AURORA = "nirx/nirsport_v2/aurora_2021_9_6"
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:mne")


@pytest.fixture
def formats(shared):
    return shared / "data/formats"


def assert_agree(ours, theirs, seconds=1e-5):
    assert sorted(ours.names) == sorted(theirs.names)
    order = [theirs.names.index(name) for name in ours.names]
    np.testing.assert_allclose(ours.data, theirs.data[order], rtol=1e-6)
    np.testing.assert_allclose(ours.distances_mm(), theirs.distances_mm()[order], rtol=1e-5)
    assert ours.sampling_rate == pytest.approx(theirs.sampling_rate) and ours.wavelengths == theirs.wavelengths
    np.testing.assert_allclose([e.onset_s for e in ours.events], [e.onset_s for e in theirs.events], atol=seconds)
    assert [float(e.marker) for e in ours.events] == [float(e.marker) for e in theirs.events]


def test_every_recording_is_read_under_any_name(formats):
    paths = recordings_in(formats)
    assert len(paths) == 37
    for path in paths:
        if path.name == "minimum_example.snirf":
            with pytest.raises(Refusal, match="holds no data"):
                read(path)
        else:
            moved = {role: [Path(shutil.copyfile(each, f"file{n}"))] for n, (role, each) in enumerate(files_of(path))}
            assert np.isfinite(read_recording(moved, {}).data).mean() > 0.9, path


def test_nirx_folders_agree_with_mne(formats):
    headers = sorted(formats.glob("nirx/**/*.hdr"))
    assert len(headers) == 11
    for header in headers:
        theirs = mne.io.read_raw_nirx(header, saturated="nan", encoding="latin-1", verbose="error")
        assert_agree(read_file(header, {}), Recording.from_mne(theirs))


def test_one_recording_in_three_formats_is_one_signal(formats):
    snirf = read_file(formats / AURORA, {})
    for ending in (".nirs", "_config.hdr"):  # these two round each onset down to a sample
        assert_agree(read_file(formats / AURORA / f"2022-05-23_004{ending}", {}), snirf, 1 / snirf.sampling_rate)
    assert [path.suffix for path in recordings_in(formats / AURORA)] == [".snirf"]


@pytest.mark.parametrize("name", ["GowerLabs/lumomat-1-1-0", "FieldTrip/220307_opticaldensity", "Kernel/*/*/hb"])
def test_snirf_with_its_own_labels_has_mnes_samples_and_distances(formats, name):
    (path,) = formats.glob(f"snirf/{name}.snirf")
    ours = read(path, haemoglobin_unit="M")
    theirs = Recording.from_mne(mne.io.read_raw_snirf(path, verbose="error"))
    np.testing.assert_allclose(ours.data, theirs.data, rtol=1e-6)
    np.testing.assert_allclose(ours.distances_mm(), theirs.distances_mm(), rtol=1e-5)


def test_inspect_counts_repeated_stimuli_once(formats):
    found = json.loads(kr("inspect", formats / "snirf/Homer3/neuro_run02.snirf", "--format", "json").stdout)
    assert found["events"] == {"1": 5, "2": 3} and found["wavelengths"] == [690, 830] and found["samples"] == 7450
    assert len(found["channels"]) == len(found["distances_mm"]) == 9
    assert any("repeats" in each for each in found["repairs"]) and "length_unit: cm" in found["doubts"][0]


def test_matlab_7_3_gives_what_the_old_format_does(formats):
    old = loadmat(path := formats / "homer/Simple_Probe.nirs", simplify_cells=True)
    with h5py.File("new.nirs", "w", userblock_size=512) as file:

        def put(name, value):
            text = isinstance(value, str)
            file[name] = np.atleast_2d(np.array([*map(ord, value)], "u2") if text else np.array(value, float)).T
            file[name].attrs["MATLAB_class"] = np.bytes_("char" if text else "double")
            return file[name].ref

        for name in ("d", "s", "t"):
            put(name, old[name])
        for name in ("Lambda", "SrcPos", "DetPos", "MeasList"):
            put(f"SD/{name}", old["SD"][name])
        put("SD/SpatialUnit", "cm")
        file["CondNames"] = np.array([[put(f"#refs#/{n}", f"{n}.0")] for n in (1, 2, 3)], h5py.ref_dtype)
    with Path("new.nirs").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_agree(read("new.nirs"), read(path, length_unit="cm"))
    assert read("new.nirs").events[0].marker == "3.0"


def test_hitachi_probes_join_as_in_mne_and_run_without_their_names(formats, project):
    text = (formats / HITACHI).read_text().replace("Sub001", "Ada Quillfeather").replace("Age, 18y", "Age,")
    for probe in "12":
        Path(f"p1_Probe{probe}.csv").write_text(text)
    joined = read_recording({}, {}, probes={n: {"signal": Path(f"p1_Probe{n}.csv")} for n in "21"})
    theirs = Recording.from_mne(mne.io.read_raw_hitachi([formats / HITACHI] * 2, verbose="error"))
    assert joined.channels == theirs.channels and joined.channels[0].wavelengths == (703.7, 828.7)
    np.testing.assert_array_equal(joined.data, theirs.data)
    assert Counter(event.marker for event in joined.events) == {"1": 15, "3": 14, "4": 14, "5": 14, "6": 14}
    assert identifying_fields(Path("p1_Probe1.csv")) == ["ID", "Name"]

    study, steps = (
        Path("study.yaml"),
        analysis(
            FIRST_LEVEL | {"betas": {"use": "glm", "noise": "ols", "waive": {"missing_duration": "Any will do."}}}
        ),
    )
    study.write_text('study: s\nrecordings: "{participant}_Probe{probe}.csv"\n')
    with pytest.raises(Refusal, match="distance_mm: 30"):
        project.run(steps, study)
    study.write_text(study.read_text() + "corrections: {distance_mm: 30}\n")
    project.run(steps, study)
    assert project.results("betas").channel.nunique() == 44
    assert "Quillfeather" not in project.export("run.nq").read_text()


def test_no_name_or_birth_date_is_kept(formats):
    path = formats / "snirf/MNE-NIRS/20220217/20220217_nirx_15_3_recording.snirf"
    assert identifying_fields(path) == ["DateOfBirth", "SubjectID"]
    assert not any(word in json.dumps(read(path).header()) for word in ("Montage", "2020-08-18"))
    assert identifying_fields(formats / "nirx/nirscout/nirx_15_2_recording/NIRS-2019-10-02_003.inf") == ["Name"]
    assert identifying_fields(formats / "snirf/samples/neuro_run01.snirf") == []


def test_boxy_lasers_are_paired_on_request(formats):
    path = formats / "boxy/boxy_0_84_digaux_recording/boxy_0_84_triggers_parsed.txt"
    assert "source_wavelengths: [830, 690]" in str(read(path).doubts["wavelengths"])
    paired = read(path, source_wavelengths=[830.0, 690.0])
    assert paired.data[0, :, 0].tolist() == [62.375, 62.7344]  # A-DC2 and A-DC1 in the file's first row
    assert haemoglobin(paired).distances_mm().tolist() == [30] * 4


def test_shimadzu_absorbance_gives_about_the_devices_own_haemoglobin(formats):
    ours = haemoglobin(read(formats / "shimadzu/raw_only.txt", distance_mm=30)).data
    device = read(formats / "shimadzu/hb_only.txt", path_length_mm=180).data
    assert np.abs(ours - ours[..., :1] - device).max() < 0.25 * np.abs(device).max()  # its extinction table differs


def test_fnir_devices_keeps_its_markers_on_its_clock(formats):
    found = read_file(formats / "fnir-devices/sampleNIR.nir", {})
    assert found.data[0, :, 0].tolist() == [1024, 1961] and found.names[3:5] == ["S1_D4", "S2_D3"]
    assert (found.events[0].marker, found.events[0].onset_s) == ("50", pytest.approx(17.597 - 5.522))
    assert found.times[-1] == pytest.approx(601.542 - 5.522)
