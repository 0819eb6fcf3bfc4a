"""Tests that let variances differ, marginal means, covariates and reliability against R's answers."""

import numpy as np
import pandas as pd
import pytest

from tests.steps.regression.robust_from_r import ANSWERS, tables
from tests.support import call

FROM_R = pd.read_csv(ANSWERS).fillna({"row": ""})
TABLES = tables()
ROBUST = {"equal_variance": False}
TWO = {"factor": "group", "levels": ["patient", "control"]}
SLOPES = {"predictors": ["load", "group", "load:group"], "simplify": False}
INTERCEPTS = {"predictors": ["dose", "load", "group", "load:group"], "slopes": []}
CASES = {
    "robust_lm": ("people", "linear_regression", ROBUST | {"predictors": ["age", "group", "site", "group:site"]}),
    "robust_ancova": ("people", "anova", ROBUST | {"factors": ["group", "site"], "covariates": "age"}),
    "robust_mixed": ("trials", "mixed_model", ROBUST | SLOPES),
    "robust_split_plot": ("cells", "anova", ROBUST | {"factors": ["group", "load"]}),
    "brunner_munzel": ("people", "mann_whitney", ROBUST | TWO),
    "welch_bayes": ("people", "bayes_t", ROBUST | TWO),
    "equal_weights": ("people", "meta_analysis", {"weights": "equal"}),
    "means_one": ("trials", "mixed_model", INTERCEPTS | {"means": "group"}),
    "means_two": ("trials", "mixed_model", SLOPES | {"means": ["group", "load"]}),
    "means_empty_cell": ("trials_empty_cell", "mixed_model", INTERCEPTS | {"means": "group:load"}),
    "means_empty_margin": ("trials_empty_cell", "mixed_model", INTERCEPTS | {"means": "load"}),
    "means_lm": (
        "people",
        "linear_regression",
        {"predictors": ["age", "group", "site", "age:group"], "means": "group"},
    ),
    "ancova": ("people", "anova", {"factors": "group", "covariates": ["age", "x1", "site"]}),
    "ancova_two_way": ("people", "anova", {"factors": ["group", "site"], "covariates": "age"}),
    "ancova_split_plot": ("cells", "anova", {"factors": ["group", "load"], "covariates": "age"}),
    "icc": ("cells", "reliability", {"factor": "load"}),
    "icc_averaged": ("cells", "reliability", {"factor": "load", "averaged": True}),
}
NAMED_BY = {"means": ["group", "load"], "contrasts": ["compared"], "pairwise": ["compared"]}
TOLERANCES = {"mixed_model": 1e-4, "bayes_t": 1e-4}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("check", CASES)
def test_agrees_with_r(check):
    table, step, settings = CASES[check]
    outputs = call(step, TABLES[table], value="y", **settings).outputs
    assert (FROM_R.check == check).any()
    for name, expected in FROM_R[FROM_R.check == check].groupby("output"):
        rows = outputs[name]
        keys = [key for key in NAMED_BY.get(name, ["term"]) if key in rows]
        rows = rows.set_axis(["/".join(cells) for cells in rows[keys].to_numpy()])
        ours = np.array([rows.loc[case.row, case.column] for case in expected.itertuples()], dtype=float)
        np.testing.assert_allclose(ours, expected.value, TOLERANCES.get(step, 1e-6), err_msg=name)
        assert all(isinstance(rows.not_estimable[row], str) for row in expected.row[expected.value.isna()])
