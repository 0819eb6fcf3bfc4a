"""Runs that were recorded before a step gained a parameter, or was corrected."""

from pathlib import Path

import pytest

from kr import Project, Refusal
from kr.ontology.catalogue import catalogue
from kr.readers.recordings import read_recording
from kr.steps.first_level import glm_tables
from kr.terms import IRI, KR, RDFS
from tests.store.fixtures.make import write_recordings
from tests.store.test_formats import unpack


@pytest.fixture
def old_project():
    unpack(1)
    Path("data").mkdir()
    write_recordings(Path("data"), 3)
    return Project("store")


@pytest.fixture
def corrected_glm(monkeypatch):
    facts, node = catalogue().graph.facts, IRI("urn:example:correction")
    monkeypatch.setitem(facts, node, {KR.sinceFormat: [2], RDFS.comment: ["Estimates were too small."]})
    monkeypatch.setitem(facts[KR.GLM], KR.methodChange, [node])


def test_a_correction_is_named_only_if_it_changes_the_numbers(old_project, corrected_glm, monkeypatch):
    assert "method" not in {change.kind for change in old_project.reproduce(data="data", jobs=1).changes}
    statistics = glm_tables.t_statistics
    monkeypatch.setattr(glm_tables, "t_statistics", lambda estimate, *rest: statistics(2 * estimate, *rest))
    done = old_project.reproduce(data="data", jobs=1)
    assert done.verdict == "different"
    assert "method betas: Estimates were too small." in map(str, done.causes)


def test_a_correction_that_refuses_the_run_is_named(old_project, corrected_glm, monkeypatch):
    def refuse(*_):
        raise Refusal("No.")

    monkeypatch.setattr(glm_tables, "t_statistics", refuse)
    with pytest.raises(Refusal, match="betas has changed since the run: Estimates were too small"):
        old_project.reproduce(data="data", jobs=1)


def test_a_run_from_before_a_parameter_means_its_former_value(old_project):
    assert "band: full" in old_project.analysis()
    done = old_project.reproduce(data="data", jobs=1)
    assert done and not [change for change in done.changes if change.name == "betas.band"]


def test_the_old_readers_guesses_hold_for_a_reproduction_of_a_reproduction(old_project, monkeypatch):
    def doubting(files, corrections, *rest):
        if "negative_amplitudes" not in corrections:
            raise Refusal("A doubt that the old readers did not have.")
        return read_recording(files, corrections, *rest)

    monkeypatch.setattr("kr.readers.recordings.read_recording", doubting)
    repeated = old_project.get_run(old_project.reproduce(data="data", jobs=1).run)
    assert repeated.reproduce(data="data", jobs=1).verdict == "identical"
    assert repeated.signal("study", participant=repeated.results("betas").participant[0], data="data").samples
