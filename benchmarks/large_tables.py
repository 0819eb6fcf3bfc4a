"""Reading, forgetting and exchanging large results, as whole processes. With --earlier, beside another checkout of kr.

Each checkout makes its own store from the same study.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import GROUP_SCENARIO, KR, measure, scratch, simulate_study

DENSE = replace(GROUP_SCENARIO, long_channels=4900, short_channels=100, duration_s=300)
SHORT = replace(GROUP_SCENARIO, duration_s=300)
MEANS = "analysis: means\nsteps:\n  each: {use: average, from: study.t}\n  group: {use: one_sample_t}\n"
REPEAT = "import sys, kr\nfor _ in range(199): kr.Project(sys.argv[1]).run('activation', sys.argv[2], jobs=1)"


def reading(step):
    """Commands by name, as are those of each case."""
    results = {f"results as {form}": ["results", step, "--format", form] for form in ("table", "csv", "json")}
    return results | {"why": ["why", f"{step}/5"]}


def activation(study):
    return {"run": ["run", "activation", "--study", study, "--jobs", 2]}


def dense(folder):
    """Five recordings give `betas` 98,000 rows."""
    return activation(simulate_study(folder, 5, DENSE)) | reading("betas")


def exchange(folder):
    export = folder / "run.ttl"
    return activation(simulate_study(folder, 3, DENSE)) | {
        "export as N-Quads": ["export", folder / "run.nq"],
        "export as Turtle": ["export", export],
        "import": ["import", export],
        "reproduce": ["reproduce", "--jobs", 2],
    }


def million(folder):
    """A study's own table of 100 people, 2,500 channels, 2 conditions and 2 chromophores."""
    keys = {
        "participant": [f"sub-{number + 1:03}" for number in range(100)],
        "channel": [f"S{number}_D{number}" for number in range(1, 2501)],
        "condition": ["left", "right"],
        "chromophore": ["hbo", "hbr"],
    }
    table = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame()
    table.assign(estimate=np.random.default_rng(0).normal(size=len(table))).to_csv(folder / "t.csv", index=False)
    (folder / "study.yaml").write_text("study: million\ntables: {t: t.csv}\n")
    (folder / "means.yaml").write_text(MEANS)
    run = {"run": ["run", folder / "means.yaml", "--study", folder / "study.yaml"]}
    return run | reading("each") | {"forget": ["forget", "sub-002", "--yes"]}


def recordings(folder):
    return activation(simulate_study(folder, 300, SHORT)) | {"forget": ["forget", "sub-002", "--yes"]}


def runs(folder):
    study = simulate_study(folder, 10, SHORT)
    return activation(study) | {"199 more runs": [study], "forget": ["forget", "sub-002", "--yes"]}


CASES = {case.__name__: case for case in (dense, million, recordings, runs, exchange)}


def process(name, words, store):
    if name == "199 more runs":
        return [KR[0], "-c", REPEAT, store, *words]
    return [*KR, "--store", f"{store}-other" if name == "import" else store, *words]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default, all")
    parser.add_argument("--earlier", type=Path, help="a checkout of another commit")
    arguments = parser.parse_args()
    checkouts = {"kr": {}}
    if arguments.earlier:
        checkouts["earlier"] = {"PYTHONPATH": str(arguments.earlier.resolve()), "PYTHONSAFEPATH": "1"}
    for case in arguments.cases or CASES:
        with scratch() as folder:
            for name, words in CASES[case](Path(folder)).items():
                costs = {
                    checkout: measure(*process(name, words, Path(folder, checkout)), KR_IMPORT_MB="2000", **variables)
                    for checkout, variables in checkouts.items()
                }
                ratio = f": {costs['earlier'].seconds / costs['kr'].seconds:.1f} times" if arguments.earlier else ""
                print(f"{case}, {name}:", "; ".join(f"{who} {cost}" for who, cost in costs.items()) + ratio, flush=True)


if __name__ == "__main__":
    main()
