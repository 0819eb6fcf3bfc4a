"""No name of a condition, a region or a feature changes a number or a verdict."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kr import Project
from kr.steps.kit.features import feature_names
from tests.hypotheses.test_matching import AWKWARD
from tests.hypotheses.trial import verdicts
from tests.support import FIRST_LEVEL, STUDY, analysis

PAIR = st.lists(AWKWARD, min_size=2, max_size=2, unique=True)


def numbers_and_verdicts(simulated, store, conditions, regions):
    where = {"region": regions[0], "chromophore": "hbo"}
    study = {
        "study": "renamed",
        "recordings": yaml.safe_load(STUDY)["recordings"],
        "conditions": {conditions[0]: {"marker": "1"}, conditions[1]: {"marker": "2"}},
        "regions": {regions[0]: {"channels": ["S1_D1"]}, regions[1]: {"channels": ["S2_D2"]}},
        "hypotheses": {
            "rise": {"where": where | {"condition": conditions[1]}, "expect": "positive"},
            "more": {"where": where, "factor": "condition", "levels": conditions[::-1], "expect": "positive"},
        },
    }
    Path("study.yaml").write_text(json.dumps(study, ensure_ascii=False), encoding="utf-8")
    steps = FIRST_LEVEL | {
        "regions": {"use": "region_average"},
        "people": {"use": "average"},
        "group": {"use": "one_sample_t", "tests": "all"},
        "paired": {"use": "paired_t", "from": "people", "factor": "condition", "levels": conditions, "tests": "all"},
    }
    run = Project(store).run(analysis(steps), "study.yaml", data=simulated.parent)
    tables = [run.results(step)[["estimate", "p_adjusted"]] for step in ("group", "paired")]
    return np.concatenate([table.sort_values("estimate") for table in tables]), verdicts(run)


def test_no_name_of_a_condition_or_region_changes_a_number_or_a_verdict(simulated):
    plain_numbers, plain_verdicts = numbers_and_verdicts(simulated, "plain", ["left", "right"], ["front", "back"])
    assert len(plain_verdicts) == 2

    @settings(max_examples=1)
    @given(PAIR, PAIR)
    @example(["z - a, b", "a"], ["x:y", "x"])
    def check(conditions, regions):
        with tempfile.TemporaryDirectory() as store:
            numbers, judged = numbers_and_verdicts(simulated, store, conditions, regions)
        assert judged == plain_verdicts
        np.testing.assert_allclose(numbers, plain_numbers, rtol=1e-6)

    check()


def test_two_features_never_share_a_name():
    keys = pd.DataFrame({"region": ["a:b", "a", "a", "a:b"], "condition": ["c", "b:c", "c", "c"]})
    assert feature_names(keys) == ['"a:b":"c"', '"a":"b:c"', "a:c", '"a:b":"c"']
