"""Each saved question against what was planted in three small studies."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from rdflib.plugins.sparql import prepareQuery

from kr import Project, Refusal
from kr.query.questions import saved_questions
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.terms import PREFIXES
from tests.support import FIRST_LEVEL, ROOT, STUDY, analysis, kr

GROUP = {"regions": {"use": "region_average"}, "people": {"use": "average"}}
GROUP |= {"group": {"use": "one_sample_t", "tests": "all"}}
MORE = """device: NIRScout
task: finger tapping
mitigations: [light shielding]
exclude:
  - {where: {participant: p5}, reason: Asleep}
  - {where: {participant: p6, channel: S2_D2}, reason: Loose optode}
"""


@pytest.fixture(scope="module")
def lab(simulated, tmp_path_factory):
    """`small` has three runs. `again` has some of its files and one run. `bare` has no short channels and no run."""
    folder = tmp_path_factory.mktemp("lab")
    shutil.copytree(simulated.parent, folder, dirs_exist_ok=True)
    project, small, again, bare = Project(folder / "store"), *(folder / f"{n}.yaml" for n in ("small", "again", "bare"))
    text = STUDY.replace("[S1_D1, S2_D2]", "[S1_D1, S2_D2], anatomy: M1")
    small.write_text(text.replace("hypotheses:", "hypotheses:\n  idle: {factor: group, expect: different}") + MORE)
    again.write_text(
        STUDY.replace("small", "again").replace("{session}", "a").replace("tables:", "#").split("causal")[0]
    )
    again.write_text(re.sub(r"  (site|load):.*\n", "", again.read_text()))
    for name in "xy":
        write_snirf(
            simulate(Scenario(short_channels=0, long_channels=2, duration_s=100), 9), folder / f"{name}.bare.snirf", "x"
        )
    bare.write_text('study: bare\nrecordings: "{participant}.bare.snirf"\ndevice: Homemade\ntask: n-back')
    project.add(bare)

    def plan(name, **changes):
        return analysis(FIRST_LEVEL | GROUP | changes, name, folder)

    project.run(plan("plain", hb={"use": "beer_lambert", "ppf": 5}), small, jobs=1)
    project.register(plan("plain"), small)
    project.run(plan("plain"), small, jobs=1)
    steps = {"density": FIRST_LEVEL["density"], "motion": {"use": "tddr"}} | FIRST_LEVEL | GROUP
    steps["betas"] = {"use": "glm", "noise": {"vary": ["ar", "ols"]}}
    project.run(analysis(steps, "varied", folder), small, jobs=1)
    project.run(plan("plain"), again, jobs=1)
    project.folder = folder
    return project


def cells(project, name, columns, **bind):
    return [" ".join(str(row[c]) for c in columns.split()) for row in project.answer(name, bind=bind).records()]


SMALL, PLAIN = {"study": "small"}, {"study": "small", "analysis": "plain"}
SIX = [
    "additive responses",
    "cerebral origin",
    "typical response",
    "constant loss",
    "known path length",
    "uniform change",
]
KNOWN = [
    ("studies", {}, "study participants recordings", ["again 6 6", "bare 2 2", "small 42 12"]),
    ("studies-with-short-channels", {}, "study recordings short_channels", ["again 6 2", "small 10 2"]),
    ("studies-by-device", {"device": "nirscout"}, "study modality", ["small continuous wave"]),
    ("studies-by-device", {"device": "HOMEMADE"}, "study", ["bare"]),
    ("studies-by-device", {"device": "NIRSport2"}, "study", []),
    ("studies-by-task", {"task": "N back"}, "study", ["bare"]),
    ("studies-by-brain-area", {"area": "frontal cortex"}, "region part", ["left_motor primary motor cortex"]),
    ("studies-by-brain-area", {"area": "M1"}, "study", ["small"]),
    ("studies-by-brain-area", {"area": "primary visual cortex"}, "study", []),
    ("studies-by-design", {"design": "factorial study"}, "study", ["again", "small"]),
    ("studies-sharing-data", {}, "study other files", ["again small 6", "small again 6"]),
    (
        "factors",
        {"study": "again"},
        "factor varies level",
        ["group between control", "group between patient", "side within left", "side within right"],
    ),
    (
        "recordings",
        SMALL | {"participant": "p2"},
        "recording sampling_rate samples",
        ["p2/a 5.0 1200", "p2/b 5.0 1200"],
    ),
    ("flaws", {}, "study", ["bare"]),
    ("assumptions", PLAIN, "assumption", SIX),
    ("runs-with-motion-correction", {}, "study analysis step method", ["small varied motion tddr"]),
    (
        "runs-by-method",
        {"method": "conversion"} | SMALL,
        "analysis use",
        ["plain optical_density", "plain beer_lambert", "varied optical_density", "varied beer_lambert"],
    ),
    ("run-history", {}, "study analysis", ["small plain", "small plain", "small varied", "again plain"]),
    ("software", {"package": "numpy"}, "version runs", [f"{np.__version__} 3"]),
    ("parameter-values", {"method": "beer_lambert", "parameter": "ppf"}, "value runs chosen", ["6 3 0", "5 1 1"]),
    ("parameter-values", {"method": "glm", "parameter": "noise"}, "value runs", ["ar 4", "ols 1"]),
    (
        "exclusions",
        PLAIN,
        "excluded recording channel reason",
        [
            "participant p5/a None Asleep",
            "participant p5/b None Asleep",
            "channel p6/a S2_D2 Loose optode",
            "channel p6/b S2_D2 Loose optode",
        ],
    ),
    (
        "exclusions-by-group",
        PLAIN,
        "group device excluded exclusions participants",
        ["control NIRx NIRScout participant 2 1", "patient NIRx NIRScout channel 2 1"],
    ),
    ("what-depends-on", {"participant": "p5"} | SMALL, "step", ["study"] * 3),
    ("what-depends-on", {"participant": "p1", "study": "again"}, "step", ["study", *FIRST_LEVEL, *GROUP]),
    ("hbo-without-hbr", PLAIN, "place effect", []),
    ("evidence", SMALL, "analysis verdict standing", ["plain supported confirmatory", "varied supported exploratory"]),
    ("hypotheses", SMALL, "hypothesis supported contradicted inconclusive", ["idle 0 0 0", "rise 2 0 0"]),
    ("registrations", {}, "study analysis tried_before", ["small plain 1"]),
    ("robustness", {}, "analysis hypothesis universes supported joint_p", [f"varied rise 2 1.0 {2 / 2**5}"]),
    ("influential-choices", {}, "choice option supported", ["betas.noise ar 1.0", "betas.noise ols 1.0"]),
    (
        "universe-estimates",
        {"analysis": "varied"},
        "universe verdict",
        ["betas.noise=ar supported", "betas.noise=ols supported"],
    ),
    ("study-effects", {"hypothesis": "rise"}, "study analysis n", ["small plain 5"]),
    ("study-effects", {"hypothesis": "rise", "study": "again"}, "study n", ["again 6"]),
    ("study-effects", {"hypothesis": "rise", "analysis": "varied"}, "study analysis", ["small varied"]),
    ("region-effects", {"region": "left_motor", "condition": "right"}, "study analysis n", ["small plain 5"]),
]
# Rows that must be in the answer, and rows that must not.
AMONG = [
    (
        "open-threats",
        {},
        "study threat",
        ["again ambient light", "bare age", "again analytic flexibility"],
        ["small ambient light", "small age", "small analytic flexibility"],
    ),
    (
        "risked-errors",
        {"error": "false negative"},
        "study threat",
        ["again ambient light"],
        ["small ambient light", "bare age"],
    ),
    (
        "doubtful-assumptions",
        {},
        "study step assumption threat",
        ["again hb constant loss ambient light"],
        ["small hb constant loss ambient light"],
    ),
    (
        "unchosen-defaults",
        PLAIN,
        "results step parameter value",
        ["group hb ppf 6", "group group alpha 0.05"],
        ["group betas noise ar", "betas group alpha 0.05"],
    ),
    ("departures", {}, "analysis standing", ["plain confirmatory", "varied exploratory"], ["plain exploratory"]),
    (
        "significant-effects",
        PLAIN | {"alpha": 0.001},
        "place effect chromophore",
        ["left_motor right HbO", "right_motor left HbR"],
        ["left_motor left HbO"],
    ),
]


@pytest.mark.parametrize(("name", "bind", "columns", "expected"), KNOWN, ids=[each[0] for each in KNOWN])
def test_the_answer_is_the_known_one(lab, name, bind, columns, expected):
    assert cells(lab, name, columns, **bind) == expected


@pytest.mark.parametrize(("name", "bind", "columns", "present", "absent"), AMONG, ids=[each[0] for each in AMONG])
def test_the_answer_has_what_was_planted(lab, name, bind, columns, present, absent):
    assert set(cells(lab, name, columns, **bind)) & {*present, *absent} == set(present)


def test_a_number_is_traced_to_its_steps_and_files(lab):
    [effect] = lab.answer("study-effects", bind={"hypothesis": "rise"}).records()
    assert effect["estimate"] == pytest.approx(0.8, rel=0.15)
    found = lab.query("what-produced", bind={"result": effect["result"]})
    assert list(found.query("kind == 'step'").name) == ["study", *FIRST_LEVEL, *GROUP][::-1]
    files = [*lab.folder.glob("p[12346]/*.snirf"), lab.folder / "participants.tsv"]
    assert set(found.query("kind == 'file'").detail) == {hashlib.sha256(f.read_bytes()).hexdigest() for f in files}


def test_a_broken_rule_is_among_the_warnings(lab):
    assert "over participants" not in " ".join(lab.query("warnings").warning)
    assert "over participants" in " ".join(lab.query("warnings", scope="universes").query("step == 'betas'").warning)


def test_hbo_without_hbr_pairs_rows_by_all_their_keys(project):
    hbr = {("a", "x"): -1, ("a", "y"): 1, ("b", "x"): 0, ("b", "y"): -1}
    rows = [
        f"p{n},{region},{load},{chromophore},{size + (n - 2.5) / 10}"
        for (region, load), own in hbr.items()
        for chromophore, size in (("hbo", 2), ("hbr", own))
        for n in range(6)
    ]
    Path("t.csv").write_text("\n".join(["participant,region,load,chromophore,estimate", *rows]))
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}\nfactors: {load: {varies: within, role: manipulated}}")
    test = {"use": "one_sample_t", "from": "study.t", "by": ["region", "load", "chromophore"]}
    project.run(analysis({"group": test}), "study.yaml")
    found = project.query("hbo-without-hbr").sort_values("place")
    assert list(found.place) == ["a", "b"] and list(found.hbr) == pytest.approx([1, 0])


def test_every_question_is_tested_and_is_standard_sparql():
    tested = {each[0] for each in (*KNOWN, *AMONG)} | {"what-produced", "warnings"}
    tested |= {"annotations", "annotated-with", "studies-by-term", "tests-by-class"}  # in tests/notes
    tested |= {"area-effects", "channel-areas", "placements"}  # in tests/anatomy
    tested |= {"cohort", "reusable-datasets", "trials"}  # in tests/annotation/test_public_studies.py
    assert {each.name for each in saved_questions()} == tested
    for each in saved_questions():
        prepareQuery(each.text, initNs=PREFIXES)
        assert "?" in each.description and each.scope
        assert all(parameter.description and f"?{parameter.name}" in each.text for parameter in each.parameters)


@pytest.mark.parametrize(
    ("name", "bind", "message"),
    [
        ("open-threat", {}, "Did you mean 'open-threats'"),
        ("open-threats", {"stdy": "small"}, "Did you mean 'study'"),
        ("open-threats", {"study": "smal"}, "Did you mean 'small'"),
        ("studies-by-brain-area", {"area": "frontal kortex"}, "Did you mean 'frontal cortex'"),
        ("studies-by-brain-area", {}, "needs a value for area"),
        ("significant-effects", {"alpha": "small"}, "takes a number"),
        ("what-produced", {"result": "<a:b> } { <a:c>"}, "not a valid IRI"),
    ],
)
def test_a_slip_gets_its_remedy(lab, name, bind, message):
    with pytest.raises(Refusal, match=message):
        lab.query(name, bind=bind)


def test_the_command_lists_and_binds(lab):
    assert len(json.loads(kr("query", "--list", "--format", "json").stdout)) == len(lab.questions()) >= 25
    both = ["--bind", "study=small", "--bind", "study=bare", "--format", "json"]
    done = kr("query", "studies", *both, "--store", lab.store.root)
    assert [row["study"] for row in json.loads(done.stdout)] == ["bare", "small"]


@pytest.mark.parametrize(
    ("pattern", "value", "rows"),
    [
        ('?r kr:step "group" ; kr:region ?x', "Left motor", 12),
        ('?r kr:step "group" ; kr:chromophore ?x', "hbo", 12),
        ("?r kr:step ?x", "group", 24),
        ("?r kr:age ?x", "23", 2),
        ("?r kr:age ?age FILTER (?age > ?x)", "50", 4),
        ("?r a ?x", "kr:Study", 3),
        ("?x kr:hasRecording ?r", "bare", 2),
        ("?r kr:brainArea/kr:partOf* ?x", "frontal cortex", 1),
        ("?r a kr:Marker ; rdfs:label ?x ; ^kr:hasMarker/kr:study/rdfs:label 'again'", "1", 6),
    ],
)
def test_a_value_is_read_as_its_place_in_a_users_query_asks(lab, pattern, value, rows):
    assert len(lab.query(f"SELECT ?r {{ {pattern} }}", bind={"x": value})) == rows


def test_the_manuals_examples_have_answers(lab):
    examples = re.findall(r"```sparql\n(.*?)```", (ROOT / "docs/querying.md").read_text("utf-8"), re.DOTALL)
    assert len(examples) >= 4 and all(len(lab.query(each)) for each in examples)
