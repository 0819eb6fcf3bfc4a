"""Tables, event files and sidecars as people save them."""

from pathlib import Path

import numpy as np
import pytest
from openpyxl import Workbook

from kr import Refusal
from kr.engine.covariates import respelt
from kr.readers.recordings import read_recording
from kr.readers.tables import read_table
from kr.syntax.yaml import read_yaml
from tests.readers.dialects import RECORDING, write
from tests.support import FIRST_LEVEL, analysis, read

CLEAN = "participant,group,score\n007,control,1.5\n008,patient,n/a\n010,patient,-1234.25\n"
EXPECTED = {"participant": ["007", "008", "010"], "group": ["control", "patient", "patient"]}


def saved(text, name="table.csv"):
    Path(name).write_bytes(text.encode())
    return Path(name)


def assert_clean(path):
    table = read_table(path, ["participant", "group"], ["score"], strict=True)
    np.testing.assert_array_equal(table.pop("score"), [1.5, np.nan, -1234.25])
    assert {name: cells.tolist() for name, cells in table.items()} == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        "Scores, spring\n\n" + CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace(",", " , ").replace("participant", "Participant ID").replace("score", "SCORE"),
        CLEAN.replace("\n", ",,\n").replace("n/a", "-").replace("-1234.25", '"−1,234.25"'),
        ",participant,group,score\n0,007,control,1.5\n1,008,patient,NA\n2,010,patient,-1234.25\n",
        "# Exported by me\n" + CLEAN.replace(",", "\t").replace("007", "\t-\t-\n007"),
        CLEAN.replace("010", "participant,group,score\n010"),
    ],
)
def test_a_table_as_saved_is_the_clean_table(text):
    assert_clean(saved(text))


def test_a_workbook_is_the_clean_table():
    book = Workbook()
    book.active.append(["Notes about this study"])
    sheet = book.create_sheet("Data")
    for row in (["Scores"], [], ["participant", "group", "score"], [7, "control", 1.5], [8, "patient"]):
        sheet.append(row)
    sheet.append(["010", "patient ", -1234.25])
    sheet["A4"].number_format = sheet["A5"].number_format = "000"
    book.save("table.xlsx")
    assert_clean(Path("table.xlsx"))
    sheet["C4"] = "=1+0.5"
    book.save("table.xlsx")
    with pytest.raises(Refusal, match="C4 has no saved value"):
        assert_clean(Path("table.xlsx"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('participant,score\na,"1,234"\nb,7\n', ":2: '1,234' in column 'score' may be a decimal"),
        ("participant;rt;score\na;0,5;1.234\n", "'1.234' in column 'score' may be a decimal"),
        ("participant,score\na,1\nb,2\nc,3 s\nd,4\n", ":4: Column 'score' holds numbers, but '3 s'"),
        (CLEAN.replace("1.5", "1,5"), ":2: This row has 4 cells"),
        (CLEAN.replace("score", "Group"), "several are 'group'"),
        (CLEAN + "Total,,3\n", ":5: The row 'Total'"),
        ('participant,note\na,"late\nb,fine\n', ":2: A quote is left open"),
        ("1,2,3\n4,5,6\n", "column names"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        read_table(saved(text), ["participant", "group"], strict=True)


def test_a_name_is_respelt_only_if_one_fits():
    def spelt(cells, proper):
        return respelt("participant", np.array(cells, dtype=object), proper).tolist()

    assert spelt(["7", "Sub-08", "9", None], ["007", "sub-08"]) == ["007", "sub-08", "9", None]
    assert spelt(["7", "007"], ["007"]) == ["7", "007"]
    assert spelt(["7"], ["007", "07"]) == ["7"]


def test_an_event_file_gives_the_estimates_of_the_recordings_own_events(project):
    steps = analysis(FIRST_LEVEL)
    write(path="p1.snirf")
    project.run(steps, saved('study: own\nrecordings: "{participant}.snirf"\n', "study.yaml"))
    own = project.results("betas")
    write(path="p1.snirf", changes={"stim1/data": [[1, 1, 1]]})
    rows = [f"{e.onset_s};{e.duration_s}; {e.marker}".replace(".", ",") for e in reversed(RECORDING.events)]
    saved("\n".join(["Session log", "Onset [s];Duration (s);Trial Type", *rows, rows[0]]), "p1.csv")
    study = 'study: filed\nrecordings: "{participant}.snirf"\nevents: "{participant}.csv"\n'
    project.run(steps, saved(study, "study.yaml"))
    np.testing.assert_allclose(project.results("betas").estimate, own.estimate)


def test_sidecars_win_and_are_joined_by_name():
    placed = {c.source: ("source", c.source_position) for c in RECORDING.channels}
    placed |= {c.detector: ("detector", c.detector_position) for c in RECORDING.channels}
    rows = [f"{name},{kind},{x / 5},{y / 5},{z / 5}" for name, (kind, (x, y, z)) in sorted(placed.items())]
    files = {
        "signal": write(),
        "optodes": saved("\n".join(["name,type,x,y,z", *rows]), "optodes"),
        "coordsystem": saved('{"NIRSCoordinateUnits": "cm"}', "coordsystem"),
        "channels": saved("source,detector,status\nS10,D10,bad\nS1,D1,good\n", "channels"),
        "events": saved("onset,duration,event_type,hand\n3,n/a,tap,left\n", "events"),
    }
    found = read_recording({role: [path] for role, path in files.items()}, {"marker_column": "hand"})
    np.testing.assert_allclose(found.distances_mm(), 2 * read(files["signal"]).distances_mm())
    assert list(found.flagged) == ["S10_D10"] and len(found.repairs) == 3
    assert [(event.onset_s, event.duration_s, event.marker) for event in found.events] == [(3, 0, "left")]


def test_yaml_from_a_word_processor_is_the_clean_file():
    pasted = "study:\u00a0s\nconditions:\n\u00a0\u00a0left: {marker: “007”}\n"
    assert read_yaml(saved(pasted), "study").data == {"study": "s", "conditions": {"left": {"marker": "007"}}}


def test_yaml_aliases_that_explode_are_refused():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(Refusal, match="limit"):
        read_yaml(saved("\n".join(["a0: &a0 x", *levels])), "study")


def test_levels_that_differ_in_letter_case_are_refused_until_they_are_declared(project):
    saved(CLEAN.replace("008,patient", "008,Patient"))
    study = "study: s\ntables: {scores: table.csv}\nfactors: {group: {varies: between%s}}\n"
    with pytest.raises(Refusal, match="both 'Patient' and 'patient'"):
        project.add(saved(study % "", "study.yaml"))
    project.add(saved(study % ", levels: [control, patient]", "study.yaml"))
    assert "Patient" not in set(project.query("SELECT ?name { ?thing rdfs:label ?name }").name)


@pytest.mark.parametrize("odd", [None, "participant,score", "---,---", ",", "p150,N/a", "p150,oops", "p150,1,2"])
@pytest.mark.parametrize("place", [50, 150, 300])
def test_a_long_file_reads_by_column_as_it_does_by_row(odd, place):
    def outcome(heading):
        lines = [f"p{number},{number / 8}" for number in range(300)]
        lines[place:place] = [odd] if odd else []
        Path("long.csv").write_text("\n".join([heading, *lines]))
        try:
            return repr(
                {
                    name: cells.tolist()
                    for name, cells in read_table(Path("long.csv"), ["participant"], strict=True).items()
                }
            )
        except Refusal as refusal:
            return str(refusal)

    assert outcome("participant,score") == outcome("participant, score")  # the space rules out reading by column
