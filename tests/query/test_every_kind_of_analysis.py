"""The saved questions and the manual's queries, in a store that holds each kind of analysis of one study."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from kr import Project
from kr.query.asking import prepared, unknown_terms
from kr.query.questions import saved_questions
from kr.simulation.physiology import Scenario, simulate
from tests.anatomy import test_studies as placed
from tests.query.partial_views import PartialViews
from tests.support import FIRST_LEVEL, ROOT, STUDY, analysis

SIGNAL = {name: FIRST_LEVEL[name] for name in ("density", "hb")}
GROUP = {"regions": {"use": "region_average"}, "people": {"use": "average"}}
TEST = {"group": {"use": "one_sample_t", "tests": "all"}}
KINDS = {
    "activation": FIRST_LEVEL | GROUP | TEST,
    "multiverse": FIRST_LEVEL | {"hb": {"use": "beer_lambert", "ppf": {"vary": [6, 5]}}} | GROUP | TEST,
    "latencies": SIGNAL
    | {"curves": {"use": "block_average"}}
    | GROUP
    | {
        "features": {"use": "response_features", "measures": "latency"},
        "group": {"use": "two_sample_t", "factor": "group"},
    },
    "connectivity": SIGNAL
    | {"edges": {"use": "connectivity"}, "people": {"use": "average", "value": "excess"}}
    | {"group": {"use": "one_sample_t", "correction": "none"}},
    "decoding": SIGNAL
    | {"trials": {"use": "trial_features", "measures": ["mean"], "start_s": 2, "end_s": 12}}
    | {
        "decoded": {
            "use": "classify",
            "value": "condition",
            "features": {"across": ["channel", "chromophore"]},
            "by": [],
            "permutations": 9,
        }
    },
    "quality": {"noise": {"use": "signal_to_noise"}},
    "tables": {
        "ageing": {"use": "linear_regression", "from": "study.cohort", "value": "score", "predictors": ["age", "x1"]},
        "loads": {"use": "anova", "from": "study.repeated", "value": "score", "factors": ["load", "group"]},
        "kinds": {
            "use": "k_means",
            "from": "study.cohort",
            "features": ["x1", "x2", "x3"],
            "clusters": 3,
            "resamples": 0,
        },
    },
}
VALUES = {"study": "small", "hypothesis": "rise", "region": "left_motor", "condition": "right", "participant": "p1"}
VALUES |= {"area": "M1", "hemisphere": "left", "term": "M1", "method": "glm", "design": "factorial study"}
READ_COLUMNS = ["area-effects", "hbo-without-hbr", "region-effects", "significant-effects", "what-depends-on"]
NUMBERS = ["result", "estimate", "p_adjusted", "hbo", "hbo_p", "hbr", "hbr_p"]


@pytest.fixture(scope="module")
def lab(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    project, study = Project(folder / "store"), folder / "study.yaml"
    study.write_text(STUDY.replace("{session}", "a").replace("[S1_D1, S2_D2]", "[S1_D1, S2_D2], anatomy: M1"))
    for name, steps in KINDS.items():
        project.run(analysis(steps, name, folder), study, data=simulated.parent, jobs=1)
    return project


@pytest.fixture(scope="module")
def consortium(lab, simulated, tmp_path_factory):
    """The lab's store, with dyads, two studies by brain area, and their meta-analysis."""
    folder = tmp_path_factory.mktemp("consortium")
    project = Project(shutil.copytree(lab.store.root, folder / "store"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for seed, name in enumerate(f"d{dyad}_{role}" for dyad in (1, 2, 3) for role in ("child", "parent")):
            simulate(Scenario(effects={"1": 0.5}, long_channels=2, duration_s=240, sampling_rate=5), seed).save(
                f"{name}.snirf"
            )
        steps = KINDS["connectivity"] | {"edges": {"use": "connectivity", "between": "dyad"}}
        dyads = {"study": "dyads", "recordings": "{dyad}_{participant}.snirf"}
        project.run(analysis(steps, "hyperscanning", folder), dyads, jobs=1)
        for name in ("north", "south"):
            project.run(placed.BY_AREA, placed.lab(name, optodes=placed.NAMES), jobs=1)
        asked = {"area": "precentral gyrus", "hemisphere": "left", "condition": "tap"}
        review = {"study": "review", "queries": {"effects": {"question": "area-effects", "bind": asked}}}
        step = {"use": "meta_analysis", "from": "study.effects", "unit_of_analysis": "study"}
        project.run({"analysis": "meta", "steps": {"meta": step}}, review, jobs=1)
    return project


def test_dyads_areas_and_a_meta_analysis_are_each_told_for_what_they_are(consortium):
    tested = consortium.query("significant-effects", bind={"alpha": 1})
    places = tested.groupby("analysis").place.agg(set)
    assert "S1_D1 to S2_D2" in places["hyperscanning"] and "left precentral gyrus" in places["pooling"]
    assert "meta" in places
    suspects = consortium.query("hbo-without-hbr", bind={"alpha": 1})
    assert set(suspects.analysis) <= {"activation", "multiverse", "pooling"}
    effects = consortium.query("area-effects", bind={"area": "precentral gyrus", "hemisphere": "left"})
    assert list(effects.study) == ["north", "south"]


@pytest.fixture(scope="module")
def views(consortium):
    return PartialViews.of(consortium.store, "history")


@pytest.mark.parametrize("question", saved_questions(), ids=lambda question: question.name)
def test_no_two_rows_differ_only_in_their_numbers_and_few_columns_give_them_all(lab, consortium, views, question):
    assert not unknown_terms(question.text)
    values = VALUES | {"result": lab.results("group", run="activation", iris=True).result[0]}
    bind = {given.name: values[given.name] for given in question.parameters if given.required and not given.default}
    bind |= {"alpha": 1} if "alpha" in [given.name for given in question.parameters] else {}
    bind |= {"area": "precentral gyrus"} if question.name == "area-effects" else {}
    assert not consortium.query(question.name, bind=bind).drop(columns=NUMBERS, errors="ignore").duplicated().any()
    _, columns = views.compare(prepared(consortium.store, question.name, bind=bind)[0])
    assert len(columns) < len(views.columns) / 3 if question.name in READ_COLUMNS else not columns


def test_only_changes_in_concentration_are_suspected(lab):
    tested = lab.query("significant-effects", bind={"alpha": 1})
    assert set(tested.analysis) == set(KINDS) - {"quality"}
    assert "S1_D1 to S2_D2" in set(tested.place)
    rows = lab.results("group", run="activation").set_index(["region", "condition"])
    hbo, hbr = rows[rows.chromophore == "hbo"], rows[rows.chromophore == "hbr"]
    for alpha in (0.05, 1, hbo.p_adjusted.min()):
        suspects = lab.query("hbo-without-hbr", bind={"alpha": alpha})
        assert set(suspects.analysis) <= {"activation", "multiverse"}
        unanswered = hbo[(hbo.p_adjusted <= alpha) & ((hbr.p_adjusted > alpha) | (hbo.estimate * hbr.estimate >= 0))]
        assert sorted(suspects[suspects.analysis == "activation"].hbo) == sorted(unanswered.estimate)


def test_a_verdict_comes_with_what_qualifies_it(lab):
    evidence = lab.query("evidence", bind={"hypothesis": "rise"}).set_index("analysis")
    [summary] = lab.query("robustness", bind={"hypothesis": "rise"}).itertuples()
    assert evidence.universes.dropna().to_dict() == {"multiverse": 2}
    assert evidence.supported_share["multiverse"] == summary.supported
    n = lab.results("group", run="activation").n[0]
    assert (evidence.n["activation"], evidence.participants["activation"]) == (n, 42)  # most have only table rows
    overall = lab.query("hypotheses").set_index("hypothesis").loc["rise"]
    assert overall.exploratory == (evidence.standing == "exploratory").sum() > 1
    assert overall.supported == (evidence.verdict == "supported").sum()
    assert (overall.smallest_n, overall.least_supported_share) == (evidence.n.min(), summary.supported)


def test_the_prose_of_a_cluster_test_names_no_time_and_that_of_two_families_says_so(project, simulated):
    steps = SIGNAL | {"curves": {"use": "block_average"}} | GROUP
    steps |= {"course": {"use": "permutation_test", "correction": "cluster", "alpha": 0.4}}
    steps |= {"repeated": {"use": "reliability", "from": "study.repeated", "value": "score", "factor": "load"}}
    steps["repeated"] |= {"by": ["group"]}
    run = project.run(analysis(steps), simulated, jobs=1)
    clusters = str(run.explain("course"))
    assert "Take the strongest cluster" in clusters and not re.search(r"time -?\d", clusters)
    assert "over 2 tests in each family" in str(run.explain("repeated"))


def test_an_edge_is_no_effect_of_its_first_end(project, simulated):
    shutil.copy(simulated.parent / "p1/a.snirf", "1.snirf")
    edges = pd.DataFrame({"participant": [1, 2, 3], "region": "a", "region_2": "b", "estimate": [0.2, 0.3, 0.5]})
    edges.assign(condition="tap", chromophore="hbo").to_csv("t.csv", index=False)
    Path("study.yaml").write_text(
        "study: s\ntables: {t: t.csv}\nrecordings: '{participant}.snirf'\n"
        "regions: {a: {channels: [S1_D1]}, b: {channels: [S2_D2]}}\nconditions: {tap: {marker: ['1', '2']}}"
    )
    project.run(analysis({"group": {"use": "one_sample_t", "from": "study.t"}}), "study.yaml")
    assert project.query("region-effects", bind={"region": "a", "condition": "tap"}).empty


@pytest.mark.parametrize(("page", "rows"), [("README.md", 8), ("docs/tutorial.md", 4)])
def test_the_manuals_query_gives_each_row_of_its_table_once(lab, page, rows):
    [query] = re.findall(r"kr query '(SELECT.*?)'", (ROOT / page).read_text("utf-8"), re.DOTALL)
    table = lab.results("group", run="activation")
    expected = table if "kr:HbO" not in query else table[table.chromophore == "hbo"]
    assert sorted(lab.query(query).p) == sorted(expected.p_adjusted) and len(expected) == rows
