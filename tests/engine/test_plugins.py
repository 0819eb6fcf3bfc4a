import shutil
from pathlib import Path

import pytest

from kr import Project, Refusal
from kr.errors import StepFailure
from tests.support import ROOT, count, kr_process


@pytest.fixture
def lab():
    return Path(shutil.copytree(ROOT / "examples/plugin", "lab", ignore=shutil.ignore_patterns("__pycache__")))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_named_step_is_checked_cached_recorded_and_reproduced(lab, simulated):
    project = Project(plugins=[lab / "fir.ttl"])
    first = project.run(lab / "smooth-curves.yaml", simulated)
    assert project.run(lab / "smooth-curves.yaml", simulated).cached == first.executions
    assert count(project, "?step a kr:TemporalFilter ; kr:highHz 0.3e0") == 1
    assert project.reproduce().verdict == "identical"
    with pytest.raises(Refusal, match=r"no installed step class 'FirLowPass'.*--plugin"):
        Project().reproduce()

    edit(lab / "fir.py", "None, high_hz", "None, high_hz / 2")
    assert project.reproduce().first_difference.step == "smooth"
    assert project.run(lab / "smooth-curves.yaml", simulated).cached == 3 * 12
    edit(lab / "smooth-curves.yaml", "0.3", "-1")
    with pytest.raises(Refusal, match="out of range"):
        project.run(lab / "smooth-curves.yaml", simulated)


@pytest.mark.parametrize(
    ("file", "old", "new", "error", "message"),
    [
        ("fir.py", "*, high_hz", "*, cutoff", Refusal, "can take signal, high_hz.*cutoff"),
        ("fir.py", "mne.filter", "absent_library", Refusal, "cannot be loaded.*absent_library"),
        ("fir.py", "return signal.with_data(", "return (", StepFailure, "must give haemoglobin"),
        ("fir.ttl", '"fir_low_pass"', '"tddr"', Refusal, "no other step has"),
        ("fir.ttl", "lab:FirLowPass", "kr:TDDR", Refusal, "already defined"),
        ("fir.ttl", "rdfs:label", "label", Refusal, r"fir.ttl:\d+: This is not valid Turtle"),
    ],
)
def test_a_faulty_plugin_is_named(lab, simulated, file, old, new, error, message):
    edit(lab / file, old, new)
    with pytest.raises(error, match=message):
        Project(plugins=[lab / "fir.ttl"]).run(lab / "smooth-curves.yaml", simulated)


def test_an_installed_package_adds_its_steps_and_a_file_beside_a_study_does_not(lab):
    assert "fir_low_pass" not in kr_process("steps").stdout
    (lab / "__init__.py").touch()
    Path("lab-1.dist-info").mkdir()
    Path("lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1\n")
    Path("lab-1.dist-info/entry_points.txt").write_text("[kr.steps]\nlab = lab\n")
    assert "fir_low_pass" in kr_process("steps").stdout  # `python -m` has the current folder on its path
