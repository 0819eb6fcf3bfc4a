import json
import shutil
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from kr import Refusal
from kr.annotation.layout import guess_patterns
from kr.annotation.patterns import find
from kr.syntax.files import ready_analyses
from kr.terms import KR
from tests.support import FIRST_LEVEL, ROOT, analysis, kr, read, variant


def touched(folder, paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    return paths


@pytest.mark.parametrize(
    ("paths", "pattern"),
    [
        ("a.snirf b.snirf", "{participant}.snirf"),
        ("p1/left.nirs p1/right.nirs", "{participant}/{session}.nirs"),
        ("ann/2020-01.hdr bob/2020-02.hdr", "{participant}/*.hdr"),
        ("s01_pre.nirs s01_post.nirs s02_pre.nirs", "{participant}_{session}.nirs"),
        ("2020-01-02/2020-01-02_001/a.hdr 2020-01-03/2020-01-03_001/a.hdr", "*/{participant}/a.hdr"),
        ("sub_01.nirs sub_02.nirs", "{participant}.nirs"),
        ("control/p1/x.nirs control/p2/x.nirs patient/p3/x.nirs", "{group}/{participant}/x.nirs"),
        ("A/p1.nirs A/p2.nirs B/p3.nirs", "{group}/{participant}.nirs"),
        ("controls/ann.nirs controls/bob.nirs patients/cy.nirs", "{group}/{participant}.nirs"),
        ("young/01.nirs young/02.nirs old/01.nirs", "{group}/{participant}.nirs"),
        ("group1/01.nirs group1/02.nirs group2/03.nirs", "{group}/{participant}.nirs"),
        ("pre/p1.nirs pre/p2.nirs post/p1.nirs", "{session}/{participant}.nirs"),
        ("dyad1/a.nirs dyad1/b.nirs dyad2/a.nirs dyad2/b.nirs", "{dyad}/{participant}.nirs"),
        ("pair1/p1.nirs pair1/p2.nirs pair2/p3.nirs pair2/p4.nirs", "{dyad}/{participant}.nirs"),
        ("s1_mother.nirs s1_child.nirs s2_mother.nirs s2_child.nirs", "{dyad}_{participant}.nirs"),
        (
            "d1/parent/run1.nirs d1/child/run1.nirs d2/parent/run2.nirs d2/parent/run1.nirs",
            "{dyad}/{participant}/{run}.nirs",
        ),
        ("p1_MES_Probe1.csv p1_MES_Probe2.csv p2_MES_Probe1.csv", "{participant}_MES_{probe}.csv"),
        ("p1/ses1/run1.nirs p1/ses1/run2.nirs p1/ses2/run1.nirs", "{participant}/{session}/{run}.nirs"),
    ],
)
def test_the_usual_layouts_are_recognised(tmp_path, paths, pattern):
    assert guess_patterns(tmp_path, touched(tmp_path, paths.split())) == [pattern]


WORDS = st.sampled_from(["p1", "p2", "a", "run1", "x y", "p1_a", "b_2", "[c]"])


@given(st.sets(st.lists(WORDS, min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".nirs"), min_size=1))
def test_guessed_patterns_find_each_file_once(tmp_path_factory, paths):
    folder = tmp_path_factory.mktemp("layout")
    patterns = guess_patterns(folder, touched(folder, sorted(paths)))
    assert sorted(path for pattern in patterns for path, _ in find(folder, pattern)) == sorted(paths)


def test_a_draft_runs_as_it_stands_and_is_never_overwritten(simulated, project):
    data = Path(shutil.copytree(simulated.parent, "my: data", ignore=shutil.ignore_patterns("*.yaml")))
    (data / "p3/b.snirf").write_bytes((data / "p3/b.snirf").read_bytes()[:5000])
    text = project.init(data).read_text()
    assert '"{participant}/{session}.snirf"' in text and 'participants: "participants.tsv"' in text
    assert project.run(analysis(FIRST_LEVEL), data).exclusions == {"recording": 1}
    jsonschema.validate(YAML().load(text), json.loads((data / ".schemas/study.json").read_text()))
    with pytest.raises(Refusal, match="exists already"):
        project.init(data)


def test_a_draft_of_bids_is_added_from_another_folder(shared, project):
    added = project.add(project.init(shared / "data/bids/fresh-audio", output="elsewhere/audio.yaml"))
    assert added.recordings == 17


def test_a_doubt_is_drafted_as_a_commented_correction(shared, project):
    (folder := Path("data")).mkdir()
    shutil.copy(shared / "data/formats/snirf/Homer3/neuro_run02.snirf", folder / "p1.snirf")
    path = project.init(folder)
    text = path.read_text()
    assert "cannot be right" in text and "\n# corrections: {length_unit: cm}\n" in text
    path.write_text(text.replace("# corrections:", "corrections:"))
    project.run(analysis({step: FIRST_LEVEL[step] for step in ("density", "hb")}), path)


def test_check_lists_gaps_and_threats_with_fixes_and_stores_nothing(simulated, project):
    checked = project.check("activation", simulated)
    found = {(each.level, each.where): each.fix for each in checked.remarks}
    assert checked.passed and "mixed study" in checked.classes and not project.store.root.exists()
    assert "device: " in found["missing", "device"] and "light shielding" in found["threat", "ambient light"]
    project.run("activation", simulated)
    left = set(project.query("SELECT ?t { ?s kr:hasOpenThreat/rdfs:label ?t }").t)
    assert {where for level, where in found if level == "threat"} == left
    after = project.check(**variant(simulated, extra="device: NIRScout"))
    assert not {"device", "modality"} & {each.where for each in after.remarks}


def test_check_exits_with_1_for_a_fault_and_2_for_a_missing_file(simulated):
    assert kr("check", "--study", simulated).returncode == 0
    failed = kr("check", analysis({"hb": {"use": "beer_lambert"}}), "--study", simulated, "--format", "json")
    first = json.loads(failed.stdout)[0]
    assert failed.returncode == 1 and first["level"] == "error" and "test.yaml:5" in first["where"]
    assert kr("check", "--study", "none.yaml").returncode == 2


def test_terms_are_found_by_synonym_with_suggestions(project):
    assert project.terms("dlpfc").term.tolist() == ["dorsolateral prefrontal cortex"]
    with pytest.raises(Refusal, match="Did you mean 'accelerometer'"):
        project.terms("acelerometer")


def test_the_schemas_take_what_kr_takes_and_refuse_misspellings(simulated, project):
    study, plan = (jsonschema.Draft7Validator(project.schema(kind)) for kind in ("study", "analysis"))
    plan.check_schema(plan.schema)
    study.validate(described := YAML().load(simulated))
    for path in (*ready_analyses().values(), ROOT / "kr/simulation/templates/analysis.yaml"):
        plan.validate(YAML().load(path))
    assert not study.is_valid(described | {"devise": "x"})
    assert not study.is_valid(described | {"factors": {"a": {"varies": "withn"}}})
    for step, valid in [
        ({"use": "glm", "hrf": {"vary": ["spm", "glover"]}}, True),
        ({"vary": {"a": {"use": "tddr"}, "b": {"use": "skip"}}}, True),
        ({"use": "glm", "hfr": "spm"}, False),
        ({"use": "scalp_coupling", "threshold": 7}, False),
        ({"vary": {"a": {"use": "tdr"}}}, False),
    ]:
        assert plan.is_valid({"analysis": "a", "steps": {"s": step}}) == valid, step


def test_the_manual_names_every_key_and_its_example_passes(simulated, project):
    page = (ROOT / "docs/studies.md").read_text("utf-8")
    fields = project.catalogue.shape(KR.Study).fields
    keys = {*fields, *(key for field in fields.values() if field.keyed for key in field.record.fields)}
    manual = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/*.md"))
    assert {key for key in keys if f"`{key}" not in manual} == set()
    Path("study.yaml").write_text(page.partition("```yaml")[2].partition("```")[0])
    Path("terms.ttl").write_text(page.partition("```turtle")[2].partition("```")[0])
    assert project.check("activation", "study.yaml", data=simulated.parent).passed


def test_a_draft_leaves_out_processed_copies_and_tells_groups_apart(simulated, project):
    for person, place in (("p1", "control/01"), ("p2", "control/02"), ("p3", "patient/01")):
        Path("data", place).mkdir(parents=True)
        for session, name in (("a", "run1"), ("b", "run2")):
            shutil.copy(simulated.parent / person / f"{session}.snirf", f"data/{place}/{name}.snirf")
        raw = read(Path(f"data/{place}/run1.snirf"))
        replace(raw, quantity="optical_density", data=-np.log(raw.data)).save(f"data/{place}/run1_final.snirf", "p")
    shutil.copy("data/control/02/run2.snirf", "data/control/02/run2 (1).snirf")
    text = project.init("data").read_text()
    assert '"{group}/{participant}/{run}.snirf"' in text and '"*/*/*_final.snirf"' in text
    added = project.add("data")
    assert (added.participants, added.recordings) == (3, 6)


def test_recordings_of_one_person_under_two_spellings_are_refused(simulated, project):
    for session, name in (("a", "P1_pre"), ("b", "P01_post")):
        shutil.copy(simulated.parent / "p1" / f"{session}.snirf", f"{name}.snirf")
    checked = project.check(study={"study": "s", "recordings": "{participant}_{session}.snirf"})
    assert not checked.passed and "'P1'" in checked.remarks[0].message


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"use": "one_sample_t", "value": "rt", "where": {"group": "c"}}, "no row with group 'c'"),
        ({"use": "one_sample_t", "value": "note"}, "note"),
    ],
)
def test_check_gives_the_refusal_that_the_run_would(project, step, cause):
    Path("t.csv").write_text("participant,group,rt,note\nP1,a,1,x\nP2,a,3,y\nP3,b,8,z\nP4,b,9,x\n")
    given = {"analysis": "a", "steps": {"s": step | {"from": "study.t"}}}, {"study": "s", "tables": {"t": "t.csv"}}
    checked = project.check(*given)
    assert not checked.passed and not project.store.root.exists()
    with pytest.raises(Refusal) as refused:
        project.run(*given)
    assert checked.remarks[0].message == refused.value.cause and cause in refused.value.cause


def test_check_finds_what_only_the_samples_show(simulated, project):
    steps = {"density": FIRST_LEVEL["density"], "hb": FIRST_LEVEL["hb"]}
    plan = analysis(steps | {"mean": {"use": "block_average", "end_s": 5000}})
    assert project.check(plan, simulated, quick=True).passed
    assert "No recording is left" in project.check(plan, simulated).remarks[0].message


def test_what_a_bids_folder_suggests_is_proposed_and_counts_once_confirmed(project):
    tasks = {"A": ("Tap with the fingers. Then rest.", 20), "2back": ("", 2), "rest": ("", None), "BS": ("", 20)}
    Path("data/sub-1/nirs").mkdir(parents=True)
    for task, (description, duration_s) in tasks.items():
        stem = f"data/sub-1/nirs/sub-1_task-{task}"
        Path(f"{stem}_nirs.json").write_text(json.dumps({"TaskName": task, "TaskDescription": description}))
        rows = [f"{onset}\t{duration_s}\tgo\n" for onset in (10, 50, 90) if duration_s]
        Path(f"{stem}_events.tsv").write_text("".join(["onset\tduration\ttrial_type\n", *rows]))
    Path("data/dataset_description.json").write_text('{"Name": "Walking and more"}')
    Path("data/README").write_text("Blood flow was recorded with a NIRx NIRSport2.")
    people = "participant_id\tgroup\tage\tcode\nsub-1\tasd\t20\t1\nsub-2\tcontrol\t30\t2\n"
    Path("data/participants.tsv").write_text(people)
    path = project.init("data")
    text = path.read_text()
    assert not {"device", "design", "tasks", "factors", "variables"} & set(YAML().load(text))
    before, _, rest = text.partition("its first #.\n")
    proposed, _, after = rest.partition("\n\n")
    path.write_text("\n".join([before, *(line[2:] for line in proposed.splitlines()), after]))
    study = YAML().load(path)
    assert study["device"] == "NIRx NIRSport2" and set(study["design"]) == {"block", "event-related", "resting"}
    paradigms = {task: about["paradigm"] for task, about in study["tasks"].items()}
    assert paradigms == {"A": "finger tapping", "2back": "n-back", "rest": "rest"}
    assert study["factors"] == {"group": {"varies": "between", "levels": ["control", "asd"]}}
    assert study["variables"] == {"age": {"scale": "ratio", "unit": "years"}}
    assert project.check(study=path).passed


@pytest.mark.parametrize(
    ("sessions", "is_factor"), [(["pre", "post", "followup"], True), (["visit2", "visit10"], False)]
)
def test_groups_and_named_sessions_of_the_paths_are_drafted_as_factors(project, simulated, sessions, is_factor):
    recording = next(simulated.parent.rglob("*.snirf")).read_bytes()
    for group, person in (("asd", "p1"), ("control", "p2")):
        Path("folder", group).mkdir(parents=True)
        for session in sessions:
            Path("folder", group, f"{person}_{session}.snirf").write_bytes(recording)
    path = project.init("folder")
    session = {"session": {"varies": "within", "levels": sessions}}
    group = {"group": {"varies": "between", "levels": ["control", "asd"]}}
    assert YAML().load(path)["factors"] == group | (session if is_factor else {})
    assert YAML().load(path.read_text().replace('#   "session"', '  "session"'))["factors"] == group | session


def test_check_leads_with_the_studys_own_threats_and_folds_the_rest(simulated):
    printed = kr("check", "--study", simulated).stdout
    assert printed.startswith("Inferred: ") and "Melanin" not in printed
    assert printed.index("  group differences: ") < printed.index("  goal: ") < printed.index("General threats left")
    assert "Melanin" in kr("check", "--study", simulated, "--threats").stdout
