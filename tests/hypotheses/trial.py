"""A table-only study whose names can be any text, and short ways to run a step on it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import analysis


def write_study(table, hypotheses, **keys):
    table.to_csv("data.csv", index=False)
    study = {"study": "trial", "tables": {"data": "data.csv"}, "hypotheses": hypotheses} | keys
    Path("study.yaml").write_text(json.dumps(study, ensure_ascii=False), encoding="utf-8")


def run_steps(project, steps, tests="all"):
    """Each step reads the study's table, and tests the hypotheses."""
    wired = {name: {"from": "study.data", "tests": tests} | step for name, step in steps.items()}
    return project.run(analysis(wired), "study.yaml")


def verdicts(run):
    return {(row["step"], row["hypothesis"]): row["verdict"] for row in run.verdicts}


def evidence_cells(run, step, hypothesis):
    """The row that a verdict rests on."""
    (evidence,) = (e for e in run.primary_evidence if (e.stage.name, e.name) == (step, hypothesis))
    return evidence.result.cells


def three_groups(levels, means=(0, 1.5, 3), size=20, factor="dose", seed=0):
    random = np.random.default_rng(seed)
    index = np.arange(3 * size) % 3
    table = {"participant": [f"p{n}" for n in range(3 * size)], factor: np.array(levels, dtype=object)[index]}
    return pd.DataFrame(
        table | {"score": random.normal(np.array(means)[index]), "age": random.uniform(20, 60, 3 * size)}
    )
