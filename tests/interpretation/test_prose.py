import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr import Project
from kr.errors import Refusal
from kr.interpretation.references import bibtex, record_of, works
from kr.interpretation.text import say
from kr.ontology.catalogue import catalogue
from kr.ontology.files import modules
from kr.terms import DCTERMS, KR
from tests.interpretation.checks import check_numbers
from tests.support import FIRST_LEVEL, ROOT, analysis, kr, variant

CAUSAL = re.compile(r"\b(caus\w*|due to|leads? to|results? in|effects? of|attribut\w*|would change|affects?)\b", re.I)
GROUP = {"regions": {"use": "region_average"}, "people": {"use": "average"}, "group": {"use": "one_sample_t"}}
STEPS = {
    "density": {"use": "optical_density"},
    "hb": {"use": "beer_lambert"},
    "curves": {"use": "block_average", "from": "hb"},
    "betas": {"use": "glm", "from": "hb", "noise": "ols", "short_channels": {"vary": ["mean", "none"]}},
    **GROUP,
    "group": {"use": "one_sample_t", "tests": "all"},
    "contrasts": {"use": "contrast", "from": "people"},
    "crossed": {"use": "one_sample_t"},
    "ageing": {
        "use": "linear_regression",
        "from": "contrasts",
        "predictors": ["age"],
        "where": {"contrast": "crossover"},
    },
    "leads": {"use": "granger", "from": "hb"},
    "kinds": {"use": "k_means", "from": "study.cohort", "features": ["x1", "x2"], "clusters": 3, "resamples": 2},
}


@pytest.fixture(scope="module")
def done(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prose")
    study = simulated.read_text().replace("levels: [left, right]", "levels: [left, right], randomised: yes")
    (folder / "study.yaml").write_text(
        study + "exclude: [{where: {participant: p6, channel: S2_D2}, reason: Loose optode}]"
    )
    project = Project(folder / "store")
    project.run(ROOT / "tests/contracts/tests.yaml", simulated)
    project.run(analysis(STEPS, "whole", folder), folder / "study.yaml", data=simulated.parent)
    return project


@pytest.mark.parametrize("run", ["whole", "tests"])
def test_every_number_is_the_stored_one(done, run):
    assert check_numbers(done.get_run(run)) > 200


def test_a_hypothesis_is_reported_with_the_figures_of_its_result(done):
    (said,) = done.explanations()
    row = (
        done.results("group").query("region == 'left_motor' and condition == 'right' and chromophore == 'hbo'").iloc[0]
    )
    text = " ".join(said.paragraphs)
    assert (said.name, said.verdict) == ("rise", "supported")
    assert f"{row.estimate:.3g} µM (95% CI {row.ci_low:.3g} to {row.ci_high:.3g})" in text
    for phrase in ("100% of 2 universes", "pattern of a cortical response", "size is plausible", "was not checked"):
        assert phrase in text
    assert 5 < float(re.search(r"peaks ([\d.]+) s after", text)[1]) < 15
    assert done.explain(said.result) == done.explain("rise")


def test_cause_is_claimed_only_for_the_randomised_factor(done):
    assert "an effect of side that differs by region" in done.explain("crossed")
    assert "As side was manipulated and randomised" in done.explain("ageing")
    for step in ("rise", "leads", "kinds"):
        assert not CAUSAL.search(done.explain(step)), step
    assert "predictive precedence" in done.explain("leads")
    assert "not stated to have been randomised" in done.explain("paired", run="tests")


@pytest.mark.parametrize(
    ("factor", "causal"),
    [("role: observed", False), ("role: manipulated", False), ("role: manipulated, randomised: yes", True)],
)
def test_the_same_data_get_causal_wording_only_if_randomised(project, factor, causal):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"participant": [f"p{n}" for n in range(40)], "arm": ["a", "b"] * 20})
    table = table.assign(score=random.normal(3.0 * (table.arm == "b")), ill=np.where(table.arm == "b", "yes", "no"))
    table.assign(age=random.normal(table.score)).to_csv("t.csv", index=False)
    Path("study.yaml").write_text(
        f"study: s\ntables: {{t: t.csv}}\nfactors: {{arm: {{varies: between, {factor}}}}}\n"
        "hypotheses: {h: {factor: arm, levels: [b, a], expect: positive}}\n"
    )
    two = {"from": "study.t", "value": "score", "factor": "arm", "levels": ["b", "a"]}
    steps = {use: {"use": use} | two for use in ("two_sample_t", "mann_whitney", "bayes_t")}
    steps["two_sample_t"]["tests"] = "all"
    steps["anova"] = {"use": "anova", "from": "study.t", "value": "score", "factors": ["arm"]}
    steps["counts"] = {"use": "fisher_exact", "from": "study.t", "value": "ill", "factor": "arm"}
    steps["model"] = {"use": "linear_regression", "from": "study.t", "value": "score", "predictors": ["arm"]}
    steps["aged"] = {"use": "correlation", "from": "study.t", "value": "score", "against": "age"}
    project.run(analysis(steps), "study.yaml")
    for step in steps:
        assert bool(CAUSAL.search(project.explain(step))) == (causal and step != "aged"), step
    assert bool(CAUSAL.search(project.explain())) == causal
    assert not CAUSAL.search(project.methods())


def test_no_wording_of_the_ontology_is_causal_unless_it_says_so():
    graph = catalogue().graph
    for interpretation in graph.instances(KR.PermittedInterpretation):
        assert bool(CAUSAL.search(graph.need(interpretation, KR.wording))) == graph.one(
            interpretation, KR.isCausal, False
        )


def test_a_large_p_is_never_taken_for_the_null(done):
    text = done.explain(run="tests")
    blocks = [block for block in text.split("\n\n") if re.search("not significant|none was significant", block)]
    assert len(blocks) > 10
    assert all("does not show that" in block for block in blocks)
    assert not re.search(r"no (effect|difference|association)\b|accept", text)


def test_methods_have_every_parameter_exclusion_and_version(done):
    record, text = done.record(), done.methods(full=True)
    for stage in record.stages():
        for name, setting in record.parameters(record.graph.need(stage, KR.executes), catalogue()).items():
            assert (
                setting.value is None or f"{name} = {setting.value}{f' {setting.unit}' if setting.unit else ''}" in text
            )
    assert "participant p6, channel S2_D2: Loose optode." in text
    assert all(version in text for version in record.packages.values())
    assert "@article{granger1969," in done.bibtex() and "Econometrica 37, 424-438" in text


def test_the_short_methods_have_only_the_settings_that_acted(done):
    text, settings = done.methods(), done.get_run().settings().query("step == 'betas'").set_index("parameter")
    assert "ordinary least squares" in text and "cosines up to 0.01 Hz" in text and "one of 2 universes" in text
    assert not re.search("Barker|kr's own|ar_max_s|drift_order|Cutts|S2_D2", text)
    assert settings.acted["drift_hz"] and not settings.acted[["ar_max_s", "drift_order", "basis_step_s"]].any()
    printed = kr("methods", "--settings", "--store", done.store.root).stdout
    assert "betas,glm,drift_order,3,," in printed


def test_both_texts_are_the_same_after_import(done, project):
    done.export("run.trig")
    project.import_("run.trig")
    assert (project.explain(), project.methods()) == (done.explain(), done.methods())


def test_the_commands_print_text_json_and_bibtex(done):
    store = ("--store", done.store.root)
    assert json.loads(kr("explain", "rise", "--format", "json", *store).stdout)[0]["verdict"] == "supported"
    assert kr("methods", "--bibtex", *store).stdout.strip() == done.bibtex()
    with pytest.raises(Refusal, match="no result 'rose'"):
        done.explain("rose")


def test_amplitude_is_judged_on_the_runs_own_scale(project, simulated):
    steps = FIRST_LEVEL | {"hb": {"use": "beer_lambert", "ppf": 0.1}, "betas": {"use": "glm", "noise": "ols"}} | GROUP
    project.run(analysis(steps), **variant(simulated, "{session}.snirf", "a.snirf"))
    assert (
        "is plausible: on this run's path-length scale, cortical HbO seldom changes by more than 180 µM"
        in project.explain("group/2")
    )


def test_every_cited_work_has_a_record_that_ordinary_runs_do_not_parse():
    graph = catalogue().graph
    citing = [*catalogue().types, *graph.all(KR.Glossary, KR.hasGloss)]
    cited = {work for node in citing for each in graph.all(node, DCTERMS.bibliographicCitation) for work in works(each)}
    assert [work for work in cited if not record_of(work)] == []
    assert all(bibtex(work).count("{") == bibtex(work).count("}") for work in cited)
    assert r"Bulletin \& Review" in bibtex("Rouder et al. 2009")
    assert not any(path.parent.name == "references" for path in modules())


def test_names_are_never_read_as_templates():
    assert str(say("{} and {}", "{}", "b")) == "{} and b"


def test_no_definition_that_the_methods_text_quotes_speaks_of_cause():
    worded = {name for name, step in catalogue().steps.items() if re.search(r"\bcause[sd]?\b", step.definition)}
    assert worded <= {"causal_effect"}
