"""Makes robust_from_r.csv: python -m tests.steps.regression.robust_from_r

Needs Rscript with lmerTest, emmeans, car, clubSandwich, afex, metafor, BayesFactor and psych.
"""

from pathlib import Path

import numpy as np

from tests.steps.regression.models_from_r import ask_r, checked_tables

ANSWERS = Path(__file__).with_suffix(".csv")


def tables():
    """Those of models_from_r, and `cells`, which has a row for each participant and load, with gaps."""
    known = checked_tables()
    cells = known["people"][["participant", "group", "age", "y"]].merge(
        known["trials"][["load"]].drop_duplicates(), "cross"
    )
    noise = np.random.default_rng(1).normal(size=len(cells)) * np.where(cells.load == "c", 1.5, 0.7)
    cells["y"] = (cells.y.fillna(1) + noise + 0.3 * (cells.load == "b")).mask(cells.index % 23 == 4)
    return known | {"cells": cells}


if __name__ == "__main__":
    ask_r(tables(), ANSWERS)
