"""Makes models_from_r.csv: python -m tests.steps.regression.models_from_r

Needs Rscript with lmerTest, emmeans, car, glmnet, metafor, BayesFactor and mclust.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.steps.model_tables import tables

ANSWERS = Path(__file__).with_suffix(".csv")


def checked_tables():
    """The random tables, and copies in which one combination of levels has no rows."""
    people, trials = tables(0).values()
    return {
        "people": people,
        "trials": trials,
        "people_empty_cell": people.query("not (group == 'control' and site == 'c')"),
        "trials_empty_cell": trials.query("not (group == 'patient' and load == 'a')"),
        "people_two_sites": people.query("site != 'b'"),
    }


def ask_r(named_tables, answers):
    """Run the script beside `answers` on the tables."""
    with TemporaryDirectory() as folder:
        for name, table in named_tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False, na_rep="NA")
        subprocess.run(["Rscript", answers.with_suffix(".R"), answers], cwd=folder, check=True)


if __name__ == "__main__":
    ask_r(checked_tables(), ANSWERS)
