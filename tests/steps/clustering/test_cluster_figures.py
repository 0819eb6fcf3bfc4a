"""What is reported of a partition, against scikit-learn and closed forms."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import digamma, expit, logsumexp
from sklearn.metrics import adjusted_rand_score, silhouette_samples
from sklearn.mixture import GaussianMixture

from kr.steps.clustering.cluster_quality import stability
from kr.steps.clustering.cluster_structure import structure
from kr.steps.kit.fitting import NotEstimable
from tests.steps.learning_support import figure, named, people
from tests.support import call

SIZES = [20, 12, 8]
KINDS = np.repeat(range(3), SIZES)
POINTS = np.random.default_rng(0).normal(9 * np.eye(3, 2)[KINDS], [1, 0.5]) * [10, 30]
TABLE = people(POINTS, kind=KINDS, half=np.arange(40) // 20)
GIVEN = {"features": named(TABLE), "resamples": 0}


@pytest.mark.parametrize("standardize", [True, False])
def test_clusters_are_numbered_by_size_and_described_in_the_features_units(standardize):
    outputs = call("k_means", TABLE, clusters=3, reference="half", standardize=standardize, **GIVEN).outputs
    space = stats.zscore(POINTS, ddof=1) if standardize else POINTS
    widths = silhouette_samples(space, KINDS)
    assert outputs["memberships"].cluster.tolist() == (KINDS + 1).tolist()
    np.testing.assert_allclose(outputs["memberships"].silhouette, widths)
    expected = [[1, 2, 3], SIZES, pd.Series(widths).groupby(KINDS).mean()]
    np.testing.assert_allclose(outputs["clusters"][["cluster", "n", "silhouette"]].T, expected)
    centres = outputs["centres"].pivot(index="cluster", columns="term", values="standard_deviation")
    np.testing.assert_allclose(centres, pd.DataFrame(POINTS).groupby(KINDS).std())
    assert list(centres.index) == [1, 2, 3]
    confusion = outputs["confusion"].pivot(index="cluster", columns="reference", values="n")
    assert confusion.T.to_dict("list") == {1: [20, 0], 2: [0, 12], 3: [0, 8]}
    assert figure(outputs["summary"], "adjusted_rand") == pytest.approx(adjusted_rand_score(TABLE.half, KINDS))


@pytest.mark.parametrize("seed", range(4))
def test_k_means_ends_where_no_single_move_lowers_the_sum_of_squares(seed):
    points = np.random.default_rng(seed).normal(size=(30, 8))
    table = people(points)
    outputs = call(
        "k_means", table, features=named(table), clusters=4, starts=10, standardize=False, resamples=0
    ).outputs

    def squares(labels):
        return sum(points[labels == label].var(axis=0).sum() * (labels == label).sum() for label in set(labels))

    labels = outputs["memberships"].cluster.to_numpy()
    moved = [squares(np.where(np.arange(30) == point, to, labels)) for point, to in product(range(30), range(1, 5))]
    assert figure(outputs["summary"], "inertia") == pytest.approx(min(moved))


@pytest.mark.parametrize("shape", ["spherical", "diagonal", "tied", "full", "auto"])
def test_a_mixture_has_scikit_learns_likelihood_in_the_features_units(shape):
    points = np.random.default_rng(1).normal(2 * np.eye(3, 2)[KINDS.clip(0, 1)], [1, 0.6]) * 30
    options = {"reg_covar": 0, "tol": 1e-10, "max_iter": 1000, "random_state": 0}
    shapes = ["spherical", "diag", "tied", "full"] if shape == "auto" else [shape.removesuffix("onal")]
    fits = [GaussianMixture(2, covariance_type=name, **options).fit(points) for name in shapes]
    best = min(fits, key=lambda fit: fit.bic(points))
    given = {"clusters": 2, "covariance": shape, "standardize": False, "starts": 2}
    outputs = call("gaussian_mixture", people(points), **GIVEN | given).outputs
    figures = [figure(outputs["summary"], term) for term in ("log_likelihood", "bic")]
    assert figures == pytest.approx([40 * best.score(points), best.bic(points)])
    np.testing.assert_allclose(outputs["memberships"].probability, best.predict_proba(points).max(axis=1), atol=1e-3)


def urn(cells, kinds):
    """The log chance of a sequence of categories, under a flat prior on their shares."""
    return sum(np.log((1 + list(cells[:at]).count(cell)) / (kinds + at)) for at, cell in enumerate(cells))


def class_evidence(rows):
    """A normal mean worth 0.2 rows, with a Gamma(1, 0.25) precision, makes a class's values multivariate t."""
    values = rows.z.dropna()
    spread = 0.25 * (np.eye(len(values)) + 1 / 0.2)
    return stats.multivariate_t(shape=spread, df=2).logpdf(values) + urn(rows.colour.dropna().tolist(), 3)


@pytest.mark.parametrize("classes", [2, 3])
def test_autoclass_has_the_exact_evidence_when_classes_do_not_overlap(classes):
    kinds = np.arange(90) % classes
    table = people(np.random.default_rng(0).normal(40 * kinds), colour=np.array([*"rgb"])[kinds], kind=kinds)
    table.loc[:2, "colour"] = [*"gbr"]
    table.loc[5, "colour"] = None
    table["z"] = stats.zscore(table.x0)
    orders = np.log(np.arange(1, classes + 1)).sum()
    expected = orders + urn(kinds.tolist(), classes) + sum(class_evidence(rows) for _, rows in table.groupby("kind"))
    outputs = call("autoclass", table, features=["x0", "colour"], clusters=classes, resamples=0).outputs
    assert figure(outputs["summary"], "log_evidence") == pytest.approx(expected, abs=0.01)


def test_autoclass_bounds_the_evidence_of_overlapping_classes_from_below():
    """The bound beats the best of the 2⁷ labellings, in its two orders, and stays under the sum of them all."""
    table = people(np.array([-1.3, -1, -0.8, 0.1, 0.9, 1.1, 1.4]), colour=[*"rrgbbbg"])
    table["z"] = stats.zscore(table.x0)
    labellings = np.array(list(product([0, 1], repeat=7)))
    joint = [
        urn(labels.tolist(), 2) + sum(class_evidence(rows) for _, rows in table.groupby(labels))
        for labels in labellings
    ]
    outputs = call("autoclass", table, features=["x0", "colour"], clusters=2, resamples=0).outputs
    assert max(joint) + np.log(2) < figure(outputs["summary"], "log_evidence") < logsumexp(joint)


def test_stability_is_the_mean_jaccard_index_over_four_rows_in_five():
    labels, other = np.repeat([0, 1], [12, 8]), np.repeat([0, 1, 2], [9, 6, 5])
    resamples = []

    def cluster(rows):
        resamples.append(set(rows))
        if len(resamples) == 3:
            raise NotEstimable
        return other[rows]

    def jaccard(rows, label):
        mine = {row for row in rows if labels[row] == label}
        matches = [{row for row in rows if other[row] == match} for match in range(3)]
        return max(len(mine & match) / len(mine | match) for match in matches)

    indices = stability(labels, cluster, 3, 0)
    assert [len(rows) for rows in resamples] == [16] * 3
    assert indices == pytest.approx([sum(jaccard(rows, label) for rows in resamples[:2]) / 3 for label in (0, 1)])


@pytest.mark.parametrize(("alpha", "least"), [(0.05, 1 / 200), (0.004, 1 / 500)])
def test_plain_structure_has_the_least_p_that_its_null_samples_allow(alpha, least):
    assert structure(POINTS + 1000, 5, ["normal"], alpha, 0).p == pytest.approx(least)


def test_every_number_of_clusters_up_to_half_the_units_is_tried():
    selection = call("hierarchical_clustering", TABLE[:30:3], max_clusters=8, **GIVEN).outputs["selection"]
    assert selection.clusters.tolist() == [1, 2, 3, 4, 5]
    assert selection.chosen.tolist() == (selection.silhouette == selection.silhouette.max()).tolist()


def test_a_join_stands_midway_above_its_branches_and_counts_their_leaves():
    table = people(np.array([0.0, 1, 3, 10]))
    tree = call("hierarchical_clustering", table, features="x0", clusters=2, linkage="single").outputs["dendrogram"]
    assert tree.n.tolist() == [1, 1, 1, 1, 2, 3, 4] and tree.cluster[:4].tolist() == [1, 1, 1, 2]
    np.testing.assert_allclose(tree.position[4:], tree.groupby("parent_node").position.mean())


@pytest.mark.parametrize("most", [2, 3])
def test_the_test_of_structure_is_a_monte_carlo_test_of_wards_sums_of_squares(most, monkeypatch):
    def tightness(points):
        """The log of the sum of squares that one cluster leaves, over that which more leave."""
        tree = linkage(points, "ward")
        cuts = [fcluster(tree, count, "maxclust") for count in range(2, most + 1)]
        left = [sum(points[cut == label].var() * (cut == label).sum() for label in set(cut)) for cut in cuts]
        return np.log(points.var(axis=0).sum() * len(points) / left)

    random = np.random.default_rng(0)
    points = random.normal(size=(15, 1)) + 2.5 * (np.arange(15)[:, None] % 2)
    scores = stats.zscore([tightness(cloud) for cloud in [points, *random.normal(size=(400, 15, 1))]]).max(axis=1)
    monkeypatch.setattr("kr.steps.clustering.cluster_structure.two_groups_p", lambda *_: 1.0)
    assert structure(points, most, ["normal"], 0.002, 0).p == pytest.approx((scores >= scores[0]).mean(), abs=0.06)


def test_autoclass_ends_where_each_units_chances_are_those_that_the_others_imply():
    """The fixed point of variational Bayes for a normal-gamma mixture (Bishop 2006, section 10.2)."""
    values = stats.zscore(np.random.default_rng(0).normal([0] * 30 + [4] * 15, [0.6] * 30 + [1.8] * 15), ddof=0)
    members = call("autoclass", people(values), features="x0", clusters=2, resamples=0).outputs["memberships"]
    first = np.where(members.cluster == 1, members.probability, 1 - members.probability)
    logs = []
    for chances in (first, 1 - first):
        count, centre = chances.sum(), np.average(values, weights=chances)
        rate = 0.25 + (chances @ (values - centre) ** 2 + 0.2 * count / (0.2 + count) * centre**2) / 2
        shape, mean = 1 + count / 2, count * centre / (0.2 + count)
        squares = 1 / (0.2 + count) + shape / rate * (values - mean) ** 2
        logs.append(digamma(1 + count) + (digamma(shape) - np.log(rate) - squares) / 2)
    np.testing.assert_allclose(first, expit(logs[0] - logs[1]), atol=3e-3)


def test_k_means_can_give_each_distinct_point_its_own_cluster():
    outputs = call("k_means", people(np.array([0.0, 0, 0, 5, 5, 9])), features="x0", clusters=3, resamples=0).outputs
    assert outputs["memberships"].cluster.tolist() == [1, 1, 1, 2, 2, 3]


def test_a_mixture_is_the_same_whatever_the_unit_of_one_feature():
    given = GIVEN | {"clusters": 3, "covariance": "diagonal", "standardize": False, "starts": 2}
    plain, shrunk = (
        figure(
            call("gaussian_mixture", people(POINTS @ [[1, 1], [-1, 2]] * [1, unit]), **given).outputs["summary"],
            "log_likelihood",
        )
        for unit in (1, 1e-4)
    )
    assert shrunk == pytest.approx(plain - 40 * np.log(1e-4))
