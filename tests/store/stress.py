"""Three writers and a reader share a store while they are killed at random.

python tests/store/stress.py [--kills 100] [--seed 0]
"""

import argparse
import json
import multiprocessing
import random
import sys
import tempfile
import time
from pathlib import Path

from kr import Project
from kr.query import index
from kr.runs.listing import list_runs

PEOPLE = 8
STEPS = {"each": {"use": "average", "from": "study.t"}, "group": {"use": "one_sample_t"}}
QUERY = "SELECT ?run (COUNT(*) AS ?n) (SUM(?x) AS ?sum) { ?r kr:run ?run ; kr:estimate ?x } GROUP BY ?run"
WHOLE = [PEOPLE + 1, sum(range(PEOPLE)) * (1 + 1 / PEOPLE)]  # each person's value, and their mean


def note(path, line):
    with path.open("a") as file:
        file.write(f"{line}\n")


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def write(folder, name):
    note(folder / "finished", Project(folder / "store").run(folder / f"{name}.yaml", folder / "study.yaml", jobs=1).id)


def read(folder, name):
    index.IN_MEMORY_TRIPLES = 0 if len(lines(folder / "reads")) % 2 else 10**9
    finished, project = lines(folder / "finished"), Project(folder / "store")
    rows = project.answer(QUERY).rows
    assert all(row[1:] == WHOLE for row in rows) and bool(finished) <= len(rows) <= 3, rows
    assert set(finished) <= {row[0] for row in list_runs(project.store).rows}
    note(folder / "reads", "ok")


def forever(job, folder, name):
    while True:
        try:
            job(folder, name)
        except Exception as error:
            note(folder / "errors", f"{name}: {error!r}")


def stress(folder, kills, seed):
    (folder / "t.csv").write_text("participant,estimate\n" + "".join(f"p{n},{n}\n" for n in range(PEOPLE)))
    (folder / "study.yaml").write_text("study: stress\ntables: {t: t.csv}")
    for name in "abc":
        (folder / f"{name}.yaml").write_text(json.dumps({"analysis": name, "steps": STEPS}))
    # Workers are forked with everything loaded, so that kills fall on their work and not on their imports.
    Project(folder / "warm").run(folder / "a.yaml", folder / "study.yaml", jobs=1)
    jobs, store, chance = {"a": write, "b": write, "c": write, "reader": read}, folder / "store", random.Random(seed)

    def start(name):
        process = multiprocessing.get_context("fork").Process(target=forever, args=(jobs[name], folder, name))
        process.start()
        return process

    def strays():
        return {path for each in ("graphs", "commits", "receipts") for path in (store / each).glob(".*.tmp")}

    running, torn = {name: start(name) for name in jobs}, set()
    try:
        done = 0
        while done < kills:
            time.sleep(chance.uniform(0, 0.4))
            victims = [chance.choice(list(jobs))]
            if chance.random() < 0.3:  # wait for a write, and kill all who might be making it
                victims, deadline = list("abc")[: kills - done], time.monotonic() + 1
                while not strays() - torn and time.monotonic() < deadline:
                    time.sleep(0.0002)
            for name in victims:
                running[name].kill()
            torn |= strays()
            for name in victims:
                running[name].join()
                running[name] = start(name)
            done += len(victims)
    finally:
        for process in running.values():
            process.kill()
            process.join()
    write(folder, "a")
    read(folder, "reader")
    project, finished = Project(store), lines(folder / "finished")
    broken = [row for row in project.answer(QUERY, "history").rows if row[1:] != WHOLE]
    return {
        "kills": done,
        "finished": len(finished),
        "reads": len(lines(folder / "reads")),
        "writes_cut_short": len(torn),
        "faults": [
            *lines(folder / "errors"),
            *(f"lost: {run}" for run in set(finished) - set(project.runs().run)),
            *(f"not whole: {row}" for row in broken),
            *(f"stray: {path.name}" for path in strays()),
            *map(str, project.verify().faults),
        ],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as temporary:
        outcome = stress(Path(temporary), **vars(parser.parse_args()))
    print(json.dumps(outcome))
    sys.exit(bool(outcome["faults"]))
