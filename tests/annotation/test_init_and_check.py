import json
import shutil
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from kr import Refusal
from kr.annotation.layout import guess_patterns
from kr.annotation.patterns import find
from kr.syntax.files import ready_analyses
from kr.terms import KR
from tests.support import FIRST_LEVEL, ROOT, analysis, kr, variant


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
        ("control/p1/x.nirs control/p2/x.nirs patient/p3/x.nirs", "*/{participant}/x.nirs"),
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
