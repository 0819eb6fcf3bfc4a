"""Classifiers on real noise, where stimuli come 2.5 s apart, so that each trial's window overlaps its neighbours'.

Each study costs a hundred fits, so the suite runs few. KR_VALIDITY_STUDIES=200 gives the manual's figures.
"""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kr import Refusal
from kr.values.design import Design
from kr.values.recording import Event
from tests.support import call, output
from tests.validity.networks import long_enough, probe, share, stretch
from tests.validity.noise import HELD_OUT, with_response

STUDIES = int(os.environ.get("KR_VALIDITY_STUDIES", 10))
DESIGN = Design(
    sources=("participant", "trial"), measured=("channel", "chromophore", "term", "condition"), computed=("n", "unit")
)
DECODING = {"value": "condition", "features": {"across": ["channel", "chromophore", "term"]}, "folds": 4}
# The label of each of 64 stimuli, and the rest after each eighth.
ORDERS = {
    "blocks": (lambda random: random.permutation([*"aaaabbbb"]).repeat(8), 12.0),
    "blocks without rest": (lambda random: random.permutation([*"aaaabbbb"]).repeat(8), 0.0),
    "random": (lambda random: random.permutation([*"ab" * 32]), 0.0),
}


def trials_of(participant, order, random, effect_um=0.0):
    labels_of, rest_s = ORDERS[order]
    events = tuple(
        Event(10 + 2.5 * index + rest_s * (index // 8), 1.0, label, trial=index + 1, condition=label)
        for index, label in enumerate(map(str, labels_of(random)))
    )
    recording = replace(probe(stretch(random.choice(long_enough(HELD_OUT, 280)), 3, 280, random)), events=events)
    recording = with_response(recording, effect_um) if effect_um else recording
    return output("trial_features", recording, measures=["mean", "slope"], start_s=2, end_s=12).assign(
        participant=participant
    )


def decode(order, people, seed, effect_um=0.0, step="classify", **given):
    random = np.random.default_rng(seed)
    table = pd.concat([trials_of(f"p{n}", order, random, effect_um) for n in range(people)], ignore_index=True)
    unit = "participant" if people > 1 else "trial"
    settings = DECODING | {"unit_of_analysis": unit, "permutations": 19} | given
    return call(step, table, {"design": DESIGN, "seed": seed}, **settings)


def null_studies(order, people, count, **given):
    outcomes = []
    for seed in range(count):
        try:
            outcomes.append(decode(order, people, seed, **given))
        except Refusal as refusal:  # by chance, a label's blocks came in a row
            assert "passing of time" in refusal.cause
    assert len(outcomes) >= 0.6 * count
    return outcomes


def assert_calibrated(summaries, what):
    """At most 7.5%, or what so few studies give by chance once in a hundred times."""
    found = share([summary.p[0] for summary in summaries], what)
    assert found <= (0.075 if STUDIES >= 200 else 0.05 + 2.4 * np.sqrt(0.05 * 0.95 / STUDIES))


@pytest.mark.parametrize(("order", "people"), [("blocks", 1), ("blocks", 4), ("blocks without rest", 1), ("random", 1)])
def test_meaningless_labels_are_not_decoded(order, people):
    outcomes = null_studies(order, people, STUDIES)
    summaries = [outcome.outputs["summary"] for outcome in outcomes]
    assert_calibrated(summaries, f"classify, {order}, {people} people")
    assert np.mean([summary.estimate[0] for summary in summaries]) < 0.58
    assert outcomes[0].notes["labels_permuted_by"] == ("trial" if order == "random" else "block of trials")


def test_a_search_for_the_best_model_is_calibrated_too():
    given = {"step": "select_model", "model": ["lda"], "preprocess": ["none", "pca"], "inner_folds": 2, "folds": 2}
    summaries = [outcome.outputs["summary"] for outcome in null_studies("blocks", 1, STUDIES // 2, **given)]
    assert_calibrated(summaries, "select_model, blocks")
    assert decode("blocks", 4, 0, 1.0, **given).outputs["summary"].p[0] == 0.05


def test_a_true_response_is_decoded():
    p = [decode("blocks", 4, seed, 1.0).outputs["summary"].p[0] for seed in range(STUDIES // 5)]
    assert share(p, "a response of 1 µM to each stimulus, four people") >= 0.8


def test_a_block_lies_in_one_fold_even_if_the_next_has_its_label():
    predictions = decode("blocks", 1, 0, permutations=0).outputs["predictions"]
    folds = predictions.groupby((predictions.trial - 1) // 8).fold
    assert (folds.nunique() == 1).all() and set(folds.first().value_counts()) == {2}


def test_one_block_of_each_label_is_refused_within_a_person():
    table = trials_of("p", "blocks", np.random.default_rng(0))
    table["condition"] = np.where(table.trial <= 32, "a", "b")
    with pytest.raises(Refusal, match="passing of time"):
        call("classify", table, {"design": DESIGN}, **DECODING, unit_of_analysis="trial")
