"""How often each test and correction rejects a true null hypothesis at 5%."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.steps.null_tables import DISCRETE, SHAPES, TESTS, experiments, family_rate, null_rate, results

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--experiments", type=int, default=2000)
count = parser.parse_args().experiments

for name in TESTS | DISCRETE:
    print(f"{name:22}{null_rate(name, count):.1%}")
for correction in ("bonferroni", "holm", "fdr_bh", "fdr_by", "max_t"):
    print(f"{correction:22}{family_rate(correction, count):.1%}")
for shape in SHAPES:
    for sizes, spreads in (([20, 20], [3, 1]), ([10, 30], [3, 1]), ([12, 20, 30], [3, 2, 1])):
        table, given = experiments(count, sizes, spreads=spreads, shape=shape), {"factor": "level"}
        tests = {
            "compare": results("compare", table, **given),
            "Welch": results("anova", table, factors="level", equal_variance=False, pairwise="none"),
            "ranks": results("kruskal_wallis", table, **given),
        }
        rates = ", ".join(f"{name} {(each.p <= 0.05).mean():.1%}" for name, each in tests.items())
        print(f"{shape}, n {sizes}, SD {spreads}: {rates}")
