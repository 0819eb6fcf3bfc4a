"""Every column of every test against R. answers_from_r.R makes the tables and the answers, and says what each is."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import call

HERE = Path(__file__).parent
CASES = [json.loads(line) for line in (HERE / "answers_from_r.jsonl").read_text().splitlines()]
KEYS = ["set", "term", "compared"]


@cache
def tables():
    people = pd.read_csv(HERE / "people.csv")
    long = people.melt(list(people.columns[:-6]), var_name="cell", value_name="y")
    long = long.assign(load=long.cell.str[0], hand=long.cell.str[-1], positive=np.heaviside(long.y, 0))
    return {"all": long, "loads": long[long.hand == "l"], "one": long[long.cell == "a_l"]}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['step']}-{case['output']}-")
def test_agrees_with_r(case):
    given = ({} if case["step"] == "power" else {"by": "set", "value": "y"}) | (case["given"] or {})
    ours = call(case["step"], tables()[case["table"]], **given).outputs[case["output"]]
    theirs = pd.DataFrame({column: np.atleast_1d(cells) for column, cells in case["expect"].items()})
    keys = [key for key in KEYS if key in theirs]
    if keys:
        ours = theirs[keys].merge(ours, how="left", on=keys, validate="one_to_one")
    for column in theirs.columns.difference(keys):
        answered = theirs[column].notna() & (theirs[column] != "NA")
        assert answered.any()
        expected = theirs[column][answered].astype(float)
        actual = ours[column][answered].astype(float)
        floor = 0 if column.startswith("p") else 1e-10
        np.testing.assert_allclose(actual, expected, rtol=case["tolerance"], atol=floor, err_msg=f"{column}: {given}")
