import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr import Project, Refusal
from kr.errors import StepFailure
from kr.ontology.catalogue import Catalogue, catalogue
from kr.ontology.files import quads
from kr.ontology.graph import Graph
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.terms import KR, SH
from tests.support import FIRST_LEVEL, analysis, count, read, variant

GROUP = FIRST_LEVEL | {
    "regions": {"use": "region_average"},
    "people": {"use": "average"},
    "group": {"use": "one_sample_t", "tests": "all"},
}


def test_a_rerun_comes_from_the_cache_and_a_change_recomputes_only_what_follows(simulated, project):
    first = project.run(analysis(GROUP), simulated)
    results, seen = project.results("group"), count(project, "?r a kr:Result")
    again = project.run(analysis(GROUP), simulated)
    assert (first.cached, again.cached) == (0, again.executions)
    pd.testing.assert_frame_equal(project.results("group"), results, check_exact=True)
    other = project.run(analysis(GROUP | {"hb": {"use": "beer_lambert", "ppf": 3}}), simulated)
    assert other.cached == 24
    np.testing.assert_allclose(project.results("group").estimate, 2 * results.estimate)
    assert count(project, "?r a kr:Result") == seen and count(project, "?r a kr:Result", "history") == 3 * seen
    assert project.runs().current.tolist() == [False, False, True]


@pytest.mark.usefixtures("cached_signals")
def test_the_cache_goes_by_content_and_survives_damage(simulated, project):
    data = shutil.copytree(simulated.parent, "moved")
    first = project.run(analysis(GROUP), simulated, jobs=1)
    assert project.run(analysis(GROUP), Path(data, "study.yaml")).cached == first.executions
    for path in (path for path in (project.store.root / "cache").rglob("*") if path.is_file()):
        content = bytearray(path.read_bytes())
        content[-3] ^= 1
        path.write_bytes(content)
    assert project.run(analysis(GROUP), simulated, jobs=2).cached == 0
    pd.testing.assert_frame_equal(project.results("group"), project.results("group", run=first), check_exact=True)
    shutil.copy(Path(data, "p1/a.snirf"), "spare.snirf")
    write_snirf(replace(signal := read("spare.snirf"), data=signal.data**2), Path(data, "p1/a.snirf"), "p1")
    assert project.run(analysis(GROUP), Path(data, "study.yaml")).cached == first.executions - 4 - 3


@pytest.mark.parametrize(
    ("hypothesis", "verdict"),
    [
        ("condition: right, chromophore: hbo}, expect: positive", "supported"),
        ("condition: right, chromophore: hbr}, expect: positive", "contradicted"),
        ("condition: left, chromophore: hbr}, expect: different", "inconclusive"),
    ],
)
def test_a_hypothesis_gets_its_verdict_with_the_result_behind_it(simulated, project, hypothesis, verdict):
    run = project.run(
        analysis(GROUP), **variant(simulated, "condition: right, chromophore: hbo}, expect: positive", hypothesis)
    )
    assert [(each["hypothesis"], each["verdict"]) for each in run.verdicts] == [("rise", verdict)]
    assert count(project, f'?e kr:verdict kr:{verdict.title()} ; kr:result/kr:region/rdfs:label "left_motor"') == 1


def test_each_universe_gives_what_its_pipeline_gives_alone(simulated, project):
    motion = {"vary": {"none": {"use": "skip"}, "tddr": {"use": "tddr"}}}
    steps = (
        {"density": GROUP["density"], "motion": motion}
        | GROUP
        | {"betas": {"use": "glm", "noise": "ar", "hrf": {"vary": ["spm", "glover"]}}}
    )
    run = project.run(analysis(steps), simulated)
    assert (run.universes, run.executions) == (4, 12 * (1 + 1 + 1 + 2 + 4) + 4 * 3)
    every = project.results("group", all_universes=True)
    assert (
        count(project, '?r kr:step "group"') == 8
        and count(project, '?r kr:step "group"', "universes") == len(every) == 32
    )
    assert project.reproduce(project.export("run.ttl"), data=simulated.parent).verdict == "identical"
    alone = Project("alone")
    alone.run(
        analysis(steps | {"motion": {"use": "tddr"}, "betas": {"use": "glm", "noise": "ar", "hrf": "glover"}}),
        simulated,
    )
    last = every[every.universe == "motion=tddr, betas.hrf=glover"].drop(columns="universe").reset_index(drop=True)
    pd.testing.assert_frame_equal(last, alone.results("group"), check_exact=True)


def test_lineage_reaches_the_raw_files_and_holds_no_path_of_this_machine(simulated, project):
    project.run(analysis(GROUP), simulated)
    result = project.results("group", iris=True).result[0]
    files = project.query(
        f"SELECT DISTINCT ?hash {{ <{result}> (prov:wasGeneratedBy/prov:used)+ ?f . ?f kr:sha256 ?hash }}"
    )
    why = project.why(result)
    assert len(files) == 13 and set("sha256 " + files.hash) == set(why[why.kind == "file"].detail)
    assert why[why.kind == "step"].name.tolist() == ["group", "people", "regions", "betas", "hb", "density", "study"]
    assert project.why("betas/0").query("kind == 'file'").name.tolist() == ["p1/a.snirf", "participants.tsv"]
    study = variant(simulated, '"{participant}', f'"{simulated.parent.as_posix()}/{{participant}}')
    project.run(analysis(GROUP), **study)
    assert simulated.parent.name not in project.export("run.nq").read_text("utf-8")


def test_the_record_says_which_values_were_chosen(simulated, project):
    project.run(analysis(FIRST_LEVEL | {"betas": {"use": "glm", "noise": "ols"}}), simulated)
    found = project.query(
        """SELECT ?name ?value ?origin ?unit { ?s a kr:GLM ; kr:hasParameter ?p . ?p kr:name ?name ; kr:property ?is ;
           kr:origin/rdfs:label ?origin . ?s ?is ?value OPTIONAL { ?p kr:unit ?unit } }"""
    ).set_index("name")
    assert found.loc["noise"].tolist()[:2] == ["ols", "chosen"] and found.loc["drift"].tolist()[:2] == [
        "cosine",
        "default",
    ]
    assert found.loc["short_mm"].tolist() == [15, "default", "mm"]


def test_editing_a_bound_in_the_ontology_changes_what_is_accepted(simulated, project, monkeypatch):
    graph = Graph(quads())
    graph.facts[Catalogue(graph).types[KR.BeerLambert].fields["ppf"].options[0].node][SH.maxInclusive] = [5]
    project.run(analysis(GROUP), simulated)
    monkeypatch.setattr(Project, "catalogue", Catalogue(graph))
    with pytest.raises(Refusal, match="6 is out of range"):
        project.run(analysis(GROUP), simulated)


def test_a_step_that_breaks_is_recorded_as_failed_and_hides_no_earlier_run(simulated, project, monkeypatch):
    good = project.run(analysis(GROUP), simulated)
    monkeypatch.setitem(vars(catalogue().step("glm")), "function", lambda **_: 1 / 0)
    with pytest.raises(StepFailure, match="betas failed on recording p1/a"):
        project.run(analysis(GROUP), simulated, cache=False)
    assert project.runs().status.tolist() == ["complete", "failed"]
    assert project.query("SELECT ?run { ?run a kr:Run }").run.tolist() == [good.iri]


def test_a_recording_with_no_usable_channel_is_left_out_aloud(simulated, project):
    data = Path(shutil.copytree(simulated.parent, "data"))
    write_snirf(
        simulate(Scenario({"1": 0, "2": 0}, long_channels=4, uncoupled=tuple(range(6))), 0), data / "p3/b.snirf", "p3"
    )
    run = project.run("activation", data / "study.yaml")
    assert run.exclusions == {"channel": 6, "recording": 1} and any(
        "p3/b was left out" in each for each in run.warnings
    )
    assert set(project.results("people").query("participant == 'p3'").n) == {1}


def test_curves_from_different_sampling_rates_are_averaged_on_one_clock(project):
    for name, rate in [("a", 5), ("b", 7.8)]:
        write_snirf(simulate(Scenario({"1": 2.0}, sampling_rate=rate), 0), Path(f"p_{name}.snirf"), "p")
    Path("study.yaml").write_text('study: rates\nrecordings: "{participant}_{session}.snirf"')
    project.run(analysis(FIRST_LEVEL | {"betas": {"use": "block_average"}, "people": {"use": "average"}}), "study.yaml")
    curves = project.results("people").query("chromophore == 'hbo'")
    assert set(curves.n) == {2} and curves.time.nunique() == 111
    assert curves.groupby("time").estimate.mean().max() == pytest.approx(2, rel=0.2)
