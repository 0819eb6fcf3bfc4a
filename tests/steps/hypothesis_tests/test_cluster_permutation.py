"""Cluster permutation against MNE's, and which channels count as neighbours."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mne.stats import combine_adjacency, permutation_cluster_1samp_test, permutation_cluster_test, ttest_ind_no_p
from scipy import sparse, stats
from scipy.ndimage import gaussian_filter1d

from kr import Project, Refusal
from kr.steps.hypothesis_tests.neighbours import neighbouring_pairs
from kr.values.design import ChannelPlace
from tests.support import call

# A chain of four channels, and one apart.
PROBE = {
    "S1_D1": ChannelPlace("S1", "D1", (0, 0, 0)),
    "S2_D1": ChannelPlace("S2", "D1", (30, 0, 0)),
    "S2_D2": ChannelPlace("S2", "D2", (60, 0, 0)),
    "S3_D2": ChannelPlace("S3", "D2", (90, 0, 0)),
    "S4_D4": ChannelPlace("S4", "D4", (0, 20, 0)),
}
CHAIN = sparse.coo_array(np.eye(5, k=1) * [1, 1, 1, 1, 0])
ADJACENCY = combine_adjacency(CHAIN + CHAIN.T, 30)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:kr")


def curves(people, seed=0):
    """Person × channel × time: smooth noise, with a rise in two channels and a fall in a third beside them."""
    values = gaussian_filter1d(np.random.default_rng(seed).normal(size=(people, 5, 30)), 1.5)
    values[:, :2, 8:16] += 0.45
    values[:, 2, 10:20] -= 0.4
    return values


def as_table(values, channels=tuple(PROBE)):
    person, channel, time = np.indices(values.shape).reshape(3, -1)
    columns = {"participant": person, "channel": np.array(channels)[channel], "time": time / 2}
    return pd.DataFrame(columns | {"estimate": values.ravel()})


def clustered(table, probe=PROBE, **given):
    return call(
        "permutation_test", table, {"probe": probe}, **{"by": ["channel", "time"], "correction": "cluster"} | given
    )


def assert_same(outputs, from_mne, tolerance):
    t, masks, p, _ = from_mne
    expected = np.ones(t.shape)
    for mask, of_cluster in zip(masks, p, strict=True):
        expected[mask] = of_cluster
    tests, clusters = outputs["tests"], outputs["clusters"]
    adjusted = tests.pivot(index="channel", columns="time", values="p_adjusted")
    np.testing.assert_allclose(adjusted, expected, atol=tolerance)
    np.testing.assert_allclose(sorted(clusters.statistic), sorted(t[mask].sum() for mask in masks))
    assert len(clusters) > 1 and clusters.p_adjusted.is_monotonic_increasing
    assert tests.groupby("cluster").size().tolist() == clusters.points.tolist()


@pytest.mark.parametrize(("alternative", "tail"), [("two_sided", 0), ("greater", 1), ("less", -1)])
def test_all_sign_flips_give_mnes_p_values(alternative, tail):
    values = curves(8)
    outputs = clustered(as_table(values).sample(frac=1, random_state=0), alternative=alternative).outputs
    given = {"tail": tail, "adjacency": ADJACENCY, "n_permutations": 256, "out_type": "mask", "verbose": False}
    # On one side, MNE counts the observed arrangement in place of its mirror image.
    assert_same(outputs, permutation_cluster_1samp_test(values, **given), 1 / 256 + 1e-9 if tail else 1e-12)


def test_two_groups_give_mnes_p_values_within_sampling_error():
    """On one side: between groups, MNE's null distribution has only the largest positive cluster."""
    first, second = curves(9), curves(12, 1) - curves(200, 2).mean(axis=0)
    table = as_table(np.concatenate([first, second])).assign(
        group=lambda rows: np.where(rows.participant < 9, "a", "b")
    )
    outputs = clustered(table, factor="group", levels=["a", "b"], permutations=3000, alternative="greater").outputs
    given = {
        "stat_fun": partial(ttest_ind_no_p, equal_var=False),
        "threshold": stats.t.isf(0.05, 19),
        "seed": 0,
        "tail": 1,
    }
    given |= {"adjacency": ADJACENCY, "n_permutations": 800, "out_type": "mask", "verbose": False}
    assert_same(outputs, permutation_cluster_test([first, second], **given), 0.06)


def test_the_list_gives_each_clusters_extent_and_no_cluster_crosses_a_chromophore():
    table = as_table(curves(12))
    both = pd.concat([table.assign(chromophore=name) for name in ("hbo", "hbr")])
    outputs = clustered(both, by=["chromophore", "channel", "time"], permutations=500).outputs
    hbo, hbr = outputs["clusters"][:2].sort_values("chromophore").itertuples()
    members = outputs["tests"][outputs["tests"].cluster == hbo.cluster]
    assert (hbo.chromophore, hbr.chromophore, hbo.channels, hbo.p) == ("hbo", "hbr", "S1_D1, S2_D1", hbr.p)
    assert (hbo.first_time, hbo.last_time) == (members.time.min(), members.time.max())


def test_a_time_that_cannot_be_tested_splits_a_cluster_and_a_person_may_lack_a_channel():
    values = curves(12) + 5
    values[0, 1], values[:, :, 10] = np.nan, 0
    outputs = clustered(as_table(values), permutations=200).outputs
    assert sorted(outputs["clusters"].points) == [10, 19, 40, 76]
    assert outputs["tests"].p_adjusted.isna().sum() == 5


def test_without_a_cluster_every_p_is_1():
    values = np.array([1.0, -1, 2, -2])[:, None, None] * np.ones((4, 5, 3))
    outputs = clustered(as_table(values)).outputs
    assert (outputs["tests"].p_adjusted == 1).all() and outputs["clusters"].empty


def test_the_prose_tells_of_clusters_and_names_no_onset():
    as_table(curves(24))[lambda rows: rows.channel == "S1_D1"].to_csv("curves.csv", index=False)
    Path("study.yaml").write_text("study: courses\ntables: {curves: curves.csv}\n")
    step = {"use": "permutation_test", "from": "study.curves", "correction": "cluster"}
    run = Project("store").run({"analysis": "course", "steps": {"course": step}}, "study.yaml")
    (finding,) = (line for line in str(run.explain()).splitlines() if line.startswith("Finding"))
    assert "nor when or where the effect begins" in finding and "cluster 1, t summed to" in finding
    assert not re.search(r"time \d", finding) and run.results("course.clusters").p_adjusted[0] < 0.05
    lines = [line for axes in run.figure("course").matplotlib().axes for line in axes.lines]
    bars = [line.get_xydata() for line in lines if line.get_gid() == "significant"]
    marked = [time for bar in bars for time, height in bar if not np.isnan(height)]
    assert marked and sorted(marked) == sorted(run.results("course").query("p_adjusted <= 0.05").time)


def test_neighbours_share_an_optode_or_lie_near_or_are_listed():
    names = list(PROBE)
    assert len(neighbouring_pairs(names, PROBE, None, None)) == 3
    assert neighbouring_pairs(names, PROBE, None, 25) == [("S1_D1", "S4_D4")]
    table = as_table(curves(8))
    listed = clustered(table, {}, neighbours={"S2_D1": ["S1_D1", "S2_D2"], "S3_D2": ["S2_D2"]})
    assert listed.outputs["clusters"].equals(clustered(table).outputs["clusters"]) and not listed.warnings
    assert "stays within one channel" in clustered(table, {}).warnings[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"neighbour_mm": 30}, "no position for S1_D1"),
        ({"neighbours": {"S1_D1": ["S9_D9"]}}, "S9_D9"),
        ({"by": [], "unit_of_analysis": "row"}, "Clusters run over time and channel"),
    ],
)
def test_what_has_no_neighbours_is_refused(given, message):
    with pytest.raises(Refusal, match=message):
        clustered(as_table(curves(4)).reset_index(names="row"), {}, **given)
