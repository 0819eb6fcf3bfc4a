"""A forgotten person is gone under every id and column, from exports with data, and from what pooled their study."""

import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from kr import Project, Refusal
from tests.query.test_across_studies import WRITTEN, pool, run_study
from tests.store.test_forgetting import MEAN, everything
from tests.support import analysis

DENSITY = {"density": {"use": "optical_density"}}


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(name.encode() + archive.read(name) for name in archive.namelist() if "ontology/" not in name)


def study_of(simulated, people):
    """A study in which each id has the recording of the simulated person that it maps to, and that person's age."""
    shutil.rmtree("data", ignore_errors=True)
    Path("data").mkdir()
    for name, source in people.items():
        shutil.copy(simulated.parent / source / "a.snirf", f"data/{name}.snirf")
    Path("data/people.csv").write_text("participant,age\n" + "".join(f"{n},3{s[1]}.0625\n" for n, s in people.items()))
    Path("data/study.yaml").write_text('study: s\nrecordings: "{participant}.snirf"\nparticipants: people.csv')
    return "data/study.yaml"


@pytest.mark.parametrize("forgotten", ["zelda7", "first7"])
def test_a_person_is_followed_by_their_files_through_a_change_of_id(simulated, project, forgotten):
    for name in ("first7", "zelda7"):
        project.run(analysis(DENSITY), study_of(simulated, {"ann1": "p1", name: "p2"}), jobs=1)
    plan = project.forget(forgotten)
    assert plan.raw_files == ["first7.snirf", "zelda7.snirf"] and len(plan.other_names) == 1
    held = everything("store")
    assert b"31.0625" in held and not any(trace in held for trace in (b"first7", b"zelda7", b"32.0625"))
    with pytest.raises(Refusal, match="third7 was forgotten"):
        project.add(study_of(simulated, {"ann1": "p1", "third7": "p2"}))


def test_ids_that_were_swapped_cost_nobody_else_their_data(simulated, project):
    for people in ({"ann1": "p2", "zelda7": "p1"}, {"ann1": "p1", "zelda7": "p2"}):
        project.add(study_of(simulated, people))
    project.forget("zelda7")
    ages = project.query("SELECT ?who ?age { ?p rdfs:label ?who ; kr:age ?age }", scope="history")
    assert set(ages.age) == {31.0625} and b"32.0625" not in everything("store")
    assert not project.add(study_of(simulated, {"ann1": "p1"})).warnings


def test_an_export_with_data_lacks_their_row_whether_or_not_it_was_deleted(simulated, project):
    project.run(analysis(DENSITY), study_of(simulated, {"ann1": "p1", "zelda7": "p2"}), jobs=1)
    project.forget("zelda7")
    for _ in range(2):
        sent = unzipped(project.export("run.zip", with_data=True))
        assert b"ann1,31.0625" in sent and b"zelda7" not in sent and b"32.0625" not in sent
        study_of(simulated, {"ann1": "p1"})


@pytest.mark.parametrize("column", ["Subject", "ID"])
@pytest.mark.parametrize("names", [("ann1", "bob2", "zelda7", "dan4"), (1, 13, 3, 31)])
def test_the_column_of_people_may_have_another_heading(project, names, column):
    pd.DataFrame({column: names, "name": "Zork", "estimate": [1.5, 3, 77.125, 4]}).to_csv("t.csv", index=False)
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    unit = {"unit_of_analysis": column}
    steps = analysis({"each": MEAN["each"] | {"by": [column]}, "group": MEAN["group"] | unit})
    project.run(steps, "study.yaml")
    assert b"Zork" not in everything("store")
    project.forget(names[2])
    assert sorted(project.results("each").estimate) == [1.5, 3, 4] and "outdated" not in project.results("each")
    assert project.results("group").outdated.all() and b"77.125" not in everything("store")
    with pytest.raises(Refusal, match="was forgotten"):
        project.run(steps, "study.yaml")


@pytest.mark.parametrize("column", ["id", "baby"])
def test_any_column_that_has_the_participants_codes_is_one_of_people(simulated, project, column):
    def study(people):
        file = Path(study_of(simulated, people))
        Path("data/t.csv").write_text(f"{column},estimate\nann1,1.5\nbob2,3\nzelda7,77.125\n")
        file.write_text(file.read_text() + "\ntables: {t: t.csv}")
        return file

    steps = analysis({"each": MEAN["each"] | {"by": [column]}})
    project.run(steps, study({"ann1": "p1", "bob2": "p3", "zelda7": "p2"}), jobs=1)
    project.forget("zelda7")
    sent = unzipped(project.export("run.zip", with_data=True))
    assert b"bob2,3" in sent and b"77.125" not in sent + everything("store")
    with pytest.raises(Refusal, match="zelda7 was forgotten"):
        project.run(steps, study({"ann1": "p1", "bob2": "p3"}), jobs=1)


def test_an_id_that_numbers_trials_costs_nobody_else_their_rows(project):
    pd.DataFrame({"participant": [1, 2, 3], "id": [3, 3, 1], "estimate": [1.5, 3, 77.125]}).to_csv("t.csv", index=False)
    pd.DataFrame({"id": range(1, 41), "loudness": 60}).to_csv("stimuli.csv", index=False)
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv, stimuli: stimuli.csv}")
    assert project.add("study.yaml").participants == 3
    project.run(analysis({"each": MEAN["each"] | {"by": ["participant", "id"]}}), "study.yaml")
    project.forget("3")
    assert list(project.results("each").estimate) == [1.5, 3]


def test_so_it_may_where_the_description_lists_nobody_as_in_format_1(project, monkeypatch):
    pd.DataFrame({"subject": [1, 2, 3], "estimate": [1.5, 3, 77.125]}).to_csv("t.csv", index=False)
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    with monkeypatch.context() as patch:
        patch.setattr("kr.annotation.inventory.people_column", lambda *_: None)
        run = Project("author").run(analysis({"each": MEAN["each"] | {"by": ["subject"]}}), "study.yaml")
    project.reproduce(run.export("run.nq"))
    assert project.forget("3").results == 1 and b"77.125" not in everything("store")


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for seed, name in enumerate("abc"):
            run_study(Project(folder / "store"), name, seed)
    return folder / "store"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT ?study ?who { ?study kr:hasParticipant/rdfs:label ?who }",
        "SELECT ?result ?who { ?result kr:step 'group' ; kr:study/kr:hasParticipant/rdfs:label ?who }",
        "SELECT ?study (GROUP_CONCAT(?x) AS ?all) { ?study kr:hasParticipant/rdfs:label ?x } GROUP BY ?study",
        "SELECT ?study (MD5(?x) AS ?h) { ?study kr:hasParticipant/rdfs:label ?x } ORDER BY ?x ?study LIMIT 1",
    ],
)
def test_a_frozen_answer_has_no_single_person_whatever_its_variables_are_called(three, query):
    with pytest.raises(Refusal, match="single participants"):
        pool(Project(shutil.copytree(three, "store")), f'{{sparql: "{query}"}}')


COUNTED = (
    "SELECT ?study ?estimate ?standard_error (COUNT(?p) AS ?people) { ?r kr:step 'group' ; kr:study ?study ; "
    "kr:estimate ?estimate ; kr:standardError ?standard_error . ?study kr:hasParticipant ?p } "
    "GROUP BY ?study ?estimate ?standard_error"
)


@pytest.mark.parametrize("query", [WRITTEN, COUNTED])
def test_what_pooled_their_study_is_outdated(three, query):
    project = Project(shutil.copytree(three, "store"))
    run, _ = pool(project, f'{{sparql: "{query}"}}')
    assert run.id in project.forget("p1", study="b").outdated_runs
    assert project.results("group", run=run).outdated.all()


@pytest.mark.parametrize("column", ["subject", "ID"])
def test_nor_one_who_is_known_by_another_column(project, column):
    pd.DataFrame({column: [1, 2, 3], "estimate": [1.5, 3, 77.125]}).to_csv("t.csv", index=False)
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    project.run(analysis({"each": MEAN["each"] | {"by": [column]}}), "study.yaml")
    with pytest.raises(Refusal, match="single participants"):
        pool(project, '{sparql: "SELECT ?study ?estimate { ?r kr:study ?study ; kr:estimate ?estimate }"}')
