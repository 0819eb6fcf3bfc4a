"""`block-average` and `decoding` on real noise: responses that overlap, the scalp, and bad spans.

For the counts in the manual, run it with `-s` and KR_VALIDITY_STUDIES=60.
"""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, ttest_1samp

from kr.values.design import Design
from kr.values.recording import BadSpan
from tests.support import call, output
from tests.validity.noise import response, with_response
from tests.validity.people import as_density, person, ready_steps, through, with_scalp_response

STUDIES, PEOPLE = int(os.environ.get("KR_VALIDITY_STUDIES", 8)), 8
EVENTS, TIGHT_BLOCKS = (1.0, (2.0, 7.0)), (20.0, (10.0, 15.0))


def window_means(recording, **changes):
    """What the ready analysis tests, as condition × chromophore, over the recording's long channels."""
    curves = through("block-average", "levelled", "curves", as_density(recording), **changes)
    inside = curves[curves.time.between(5, 15)]
    return inside.groupby(["condition", "chromophore"]).estimate.mean().to_numpy().reshape(2, 2)


def significant(means):
    """Study × condition × chromophore, corrected within each study as the ready analysis does."""
    p = ttest_1samp(np.reshape(means, (STUDIES, PEOPLE, 4)), 0, axis=1).pvalue
    return (false_discovery_control(p, axis=1) < 0.05).reshape(STUDIES, 2, 2)


@pytest.mark.parametrize("design", [EVENTS, TIGHT_BLOCKS])
def test_an_inert_condition_gets_nothing_from_its_neighbours(design):
    random = np.random.default_rng(0)
    people = [
        with_response(person(random, design, long=2), 1.0, latency_s=random.normal(0, 1))
        for _ in range(STUDIES * PEOPLE)
    ]
    means = np.array([window_means(recording) for recording in people])
    found = significant(means)
    print(f"b: {found[:, 1].sum()} of {found[:, 1].size} significant; a: {found[:, 0, 0].sum()} of {STUDIES} in HbO")
    assert found[:, 1].mean() <= 0.075
    assert found[:, 0, 0].mean() > 0.5


@pytest.mark.parametrize("design", [EVENTS, TIGHT_BLOCKS, (5.0, (15.0, 15.0))])
@pytest.mark.parametrize("has_duration", [True, False])
def test_a_late_response_comes_out_as_it_would_alone(design, has_duration):
    silent = person(np.random.default_rng(1), design, long=1)
    signal = with_response(silent.with_data(np.zeros_like(silent.data)), 1.0, latency_s=1.5, width=1.1)
    lone = replace(signal, events=(replace(signal.events[0], onset_s=0.0, condition="a"),))
    if not has_duration:
        signal = replace(signal, events=tuple(replace(event, duration_s=0.0) for event in signal.events))
    curves = output("block_average", signal).query("chromophore == 'hbo'")
    truth = np.interp(curves.time, lone.times, response(lone, "a", 1.5, 1.1)) * (curves.condition == "a")
    assert np.abs(curves.estimate - truth).max() < 0.1


def test_a_response_of_the_scalp_is_not_averaged_as_the_brains():
    random = np.random.default_rng(2)
    quiet = [person(random, "blocks", long=2, short=6) for _ in range(STUDIES * PEOPLE)]
    found = significant([window_means(with_scalp_response(recording, 0.5)) for recording in quiet])

    def added(**changes):
        pairs = ((with_scalp_response(recording, 0.5), recording) for recording in quiet[:STUDIES])
        return np.mean([(window_means(one, **changes) - window_means(other, **changes))[0, 0] for one, other in pairs])

    left = added() / added(curves={"short_channels": "none"})
    print(f"{found.sum()} of {found.size} significant, {found[:, 0, 0].sum()} of {STUDIES} in a's HbO; {left:.0%} left")
    assert found.mean() <= 0.075
    assert abs(left) < 0.15


def decoded(people, **changes):
    trials = [through("decoding", "hb", "trials", as_density(recording), **changes) for recording in people]
    table = pd.concat([rows.assign(participant=f"p{n}") for n, rows in enumerate(trials)], ignore_index=True)
    parameters = ready_steps("decoding")["decoded"] | {"permutations": 39}
    return output(
        parameters.pop("use"), table, {"design": Design(sources=("participant", "trial"))}, **parameters
    ).iloc[0]


def test_decoding_reads_the_cortex_and_not_the_scalp():
    random = np.random.default_rng(3)
    studies = [[person(random, "blocks", long=3, short=6) for _ in range(PEOPLE)] for _ in range(STUDIES // 2)]
    of_scalp = [[with_scalp_response(recording, 1.0) for recording in people] for people in studies]
    results = [decoded(people) for people in of_scalp]
    accuracy = np.mean([result.estimate for result in results])
    print(f"{sum(result.p <= 0.05 for result in results)} of {len(results)} significant; accuracy {accuracy:.2f}")
    uncorrected = decoded(of_scalp[0], cortex={"short_channels": "none"})
    assert uncorrected.p <= 0.05 and accuracy - 0.5 < (uncorrected.estimate - 0.5) / 3
    assert sum(result.p <= 0.05 for result in results) <= np.ceil(0.075 * len(results))
    assert decoded([with_response(recording, 0.5) for recording in studies[0]]).p <= 0.05


@pytest.mark.parametrize("step", ["block_average", "trial_features"])
def test_what_lies_in_a_bad_span_changes_nothing_and_its_trials_are_recorded(step):
    signal = person(np.random.default_rng(4), "blocks", long=2, short=2)
    first, third = signal.events[0], signal.events[2]
    long = np.flatnonzero(~signal.is_short(15))[0]
    spans = (
        BadSpan(first.onset_s + 3, first.onset_s + 6, "A sneeze."),
        BadSpan(third.onset_s + 3, third.onset_s + 6, "A loose optode.", channel=signal.names[long]),
    )
    signal = replace(signal, bad_spans=spans)
    spoilt = signal.with_data(signal.data + 50 * ~signal.usable()[:, None])
    clean, outcome = output(step, signal), call(step, spoilt)
    (table,) = outcome.outputs.values()
    np.testing.assert_allclose(table.estimate, clean.estimate, atol=2e-3)
    skipped = [(e.keys["trial"], e.keys.get("channel")) for e in outcome.exclusions if e.rule == "bad_span"]
    assert skipped == [(1, None), (3, signal.names[long])]
    counts = table[table.condition == third.condition].groupby("channel").n.sum()
    assert counts.idxmin() == signal.names[long] and counts.min() < counts.max()
