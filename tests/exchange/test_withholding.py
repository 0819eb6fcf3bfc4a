"""An export holds no more than it needs."""

from pathlib import Path

import pytest

from kr import Project, Refusal
from kr.errors import without_folders
from kr.values.people import identifying_columns
from tests.store.test_forgetting import everything, table_study
from tests.store.test_forgetting_everywhere import unzipped
from tests.support import analysis

PEOPLE = """participant,Name,date_of_birth,notes,age,income,group
ann1,Ann Archer,1990-01-02,ann@example.org,21.5,1111.25,a
bob2,Bob Baker,1991-02-03,,22.5,2222.25,b
zelda7,Zelda Zorn,1992-03-04,,23.5,3333.25,a
dan4,Dan Dyer,1993-04-05,,25.5,4444.25,b
"""
IDENTIFYING = (b"Archer", b"1990-01-02", b"ann@example.org")
SLOPE = {"slope": {"use": "linear_regression", "from": "study.t", "predictors": ["age"]}}


def study():
    table_study()
    Path("people.csv").write_text(PEOPLE)
    Path("study.yaml").write_text(
        "study: s\ntables: {t: t.csv}\nparticipants: people.csv\nfactors: {group: {varies: between, role: observed}}"
    )
    return analysis(SLOPE), "study.yaml"


def test_identifying_columns_never_enter_and_unread_ones_never_leave(project):
    run = project.run(*study())
    assert any("left them out: Name, date_of_birth, notes" in warning for warning in run.warnings)
    held = everything("store")
    assert b"1111.25" in held and not any(trace in held for trace in IDENTIFYING)
    derivative = project.export("derivative", derivatives=True)
    for sent in (project.export("run.nq").read_bytes(), unzipped(project.export("run.zip")), everything(derivative)):
        assert b'"21.5"' in sent or b"21.5e0" in sent.lower() or b" 21.5" in sent
        assert b"level/a" in sent and b"1111.25" not in sent and b"income" not in sent
    assert project.import_("run.zip") == run.id
    assert Project("reviewer").reproduce("run.zip", data=".").verdict == "identical"
    with pytest.raises(Refusal, match=r"people\.csv \(Name, date_of_birth, notes\)"):
        project.export("data.zip", with_data=True)
    assert b"Archer" in unzipped(project.export("data.zip", with_data=True, allow_identifying=True))


def test_exports_that_read_different_columns_add_up(project):
    files = study()
    by_income = analysis({"slope": SLOPE["slope"] | {"predictors": ["income"]}}, "other")
    other = Project("other")
    for plan in (files[0], by_income):
        other.import_(project.run(plan, "study.yaml").export("run.nq"))
    assert len(other.query("SELECT * { ?p kr:age ?age ; kr:income ?income }")) == 4


def test_those_that_an_earlier_kr_let_in_stay_out_of_exports(project, monkeypatch):
    files = study()
    with monkeypatch.context() as patch:
        patch.setattr("kr.engine.sources.identifying_columns", lambda *_: [])
        project.run(*files)
    assert all(trace in everything("store") for trace in IDENTIFYING)
    sent = project.export("run.nq").read_bytes()
    assert not any(trace in sent for trace in IDENTIFYING)
    assert Project("reviewer").reproduce("run.nq", data=".").verdict == "identical"


def test_an_export_never_takes_the_place_of_the_labs_terms(project):
    Path("terms.ttl").write_text("")
    project.run(*table_study())
    with pytest.raises(Refusal, match="The study reads this file"):
        project.export("terms.ttl")


def test_headings_are_known_as_people_write_them():
    personal = [
        "First Name",
        "surname",
        "DOB",
        "Date of birth (dd/mm/yy)",
        "E-mail",
        "phone_number",
        "Postcode",
        "name",
    ]
    harmless = ["subject", "age", "sex", "birth_weight", "condition_name", "filename", "headphones", "mail_score"]
    assert identifying_columns(dict.fromkeys([*personal, *harmless], ())) == personal
    assert identifying_columns({"name": ["Smith 2020"], "estimate": [1]}) == []
    assert identifying_columns({"participant": [], "name": ["own"]}, declared=["name"]) == []


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("No such file: '/home/ann archer/data/x.csv'", "No such file: 'x.csv'"),
        (r"cannot open C:\Users\Ann Archer\x.csv now", "cannot open x.csv now"),
        ("in /home/ann/lab/steps.py, line 3", "in steps.py, line 3"),
        ("hbo / hbr is 1/2 for p1/a/b", "hbo / hbr is 1/2 for p1/a/b"),
    ],
)
def test_a_failure_names_no_folder(message, expected):
    assert without_folders(message) == expected
