"""Reproducing the group study beside its first run, from the store and from the zip. The target is 1.2 times."""

import argparse
import shutil
import subprocess
from pathlib import Path

from harness import KR, measure, scratch, simulate_study, typical

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--recordings", type=int, default=30)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--python", help="An interpreter with kr and other libraries, whose verdict on the zip is printed.")
options = parser.parse_args()

with scratch() as folder:
    data, store, other, crate = (Path(folder, name) for name in ("data", "store", "other", "run.zip"))
    study, plan = simulate_study(data, options.recordings), Path(__file__).with_name("group.yaml")
    from_zip = ["--store", other, "reproduce", crate, "--data", data, "--jobs", "2"]
    rounds = []
    for _ in range(options.repeats):
        for each in (store, other):
            shutil.rmtree(each, ignore_errors=True)
        own = (["run", plan, "--study", study, "--jobs", 2], ["reproduce", "--jobs", 2], ["export", crate])
        rounds.append([*(measure(*KR, "--store", store, *command) for command in own), measure(*KR, *from_zip)])
    costs = [typical(each) for each in zip(*rounds, strict=True)]
    for name, cost in zip(("first run", "reproduce", "export the zip", "reproduce the zip"), costs, strict=True):
        print(f"{name:18} {cost}   {cost.seconds / costs[0].seconds:.2f} of the first run", flush=True)
    if options.python:
        subprocess.run([options.python, "-m", "kr", *from_zip], check=True)
