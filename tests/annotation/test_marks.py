"""Marks: what they do to a recording, and to the runs, registrations and records that rest on them."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kr import Project, Refusal
from kr.readers.marks import read_marks
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.values.marks import Mark, with_marks
from kr.values.recording import BadSpan, Event
from tests.support import FIRST_LEVEL, analysis, count, kr, read

SCENARIO = Scenario(effects={"1": 0.8, "2": 0.2}, long_channels=3, duration_s=240, sampling_rate=5)
HEADER = "participant,action,channel,onset,duration,marker,to,reason\n"
STUDY = """study: s
recordings: "{participant}.snirf"
marks: marks.csv
hypotheses:
  rise: {where: {channel: S1_D1, condition: "1", chromophore: hbo}, expect: positive}
"""
STEPS = FIRST_LEVEL | {"group": {"use": "one_sample_t", "tests": "all"}}


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(("ann", "bob", "cyd", "dee")):
        write_snirf(simulate(SCENARIO, seed), tmp_path / f"{name}.snirf", name)
    (tmp_path / "study.yaml").write_text(STUDY)
    (tmp_path / "marks.csv").touch()
    return tmp_path


def run(folder, rows):
    (folder / "marks.csv").write_text(HEADER + rows)
    return Project(folder / "store").run(analysis(STEPS, folder=folder), folder, jobs=1)


def test_marks_give_the_numbers_of_a_file_that_was_mended_and_are_in_the_record(folder):
    recording = read(folder / "ann.snirf")
    first, second, third, *rest = recording.events
    marked = run(
        folder,
        f"ann,remove,,{first.onset_s:.1f},,{first.marker},,false start\n"
        f"ann,move,,{second.onset_s:.1f},,{second.marker},{second.onset_s + 2},late\n"
        f"ann,relabel,,{third.onset_s:.1f},,{third.marker},{3 - int(third.marker)},wrong hand\n"
        "ann,add,,3,,1,,lost trigger\nann,exclude,,100,12.5,,,sneeze\nann,exclude,S2_D2,,,,,hair\n",
    )
    events = (
        Event(3, first.duration_s, "1"),
        replace(second, onset_s=second.onset_s + 2),
        replace(third, marker=str(3 - int(third.marker))),
        *rest,
    )
    mended = replace(recording, events=events, bad_spans=(BadSpan(100, 112.5, "x"),)).without(["S2_D2"])
    mended.save(folder / "other" / "ann.snirf", "ann")
    study = {"study": "other", "recordings": "{participant}.snirf"}
    plain = Project(folder / "plain").run(analysis(FIRST_LEVEL, folder=folder), study, data=folder / "other", jobs=1)
    ours = marked.results("betas").query("participant == 'ann'")
    keys = ["channel", "condition", "chromophore"]
    pd.testing.assert_series_equal(
        *(table.set_index(keys).estimate.sort_index() for table in (ours, plain.results("betas"))), rtol=1e-5
    )

    assert marked.exclusions == {"channel": 1, "span": 1, "event": 1}
    assert (marked.why("group/0").kind == "mark").sum() == 6
    said = "1 channel was excluded, 1 event was added, 1 event was moved, 1 event was relabelled, 1 event was removed"
    assert said in " ".join(marked.methods().split())
    assert count(Project(folder / "store"), "?execution prov:used ?mark . ?mark a kr:Mark") == 6
    (folder / "marks.csv").unlink()
    assert marked.reproduce().verdict == "identical"


def test_a_change_of_marks_outdates_a_run_and_departs_from_a_registration(folder):
    project, plan = Project(folder / "store"), analysis(STEPS, folder=folder)
    rows = ["ann,exclude,S2_D2,,,,,hair\n", "bob,exclude,,10,5,,,cough\n"]
    (folder / "marks.csv").write_text(HEADER + "".join(rows))
    project.register(plan, folder)
    first = run(folder, "".join(rows))
    assert first.registered and not first.departures

    (folder / "marks.csv").write_text(HEADER + "".join(reversed(rows)).replace("hair", "thick hair"))
    project.add(folder)
    assert first.outdated is None
    (folder / "marks.csv").write_text(HEADER + rows[0] + rows[1].replace(",5,", ",6,"))
    project.add(folder)
    assert first.outdated == "The marks of bob have changed."
    assert project.run(plan, folder, jobs=1).departures == ["The marks have changed."]


def test_marks_go_with_a_forgotten_person(folder):
    run(folder, "ann,exclude,,10,5,,,had a seizure\nann,exclude,S2_D2,,,,,a seizure\nbob,exclude,,20,5,,,a cough\n")

    def stored():
        contents = (path.read_bytes() for path in (folder / "store").rglob("*") if path.is_file())
        return b"".join(gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content for content in contents)

    assert b"seizure" in stored()
    Project(folder / "store").forget("ann")
    assert b"seizure" not in stored() and b"a cough" in stored()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("eve,exclude,S1_D1,,,,,", "Mark 1 fits nothing: no recording has participant eve"),
        (",exclude,S1_D1,,,,,", "does not say which recording"),
        ("ann,exclude,S1_D9,,,,,", "no channel 'S1_D9'"),
        ("ann,exclude,,900,5,,,", "runs from 0 to 239.8 s"),
        ("ann,exclude,,9,,,,", "a `duration` above 0"),
        ("ann,exclude,,,,,,", "a channel, a span or both"),
        ("ann,remove,,1,,1,,", "no such event. The nearest is"),
        ("ann,delete,,1,,1,,", "no action 'delete'"),
        ("ann,move,,1,,1,soon,", "`to` must be a number"),
        ("ann,add,S1_D1,1,,1,,", "takes no `channel`"),
        ("ann,add,,1,,1,,\nann,add,,1,,1,,", "must not count twice"),
    ],
)
def test_a_mark_that_fits_nothing_is_refused(folder, row, message):
    (folder / "marks.csv").write_text(f"{HEADER}{row}\n")
    with pytest.raises(Refusal, match=f"marks.csv.*{message}"):
        Project(folder / "store").add(folder)


def test_a_table_as_a_german_spreadsheet_saves_it_and_a_misspelt_column(tmp_path):
    path = tmp_path / "marks.csv"
    text = "Participant;Action;Onset (s);Marker;To;Reason;Rater\r\n007;Move;10,5;1;12,25;zu spät;AB\r\n"
    path.write_bytes(text.encode("utf-8-sig"))
    (row,) = read_marks(path, ["participant"])
    assert row.keys == {"participant": "007"}
    assert row.mark == Mark("move", onset_s=10.5, marker="1", new_onset_s=12.25, reason="zu spät")
    path.write_text("participant,action,chanel,onset,duration\nann,exclude,S1_D1,1,2\n")
    with pytest.raises(Refusal, match="Did you mean 'channel'"):
        read_marks(path, ["participant"])


def test_a_mark_names_an_event_as_the_file_has_it_or_as_an_earlier_mark_left_it():
    recording = replace(simulate(SCENARIO, 0), events=(Event(10, 5, "a"), Event(20, 5, "a")))
    move = Mark("move", onset_s=10, marker="a", new_onset_s=12)
    for onset_s in (10, 12):
        mended = with_marks(recording, [move, Mark("relabel", onset_s=onset_s, marker="a", new_marker="b")])
        assert mended.events == (Event(12, 5, "b"), Event(20, 5, "a"))


def test_a_correction_shifts_the_onsets_that_inspect_lists(folder):
    done = kr("inspect", folder / "ann.snirf", "--events", "--correction", "onset_shift_s=-0.5", "--format", "csv")
    listed = [float(line.split(",")[0]) for line in done.stdout.splitlines()[1:]]
    np.testing.assert_allclose(listed, [event.onset_s - 0.5 for event in simulate(SCENARIO, 0).events])
