"""Saved questions over six BIDS sets, and on a store of 100 runs beside rdflib in memory; and the cost of one more run.

Targets: 0.5 s with process start; at the median 10 times rdflib, and none over 2 s; 1.5 times an empty store's cost.
"""

import argparse
import json
import shutil
import signal
import time
from pathlib import Path
from statistics import median

from harness import KR, clock, measure, scratch, simulate_study, typical

from kr import Project
from kr.query.asking import prepared
from kr.query.index import open_view
from kr.simulation.physiology import Scenario
from kr.terms import PREFIXES

SCENARIO = Scenario(effects={"1": 0.5, "2": 0.0}, long_channels=20, duration_s=200, sampling_rate=4)
STUDY = """
study: study%d
recordings: "{participant}.snirf"
participants: people.csv
device: NIRScout
task: finger tapping
factors: {group: {varies: between, role: observed}}
regions: {a: {channels: [S1_D1, S2_D2], anatomy: left M1}, b: {channels: [S3_D3, S4_D4]}}
hypotheses: {rise: {where: {region: a, condition: "1", chromophore: hbo}, expect: positive}}
exclude: [{where: {participant: sub-002, channel: S1_D1}, reason: Loose optode}]
"""
VALUES = {
    "area": "frontal cortex",
    "design": "observational study",
    "method": "glm",
    "participant": "sub-001",
    "hypothesis": "rise",
    "region": "a",
    "condition": "1",
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sets", type=Path, default=Path(__file__).parents[2] / "shared/data/bids")
parser.add_argument("--studies", type=int, default=10, help="each has ten runs")
parser.add_argument("--keep", type=Path, help="a folder in which the large store is built once")
parser.add_argument("--limit", type=int, default=30, help="seconds that rdflib gets for each question")
parser.add_argument("--only", nargs="+", default=["bids", "questions", "rdflib", "adding"])
options = parser.parse_args()


def analysis(folder, number):
    steps = {"density": {"use": "optical_density"}} | ({"motion": {"use": "tddr"}} if number % 2 else {})
    steps |= {"hb": {"use": "beer_lambert", "ppf": 5 + number // 2 / 4}, "betas": {"use": "glm", "noise": "ar"}}
    steps |= {"regions": {"use": "region_average"}, "people": {"use": "average"}}
    steps |= {"group": {"use": "one_sample_t", "tests": "all"}}
    path = folder / f"plan{number}.yaml"
    path.write_text(json.dumps({"analysis": path.stem, "steps": steps}))
    return path


def large_store(folder):
    project = Project(folder / "store")
    for index in range(options.studies):
        if not (data := folder / f"study{index}").exists():
            data.mkdir(parents=True)
            (study := simulate_study(data, 10, SCENARIO, index)).write_text(STUDY % index)
            people = (f"sub-{n:03},{'ab'[n % 2]}\n" for n in range(1, 11))
            (data / "people.csv").write_text("participant,group\n" + "".join(people))
            for number in range(10):
                project.run(analysis(folder, number), study, jobs=1)
    return project


def over_bids_sets(store):
    kr = [*KR, "--store", store]
    for path in sorted(each for each in options.sets.iterdir() if each.is_dir()):
        measure(*kr, "add", path)
    print(f"six BIDS sets, first question  {measure(*kr, 'query', 'open-threats')}")
    for asked in (
        ["open-threats"],
        ["studies-with-short-channels"],
        ["studies-by-device", "--bind", "device=NIRScout"],
    ):
        print(f"{asked[0]:<31}{typical([measure(*kr, 'query', *asked) for _ in range(5)])}")


def in_rdflib(graph, text):
    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(options.limit)
    try:
        return clock(lambda: list(graph.query(text, initNs=PREFIXES)), 1)
    except TimeoutError:
        return options.limit
    finally:
        signal.alarm(0)


def questions(project):
    """kr's time includes opening the index, looking names up and the child process. rdflib gets the finished query."""
    for scope in ("current", "universes", "history"):
        start = time.perf_counter()
        triples = len(open_view(project.store, scope))
        print(f"index of {scope}: {triples} triples, {time.perf_counter() - start:.1f} s")
    values = VALUES | {"result": project.answer("evidence").records()[0]["result"]}
    own, texts, ratios = {}, {}, []
    for question in project.questions():
        bind = {each.name: values[each.name] for each in question.parameters if each.required}
        own[question.name] = clock(lambda: project.answer(question.name, bind=bind))  # noqa: B023
        texts[question.name] = prepared(project.store, question.name, bind=bind)[0]
    graph = project.graph(scope="history") if "rdflib" in options.only else None  # here the scopes hold the same
    for name, seconds in own.items():
        peer = in_rdflib(graph, texts[name]) if graph else float("nan")
        ratios.append(peer / seconds)
        print(f"{name:<31}{seconds:7.3f} s   rdflib {peer:7.3f} s{'+' * (peer == options.limit)}", flush=True)
    print(f"slowest {max(own.values()):.2f} s; at the median {median(ratios):.1f} times rdflib")


def adding(project, folder, empty):
    shutil.copytree(
        project.store.root, full := empty.with_name("full"), ignore=shutil.ignore_patterns("index", "cache")
    )
    run = ["run", analysis(folder, 11), "--study", folder / "study0/study.yaml", "--no-cache"]
    small = typical([measure(*KR, "--store", empty / str(number), *run) for number in range(3)])
    large = typical([measure(*KR, "--store", full, *run) for _ in range(3)])
    print(f"a run in an empty store {small}; in the large one {large}: {large.seconds / small.seconds:.2f} times")


with scratch() as temporary:
    home = options.keep or Path(temporary, "large")
    if "bids" in options.only:
        over_bids_sets(Path(temporary, "bids"))
    if "questions" in options.only:
        questions(large_store(home))
    if "adding" in options.only:
        adding(large_store(home), home, Path(temporary, "empty"))
