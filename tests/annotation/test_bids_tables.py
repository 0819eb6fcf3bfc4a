"""Covariates from participants.json, sessions.tsv, scans.tsv and phenotype/."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import FIRST_LEVEL, analysis, count

ROOT = Path("set")


def put(path, *lines):
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_text("\n".join(line.replace(" ", "\t") if path.endswith("tsv") else line for line in lines))


@pytest.fixture(autouse=True)
def _three_people(simulated):
    put("dataset_description.json", '{"Name": "Three people"}')
    for number in (1, 2, 3):
        for session in "ab":
            (folder := ROOT / f"sub-0{number}/ses-{session}/nirs").mkdir(parents=True)
            name = f"sub-0{number}_ses-{session}_task-tap_nirs.snirf"
            shutil.copy(simulated.parent / f"p{number}/{session}.snirf", folder / name)


def stated(project, name):
    rows = project.query(f"SELECT ?v {{ ?p a kr:Participant ; rdfs:label ?name ; kr:{name} ?v }} ORDER BY ?name")
    return rows.v.tolist()


BY_AGE = FIRST_LEVEL | {"hb": {"use": "beer_lambert", "ppf": "age"}}


def test_ages_reach_beer_lambert_in_years_from_any_table(project):
    put("participants.tsv", "participant_id age", "sub-01 0.75", "sub-02 1", "sub-03 5")
    project.run(analysis(BY_AGE), ROOT)
    in_years = project.results("betas").estimate.tolist()

    put("participants.tsv", "participant_id age", "sub-01 9", "sub-02 12", "sub-03 60")
    project.run(analysis(BY_AGE), ROOT)
    put("participants.json", '{"age": {"Units": "month"}}')
    project.add(ROOT)
    assert count(project, "?run a kr:Run ; kr:outdated true", scope="history") == 1  # the one that took them for years
    project.run(analysis(BY_AGE), ROOT)
    assert stated(project, "age") == [0.75, 1, 5] and project.results("betas").estimate.tolist() == in_years
    assert project.reproduce().verdict == "identical"

    put("participants.tsv", "participant_id age", "sub-01 70", "sub-02 70", "sub-03 70")
    put("sessions.json", '{"age": {"Units": "months"}}')
    for person, months in (("sub-01", 9), ("sub-02", 12), ("sub-03", 60)):
        put(f"{person}/{person}_sessions.tsv", "session_id age", f"ses-a {months}", f"ses-b {months}")
    assert "called participants_age" in " ".join(project.add(ROOT).warnings)
    project.run(analysis(BY_AGE), ROOT)
    assert project.results("betas").estimate.tolist() == in_years


def test_a_table_that_the_study_file_names_follows_its_dictionary_too(project):
    put("people.tsv", "participant_id Age", "sub-01 365.25", "sub-02 730.5")
    put("people.json", '{"age": {"Units": "days"}}')
    put("study.yaml", "study: s", 'recordings: "{participant}/ses-a/nirs/*.snirf"', "participants: people.tsv")
    project.add(ROOT / "study.yaml")
    assert project.query('SELECT ?v { ?p ?term ?v . ?term rdfs:label "Age" } ORDER BY ?v').v.tolist() == [1, 2]


def test_an_age_in_an_unknown_unit_is_not_taken_for_years(project):
    put("participants.tsv", "participant_id age", "sub-01 32", "sub-02 35", "sub-03 38")
    put("participants.json", '{"age": {"Units": "weeks of gestation"}}')
    assert "weeks of gestation" in " ".join(project.add(ROOT).warnings)
    assert stated(project, "age") == [] and stated(project, "statedAge") == [32, 35, 38]


def test_codes_with_levels_are_no_numbers_unless_the_study_gives_a_scale(project):
    put("participants.tsv", "participant_id arm mood", "sub-01 1 1", "sub-02 2 2", "sub-03 3 3")
    levels = {"Levels": {"1": "low", "2": {"Description": "middle"}, "3": "high"}}
    put("participants.json", json.dumps({"arm": levels, "mood": levels}))
    put("study.yaml", "study: s", "bids: .", "variables: {mood: {scale: ordinal}}")
    project.add(ROOT / "study.yaml")
    assert stated(project, "arm") == ["1", "2", "3"] and stated(project, "mood") == [1, 2, 3]


def test_one_odd_cell_costs_a_table_no_other_column(project):
    rows = [f"sub-0{number} {20 + number} {number}" for number in (1, 2, 4)]
    put("participants.tsv", "participant_id age score email", *(f"{row} a@b.org" for row in rows), "sub-03 89+ ill x")
    said = " ".join(project.add(ROOT).warnings)
    assert "'score' holds numbers" in said and "identify people" in said
    assert stated(project, "age") == [21, 22, 89] and stated(project, "email") == []


def test_sessions_scans_and_phenotypes_give_factors_exclusions_and_covariates(project):
    for number, (first, second) in enumerate([("drug", "placebo"), ("placebo", "drug"), ("drug", "placebo")], 1):
        person = f"sub-0{number}"
        rows = f"ses-a 2020-01-01T10:00:00 {first}", f"ses-b 2020-01-08T10:00:00 {second}"
        put(f"{person}/{person}_sessions.tsv", "session_id acq_time treatment", *rows)
    scans = "nirs/sub-02_ses-b_task-tap_nirs.snirf poor", "eeg/sub-02_ses-b_task-tap_eeg.bdf fine"
    put("sub-02/ses-b/sub-02_ses-b_scans.tsv", "filename rating", *scans)
    put("phenotype/bdi.tsv", "participant_id total sleep", "sub-01 5 1", "sub-02 6 2", "sub-03 7 3")
    put("phenotype/stai.tsv", "participant_id total", "sub-01 40", "sub-02 50", "sub-03 60")
    put("phenotype/diary.tsv", "participant_id hours", "sub-01 1", "sub-01 2")
    rule = "exclude: [{where: {rating: poor}, reason: Noisy}]"
    put("study.yaml", "study: s", "bids: .", "factors: {treatment: {varies: within}}", rule)
    assert "diary.tsv: It has several rows" in " ".join(project.add(ROOT / "study.yaml").warnings)
    assert [stated(project, name) for name in ("bdiTotal", "staiTotal", "sleep")] == [
        [5, 6, 7],
        [40, 50, 60],
        [1, 2, 3],
    ]
    assert count(project, '?file kr:hasColumn "acq_time"') == 0
    project.run(analysis(FIRST_LEVEL), ROOT / "study.yaml")
    betas = project.results("betas")
    assert set(betas.participant + betas.session + betas.treatment) == {
        *("sub-01adrug", "sub-01bplacebo", "sub-02aplacebo", "sub-03adrug", "sub-03bplacebo")
    }
    project.export("run.trig")
    assert project.reproduce("run.trig", data=ROOT).verdict == "identical"
    Path("run.trig").unlink()
    project.forget("sub-02")
    for scope in ("current", "history"):
        assert count(project, '?s ?p ?o FILTER (CONTAINS(CONCAT(STR(?s), STR(?o)), "sub-02"))', scope) == 0
    assert count(project, '?file kr:fileRole "sessions"') == 2
