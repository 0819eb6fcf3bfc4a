"""Cluster permutation on stretches of real noise, as if each were one person's average response."""

import numpy as np
import pandas as pd

from tests.steps.hypothesis_tests.test_cluster_permutation import PROBE, as_table, clustered
from tests.validity.noise import HELD_OUT, recordings

PEOPLE, TIMES = 12, 16


def person(noise, random):
    """Channel × time: the mean of five invented trials at 1 Hz, each less its first sample."""
    step, hbo = round(noise.sampling_rate), noise.data[~noise.is_short(15), 0][: len(PROBE)]
    samples = random.integers(noise.samples - (TIMES + 1) * step, size=(5, 1)) + step * np.arange(TIMES + 1)
    return (hbo[:, samples[:, 1:]] - hbo[:, samples[:, :1]]).mean(axis=1)


def significant_studies(count, peak_um=0.0):
    random, noises = np.random.default_rng(0), recordings(HELD_OUT)
    studies = np.array([[person(noises[index % 7], random) for index in range(PEOPLE)] for _ in range(count)])
    studies[:, :, :2] += peak_um * np.exp(-((np.arange(TIMES) - 6) ** 2) / 18)
    table = pd.concat([as_table(values).assign(task=study) for study, values in enumerate(studies)])
    tests = clustered(table, by=["task", "channel", "time"], family="task", permutations=199).outputs["tests"]
    return (tests.groupby("task").p_adjusted.min() <= 0.05).sum()


def test_three_to_seven_studies_in_a_hundred_have_a_false_cluster():
    assert 15 <= significant_studies(500) <= 35


def test_a_response_in_two_channels_is_found():
    assert significant_studies(20, peak_um=1) >= 16
