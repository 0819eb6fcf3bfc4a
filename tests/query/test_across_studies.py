"""A study whose table is the frozen answer to a query."""

from pathlib import Path

import numpy as np
import pytest
from statsmodels.stats.meta_analysis import combine_effects

from kr import Project, Refusal
from tests.support import FIRST_LEVEL, analysis, variant

SAVED = "{question: study-effects, bind: {hypothesis: rise}}"
WRITTEN = "SELECT ?result ?study ?estimate ?standard_error { ?result kr:step 'group' ; kr:study ?study ; kr:estimate ?estimate ; kr:standardError ?standard_error }"  # noqa: E501
TEST = {"group": {"use": "one_sample_t", "from": "study.t", "tests": "all"}}
HYPOTHESIS = "hypotheses: {rise: {expect: positive}}"


def scores(seed):
    """The same spread each time, so that any weighting by errors gives the plain mean."""
    return np.linspace(-1, 1, 8) + np.random.default_rng(seed).uniform(1, 2)


def run_study(project, name, seed, plan="test"):
    Path(f"{name}.csv").write_text(
        "participant,estimate\n" + "".join(f"p{n},{x}\n" for n, x in enumerate(scores(seed)))
    )
    Path(f"{name}.yaml").write_text(f"study: {name}\ntables: {{t: {name}.csv}}\n{HYPOTHESIS}")
    project.run(analysis(TEST, plan), f"{name}.yaml")


def pool(project, query=SAVED):
    Path("meta.yaml").write_text(f"study: meta\nqueries: {{effects: {query}}}\n{HYPOTHESIS}")
    step = {"use": "meta_analysis", "from": "study.effects", "unit_of_analysis": "study"}
    run = project.run(analysis({"group": step}, "pooling"), "meta.yaml")
    return run, project.results("group").set_index("term").loc["pooled"]


@pytest.fixture
def three(project):
    for seed, name in enumerate("abc"):
        run_study(project, name, seed)
    return project


@pytest.mark.parametrize("query", [SAVED, f'{{sparql: "{WRITTEN}"}}'])
def test_a_pooled_effect_reproduces_after_the_store_has_grown(three, query):
    run, pooled = pool(three, query)
    means = np.array([scores(seed).mean() for seed in range(3)])
    expected = combine_effects(means, np.full(3, scores(0).var(ddof=1) / 8), use_t=True)
    assert (pooled.n, pooled.estimate, pooled.standard_error) == pytest.approx(
        (3, means.mean(), expected.sd_eff_w_re_hksj)
    )
    read = three.query("SELECT ?name { ?file kr:frozenRows ?rows ; prov:wasDerivedFrom/kr:study/rdfs:label ?name }")
    assert sorted(read.name) == ["a", "b", "c"]
    run_study(three, "d", 3)
    assert pool(three, query)[1].n == 4
    assert three.reproduce(run).verdict == "identical"
    for suffix in ("trig", "ttl", "zip"):
        assert Project(suffix).reproduce(three.export(f"run.{suffix}", run=run)).verdict == "identical"
    Project("imported").import_("run.trig")
    assert Project("imported").reproduce().verdict == "identical"


@pytest.mark.parametrize(
    ("name", "plan", "message"), [("a", "other", "2 analyses of a"), ("copy", "test", "a and copy hold the same raw")]
)
def test_the_same_participants_count_once(three, name, plan, message):
    run_study(three, name, 0, plan)
    assert pool(three)[1].n == 3
    with pytest.raises(Refusal, match=message):
        pool(three, f'{{sparql: "{WRITTEN}"}}')


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("{bind: {a: b}}", "either `question` or `sparql`"),
        ("{question: study-effects, bind: {hypothesis: ries}}", "Did you mean 'rise'"),
        ('{sparql: "SELECT ?x { ?r kr:estimate ?x }"}', "whose participants"),
        ('{sparql: "ASK { }"}', "must SELECT"),
        ("{question: flaws}", "no answer"),
        ('{sparql: "SELECT * { ?study kr:hasParticipant ?person }"}', "single participants"),
    ],
)
def test_a_query_that_cannot_serve_is_refused_at_its_line(three, query, message):
    with pytest.raises(Refusal, match=f"meta.yaml:2: queries.effects.*{message}"):
        pool(three, query)


def test_estimates_on_different_scales_are_not_pooled(project, simulated):
    group = {
        "regions": {"use": "region_average"},
        "people": {"use": "average"},
        "group": {"use": "one_sample_t", "tests": "all"},
    }

    def run(session, ppf):
        study = variant(simulated, "{session}", session)
        text = study["study"].read_text().replace("small", session).replace("tables:", "#").split("causal")[0]
        study["study"].write_text(
            "\n".join(each for each in text.split("\n") if not each.startswith(("  site", "  load")))
        )
        project.run(analysis(FIRST_LEVEL | {"hb": {"use": "beer_lambert", "ppf": ppf}} | group), **study, jobs=1)

    run("a", 6)
    run("b", 3)
    with pytest.raises(Refusal, match=r"a has glm, ppf=6, µM; b has glm, ppf=3, µM"):
        pool(project)
    assert pool(project, SAVED.replace("}}", "}, mixed_scales: true}"))[1].n == 2
    run("b", 6)
    assert pool(project)[1].estimate == pytest.approx(0.8, rel=0.15)
