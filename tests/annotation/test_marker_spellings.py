from pathlib import Path

import pytest

from kr import Refusal
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate


def study_with(markers, more=""):
    write_snirf(simulate(Scenario(effects=dict.fromkeys(markers, 0.5), duration_s=150), 0), Path("a.snirf"), "a")
    Path("study.yaml").write_text(f'study: s\nrecordings: "{{participant}}.snirf"\n{more}')
    return "study.yaml"


def test_a_whole_number_names_a_marker_saved_with_a_decimal_point(project):
    study = study_with(["1.0"], "conditions: {tap: {marker: 1, where: {participant: a}}}")
    assert project.add(study).recordings == 1


def test_markers_that_differ_only_in_case_need_conditions(project):
    with pytest.raises(Refusal, match="both marker"):
        project.add(study_with(["Left", "left"]))
    assert project.add(study_with(["Left", "left"], "conditions: {left: {marker: [Left, left]}}")).recordings == 1


def test_the_hint_for_an_absent_marker_is_whole_whatever_its_text(project):
    study = study_with(["say 'go'. Now"], """conditions: {go: {marker: "say 'go'. No"}}""")
    with pytest.raises(Refusal, match=r"in the recordings\. Did you mean 'say 'go'\. Now'\?$"):
        project.add(study)
