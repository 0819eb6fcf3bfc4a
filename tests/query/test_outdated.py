"""After an edit, a run is outdated if and only if it read what has changed, and no query joins it to the new."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from kr import Project
from kr.cli import app
from kr.errors import Refusal
from kr.query import index
from tests.query.test_servers import server  # noqa: F401 (a fixture)
from tests.server.client import Client
from tests.store.labs import DOSED, REGIONAL, Lab, merge
from tests.support import FIRST_LEVEL, count, variant

RISE = {"claim": "It rises.", "where": {"region": "motor"}, "expect": "positive"}
FALL = {"hypotheses": {"rise": RISE | {"claim": "It falls.", "expect": "negative"}}}
REVIEW = {"study": "review", "queries": {"effects": {"question": "study-effects", "bind": {"hypothesis": "rise"}}}}
POOLING = {
    "analysis": "pooling",
    "steps": {"pooled": {"use": "meta_analysis", "from": "study.effects", "unit_of_analysis": "study"}},
}


def over(area):
    return {"regions": {"motor": {"channels": ["S1_D1"], "anatomy": area}}}


def test_only_what_a_run_read_outdates_it_and_undoing_the_edit_mends_it(project):
    lab = Lab(0)
    regional, dosed = project.run(REGIONAL, lab.write()), project.run(DOSED, lab.write())
    table = "The table t has changed."
    cases = [
        ({"more": {"title": "New", "device": "NIRx NIRSport2"}, "name": "renamed"}, None, None),
        ({"height": 150}, None, None),
        ({"more": {"hypotheses": {"new": RISE, "rise": RISE | {"conclusion": "It did."}}}}, None, None),
        ({"more": FALL}, "The hypothesis rise has changed.", None),
        ({"more": {"hypotheses": {"other": RISE}}}, "The hypothesis rise was removed.", None),
        ({"region": ("S2_D2",)}, "The region motor has changed.", None),
        ({"dose_offset": 1}, None, "The covariate dose has changed."),
        ({"people": lab.people[1:]}, table, table),
        (
            {"more": {"exclude": [{"where": {"participant": "sub-01"}, "reason": "Odd"}]}},
            *["The study's `exclude` has changed."] * 2,
        ),
        ({}, None, None),
    ]
    for edit, *reasons in cases:
        project.add(replace(lab, **edit).write())
        assert [regional.outdated, dosed.outdated] == reasons, edit
    assert count(project, "?x kr:outdated true") == 0 and regional.status == "complete"


def test_recordings_and_conditions_count_and_a_file_that_only_moved_does_not(project, simulated):
    data = Path(shutil.copytree(simulated.parent, "data"))
    study = data / simulated.name
    run = project.run({"analysis": "first", "steps": FIRST_LEVEL}, study)
    project.add(**variant(study, "regions:\n", "regions:\n  more: {channels: [S1_D1]}\n"))
    assert run.outdated is None
    project.add(**variant(study, 'marker: "1"', 'marker: "1", duration_s: 7'))
    assert run.outdated == "The condition left has changed."
    for file in list(data.glob("*/*.snirf")):
        file.rename(file.with_stem(f"new-{file.stem}"))
    study.write_text(study.read_text().replace("{participant}/", "{participant}/new-"))
    project.add(study)
    assert run.outdated is None
    assert count(project, '?execution prov:used/kr:path "p1/a.snirf"') == 1
    (data / "p2/new-a.snirf").unlink()
    project.add(study)
    assert run.outdated == "The recording p2/a was removed."


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_result_keeps_the_definitions_that_it_was_computed_from(project, monkeypatch, in_memory):
    if not in_memory:
        monkeypatch.setattr(index, "IN_MEMORY_TRIPLES", 0)
    project.run(REGIONAL, Lab(0, more=over("primary motor cortex")).write())
    assert count(project, "?e kr:verdict kr:Supported") == 1
    project.add(Lab(0, more=FALL | over("prefrontal cortex")).write())
    joined = (
        "?e kr:verdict kr:Supported ; kr:outdated true ; kr:hypothesis/kr:claim ?c ; kr:result/kr:region/kr:anatomy ?a"
    )
    for scope in ("current", "history")[: 1 + in_memory]:
        assert project.answer(f"SELECT ?c ?a {{ {joined} }}", scope).rows == [["It rises.", "primary motor cortex"]]
    assert project.answer("SELECT ?c { ?h a kr:Hypothesis ; kr:claim ?c }").rows == [["It falls."]]
    assert not project.answer("studies-by-brain-area", bind={"area": "primary motor cortex"}).rows
    [standing] = project.answer("hypotheses").records()
    assert (standing["claim"], standing["supported"], standing["outdated"]) == ("It falls.", 0, 1)
    project.add(Lab(0, more=over("primary motor cortex")).write())
    assert count(project, "?x a kr:FormerDefinition") == count(project, "?x kr:outdated true") == 0


def test_an_imported_result_keeps_its_definitions_too(project):
    project.import_(Project("theirs").run(DOSED, Lab(0).write()).export("run.nq"))
    project.add(Lab(0, dose_offset=1).write())
    doses = project.query(
        'SELECT DISTINCT ?dose { ?r kr:step "people" ; kr:participant [ rdfs:label "sub-01" ; kr:dose ?dose ] }'
    )
    assert list(doses.dose) == [float(Lab(0).dose("sub-01"))]


def test_a_server_shows_it_too_and_keeps_namesakes_apart(project, server):  # noqa: F811
    theirs = Project("theirs")
    theirs.run(REGIONAL, Lab(1).write())
    theirs.push(server)
    project.run(REGIONAL, Lab(0).write())
    project.add(Lab(0, more=FALL).write())
    project.push(server)
    standing = project.query("hypotheses", endpoint=server)[["claim", "supported", "outdated"]]
    assert sorted(standing.to_numpy().tolist()) == [["It falls.", 0, 1], ["It rises.", 1, 0]]


def test_the_reason_stands_wherever_the_run_or_its_verdict_does(project):
    run, reason = project.run(REGIONAL, Lab(0).write()), "The hypothesis rise has changed."
    project.add(Lab(0, more=FALL).write())
    assert run.results("group").outdated.all() and list(project.runs().outdated) == [reason]
    assert run.verdicts[0]["outdated"] == run.explanations()[0].outdated == reason
    assert project.query("evidence")[["verdict", "outdated"]].to_numpy().tolist() == [["outdated", reason]]
    assert reason in run.explain() and reason in run._repr_html_() and reason in run.view().notices[0]
    with project.serve(port=0) as site:
        pages = [Client(site.url)(path).text for path in ("/hypotheses", "/runs", "/results")]
        download = Client(site.url)(f"/results/{project.get_run().id}/group?download=csv").text
    assert ",outdated," in download and reason in CliRunner().invoke(app, ["export", "run.nq"]).stderr
    assert all(reason in page and "Supported" not in page for page in pages)
    assert reason in CliRunner().invoke(app, ["why", "rise"]).stderr
    assert "Hypothesis rise: contradicted" in CliRunner().invoke(app, ["run", "--outdated"]).stdout
    assert list(project.runs().status) == ["outdated", "complete"] and project.run_outdated() == []


def test_outdated_results_are_not_pooled_and_outdate_what_pooled_them(project):
    labs = [Lab(number, name=f"s{number}") for number in range(3)]
    for lab in labs:
        project.run(REGIONAL, lab.write())
    pooled = project.run(POOLING, REVIEW)
    project.add(replace(labs[0], region=("S3_D3",)).write())
    assert pooled.outdated == "It pooled results of s0 that are outdated."
    assert list(project.query("study-effects", bind={"hypothesis": "rise"}).study) == ["s1", "s2"]
    with pytest.raises(Refusal, match="s0 are outdated"):
        project.run(POOLING, REVIEW)
    by_study = 'SELECT ?study ?estimate { ?r kr:step "group" ; kr:estimate ?estimate ; kr:study ?study }'
    with pytest.raises(Refusal, match="s0 are outdated"):
        project.add({"study": "other", "queries": {"effects": {"sparql": by_study}}})
    (_, first), (_, second) = project.run_outdated()
    assert (first.study, second.study, second.outdated) == ("s0", "review", None)
    assert second.results("pooled").estimate[0] > pooled.results("pooled").estimate[0]


def test_running_again_takes_the_stores_description_over_an_older_file(project):
    project.run(REGIONAL, Lab(0).write())
    merge("store", "theirs")
    Project("theirs").add(Lab(0, more=FALL).write("their-folder"))
    merge("theirs", "store")
    [(_, again)] = project.run_outdated()
    assert again.verdicts[0]["verdict"] == "contradicted"

    merge("theirs", "clone")
    [(_, refusal)] = Project("clone").run_outdated()
    assert "--data" in str(refusal)
    assert Project("clone").run_outdated(data="lab0")[0][1].status == "complete"
