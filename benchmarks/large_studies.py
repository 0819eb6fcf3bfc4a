"""Work on large studies, as whole processes. With --earlier, each is timed beside another checkout of kr.

Each checkout makes its own store from the same study. Each query is a first one: it finds no index.
"""

import argparse
import shutil
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from harness import GROUP_SCENARIO, KR, SHARED, measure, scratch, simulate_study

DENSE = replace(GROUP_SCENARIO, long_channels=4900, short_channels=100, duration_s=300)
SHORT = replace(GROUP_SCENARIO, duration_s=300)
MEANS = "analysis: means\nsteps:\n  each: {use: average, from: study.t}\n  group: {use: one_sample_t}\n"
REPEAT = "import sys, kr\nfor _ in range(199): kr.Project(sys.argv[1]).run('activation', sys.argv[2], jobs=1)"
FORGET = {"forget": ["forget", "sub-002", "--yes"]}
QUERIES = {
    "each p of the group test": ['SELECT * { ?r kr:step "group" ; kr:region ?region ; kr:adjustedPValue ?p }'],
    "significant-effects": ["significant-effects"],
    "hbo-without-hbr": ["hbo-without-hbr"],
    "a count of all triples": ["SELECT (COUNT(*) AS ?n) { ?s ?p ?o }"],
}


def reading(step):
    """Commands by name, as are those of each case."""
    results = {f"results as {form}": ["results", step, "--format", form] for form in ("table", "csv", "json")}
    return results | {"why": ["why", f"{step}/5"]}


def activation(study):
    return {"run": ["run", "activation", "--study", study]}


def dense(folder):
    queries = {name: ["query", *words] for name, words in QUERIES.items()}
    return activation(simulate_study(folder, 3, DENSE)) | queries | {"report": ["report", folder / "report.html"]}


def rows(folder):
    """Five recordings give `betas` 98,000 rows."""
    return activation(simulate_study(folder, 5, DENSE)) | reading("betas")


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
    return run | reading("each") | FORGET


def recordings(folder):
    return activation(simulate_study(folder, 300, SHORT)) | FORGET


def runs(folder):
    study = simulate_study(folder, 10, SHORT)
    return activation(study) | {"199 more runs": [study]} | FORGET


def published(folder):
    """The metadata of 189 recordings of 3,464 channels."""
    with tarfile.open(SHARED / "published/on007473.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    (folder / "study.yaml").write_text("study: on007473\nbids: on007473\n")
    return {"add": ["add", folder / "study.yaml"]}


CASES = {case.__name__: case for case in (dense, rows, million, recordings, runs, published)}


def cost(name, words, store, variables):
    if name == "199 more runs":
        return measure(sys.executable, "-c", REPEAT, store, *words, **variables)
    if name in QUERIES:
        shutil.rmtree(store / "index", ignore_errors=True)
    spent = measure(*KR, "--store", store, *words, **variables)
    if name == "report":
        print(f"The report of {store.name} has {words[-1].stat().st_size / 1e6:.2f} MB.")
    return spent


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
                costs = {who: cost(name, words, Path(folder, who), variables) for who, variables in checkouts.items()}
                ratio = f": {costs['earlier'].seconds / costs['kr'].seconds:.1f} times" if arguments.earlier else ""
                print(
                    f"{case}, {name}:", "; ".join(f"{who} {spent}" for who, spent in costs.items()) + ratio, flush=True
                )


if __name__ == "__main__":
    main()
