"""`linear_regression` and `mixed_model` over many `by` groups, beside a statsmodels loop: many_models.py [GROUPS]"""

import sys
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from harness import clock

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.steps.model_tables import varying_effects
from tests.support import call

groups = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
people = varying_effects(groups, 40, 0).drop_duplicates(["channel", "participant"])
people = people.assign(x=np.random.default_rng(0).normal(size=len(people)))
trials = varying_effects(max(groups // 40, 2), 20, 1).eval("x = (side == 'right') * 1.0")


def linear(rows):
    return sm.OLS(rows.estimate, sm.add_constant(rows.x)).fit().pvalues


def mixed(rows):
    matrix = sm.add_constant(rows.x)
    return sm.MixedLM(rows.estimate, matrix, rows.participant, matrix).fit().pvalues


def compare(step, table, peer):
    ours = clock(lambda: call(step, table, predictors="x", by="channel"))
    theirs = clock(lambda: [peer(rows) for _, rows in table.groupby("channel")], 1)
    print(
        f"{step}, {table.channel.nunique()} models: kr {ours:.2f} s, statsmodels {theirs:.2f} s: {theirs / ours:.1f} times faster"
    )


warnings.simplefilter("ignore")
compare("linear_regression", people, linear)
compare("mixed_model", trials, mixed)
