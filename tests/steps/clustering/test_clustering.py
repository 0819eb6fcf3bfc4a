import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score

from kr import Refusal
from kr.steps.clustering.cluster_structure import structure
from kr.steps.kit.features import feature_matrix
from kr.values.design import Design
from tests.steps.model_tables import cloud
from tests.support import call, output

METHODS = ["k_means", "hierarchical_clustering", "gaussian_mixture", "autoclass"]
SHAPES = ["normal", "flat", "skewed"]
QUICK = {"features": list("abc"), "resamples": 3, "max_clusters": 4}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def points(shape, seed=0):
    return pd.DataFrame(cloud(shape, seed), columns=list("abc")).assign(participant=range(45), kind=list("xyz") * 15)


def figures(outcome):
    return outcome.outputs["summary"].set_index("term").estimate


def test_the_textbook_purities():
    counts = np.array([(5, 1, 0), (1, 4, 1), (2, 0, 3)])
    cluster, kind = np.indices((3, 3)).reshape(2, -1).repeat(counts.ravel(), axis=1)
    table = pd.DataFrame({"participant": range(17), "x": cluster * 100.0 + np.arange(17), "kind": kind})
    outcome = call("k_means", table, features="x", clusters=3, reference="kind")
    each, whole = outcome.outputs["clusters"], figures(outcome)
    assert each.purity.tolist() == [5 / 6, 4 / 6, 3 / 5] and whole.purity == 12 / 17 and whole.stability == 1
    np.testing.assert_allclose(each.entropy, stats.entropy(counts, base=2, axis=1))
    assert whole.mutual_information == pytest.approx(mutual_info_score(cluster, kind) / np.log(2))
    assert whole.normalized_mutual_information == pytest.approx(normalized_mutual_info_score(cluster, kind))
    assert outcome.outputs["confusion"].n.tolist() == counts.ravel().tolist()


@pytest.mark.parametrize("method", METHODS)
def test_auto_finds_three_clusters_and_none_in_one_cloud(method):
    table = points("three at 8")
    outcome = call(method, table, reference="kind", **QUICK)
    assert figures(outcome)[["clusters", "purity"]].tolist() == [3, 1] and figures(outcome).stability > 0.9
    centres = outcome.outputs["centres"].pivot(index="cluster", columns="term", values="estimate")
    np.testing.assert_allclose(centres, table.groupby("kind")[list("abc")].mean())
    none = call(method, points("correlated"), **QUICK)
    assert figures(none).clusters == 1 and "No structure" in none.warnings[0]
    assert set(none.outputs["memberships"].cluster) == {1}


def test_structure_is_seldom_found_in_one_cloud():
    shapes = ["normal", "correlated", "wide", "uniform", "skewed"] * 6
    assert (
        sum(structure(cloud(shape, seed, 24), 5, SHAPES, 0.05, seed).p <= 0.05 for seed, shape in enumerate(shapes))
        <= 3
    )


def test_clusters_forced_on_one_cloud_are_unstable():
    assert figures(call("k_means", points("normal"), features=list("abc"), clusters=4)).stability < 0.85


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_groups_are_explained_and_change_no_other(method):
    table = points("three at 8")
    groups = {
        "good": table,
        "one": table[:1],
        "same": table.assign(a=1.0, b=0.1, c=3.0),
        "empty": table.assign(a=np.nan, b=np.nan, c=np.nan),
        "flat": table.assign(c=0.1),
        "collinear": table.assign(c=table.a * 2),
        "gap": table.assign(a=table.a.mask(table.index == 4), kind=table.kind.mask(table.index == 5)),
        "four": table[:4],
        "ties": table.assign(a=table.index % 3, b=table.index % 3, c=0),
    }
    given = QUICK | {"clusters": 3, "reference": "kind", "starts": 10}
    given = {key: each for key, each in given.items() if key != "starts" or method != "hierarchical_clustering"}
    outcome = call(method, pd.concat(groups, names=["task"]).reset_index(level=0), by="task", **given)
    found = outcome.outputs["summary"]
    assert set(found.task) == set(groups) and found.not_estimable[found.estimate.isna()].notna().all()
    assert {"one", "same", "empty"} <= set(found.task[found.estimate.isna()])
    assert {"flat", "collinear", "gap"} <= set(found.task[found.term == "purity"])
    np.testing.assert_array_equal(found.estimate[found.task == "good"], output(method, table, **given).estimate)
    rules = {(each.keys["task"], each.rule) for each in outcome.exclusions}
    assert {("flat", "constant_feature"), ("gap", "missing_reference")} <= rules
    assert (("gap", "missing_value") in rules) == (method != "autoclass")


def test_autoclass_finds_classes_in_categories_and_numbers_with_gaps():
    random = np.random.default_rng(0)
    kind = np.arange(120) % 2
    table = pd.DataFrame({name: np.array(["u", "v"])[kind ^ (random.random(120) < 0.08)] for name in "abc"})
    table = table.assign(x=random.normal(2 * kind)).mask(random.random((120, 4)) < 0.05).assign(participant=range(120))
    outcome = call("autoclass", table.assign(kind=kind), **QUICK | {"features": list("abcx")}, reference="kind")
    assert (
        figures(outcome).clusters == 2 and figures(outcome).purity > 0.95 and len(outcome.outputs["memberships"]) == 120
    )
    shares = outcome.outputs["centres"].set_index("term").estimate["a[u]"]
    np.testing.assert_allclose(sorted(shares), [0.08, 0.92], atol=0.07)


def test_the_dendrogram_has_every_join():
    table = pd.DataFrame({"participant": list("pqrs"), "x": [0.0, 10, 1, 13]})
    given = {"features": "x", "clusters": 2, "linkage": "single", "standardize": False}
    tree = call("hierarchical_clustering", table, **given).outputs["dendrogram"]
    assert tree.height.tolist() == [0, 0, 0, 0, 1, 3, 9] and tree.parent_node[:6].tolist() == [4, 5, 4, 5, 6, 6]
    assert tree[:4].sort_values("position").leaf.tolist() == list("prqs")


def test_channels_and_curves_are_clustered_on_their_means_over_participants():
    person, channel, condition, time = np.indices((3, 6, 2, 10)).reshape(4, -1)
    values = np.random.default_rng(0).normal(np.sin(time / 3) * (channel % 2 == condition), 0.1)
    table = pd.DataFrame(
        {"participant": person, "channel": channel, "condition": condition, "time": time, "estimate": values}
    )
    facts = {"design": Design(sources=("participant",), measured=("channel", "condition", "time"))}
    given = {"unit_of_analysis": "channel", "features": {"across": "time"}, "clusters": 2, "resamples": 0}
    outcome = call("k_means", table, facts, per="condition", **given)
    found = outcome.outputs["memberships"]
    assert ((found.cluster == 1) == (found.channel % 2 == found.condition)).all() and len(found) == 12
    assert outcome.notes["averaged_over"] == "participant"
    with pytest.raises(Refusal, match="differ in condition"):
        call("k_means", table, facts, **given)


def test_scattered_gaps_cost_as_little_data_as_they_can():
    person, channel = np.indices((10, 10)).reshape(2, -1)
    lost = ((person == 0) & (channel > 1)) | ((channel == 0) & (person > 1))
    table = pd.DataFrame({"participant": person, "channel": channel, "estimate": 1.0})[~lost]
    found = feature_matrix(table, {"across": ["channel"]}, "estimate", "participant", {})
    assert found.matrix.shape == (9, 9) and [each.keys for each in found.exclusions] == [
        {"participant": 0},
        {"channel": 0},
    ]
