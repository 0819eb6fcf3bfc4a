"""Queries as whole processes: each first on a store with no index, and then again.

With --earlier, beside another checkout of kr, which makes its own store from the same studies.
"""

import argparse
import json
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from harness import GROUP_SCENARIO, KR, measure, scratch, simulate_study, typical

DENSE = replace(GROUP_SCENARIO, long_channels=4900, short_channels=100, duration_s=300)
SHORT = replace(GROUP_SCENARIO, long_channels=20, duration_s=200)
RUN_EACH = "import sys, kr\nfor plan in sys.argv[3:]: kr.Project(sys.argv[1]).run(plan, sys.argv[2], jobs=1)"
QUERIES = {
    "a count of all results": "'SELECT (COUNT(*) AS ?n) { ?r a kr:Result }'",
    "each p of one step": """'SELECT * { ?r kr:step "group" ; kr:region ?region ; kr:adjustedPValue ?p }'""",
    "open-threats": "open-threats",
    "evidence": "evidence",
    "region-effects": "region-effects --bind region=S1_D1 --bind condition=1",
    "significant-effects": "significant-effects",
    "hbo-without-hbr": "hbo-without-hbr",
    "a count of all triples": "'SELECT (COUNT(*) AS ?n) { ?s ?p ?o }'",
}


def dense(folder):
    """Three recordings of 5,000 channels. Like each case, it gives its studies and the analyses to run on each."""
    return [simulate_study(folder, 3, DENSE)], ["activation"]


def small(folder):
    return [simulate_study(folder, 10, SHORT)], ["activation"]


def runs(folder):
    """Ten analyses of each of ten studies."""
    studies, plans = [], [folder / f"plan{number}.yaml" for number in range(10)]
    for number, plan in enumerate(plans):
        steps = {"density": {"use": "optical_density"}, "hb": {"use": "beer_lambert", "ppf": 5 + number / 4}}
        steps |= {"betas": {"use": "glm", "noise": "ar"}, "regions": {"use": "region_average"}}
        steps |= {"people": {"use": "average"}, "group": {"use": "one_sample_t"}}
        plan.write_text(json.dumps({"analysis": plan.stem, "steps": steps}))
        (folder / str(number)).mkdir()
        study = simulate_study(folder / str(number), 10, SHORT, seed=number)
        study.write_text(study.read_text().replace("benchmark", f"study{number}"))
        studies.append(study)
    return studies, plans


def first_and_again(store, words, variables):
    shutil.rmtree(store / "index", ignore_errors=True)
    first, *later = (measure(*KR, "--store", store, "query", *shlex.split(words), **variables) for _ in range(3))
    return f"first {first}; again {typical(later)}"


CASES = {case.__name__: case for case in (dense, runs, small)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cases", nargs="*", default=list(CASES))
parser.add_argument("--earlier", type=Path)
options = parser.parse_args()
checkouts = {"kr": {}}
if options.earlier:
    checkouts["earlier"] = {"PYTHONPATH": str(options.earlier), "PYTHONSAFEPATH": "1"}
for case in options.cases:
    with scratch() as folder:
        studies, plans = CASES[case](Path(folder))
        for checkout, variables in checkouts.items():
            store = Path(folder, checkout)
            for study in studies:
                measure(sys.executable, "-c", RUN_EACH, store, study, *plans, **variables)
            for name, words in QUERIES.items():
                print(f"{case}, {checkout}, {name}: {first_and_again(store, words, variables)}", flush=True)
