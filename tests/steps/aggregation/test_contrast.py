"""Contrasts and averages, on tables small enough to work out by hand."""

import numpy as np
import pandas as pd
import pytest

from kr.values.design import Design, Membership
from tests.support import call, output

# A 2 × 2 design, with a fifth condition that makes the sides unequal.
FACTORIAL = Design(
    conditions={
        "left_easy": {"side": "left", "load": "easy"},
        "left_hard": {"side": "left", "load": "hard"},
        "right_easy": {"side": "right", "load": "easy"},
        "right_hard": {"side": "right", "load": "hard"},
        "right_rest": {"side": "right", "load": "rest"},
    }
)
RESPONSES = pd.DataFrame({"participant": "p1", "condition": list(FACTORIAL.conditions), "estimate": [1, 3, 4, 10, 19]})


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ({"side": {"right": 1, "left": -1}}, (4 + 10 + 19) / 3 - (1 + 3) / 2),
        ({"load": {"hard": 2, "easy": -1, "rest": 0}}, 2 * (3 + 10) / 2 - (1 + 4) / 2),
        ({"side": {"right": 1, "left": -1}, "load": {"hard": 1, "easy": -1}}, (10 - 4) - (3 - 1)),
        ({"condition": {"right_hard": 1, "left_easy": -0.5}}, 10 - 0.5),
    ],
)
def test_a_level_stands_for_the_mean_of_its_conditions(weights, expected):
    facts = {"design": FACTORIAL, "contrasts": {"it": weights}}
    table = output("contrast", RESPONSES, facts, by=["participant", "condition"])
    assert table.estimate.tolist() == pytest.approx([expected])


def test_a_cell_of_several_rows_counts_as_their_mean_and_a_gap_as_no_row():
    table = pd.DataFrame({"participant": [*"aaaabb"], "task": [*"xxxyxy"], "estimate": [1, 5, np.nan, 2, 7, np.nan]})
    outcome = call("contrast", table, {"contrasts": {"it": {"task": {"x": 1, "y": -1}}}}, by="participant")
    assert outcome.outputs["table"][["participant", "estimate", "n"]].to_numpy().tolist() == [["a", 1, 3]]
    (exclusion,) = outcome.exclusions
    assert exclusion.keys == {"participant": "b", "contrast": "it"} and "task y" in exclusion.reason


def test_a_contrast_across_sessions_pools_only_what_changes_with_them():
    table = pd.DataFrame({"session": [1, 1, 2, 2], "dose": [0, 0, 5, 5], "task": [*"xyxy"], "estimate": [1, 2, 4, 9]})
    table = table.assign(participant="a", group="patient")
    facts = {"contrasts": {"later": {"session": {"2": 1, "1": -1}}}}
    changes = output("contrast", table, facts, by=["participant", "group", "session", "dose", "task"])
    assert changes[["group", "task", "estimate"]].to_numpy().tolist() == [["patient", "x", 3], ["patient", "y", 7]]


@pytest.mark.parametrize(("weights", "means", "counts"), [("equal", [3, 7], [2, 1]), ("n", [4, 7], [4, 2])])
def test_an_average_weights_rows_as_asked_and_keeps_what_is_true_of_a_participant(weights, means, counts):
    table = pd.DataFrame({"participant": [*"aabb"], "estimate": [1, 5, 7, np.nan], "n": [1, 3, 2, 9]})
    table = table.assign(age=[20, 20, 30, 30], mood=[1, np.nan, 2, 2])
    people = output("average", table, {"design": Design(computed=("estimate", "n"))}, by="participant", weights=weights)
    assert (people.estimate.tolist(), people.n.tolist(), people.age.tolist()) == (means, counts, [20, 30])
    assert "mood" not in people


def test_a_region_may_have_other_channels_in_each_participant():
    table = pd.DataFrame({"participant": [*"aaabbb"], "channel": [*"xyzxyz"], "estimate": [1, 2, 4, 8, 16, 32]})
    regions = [Membership("front", "x"), Membership("front", "y", "a"), Membership("back", "z", "b")]
    facts = {"regions": regions, "design": Design(sources=("participant",), computed=("estimate",))}
    outcome = call("region_average", table, facts, by="participant")
    means = outcome.outputs["table"].set_index(["participant", "region"]).estimate.to_dict()
    assert means == {("a", "front"): 1.5, ("b", "front"): 8, ("b", "back"): 32}
    assert [exclusion.keys for exclusion in outcome.exclusions] == [{"participant": "a", "region": "back"}]


def test_a_contrast_that_nobody_has_leaves_the_others_as_they_are():
    table = pd.DataFrame({"participant": [*"aab"], "task": [*"xyz"], "estimate": [5, 2, 1]})
    contrasts = {"none": {"task": {"x": 1, "z": -1}}, "one": {"task": {"x": 1, "y": -1}}}
    outcome = call("contrast", table, {"contrasts": contrasts}, by="participant")
    assert outcome.outputs["table"].estimate.tolist() == [3] and "none has no result" in outcome.warnings[0]
