"""Tables as people keep them: each gives the clean file's result, or a message that names the cause."""

from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from kr import Refusal
from kr.annotation.patterns import find
from kr.readers.tables import read_table

PEOPLE = "participant,rt\nP1,1\nP2,3\nP3,8\n"
STUDY = {"study": "s", "tables": {"t": "t.csv"}}


def saved(text, name="t.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return Path(name)


def read(text):
    return read_table(saved(text), ["participant", "group"], strict=True)


def steps(**named):
    return {"analysis": "a", "steps": named}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PEOPLE + "Mean,4\nSD,3.6\n", ":5: The row 'Mean' sums up"),
        (PEOPLE + "M ± SD,4 ± 3.6\n", ":5: Column 'rt' holds numbers, but '4 ± 3.6'"),
        (PEOPLE + "Keskiarvo,4.0\n", "'Keskiarvo' holds the mean"),
        (PEOPLE + "Hajonta (n=3),3.61\n", "holds the standard deviation"),
        (PEOPLE + ",12\n", "no participant. It holds the sum"),
        (PEOPLE + "times are in ms,\n", "is a note"),
        (PEOPLE.replace("P1", "Yhteensä,12\nP1"), ":2: The row 'Yhteensä' holds the sum"),
        ("participant,a,b\nAnn,1.25,30\nBo,3.5,90\nCy,8.1,400\nKeskiarvo,4.283,173.3\n", "holds the mean"),
        ("site,n\nOslo,10\nRome,12\nLima,31\nTotal,53\n", "'Total' holds the sum"),
        ("participant,group,rt\nP1,a,1\nP2,a,3\nP3,a,8\nP4,b,20\nP5,b,31\nRyhmä A,a,4\n", "'Ryhmä A' holds the mean"),
        ("participant,rt\nP1,1\n,3\nP2,5\n,7\n", ":3: This row has no participant"),
        ("participant,group\nP1,a\nP2,\nP3,b\nP4,\n", ":3: This row has no group"),
        ("participant;rt\nP1;1.200\nP2;980\nP3;1.350\n", ":2: '1.200' in column 'rt' may be a decimal or a number in"),
        ("participant;rt\nP1;1.200\nP2;1.350\n", "may be a decimal"),
        ("participant\trt\nP1\t1.204\nP2\t980\n", "may be a decimal"),
        ("participant;rt\nP1;1,200\nP2;980\n", "may be a decimal"),
    ],
)
def test_what_would_be_misread_is_refused_with_the_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        (PEOPLE + "P4,4\n", 4),
        (PEOPLE + "pilot,6\n", 6),
        ("participant,rt\nAnn,1\nSD,3\nBo,8\nMax,4\n", 4),
        ("measure,rt\npeak,1\narea,3\nslope,9\nmean,5\n", 5),
        ("participant;rt\nP1;980\nP2;1.2000\n", 1.2),
        ("participant,rt\nP1,2\nP2,1.200\n", 1.2),
    ],
)
def test_data_that_only_resemble_them_are_read(text, last):
    assert read(text)["rt"][-1] == last


@given(st.lists(st.integers(-999, 999), min_size=3, max_size=9, unique=True), st.integers(0, 3))
def test_a_mean_is_known_under_any_label_and_rounding(values, decimals):
    rows = "".join(f"P{index},{value}\n" for index, value in enumerate(values))
    with pytest.raises(Refusal, match=r"holds the|may be a decimal"):
        read(f"participant,rt\n{rows}xyz,{np.mean(values):.{decimals}f}\n")


def test_onsets_with_a_dot_for_thousands_are_refused():
    with pytest.raises(Refusal, match="may be a decimal"):
        read_table(saved("onset\tduration\n980\t5\n1.200\t5\n"))


def test_a_merged_cell_holds_for_all_that_it_covers(project):
    book = Workbook()
    for row in (["Reaction times"], ["participant", "rt"], ["P1", 1], [None, 7], ["P2", 5], ["P3", 8]):
        book.active.append(row)
    book.active.merge_cells("A1:B1")
    book.active.merge_cells("A3:A4")
    book.save("t.xlsx")
    mean = {"use": "average", "from": "study.t", "value": "rt"}
    run = project.run(steps(mean=mean), STUDY | {"tables": {"t": "t.xlsx"}})
    assert run.results("mean").estimate.tolist() == [4, 5, 8]


@pytest.mark.parametrize("other", ["p1", "sub-P1", "P01", "P 1", "P_1"])
def test_one_person_under_two_spellings_is_refused(project, other):
    saved(f"{PEOPLE}{other},5\n")
    with pytest.raises(Refusal, match=f"'{other}', and there is also 'P1'"):
        project.add(STUDY)


def test_spellings_are_compared_between_files_and_in_key_columns(project):
    saved(PEOPLE)
    saved("participant,age\np1,20\nP2,30\n", "people.csv")
    with pytest.raises(Refusal, match=r"'p1', and there is also 'P1' in t\.csv"):
        project.add(STUDY | {"participants": "people.csv"})
    for other in ("Left", "left."):
        saved(f"participant,condition,rt\nP1,left,1\nP2,{other},2\n")
        with pytest.raises(Refusal, match=f"both 'left' and '{other}'"):
            project.add(STUDY)
    saved("participant,rt\n1-11,1\n11-1,2\n111,3\n")
    assert project.add(STUDY).participants == 3


@pytest.mark.parametrize(("typed", "on_disk"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_accent_is_one_however_it_is_encoded(project, typed, on_disk):
    rows = normalize(on_disk, "participant,group,rt\nZoé,âgé,1\n") + normalize(typed, "Zoé,âgé,3\nBo,jeune,5\n")
    saved(rows, normalize(on_disk, "données/réponses.csv"))
    study = "study: s\ntables: {t: données/réponses.csv}\nfactors: {group: {levels: [jeune, âgé]}}\n"
    mean = {"use": "average", "from": "study.t", "value": "rt"}
    run = project.run(steps(mean=mean), saved(normalize(typed, study), "study.yaml"))
    assert sorted(run.results("mean").estimate) == [2, 5]
    [(path, keys)] = find(Path(), normalize(typed, "données/{participant}ses.csv"))
    assert Path(path).is_file() and keys == {"participant": normalize("NFC", "répon")}


def test_a_file_of_curves_for_each_person_is_one_table_of_curves(project):
    for person, height in (("ann7", 1), ("bob8", 2), ("cy9", 6)):
        saved("time,estimate\n" + "".join(f"{t},{height * t}\n" for t in range(11)), f"curves/{person}.csv")
    study = STUDY | {"tables": {"t": "curves/{participant}.csv"}}
    mean = {"use": "response_features", "from": "study.t", "measures": ["mean"], "start_s": 2, "end_s": 8}
    run = project.run(steps(mean=mean), study)
    means = run.results("mean")
    assert dict(zip(means.participant, means.estimate, strict=True)) == {"ann7": 5, "bob8": 10, "cy9": 30}
    assert run.reproduce().verdict == "identical"
    project.forget("bob8")
    everything = project.query("SELECT * { ?s ?p ?o }", scope="history").to_csv()
    assert "bob8" not in everything and "ann7" in everything
    Path("curves/bob8.csv").unlink()
    saved("participant,time,estimate\nann7,0,1\n", "curves/cy9.csv")
    with pytest.raises(Refusal, match="path says that participant is 'cy9', but its column has 'ann7'"):
        project.add(study)


def test_an_unknown_column_is_answered_with_the_tables_own(project):
    saved(PEOPLE)
    analysis = steps(
        mean={"use": "average", "from": "study.t", "value": "rt"}, test={"use": "one_sample_t", "value": "zzz"}
    )
    with pytest.raises(Refusal, match=r"Choose from: participant, rt\. The steps before"):
        project.run(analysis, STUDY)
