"""Questions over the 13 studies of examples/public, against answers that are counted here from their files."""

import csv
import json
import math
import os
import re
import shutil
import tarfile
from collections import Counter

import pytest

from kr import Project
from tests.support import ROOT

STUDIES = sorted((ROOT / "examples/public").glob("*.yaml"))
# Model-labelled from the datasets' texts: in these, people moved.
MOTOR = {"automaticity", "ds005930", "fresh-motor", "on006377", "on006673", "on007473", "pain", "tapping"}


def table(path):
    rows = list(csv.reader(path.read_text("utf-8-sig").splitlines(), delimiter="\t"))
    return [dict(zip(map(str.strip, rows[0]), map(str.strip, row), strict=False)) for row in rows[1:] if row]


def people(folder):
    """Each one's sex and age. driving parts some of its columns by spaces."""
    lines = (folder / "participants.tsv").read_text("utf-8-sig").lower().splitlines()
    rows = [re.split(r"\s+" if folder.name == "driving" else r"\s*\t", line.strip()) for line in lines]
    records = [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
    return [(row.get("sex", row.get("gender", "n/a")), row.get("age", "n/a")) for row in records]


def thin(folder):
    """To save time, keep one recording of each task, and one of each person if the study tells them apart."""
    seen, has_people = set(), any(sex != "n/a" for sex, _ in people(folder))
    files = sorted(folder.glob("sub-*/**/*_task-*"))
    recordings = {path: path.name.rpartition("_")[0] for path in files}
    kept = set()
    for name in (name for path, name in recordings.items() if path.name.endswith("_nirs.json")):
        marks = {re.search("task-[^_]+", name)[0], name.partition("_")[0] if has_people else None}
        if not marks <= seen:
            seen |= marks
            kept.add(name)
    for path in (path for path, name in recordings.items() if name not in kept):
        path.unlink()


@pytest.fixture(scope="module")
def folders(shared, tmp_path_factory):
    """With KR_WHOLE_STUDIES set, no recording is left out."""
    root = tmp_path_factory.mktemp("public")
    shutil.copytree(shared / "data/bids", root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(root):
        os.chmod(folder, 0o755)  # noqa: PTH101
    for archive in (shared / "data/published").glob("*.tar.xz"):
        with tarfile.open(archive) as unpacked:
            unpacked.extractall(root, filter="data")
    for folder in () if os.environ.get("KR_WHOLE_STUDIES") else root.iterdir():
        thin(folder)
    return {path.stem: root / path.stem for path in STUDIES}


@pytest.fixture(scope="module")
def store(folders, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("store"))
    for path in STUDIES:
        project.add(path, data=folders[path.stem].parent)
    assert len(STUDIES) == 13
    return project


def answer(store, question, **values):
    return store.query(question, bind=values).set_index("study")


def shortest_mm(folder):
    """Over all recordings whose optodes have places. Files give metres or millimetres, and no channel is 1 m long."""
    distances = []
    for path in (path for path in folder.glob("sub-*/**/*_channels.tsv") if path.is_file()):
        for optodes in (optodes for optodes in path.parent.glob("*_optodes.tsv") if optodes.is_file()):
            places = {}
            for row in table(optodes):
                axes = "xyz" if row["x"] != "n/a" else [f"template_{axis}" for axis in "xyz"]
                if row.get(axes[0], "n/a") != "n/a":
                    places[row["name"]] = [float(row[axis]) for axis in axes]
            pairs = {(row["source"], row["detector"]) for row in table(path)}
            pairs = {(f"S{a}", f"D{b}") if a.isdigit() else (a, b) for a, b in pairs}
            lengths = [math.dist(places[a], places[b]) for a, b in pairs if a in places and b in places]
            lengths = [length for length in lengths if length]  # optodes at one place were not digitised
            distances += [min(lengths) * (1000 if max(lengths) < 1 else 1)] if lengths else []
    return min(distances, default=None)


def test_studies_of_a_motor_task_with_short_channels(store, folders):
    shortest = {name: shortest_mm(folders[name]) for name in MOTOR}
    expected = {name: mm for name, mm in shortest.items() if mm and mm < 15}
    found = answer(store, "studies-with-short-channels", paradigm="motor task")
    assert found.shortest_mm.to_dict() == pytest.approx(expected, abs=0.01) and len(expected) == 5
    assert set(answer(store, "studies-by-task", task="motor task").index) == MOTOR
    without = store.query("SELECT ?study { ?s kr:hasShortChannels false ; rdfs:label ?study }").study
    assert set(without) & MOTOR == {name for name, mm in shortest.items() if mm and mm >= 15}
    assert not {"pain", "driving"} & set(without)


def test_women_under_30_by_study(store, folders):
    found = answer(store, "cohort", sex="women", under=30)
    for name, folder in folders.items():
        everyone = people(folder)
        women = [age for sex, age in everyone if sex in ("f", "female")]
        assert found.matching[name] == sum(float(age) < 30 for age in women), name
        assert found.unknown[name] == (found.participants[name] if everyone[0][0] == "n/a" else 0), name
    assert found.matching.sum() == 81


def test_datasets_that_may_be_reused_with_their_dois(store, folders):
    found = answer(store, "reusable-datasets").fillna("")
    for name, folder in folders.items():
        stated = json.loads((folder / "dataset_description.json").read_bytes())
        assert found.license[name].upper() == f"{stated.get('License') or stated['Licence']}-1.0"
        assert found.doi[name] == stated.get("DatasetDOI", "").removeprefix("doi:")
        creators = store.query("SELECT ?who { ?s rdfs:label ?name ; dcterms:creator ?who }", bind={"name": name})
        assert set(creators.who) == {author.strip() for author in stated["Authors"]} - {"Enter author names here"}


def test_trials_of_each_condition(store, folders):
    events = [row for path in folders["tapping"].glob("sub-*/nirs/*_events.tsv") for row in table(path)]
    found = answer(store, "trials", study="tapping").set_index("condition")
    assert found.trials.to_dict() == Counter(row["trial_type"] for row in events)
