"""The figures of learning steps, against scikit-learn, statsmodels and their formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import trustworthiness
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from statsmodels.multivariate.cancorr import CanCorr
from statsmodels.stats.proportion import proportion_confint

from kr.steps.kit.folds import whole_folds
from kr.steps.learning import network
from tests.steps.learning_support import figure, named, people, trials, with_model
from tests.support import call, output

PLANE = ["component_1", "component_2"]
POINTS = np.random.default_rng(0).normal(size=(40, 5)).cumsum(axis=1) + 3
TABLE = people(POINTS)
RAW = {"features": named(TABLE), "standardize": False}
UNTESTED = {"value": "label", "permutations": 0, "standardize": False}


def wilson(share, size, units):
    """Wilson's 90% interval, with Student's quantile for so many units in the place of the normal one."""
    return proportion_confint(share * size, size, 2 * stats.norm.sf(stats.t.ppf(0.95, units - 1)), "wilson")


@pytest.mark.parametrize(("step", "widened"), [("apply_model", 1), ("classify", 1.5)])
def test_a_scores_interval_is_wilsons_at_the_sample_size_that_clustered_errors_imply(step, widened):
    table = trials(classes="aab", each=9, shift=1).assign(row=range(90))
    table["x0"] *= np.repeat(np.linspace(-1, 4, 10), 9)  # participants differ in how well they can be decoded
    given = {"features": named(table), "alpha": 0.1}
    outputs = call("classify", table, **given | UNTESTED).outputs
    if step == "apply_model":
        outputs = with_model(
            step, table, {"model": outputs["model"]}, value="label", same_names="scored", **given
        ).outputs
    rows = outputs["predictions" if step == "classify" else "applied"]
    right, groups = (rows.predicted == rows.label) * 1.0, {"groups": pd.factorize(rows.participant)[0]}
    summary = outputs["summary"].set_index("term")
    classes = pd.get_dummies(rows.label, dtype=float)
    for term, design, weights, most in [
        ("accuracy", np.ones(90), [1], 90),
        ("recall[b]", classes, [0, 1], 30),
        ("balanced_accuracy", classes, [0.5, 0.5], 4 / (1 / 60 + 1 / 30)),
    ]:
        fit = sm.OLS(right, design).fit(cov_type="cluster", cov_kwds=groups | {"use_correction": False})
        share, variance = fit.params @ weights, weights @ fit.cov_params() @ weights * 10 / 9
        size = min(share * (1 - share) / variance, most) / widened
        assert summary.loc[term, ["estimate", "ci_low", "ci_high"]].tolist() == pytest.approx(
            [share, *wilson(share, size, 10)]
        )
    assert summary.n.tolist() == [90, 90, 60, 30, 90] and summary.estimate["chance"] == 0.5
    np.testing.assert_allclose(
        outputs["confusion"].estimate, pd.crosstab(rows.label, rows.predicted, normalize="index").stack()
    )


@pytest.mark.parametrize(("labels", "evidence"), [(np.arange(60) % 2, 60), (np.arange(60) // 30, 10)])
def test_a_label_that_belongs_to_the_participant_counts_once(labels, evidence):
    table = trials(each=6).assign(label=labels, x0=99 * labels)
    row = output("classify", table, features=named(table), alpha=0.1, **UNTESTED).iloc[0]
    assert (row.ci_low, row.ci_high) == pytest.approx(wilson(1, evidence / 1.5, 10))


@pytest.mark.parametrize(
    ("given", "theirs"),
    [
        ({"model": "logistic", "penalty": 50}, LogisticRegression(C=0.02, class_weight="balanced")),
        ({"model": "svm", "penalty": 20, "kernel": "linear"}, SVC(C=0.05, kernel="linear", class_weight="balanced")),
        ({"model": "random_forest", "trees": 5}, RandomForestClassifier(5, class_weight="balanced", random_state=0)),
        (
            {"model": "svm", "preprocess": "select_features", "keep": 2},
            make_pipeline(SelectKBest(k=2), SVC(class_weight="balanced")),
        ),
    ],
)
def test_each_model_predicts_as_scikit_learns(given, theirs):
    table = trials(classes="aab", each=9, shift=0.6).assign(row=range(90))
    predictions = call("classify", table, features=named(table), folds=3, **UNTESTED | given).outputs["predictions"]
    ours = predictions.merge(table)
    folds = PredefinedSplit(ours.fold.astype(int))
    assert list(ours.predicted) == list(cross_val_predict(theirs, ours[named(table)], ours.label, cv=folds))
    assert set(ours.fold) == {"1", "2", "3"}


def test_lda_decides_midway_between_the_classes_whatever_their_sizes():
    table = trials(classes="aab", width=1)
    model = call("classify", table, features="x0", **UNTESTED).outputs["model"]
    middle = table.groupby("label").x0.mean().mean()
    applied = with_model("apply_model", people(middle + np.array([-1e-6, 1e-6])), {"model": model}, features="x0")
    assert applied.outputs["applied"].predicted.tolist() == ["a", "b"]


def test_the_permutation_p_counts_the_shuffles_that_score_as_well():
    table = trials(participants=4, each=4, shift=0.5)
    outputs = call("classify", table, features=named(table), value="label", permutations=39, folds=2).outputs
    score, null = outputs["summary"].iloc[0], outputs["null"]
    assert (null.estimate == score.estimate).any() and null.permutation.tolist() == list(range(1, 40))
    assert score.p == (1 + (null.estimate >= score.estimate).sum()) / 40


def test_folds_spread_units_by_their_commonest_class():
    units, classes = np.arange(12).repeat(3), (np.arange(36) % 3 > 0) ^ (np.arange(36) < 12)
    for seed in range(5):
        folds = whole_folds(units, 4, seed, classes)
        assert sorted(folds[:12:3]) == [0, 1, 2, 3]


def same_up_to_sign(ours, theirs):
    np.testing.assert_allclose(ours[PLANE] * np.sign((ours[PLANE] * theirs).sum()), theirs, atol=1e-8)


def test_pca_and_kernel_pca_have_scikit_learns_coordinates_and_trustworthiness():
    outputs = call("embed", TABLE, neighbours=30, **RAW).outputs
    places = PCA(2).fit_transform(POINTS)
    same_up_to_sign(outputs["embedding"], places)
    figures = [figure(outputs["summary"], term) for term in ("trustworthiness", "continuity")]
    pairs = [(POINTS, places), (places, POINTS)]
    assert figures == pytest.approx([trustworthiness(*pair, n_neighbors=19) for pair in pairs])
    kernel = KernelPCA(2, kernel="rbf", gamma=1 / np.trace(np.cov(POINTS.T, ddof=0)))
    same_up_to_sign(output("embed", TABLE, method="kernel_pca", **RAW), kernel.fit_transform(POINTS))


def test_a_diffusion_map_is_the_leading_eigenvectors_of_the_walk():
    squared = cdist(POINTS, POINTS) ** 2
    kernel = np.exp(-squared / np.median(np.sort(squared)[:, 8]))
    kernel = kernel / kernel.sum(axis=0) / kernel.sum(axis=1, keepdims=True)
    values, vectors = np.linalg.eig(kernel / kernel.sum(axis=1, keepdims=True))
    leading = np.argsort(-values.real)[1:3]
    vectors = vectors.real[:, leading]
    vectors /= np.sqrt(kernel.sum(axis=1) @ vectors**2 / kernel.sum())
    places = output("embed", TABLE, method="diffusion_map", neighbours=8, **RAW)
    same_up_to_sign(places, vectors * values.real[leading])
    assert (places[PLANE].max() > -places[PLANE].min()).all()


def test_sammons_map_is_a_minimum_of_his_stress():
    def stress(places):
        return ((pdist(places.reshape(-1, 2)) - pdist(POINTS)) ** 2 / pdist(POINTS)).sum()

    places = output("embed", TABLE, method="sammon", **RAW)[PLANE].to_numpy().ravel()
    assert np.abs(approx_fprime(places, stress)).max() < 0.01


def test_independent_components_are_centred_and_come_in_order_of_their_variance():
    sources = np.random.default_rng(0).laplace(size=(500, 2))
    table = people(sources @ [[1, 0.5, 0.2], [2, 3, -3]] + 5)
    places = output("embed", table, features=named(table), method="ica", standardize=False)[PLANE]
    assert abs(np.corrcoef(places.component_1, sources[:, 1])[0, 1]) > 0.99
    np.testing.assert_allclose(places.mean(), 0, atol=1e-10)


@pytest.mark.parametrize("standardize", [True, False])
def test_canonical_correlation_has_statsmodels_variates_and_wilks_tests(standardize):
    given = {"features": ["x0", "x2"], "second_features": ["x1", "x3", "x4"], "standardize": standardize}
    outputs = call("canonical_correlation", TABLE, **given).outputs
    first, second = (TABLE[given[key]] for key in ("features", "second_features"))
    theirs = CanCorr(first, second)
    # With two features, and then one, Wilks's lambda has an exact F. The regression on three leaves 36 df.
    left = 1 - theirs.cancorr**2
    exact = [((left.prod() ** -0.5 - 1) * 70 / 6, 6, 70), ((1 / left[1] - 1) * 36 / 2, 2, 36)]
    tests = [(*test, stats.f.sf(*test)) for test in exact]
    np.testing.assert_allclose(outputs["correlations"][["statistic", "df", "df2", "p"]], tests)
    same_up_to_sign(outputs["embedding"], stats.zscore(first.to_numpy() @ theirs.y_cancoef, ddof=1))
    loadings = outputs["loadings"].query("set == 'first'").pivot(index="feature", columns="term")
    variates = outputs["embedding"][PLANE]
    np.testing.assert_allclose(loadings.estimate, np.corrcoef(first.T, variates.T)[:2, 2:])
    centred = (first - first.mean()) / (first.std() if standardize else 1)
    np.testing.assert_allclose(centred @ loadings.weight, variates)


def test_an_autoencoders_explained_variance_is_that_of_a_regression_on_its_codes():
    outputs = call("autoencoder", TABLE, features=named(TABLE), layers=[2], epochs=5).outputs
    shares = [sm.OLS(column, sm.add_constant(outputs["embedding"][PLANE])).fit().rsquared for column in POINTS.T]
    assert figure(outputs["summary"], "explained_variance") == pytest.approx(np.mean(shares))


def test_fine_tuning_takes_the_steps_of_scikit_learns_adam(monkeypatch):
    monkeypatch.setattr(network, "_DECAY", 0)  # scikit-learn would decay every layer, and kr only the last
    labels = np.arange(40) % 4 % 3
    balance = {"sample_weight": 1 / np.bincount(labels)[labels]}
    theirs = MLPClassifier([4], "logistic", alpha=0, learning_rate_init=0.01, random_state=0)
    theirs.partial_fit(POINTS, labels, classes=[0, 1, 2])
    del theirs._optimizer
    theirs.coefs_[1][:], theirs.intercepts_[1][:] = 0, 0
    ours = network.fine_tune([theirs.coefs_[0].copy(), theirs.intercepts_[0][None].copy()], POINTS, labels, 15, 0)
    for _ in range(15):
        theirs.partial_fit(POINTS, labels, **balance)
    np.testing.assert_allclose(ours[0], theirs.coefs_[0], atol=1e-5)
    np.testing.assert_allclose(ours[2], theirs.coefs_[1], atol=1e-5)


def test_an_equations_errors_are_those_of_its_line_on_the_rows_that_it_was_fitted_to_and_judged_on():
    table = people(POINTS[:, :1], y=POINTS[:, 1] * -2)
    front = output(
        "symbolic_regression", table, value="y", predictors="x0", operators="add", population=20, generations=1
    )
    folds = whole_folds(np.arange(40), 5, 0)
    training, judged = table[folds > 1], table[folds == 0]
    for row, degree in zip(front.itertuples(), (0, 1), strict=True):
        line = np.polyfit(training.x0, training.y, degree)
        errors = [np.sqrt(np.mean((rows.y - np.polyval(line, rows.x0)) ** 2)) for rows in (training, judged)]
        assert [row.training_error, row.estimate, row.n] == pytest.approx([*errors, 8])
    assert front.selected.tolist() == [False, True] and " - " in front.equation[1]


def test_features_are_selected_on_the_labelled_rows_alone():
    table = trials(shift=1)
    table.loc[100:, ["label", "x3"]] = None, 50.0
    outputs = call("classify", table, features=named(table), preprocess="select_features", keep=1, **UNTESTED).outputs
    assert outputs["model"].query("part == 'kept'").estimate.tolist() == [0]


def test_a_tuned_encoder_gives_the_codes_of_its_last_hidden_layer():
    table = trials()
    outputs = call("autoencoder", table, features=named(table), layers=[5, 3], fine_tune="label", epochs=2).outputs
    codes = outputs["embedding"].filter(like="component")
    assert codes.shape == (200, 3) and codes.stack().between(0, 1).all()


def test_a_pivoted_observation_keeps_what_is_true_of_all_its_rows_even_without_a_key():
    wide = TABLE.assign(trial=[np.nan, *range(39)], age=range(40))
    long = wide.melt(["participant", "trial", "age"], var_name="channel", value_name="estimate")
    given = {"features": {"across": ["channel"]}, "observation": "trial", "standardize": False}
    places = output("embed", long.assign(row=range(200)), **given).sort_values("age").reset_index()
    assert "row" not in places
    same_up_to_sign(places, PCA(2).fit_transform(POINTS))


def test_a_class_that_new_data_lack_has_no_part_in_the_balanced_accuracy():
    table = trials(classes="abc", each=9, shift=1)
    model = call("classify", table, features=named(table), **UNTESTED).outputs["model"]
    given = {"features": named(table), "value": "label", "same_names": "scored"}
    outputs = with_model("apply_model", table[table.label != "c"], {"model": model}, **given).outputs
    rows = outputs["applied"]
    assert outputs["summary"].estimate[0] == pytest.approx(
        (rows.label == rows.predicted).groupby(rows.label).mean().mean()
    )
    assert outputs["confusion"].n.tolist()[6:] == [0, 0, 0]
