"""How closely the regression and clustering steps agree with R, on random unbalanced tables with missing values.

Needs Rscript with lmerTest, glmnet, metafor, BayesFactor and mclust: models_against_r.py [TABLES]
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PEERS, scratch

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.steps.model_tables import CHECKS, tables
from tests.support import output

count = int(sys.argv[1]) if len(sys.argv) > 1 else 20
with scratch() as folder:
    made = [tables(seed) for seed in range(count)]
    for seed, each in enumerate(made):
        for name, table in each.items():
            table.to_csv(Path(folder, f"{name}{seed}.csv"), index=False, na_rep="NA")
    subprocess.run(["Rscript", PEERS / "models.R", str(count)], cwd=folder, check=True)
    theirs = pd.read_csv(Path(folder, "answers.csv"))

rows = []
for (seed, check), expected in theirs.groupby(["seed", "check"]):
    name, step, given = CHECKS[check]
    ours = output(step, made[seed][name], **given).set_index("term")
    rows += [
        (check, row.column, seed, row.term, ours.loc[row.term, row.column], row.value) for row in expected.itertuples()
    ]
found = pd.DataFrame(rows, columns=["check", "column", "seed", "term", "kr", "r"])
found["difference"] = ((found.kr - found.r).abs() / found.r.abs().clip(lower=1e-3)).fillna(np.inf)
print(found.groupby(["check", "column"]).difference.agg(["size", "median", "max"]).to_string(float_format="%.1e"))
print("\nThe largest differences:\n", found.nlargest(25, "difference").to_string(index=False))
