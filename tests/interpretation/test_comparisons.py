"""What `explain`, `methods` and `suggest` say of each kind of comparison, from a study file to the printed text."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from kr import Project
from tests.support import analysis

ODD = ["{0} {}", 'a "b" [c]: d', "x:y^2 at z"]
SITES = ["Leeds, UK", "Paris, FR", "Rome, IT"]
BANDS = ["18 - 30", "60 - 75"]
MODERATED = "this may be read as an effect of arm that differs by visit"


def run_study(folder, tables, steps, **keys):
    """A project in which `steps` have run on a study of these tables."""
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    study = {"study": "s", "tables": {name: f"{name}.csv" for name in tables}, **keys}
    (folder / "study.yaml").write_text(json.dumps(study, indent=1))
    project = Project(folder / "store")
    project.run(analysis(steps, folder=folder), folder / "study.yaml")
    return project


def topic(project, subject, name):
    return next(block for block in project.explain(subject).split("\n\n") if block.startswith(f"{name}. "))


def people(count):
    return pd.DataFrame({"participant": [f"p{number}" for number in range(count)]})


@pytest.fixture(scope="module")
def cohort():
    random, index = np.random.default_rng(0), np.arange(72)
    table = people(72).assign(site=np.array(SITES)[index % 3], band=np.array(BANDS)[index % 2])
    table = table.assign(odd=np.array(ODD)[index // 24], age=random.uniform(20, 70, 72))
    return table.assign(score=random.normal(2 * (index % 3) + 3 * (index % 2) + index // 24 + table.age / 20))


@pytest.fixture(scope="module")
def named(cohort, tmp_path_factory):
    on = {"from": "study.t", "value": "score"}
    steps = {
        "sites": on | {"use": "anova", "factors": ["site"], "tests": ["paris"]},
        "bands": on | {"use": "two_sample_t", "factor": "band", "levels": BANDS, "tests": ["older"]},
        "ranks": on | {"use": "kruskal_wallis", "factor": "odd"},
        "model": on | {"use": "linear_regression", "predictors": ["band", "age", "band:age", "odd"], "tests": ["mean"]},
    }
    older = {"factor": "band", "levels": BANDS[::-1], "expect": "positive"}
    hypotheses = {
        "paris": {"factor": "site", "levels": SITES[1::-1], "expect": "positive"},
        "older": older,
        "mean": older,
    }
    factors = {name: {"varies": "between", "role": "observed"} for name in ("site", "band", "odd")}
    folder = tmp_path_factory.mktemp("named")
    return run_study(
        folder, {"t": cohort}, steps, factors=factors, hypotheses=hypotheses, variables={"score": {"unit": "ms"}}
    )


def test_levels_with_dashes_are_named_whole_and_in_the_order_of_the_estimate(named, cohort):
    young, old = cohort.groupby("band").score.mean()[BANDS]
    text = named.explain("older")
    assert f"(band: “18 - 30” against “60 - 75”) was {young - old:.3g} ms" in text
    assert "It is supported. The step compares the levels in the other order" in text
    assert "by band (“60 - 75” against “18 - 30”)" in named.methods(full=True)


def test_evidence_in_a_follow_up_table_is_reported_from_that_row(named, cohort):
    means = cohort.groupby("site").score.mean()
    text = named.explain("paris")
    assert f"(site: “Paris, FR” against “Leeds, UK”) was {means['Paris, FR'] - means['Leeds, UK']:.3g} ms" in text
    assert "from the table pairwise of step sites" in text
    assert "over 3 tests" in text
    assert "across site (“Leeds, UK”, “Paris, FR” and “Rome, IT”) gave F(2, 69)" in named.explain("sites")


def test_braces_quotes_brackets_and_colons_stay_as_they_were_typed(named):
    for step in ("ranks", "model", "model.effects", "model.terms"):
        assert all(f"“{level}”" in named.explain(step) for level in ODD), step
        assert not re.search(r"association with [^.]*[\[{]", topic(named, step, "Reading")), step


def test_the_prose_says_where_other_predictors_are_held(named, cohort):
    assert f"with age at its mean of {cohort.age.mean():.3g}, and adjusted for odd, was" in named.explain("mean")
    coefficients = topic(named, "model", "Finding")
    assert "(band: “60 - 75” against “18 - 30”), with age at 0, and adjusted for odd, was" in coefficients
    assert re.search(r"slope of score on age, with band at “18 - 30”, .* ms per unit of age", coefficients)
    assert "slope of score on age, averaged over band, and adjusted for odd" in topic(
        named, "model", "Table model.effects"
    )


def test_suggested_hypotheses_keep_their_levels_whole(named):
    proposed = [suggestion.hypothesis for suggestion in named.suggest().suggestions if suggestion.hypothesis]
    assert {"value": "score", "factor": "site", "levels": ["Rome, IT", "Leeds, UK"], "expect": "positive"} in proposed
    assert all(set(keys.get("levels", ())) <= {*SITES, *BANDS, *ODD} for keys in proposed)


def trial(folder, randomised=True, **keys):
    """The arms are alike before treatment, and 2 apart after it. People differ too much for their means to show it."""
    random = np.random.default_rng(1)
    table = people(40).assign(arm=["control", "treated"] * 20, own=random.normal(0, 4, 20).repeat(2))
    table = table.assign(sleep=random.normal(size=40)).merge(pd.DataFrame({"visit": ["pre", "post"]}), how="cross")
    table["score"] = random.normal(table.pop("own") + 2 * ((table.arm == "treated") & (table.visit == "post")), 0.6)
    on = {"from": "study.t", "value": "score"}
    arms = {"factor": "arm", "levels": ["treated", "control"]}
    steps = {
        "anova": on | {"use": "anova", "factors": ["arm", "visit"], "tests": ["overall"]},
        "mixed": on | {"use": "mixed_model", "predictors": ["arm", "visit", "arm:visit"]},
        "changes": on | {"use": "contrast"},
        "gain": {"use": "two_sample_t", "from": "changes", "tests": ["gains"]} | arms,
        "after": on | {"use": "linear_regression", "where": {"visit": "post"}, "predictors": ["arm", "sleep"]},
    }
    factors = {
        "arm": {"varies": "between", "role": "manipulated", "randomised": randomised, "levels": ["control", "treated"]},
        "visit": {"varies": "within", "role": "observed", "levels": ["pre", "post"]},
    }
    hypotheses = {"overall": arms | {"expect": "positive", "value": "score"}, "gains": arms | {"expect": "positive"}}
    contrasts = {"change": {"visit": {"post": 1, "pre": -1}}}
    return run_study(folder, {"t": table}, steps, factors=factors, hypotheses=hypotheses, contrasts=contrasts, **keys)


@pytest.fixture(scope="module")
def randomised(tmp_path_factory):
    return trial(tmp_path_factory.mktemp("trial"))


@pytest.mark.parametrize("subject", ["anova", "anova/2", "mixed", "mixed.terms", "mixed.effects", "gains", "overall"])
def test_a_trials_interaction_is_an_effect_of_the_treatment_however_it_is_tested(randomised, subject):
    reading = topic(randomised, subject, "Reading")
    assert MODERATED in reading
    assert "could have" not in reading
    assert not re.search("association with [^,]*arm", reading)


def test_an_average_that_shows_nothing_points_to_the_interaction(randomised):
    finding = topic(randomised, "overall", "Finding")
    assert "The evidence is inconclusive." in finding
    assert "averaged over visit" in finding
    assert "It depends on another predictor: the interaction of arm" in finding


def test_time_by_itself_is_no_cause(randomised):
    assert "For visit: This can show an association with visit, and no more" in topic(randomised, "anova/1", "Reading")


def test_a_trial_that_is_not_randomised_shows_associations(tmp_path):
    project = trial(tmp_path, randomised=False)
    for subject in ("anova", "mixed", "gains"):
        assert "may be read as" not in project.explain(subject)


def test_adjusting_for_what_the_treatment_changes_forfeits_the_cause(randomised, tmp_path):
    assert "As arm was manipulated and randomised" in topic(randomised, "after/1", "Reading")
    project = trial(tmp_path, causal_graph=[["arm", "mood"], ["mood", "sleep"]])
    assert "in spite of the randomisation: it is conditional on sleep" in topic(project, "after/1", "Reading")
    assert MODERATED in project.explain("gains")


def test_a_contrast_of_conditions_compares_only_the_factors_that_it_differences(tmp_path):
    cells = {f"{drug}_{mood}": {"drug": drug, "mood": mood} for drug in ("on", "off") for mood in ("low", "high")}
    table = people(12).merge(pd.DataFrame({"condition": list(cells)}), how="cross")
    table["estimate"] = np.random.default_rng(0).normal(5.0 * (table.condition == "on_low"))
    weights = {"main": [1, 1, -1, -1], "crossed": [1, -1, -1, 1], "confounded": [1, 0, 0, -1]}
    project = run_study(
        tmp_path,
        {"t": table},
        {"weighed": {"use": "contrast", "from": "study.t"}, "test": {"use": "one_sample_t"}},
        factors={
            "drug": {"varies": "within", "role": "manipulated", "randomised": True},
            "mood": {"varies": "within", "role": "observed"},
        },
        conditions={name: {"factors": levels} for name, levels in cells.items()},
        contrasts={name: {"condition": dict(zip(cells, row, strict=True))} for name, row in weights.items()},
    )
    readings = {
        name: topic(project, f"test/{row}", "Reading") for row, name in enumerate(project.results("test").contrast)
    }
    assert "As drug was manipulated and randomised, the difference may be read as caused by it" in readings["main"]
    assert "an effect of drug that differs by mood" in readings["crossed"]
    assert "That assumes that drug cannot change mood" in readings["crossed"]
    assert "an association with drug and mood, and no more" in readings["confounded"]


@pytest.fixture(scope="module")
def borderline(tmp_path_factory):
    """Four tasks, whose t is 2.4, 0, -6 and 0.1. The first passes 0.05 only before correction."""
    scores = stats.norm.ppf((np.arange(40) + 0.5) / 40)
    scores /= scores.std(ddof=1)
    shifts = {"near": 2.4, "flat": 0, "down": -6, "still": 0.1}
    table = pd.concat(people(40).assign(task=task, estimate=scores + t / 40**0.5) for task, t in shifts.items())
    steps = {
        "plain": {"use": "one_sample_t", "from": "study.t", "correction": "bonferroni", "tests": ["near"]},
        "bayes": {"use": "bayes_t", "from": "study.t", "tests": ["flat", "down"]},
    }
    hypotheses = {task: {"where": {"task": task}, "expect": "positive"} for task in ("near", "flat", "down")}
    return run_study(tmp_path_factory.mktemp("borderline"), {"t": table}, steps, hypotheses=hypotheses)


def test_significance_is_judged_and_quoted_by_the_corrected_p(borderline):
    p = 2 * stats.t.sf(2.4, 39)
    assert p < 0.05 < 4 * p
    text = borderline.explain("near")
    assert f"p = {p:.3g}, corrected p = {4 * p:.3g}" in text
    assert "This is not significant at α = 0.05" in text
    assert "Only the uncorrected p is below α" in text
    assert "Of 4 tests, 1 was significant" in borderline.explain("plain")
    advice = {suggestion.subject: suggestion for suggestion in borderline.suggest().suggestions}
    assert f"adjusted p = {4 * p:.2g}" in advice["near"].reason
    assert "Significant results without a hypothesis: 1." in advice["plain_down"].reason


def test_an_opposite_effect_is_told_from_evidence_of_no_effect(borderline):
    opposite, absent = borderline.explain("down"), borderline.explain("flat")
    assert "It is contradicted. There is an effect, and it goes the opposite way." in opposite
    assert "favours a difference" in opposite
    assert "Hypothesis flat: no effect" in absent
    assert "favours the null value" in absent
    assert "contradicted" not in absent
    advice = {suggestion.subject: suggestion for suggestion in borderline.suggest().suggestions}
    assert (advice["down"].kind, advice["down"].hypothesis["expect"]) == ("confirmation", "negative")
    assert (advice["flat"].kind, advice["flat"].hypothesis) == ("absence", None)
