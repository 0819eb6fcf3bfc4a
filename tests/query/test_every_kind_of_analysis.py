"""The saved questions and the manual's queries, in a store that holds each kind of analysis of one study."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from kr import Project
from kr.query.asking import unknown_terms
from kr.query.questions import saved_questions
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
NUMBERS = ["result", "estimate", "p_adjusted", "hbo", "hbo_p", "hbr", "hbr_p"]


@pytest.fixture(scope="module")
def lab(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    project, study = Project(folder / "store"), folder / "study.yaml"
    study.write_text(STUDY.replace("{session}", "a").replace("[S1_D1, S2_D2]", "[S1_D1, S2_D2], anatomy: M1"))
    for name, steps in KINDS.items():
        project.run(analysis(steps, name, folder), study, data=simulated.parent, jobs=1)
    return project


@pytest.mark.filterwarnings("ignore:No current run has such an effect")  # the probe is not placed
@pytest.mark.parametrize("question", saved_questions(), ids=lambda question: question.name)
def test_no_two_rows_differ_only_in_their_numbers(lab, question):
    assert not unknown_terms(question.text)
    values = VALUES | {"result": lab.results("group", run="activation", iris=True).result[0]}
    bind = {given.name: values[given.name] for given in question.parameters if given.required and not given.default}
    bind |= {"alpha": 1} if "alpha" in [given.name for given in question.parameters] else {}
    assert not lab.query(question.name, bind=bind).drop(columns=NUMBERS, errors="ignore").duplicated().any()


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
