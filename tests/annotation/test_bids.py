import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from kr import Refusal
from tests.support import FIRST_LEVEL, analysis, count, read

PUBLISHED = {
    "tapping": (5, 5, []),
    "fresh-audio": (17, 17, ["Manufacturer is 'SNIRF'"]),
    "fresh-motor": (10, 40, ["Every age is 0"]),
    "automaticity": (24, 192, ["'Licence'", "'event_type' names the trials", "sub-10 as not included"]),
    "driving": (20, 222, ["column names by tabs", "sub-1/1 and 221 more"]),
    "pain": (42, 42, ["sub-VP01/pain and 41 more"]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_set_is_added_with_its_flaws(shared, project, name):
    people, recordings, flaws = PUBLISHED[name]
    added = project.add(shared / "data/bids" / name)
    assert (added.study, added.participants, added.recordings) == (name, people, recordings)
    stored = " ".join(project.query("SELECT ?flaw { ?study kr:flaw ?flaw }").flaw)
    for flaw in [*flaws, "signal file is absent"]:
        assert flaw in " ".join(added.warnings) and flaw in stored
    if name == "fresh-motor":
        assert count(project, "?person kr:age ?age") == 0


def test_sidecars_alone_give_device_task_probe_and_events(shared, project):
    project.add(shared / "data/bids/tapping")
    assert count(project, "?recording a kr:Recording ; kr:usesDevice kr:NIRScout ; kr:shortChannelCount 8") == 5
    assert count(project, '?study kr:hasTask [ rdfs:label "tapping" ; kr:usesParadigm kr:FingerTapping ]') == 1
    assert count(project, '?recording kr:hasMarker [ rdfs:label "Tapping/Left" ; rdf:value 30 ]') == 5
    source = project.query('SELECT ?x ?z { ?c rdfs:label "S1_D1" ; kr:hasSource [ kr:xMm ?x ; kr:zMm ?z ] }')
    assert source.to_numpy().ravel() == pytest.approx([-41.6132, 129.9044], abs=1e-4)  # sub-01_optodes.tsv
    assert count(project, "?c a kr:Channel") == 28 and count(project, "?c a kr:ShortChannel") == 8


@pytest.fixture
def bids(simulated):
    """Three of the simulated participants, with events that are inherited from the top."""
    root = Path("set")
    for number in (1, 2, 3):
        (folder := root / f"sub-0{number}/ses-a/nirs").mkdir(parents=True)
        shutil.copy(simulated.parent / f"p{number}/a.snirf", folder / f"sub-0{number}_ses-a_task-tap_nirs.snirf")
    (root / "dataset_description.json").write_text('{"Name": "Three people"}')
    (root / "participants.tsv").write_text("participant_id\tage\nsub-01\t20\nsub-02\t30\nsub-03\t40\n")
    (root / "task-tap_nirs.json").write_text(json.dumps({"Manufacturer": "Acme", "ManufacturersModelName": "Glow"}))
    return root


def study(text):
    Path("study.yaml").write_text(f"study: s\nbids: set\n{text}")
    return "study.yaml"


def test_a_bare_folder_runs_as_its_files_would_and_reproduces(bids, project):
    project.run(analysis(FIRST_LEVEL), bids)
    betas = project.results("betas")
    assert set(zip(betas.participant, betas.session, betas.task, strict=True)) == {
        (f"sub-0{number}", "a", "tap") for number in (1, 2, 3)
    }
    assert project.reproduce().verdict == "identical"
    assert count(project, '?study a kr:Study ; kr:title "Three people" ; kr:usesDevice/kr:manufacturer "Acme"') == 1
    Path("plain.yaml").write_text('study: plain\nrecordings: "set/{participant}/*/nirs/*.snirf"')
    project.run(analysis(FIRST_LEVEL), "plain.yaml")
    assert project.results("betas").estimate.tolist() == betas.estimate.tolist()


def test_the_nearest_sidecar_is_inherited_and_wins_over_the_signal_file(bids, project):
    for path, marker in (("task-tap_events.tsv", "all"), ("sub-02/sub-02_task-tap_events.tsv", "own")):
        events = pd.DataFrame({"onset": [20, 80, 140], "duration": 5, "trial_type": marker})
        events.to_csv(bids / path, sep="\t", index=False)
    (bids / "task-other_events.tsv").write_text("onset\tduration\ttrial_type\n1\t1\tnever\n")
    assert {event.marker for event in read(next(bids.rglob("*.snirf"))).events} == {"1", "2"}
    project.run(analysis(FIRST_LEVEL), bids)
    conditions = project.results("betas").groupby("participant").condition.agg(set).to_dict()
    assert conditions == {"sub-01": {"all"}, "sub-02": {"own"}, "sub-03": {"all"}}


@pytest.mark.parametrize("where", ['participant: "02"', "participant: sub-02", "participant: 02, session: ses-a"])
def test_a_participant_is_named_with_or_without_the_prefix(bids, project, where):
    project.run(analysis(FIRST_LEVEL), study(f"exclude: [{{where: {{{where}}}, reason: Withdrew}}]"))
    assert set(project.results("betas").participant) == {"sub-01", "sub-03"}


@pytest.mark.parametrize("stand_in", ["link", "pointer", "empty"])
def test_an_unfetched_signal_is_described_but_stops_a_run_until_it_is_excluded(bids, project, stand_in):
    (path := next(bids.glob("sub-02/*/*/*.snirf"))).unlink()
    if stand_in == "link":
        path.symlink_to("../../../.git/annex/objects/MD5E-s1--0.snirf")
    else:
        path.write_text("/annex/objects/MD5E-s1--0.snirf\n" * (stand_in == "pointer"))
    added = project.add(bids)
    assert added.recordings == 3 and "datalad get" in " ".join(added.warnings)
    with pytest.raises(Refusal, match=r"absent: .*sub-02_ses-a_task-tap_nirs\.snirf"):
        project.run(analysis(FIRST_LEVEL), bids)
    project.run(analysis(FIRST_LEVEL), study("exclude: [{where: {participant: sub-02}, reason: Not fetched}]"))
    assert project.results("betas").participant.nunique() == 2


def test_two_participants_with_one_file_are_reported(bids, project):
    first, second, _ = sorted(bids.rglob("*.snirf"))
    assert not project.add(bids).warnings
    shutil.copy(first, second)
    assert "sub-01/a/tap, sub-02/a/tap are the same file" in project.add(bids).warnings[0]


def test_broken_sidecars_are_flaws(bids, project):
    (bids / "task-tap_nirs.json").write_text('{"Manufacturer": ')
    (bids / "participants.tsv").write_text("name\tage\nx\t3\n")
    said = " ".join(project.add(bids).warnings)
    assert "task-tap_nirs.json: This is not valid JSON" in said and "no participant_id column" in said


def test_a_folder_that_is_no_study_is_refused(simulated, project):
    with pytest.raises(Refusal, match="kr init"):
        project.add(simulated.parent / "p1")
