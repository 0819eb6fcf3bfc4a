"""Classifiers, model search and equations, against simulated truth."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kr import Refusal
from kr.ontology.catalogue import catalogue
from kr.values.design import Design, Factor
from tests.steps.learning_support import figure, fingerprints, named, trials, with_model
from tests.support import analysis, call, output

QUICK = {"value": "label", "permutations": 0, "trees": 20, "epochs": 20}
MODELS = ["lda", "logistic", "svm", "random_forest", "network"]


def accuracy(table, step="classify", **given):
    return figure(output(step, table, features=named(table), **QUICK | given), "balanced_accuracy")


@pytest.mark.parametrize("model", MODELS)
def test_each_model_nears_the_best_accuracy_and_survives_as_text(model):
    table, new = trials(), trials(1, participants=30, prefix="q")
    found = call("classify", table, features=named(table), model=model, **QUICK).outputs
    assert figure(found["summary"], "balanced_accuracy") == pytest.approx(norm.cdf(1), abs=0.08)
    reread = pd.read_csv(io.StringIO(found["model"].sample(frac=1, random_state=0).to_csv()))
    first, again = (
        with_model("apply_model", new, {"model": each}, features=named(new)[::-1], value="label")
        for each in (found["model"], reread)
    )
    assert figure(first.outputs["summary"], "balanced_accuracy") == pytest.approx(norm.cdf(1), abs=0.08)
    pd.testing.assert_frame_equal(first.outputs["applied"], again.outputs["applied"])
    assert not first.warnings


def test_predictions_and_scores_agree_with_a_scikit_learn_pipeline():
    table = trials(classes="abc", each=10, participants=15).assign(row=np.arange(150))[:-9]
    preprocess = [{"use": "embed", "method": "pca", "components": 3}]
    found = call("classify", table, features=named(table), model="logistic", preprocess=preprocess, **QUICK).outputs
    ours = table.merge(found["predictions"])
    assert (ours.groupby("participant").fold.nunique() == 1).all()
    pipeline = make_pipeline(StandardScaler(), PCA(3), LogisticRegression(class_weight="balanced"))
    theirs = cross_val_predict(pipeline, ours[named(table)], ours.label, cv=PredefinedSplit(ours.fold.astype(int)))
    assert list(ours.predicted) == list(theirs)
    assert figure(found["summary"], "balanced_accuracy") == pytest.approx(balanced_accuracy_score(ours.label, theirs))
    assert list(found["confusion"].n) == list(confusion_matrix(ours.label, theirs).ravel())


@pytest.mark.parametrize("width", [1, 5, 80])
def test_lda_has_the_weights_that_scikit_learns_shrunken_covariance_gives(width):
    table = trials(participants=3, each=12, width=width, classes="abc")
    features = named(table)
    table[features] = table[features].cumsum(axis=1)
    model = call("classify", table, features=features, standardize=False, **QUICK).outputs["model"]
    means = table.groupby("label")[features].mean()
    residuals = table[features].to_numpy() - means.loc[table.label].to_numpy()
    spread = residuals.std(axis=0)
    covariance = ledoit_wolf(residuals / spread)[0] * np.outer(spread, spread)
    expected = np.linalg.solve(covariance, (means - means.mean()).T)
    np.testing.assert_allclose(model.query("part == 'weights'").estimate, expected.ravel(), rtol=1e-6)


def test_a_constant_feature_is_harmless_and_a_perfect_one_is_used():
    table = trials(shift=0).assign(x1=0.1)
    assert accuracy(table) == pytest.approx(accuracy(table.drop(columns="x1")), abs=0.02)
    assert accuracy(table.assign(x2=(table.label == "a") * 0.3)) == 1


def test_labels_of_participants_with_no_signal_stay_at_chance():
    assert np.mean([accuracy(fingerprints(seed), model="svm") for seed in range(20)]) == pytest.approx(0.5, abs=0.07)
    table = fingerprints(0)
    leaky = call("classify", table, features=named(table), model="svm", unit_of_analysis="row", **QUICK)
    assert figure(leaky.outputs["summary"], "balanced_accuracy") > 0.95
    assert "split participants" in leaky.warnings[0]


def test_selecting_among_noise_features_inside_the_folds_stays_at_chance():
    scores = [accuracy(trials(seed, 20, 2, 200, shift=0), preprocess="select_features") for seed in range(6)]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.1)


def test_labels_are_permuted_as_they_were_given():
    sessions = trials(each=8).assign(session=list("12") * 40)
    facts = {"design": Design(sources=("participant", "session"))}
    for table, level in [(fingerprints(0), "participant"), (sessions, "session"), (trials(), "observation")]:
        outcome = call("classify", table, facts, features=named(table), value="label", permutations=19, folds=3)
        assert outcome.notes["labels_permuted_by"] == level
        assert outcome.outputs["null"].estimate.mean() == pytest.approx(0.5, abs=0.1)
        assert (outcome.outputs["summary"].p[0] == 1 / 20) == (level != "participant")


def test_the_search_finds_the_curved_boundary_and_records_every_candidate():
    table = trials(width=3, shift=0)
    table["label"] = np.where(table.x0 * table.x1 > 0, "same", "opposite")
    grid = {"model": ["lda", "svm"], "penalty": [0.1, 1], "preprocess": ["none", "pca"], "components": [1, 9]}
    found = call("select_model", table, features=named(table), value="label", folds=3, inner_folds=2, **grid).outputs
    candidates = found["candidates"]
    assert candidates.groupby("fold").size().to_dict() == {"1": 9, "2": 9, "3": 9, "all": 9}
    assert candidates.not_estimable.notna().equals(candidates.preprocessing.str.contains("components: 9"))
    assert [each[:3] for each in candidates[candidates.selected].classifier] == ["svm"] * 4
    assert figure(found["summary"], "balanced_accuracy") > 0.85


def test_the_nested_score_lacks_the_optimism_of_the_best_candidate():
    grid = {"model": "svm", "preprocess": "select_features", "keep": [1, 2, 4, 8], "penalty": [0.1, 1]}
    outer, best = [], []
    for seed in range(6):
        table = trials(seed, 12, 4, 10, shift=0)
        found = call(
            "select_model", table, features=named(table), value="label", folds=2, inner_folds=2, **grid
        ).outputs
        outer.append(figure(found["summary"], "balanced_accuracy"))
        best.append(found["candidates"].query("selected").estimate.mean())
    assert np.mean(outer) == pytest.approx(0.5, abs=0.06) and np.mean(best) > np.mean(outer) + 0.04


def test_unlabelled_rows_pretrain_and_are_not_scored():
    table = trials(participants=12)
    table["label"] = table.label.map({"a": 0, "b": 1}).where(table.index < 120)
    outcome = call("classify", table, features=named(table), model="network", **QUICK)
    assert outcome.outputs["summary"].n[0] == len(outcome.exclusions) == 120
    assert set(outcome.outputs["predictions"].predicted) == {"0", "1"}


def test_an_encoder_serves_other_people_and_never_those_whose_labels_it_saw():
    table, new = trials(), trials(1, prefix="q")
    features = named(table)
    tuned = call("autoencoder", table, features=features, fine_tune="label", epochs=20).outputs
    for model in ("network", "lda"):
        outcome = with_model("classify", new, {"encoder": tuned["model"]}, features=features, model=model, **QUICK)
        assert figure(outcome.outputs["summary"], "balanced_accuracy") > 0.75 and not outcome.warnings
    with pytest.raises(Refusal, match="fine-tuned on the labels of participant p0"):
        with_model("classify", table, {"encoder": tuned["model"]}, features=features, **QUICK)
    assert (
        "optimistic" in with_model("apply_model", table, {"model": tuned["classifier"]}, features=features).warnings[0]
    )


def test_a_classifier_is_not_scored_on_the_people_that_it_was_fitted_on():
    table = trials()
    given = {"features": named(table), "value": "label"}
    model = {"model": call("classify", table, features=named(table), **QUICK).outputs["model"]}
    with pytest.raises(Refusal, match=r"fitted on participant p0.*same_names: others"):
        with_model("apply_model", table, model, **given)
    namesakes = with_model("apply_model", trials(1), model, same_names="others", **given)
    assert figure(namesakes.outputs["summary"], "balanced_accuracy") > 0.75 and not namesakes.warnings
    assert "optimistic" in with_model("apply_model", table, model, same_names="scored", **given).warnings[0]


def test_a_model_for_each_part_meets_its_own_rows_and_says_what_it_lacks():
    def parts(seed):
        table = trials(seed, prefix=f"s{seed}")
        return pd.concat([table.assign(region="l"), table.assign(region="r", x0=-table.x0)])

    features = named(trials())
    model = call("classify", parts(0), features=features, by=["region"], **QUICK).outputs["model"]
    found = with_model("apply_model", parts(1), {"model": model}, features=features, by=["region"], value="label")
    assert (found.outputs["summary"].query("term == 'balanced_accuracy'").estimate > 0.75).tolist() == [True, True]
    for given, own, cause in [
        (model, {"by": []}, "one model for each region"),
        (model, {"features": features[1:]}, "not here: x0"),
        (model.drop(index=model.query("part == 'weights'").index[0]), {}, "damaged"),
        (parts(0), {}, "not a fitted model"),
    ]:
        with pytest.raises(Refusal, match=cause):
            with_model("apply_model", parts(1), {"model": given}, **{"features": features, "by": ["region"]} | own)


@pytest.mark.parametrize(
    ("change", "given", "cause"),
    [
        ({"label": "a"}, {}, "from 2 to 100 classes"),
        ({"participant": "p"}, {}, "occurs in 1"),
        ({"participant": None}, {}, "Some rows have no participant"),
        ({"x1": np.inf}, {}, "infinite"),
        ({}, {"value": "x0"}, "cannot be a feature too"),
        ({}, {"preprocess": [{"use": "pca", "keep": 2}]}, "pca has no setting 'keep'"),
        ({}, {"preprocess": [{"use": "embed", "method": "tsne"}]}, "not a choice"),
    ],
)
def test_refusals(change, given, cause):
    with pytest.raises(Refusal, match=cause):
        accuracy(trials().assign(**change), **given)


def test_a_pendulums_period_is_proportional_to_the_root_of_its_length():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"participant": range(100), "length": random.uniform(0.1, 3, 100), "mass": random.uniform(1, 5, 100)}
    )
    table["period"] = 2 * np.pi * np.sqrt(table.length / 9.81) + random.normal(0, 0.01, 100)
    front = output(
        "symbolic_regression", table, value="period", predictors=["length", "mass"], population=200, generations=4
    )
    (chosen,) = front[front.selected].itertuples()
    assert chosen.equation.endswith(" * sqrt(length)") and abs(chosen.equation_intercept) < 0.01
    assert chosen.equation_slope == pytest.approx(2 * np.pi / np.sqrt(9.81), rel=0.005)
    assert chosen.estimate == pytest.approx(0.01, rel=0.4)
    assert front.equation_size.is_monotonic_increasing and front.training_error.is_monotonic_decreasing


def test_features_learned_upstream_are_refused_unless_waived(project, simulated):
    steps = {
        "map": {"use": "embed", "from": "study.cohort", "features": ["x1", "x2", "x3"]},
        "sites": {"use": "classify", "value": "site", "features": ["component_1", "component_2"], "permutations": 0},
    }
    with pytest.raises(Refusal, match="Step map learns its features from all rows"):
        project.run(analysis(steps), simulated)
    steps["sites"]["waive"] = {"features_learned_upstream": "Only to show the bias."}
    project.run(analysis(steps), simulated)
    assert figure(project.results("sites"), "balanced_accuracy") > 0.9


def test_a_printed_model_is_a_table_for_another_study(project, simulated):
    sites = {"from": "study.cohort", "value": "site", "features": ["x1", "x2", "x3"]}
    project.run(analysis({"sites": {"use": "classify", "permutations": 0} | sites}), simulated)
    project.results("sites.model").to_csv("model.csv", index=False)
    cohort = pd.read_csv(simulated.with_name("cohort.csv"))
    cohort.assign(participant="new" + cohort.participant).to_csv("cohort.csv", index=False)
    Path("other.yaml").write_text("study: other\ntables: {cohort: cohort.csv, model: model.csv}\n")
    project.run(analysis({"new": {"use": "apply_model", "model": "study.model"} | sites}), "other.yaml")
    assert figure(project.results("new.summary"), "balanced_accuracy") > 0.9


def test_the_ready_analyses_decode_the_hand_and_map_the_trials(project, simulated):
    project.run("decoding", simulated)
    first = project.results("decoded").iloc[0]
    assert first.term == "balanced_accuracy" and first.ci_low > 0.5 and first.p == 1 / 200
    project.run("manifold", simulated)
    assert len(project.results("map")) == len(project.results("kinds.memberships")) == first.n
    assert 1 < figure(project.results("dimension"), "dimension") < 8


@pytest.mark.parametrize("across", ["condition", "side", "session"])
def test_what_follows_from_a_pivoted_column_does_not_split_observations(across):
    people = pd.DataFrame({"participant": [f"p{n}" for n in range(12)], "label": ["a", "b"] * 6})
    table = people.merge(pd.DataFrame({across: ["left", "right"]}), how="cross")
    twins = {"recording": table.participant + table[across]}
    table = table.assign(**twins if across == "session" else {"condition": table[across], "side": table[across]})
    table["estimate"] = np.random.default_rng(0).normal(9 * (table.label == "a"))
    sides = {name: {"side": name} for name in ("left", "right")}
    design = Design({"side": Factor("within")}, sides, ("participant", "session", "recording"), ("condition",))
    outcome = call("classify", table, {"design": design}, features={"across": [across]}, **QUICK)
    summary = outcome.outputs[catalogue().step("classify").outputs[0].name]
    assert not outcome.exclusions and (figure(summary, "balanced_accuracy"), summary.n[0]) == (1, 12)
