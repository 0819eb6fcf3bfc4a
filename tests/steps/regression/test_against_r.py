"""Models and clusterings against R's answers, on unbalanced tables with missing values and empty cells."""

import numpy as np
import pandas as pd
import pytest

from tests.steps.model_tables import CHECKS, MIXED
from tests.steps.regression.models_from_r import ANSWERS, checked_tables
from tests.support import call

FROM_R = pd.read_csv(ANSWERS).fillna({"output": "", "compared": ""})
TABLES = checked_tables()
THREE_WAY = ["age", "group", "site", "age:group", "age:site", "group:site", "age:group:site"]
CASES = CHECKS | {
    "lm_empty_cell": (
        "people_empty_cell",
        "linear_regression",
        {"value": "y", "predictors": ["age", "group", "site", "group:site"]},
    ),
    "lm_three_way": ("people_two_sites", "linear_regression", {"value": "y", "predictors": THREE_WAY}),
    "covariate": ("trials", "mixed_model", MIXED | {"predictors": ["dose", "group", "dose:group"]}),
    "mixed_empty_cell": ("trials_empty_cell", "mixed_model", MIXED | {"slopes": []}),
    "glm_sites": (
        "people",
        "logistic_regression",
        {"value": "event", "predictors": ["age", "group", "site", "age:group"]},
    ),
}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def beside_r(check):
    """R's answers to one check, with kr's in the column `kr`. An answer that R cannot estimate is NaN."""
    table, step, settings = CASES[check]
    outputs = call(step, TABLES[table], **settings).outputs

    def answer(case):
        rows = outputs[case.output or next(iter(outputs))]
        rows = rows[rows.term == case.term]
        (cell,) = (rows[rows.compared == case.compared] if case.compared else rows)[case.column]
        assert not np.isnan(cell) or rows.not_estimable.notna().any()
        return cell

    expected = FROM_R[FROM_R.check == check]
    return expected.assign(kr=[answer(case) for case in expected.itertuples()])


@pytest.mark.parametrize("check", sorted({*CASES, *FROM_R.check}))
def test_agrees_with_r(check):
    answers = beside_r(check)
    assert len(answers)
    np.testing.assert_allclose(answers.kr, answers.value, 1e-4 if CASES[check][1] == "mixed_model" else 1e-6)
