"""Published studies are described as far as their files go. Counts come from the files, read with `csv` alone."""

import csv
import json
import math
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.support import count

PACKED = ("ds004514", "ds004830", "ds005930", "on006377", "on006673", "on007473", "on007719")
UNPACKED = ("automaticity", "driving", "fresh-audio", "fresh-motor", "pain", "tapping")
WITHOUT_SEPARATIONS = {"pain": "has no optodes.tsv", "driving": "has 3.5 mm for every channel"}


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def separations(folder, pairs):
    unit = json.loads(next(folder.glob("*_coordsystem.json")).read_text())["NIRSCoordinateUnits"]
    scale = {"m": 1000, "mm": 1}[unit]
    table = rows_of(next(folder.glob("*_optodes.tsv")))
    places = {row["name"]: [scale * float(row[axis]) for axis in "xyz"] for row in table}
    return {f"{source}_{detector}": math.dist(places[source], places[detector]) for source, detector in pairs}


def from_the_files(root, placed):
    """Each recording's channel count, shortest separation and trial counts, and each channel's first separation."""
    recordings, first = {}, {}
    for path in sorted(root.glob("sub-*/**/nirs/*_channels.tsv"), key=lambda path: natural_order(str(path))):
        stem = path.name.removesuffix("_channels.tsv")
        name = "sub-" + "/".join(part.partition("-")[2] for part in stem.split("_"))
        pairs = {(row["source"], row["detector"]) for row in rows_of(path)}
        pairs = {
            (f"S{source}", f"D{detector}") if source.isdigit() else (source, detector) for source, detector in pairs
        }
        distances = separations(path.parent, pairs) if placed else {}
        first = {channel: mm for channel, mm in distances.items() if mm} | first
        timed = {tuple(row.items()) for row in rows_of(path.with_name(f"{stem}_events.tsv")) if row["onset"] != "n/a"}
        trials = Counter(row.get("trial_type") or row["event_type"] for row in map(dict, timed))
        recordings[name] = len(pairs), min(distances.values(), default=0), trials
    return recordings, first


def natural_order(text):
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def check(project, root):
    """Returns the numbers of recordings, channels with a separation, and trials."""
    recordings, first = from_the_files(root, root.name not in WITHOUT_SEPARATIONS)
    counted = project.query("SELECT ?r ?n ?mm { ?r kr:channelCount ?n OPTIONAL { ?r kr:shortestDistanceMm ?mm } }")
    labels = project.query("SELECT ?r ?name { ?r a kr:Recording ; rdfs:label ?name }").set_index("r").name
    assert {labels[row.r]: (row.n, row.mm) for row in counted.fillna(0).itertuples()} == {
        name: (channels, pytest.approx(shortest)) for name, (channels, shortest, _) in recordings.items()
    }
    markers = project.query("SELECT ?r ?marker ?n { ?r kr:hasMarker [ rdfs:label ?marker ; rdf:value ?n ] }")
    trials = {(name, marker): n for name, (_, _, counts) in recordings.items() for marker, n in counts.items()}
    assert {(labels[row.r], row.marker): row.n for row in markers.itertuples()} == trials
    described = project.query("SELECT ?name ?mm { ?channel kr:separationMm ?mm ; rdfs:label ?name }")
    assert dict(zip(described.name, described.mm, strict=True)) == pytest.approx(first)
    return len(recordings), len(first), sum(trials.values())


@pytest.mark.parametrize("name", PACKED)
def test_a_published_study_has_its_channels_separations_and_trials(published, name):
    assert all(check(*published(name)))


@pytest.mark.parametrize("name", UNPACKED)
def test_an_example_study_has_its_channels_separations_and_trials(published, name):
    assert check(*published(name))[2]


CHANNELS = "name\ttype\tsource\tdetector\twavelength_nominal\n" + "".join(
    f"x\tMISC\t1\t{detector}\t{nm}\n" for detector in (1, 2) for nm in (760, 850)
)
SIDECARS = {
    "task-a_channels.tsv": CHANNELS,
    "optodes.tsv": "name\ttype\tx\ty\tz\nS1\tsource\t0\t0\t1\nD1\tdetector\t30\t0\t1\nD2\tdetector\tn/a\tn/a\tn/a\n",
    "coordsystem.json": '{"NIRSCoordinateUnits": "mm"}',
    "task-a_events.tsv": "onset\tduration\ttrial_type\n100\t50\ttap\n900\t50\ttap\n",
    "task-a_nirs.json": '{"SamplingFrequency": 10, "RecordingDuration": 100}',
}
FACTS = {
    "channels": ("?r kr:channelCount 2", ["task-a_channels.tsv"]),
    "separation": (
        '?c rdfs:label "S1_D1" ; kr:separationMm 30e0',
        ["task-a_channels.tsv", "optodes.tsv", "coordsystem.json"],
    ),
    "trials": ("?r kr:hasMarker/rdf:value 2", ["task-a_events.tsv"]),
    "rate": ("?r kr:samplingRate ?hz", ["task-a_nirs.json"]),
}


@pytest.mark.parametrize("missing", [None, *SIDECARS])
def test_a_missing_sidecar_costs_only_its_own_facts(project, missing):
    for person in ("sub-1", "sub-2"):
        (folder := Path("set", person, "nirs")).mkdir(parents=True)
        for suffix in SIDECARS.keys() - {missing}:
            (folder / f"{person}_{suffix}").write_text(SIDECARS[suffix])
    warnings = project.add("set").warnings
    assert {fact for fact, (pattern, _) in FACTS.items() if count(project, pattern)} == {
        fact for fact, (_, needed) in FACTS.items() if missing not in needed
    }
    if not missing:
        for flaw in (
            "type MISC",
            "says '1' where optodes.tsv says 'S1'",
            "onset_unit: samples",
            "no distance for S1_D2",
        ):
            assert sum(flaw in warning for warning in warnings) == 1
