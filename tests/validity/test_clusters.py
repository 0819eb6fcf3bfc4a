"""`clusters: auto` on one cloud with an outlier, on two groups that overlap, and on the ready `manifold`'s map of noise."""

import numpy as np
import pytest
from ruamel.yaml import YAML

from kr.values.design import Design
from tests.steps.learning_support import named, people
from tests.support import ROOT, call, output
from tests.validity.estimates import real
from tests.validity.noise import HELD_OUT, recordings, with_trials


def clustered(points, seed, method="hierarchical_clustering"):
    table = people(points)
    outcome = call(method, table, {"seed": seed}, features=named(table), resamples=0, max_clusters=4)
    return outcome.outputs["summary"].set_index("term").estimate["clusters"], outcome


def with_outlier(seed, draw=np.random.Generator.standard_normal):
    points = draw(np.random.default_rng(seed), (37, 3))
    points[0] += 15
    return points


def two_groups(seed, n, gap):
    points = np.random.default_rng(seed).normal(size=(n, 2))
    points[::2, 0] += gap
    return points


@pytest.mark.parametrize("method", ["k_means", "gaussian_mixture", "autoclass"])
def test_an_outlier_is_a_recorded_exclusion_and_no_cluster(method):
    count, outcome = clustered(with_outlier(0), 0, method)
    assert count == 1 and [exclusion.rule for exclusion in outcome.exclusions] == ["outlier"]
    assert len(outcome.outputs["memberships"]) == 36


def test_real_estimates_with_an_outlier_are_one_cluster():
    assert sum(clustered(with_outlier(seed, real), seed)[0] > 1 for seed in range(6)) == 0


def test_the_ties_of_ratings_are_no_clusters():
    assert all(
        clustered(np.random.default_rng(seed).normal(3, 0.8, (60, 1)).round(), seed)[0] == 1 for seed in range(3)
    )


def test_an_outlier_does_not_hide_two_clusters():
    points = two_groups(0, 40, 10)
    points[0, 1] += 100
    count, outcome = clustered(points, 0)
    assert count == 2 and sorted(outcome.outputs["clusters"].n) == [19, 20]


def test_two_groups_three_sds_apart_are_found_in_a_large_sample():
    assert sum(clustered(two_groups(seed, 150, 3), seed)[0] == 2 for seed in range(3)) == 3


def manifold_clusters(noise, seed):
    """The steps of the ready analysis from `trials` on, for invented trials in one recording."""
    steps = YAML(typ="safe").load(ROOT / "analyses" / "manifold.yaml")["steps"]
    table = with_trials(noise, (2.0, (6.0, 10.0)), np.random.default_rng(seed))
    for name in ("trials", "linear", "kinds"):
        given = {key: value for key, value in steps[name].items() if key not in ("use", "from")}
        table = output(
            steps[name]["use"], table, {"seed": seed, "design": Design(sources=("participant", "trial"))}, **given
        )
        table = table.assign(participant="one") if name == "trials" else table
    return table.set_index("term").estimate["clusters"]


def test_the_ready_manifold_finds_no_clusters_in_real_noise():
    counts = [manifold_clusters(noise, 0) for noise in recordings(HELD_OUT, short_channels=True)]
    assert counts == [1, 1, 1]
