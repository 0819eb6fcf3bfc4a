import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kr import Refusal
from tests.support import FIRST_LEVEL, analysis, count, variant


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("regions:", "region:", r"study.yaml:13: .*Did you mean 'regions'"),
        ('marker: "2"', 'marker: "9"', r"study.yaml:12: .*Marker '9' never occurs.*1, 2"),
        ('marker: "2"', 'marker: ["1", "2"]', r"several conditions: left, right"),
        ('  right: {marker: "2", factors: {side: right}}\n', "", r"Marker '2' at .* is in no condition"),
        ('marker: "2"', 'marker: "2", duration_s: -1', r":12: .*out of range"),
        ('marker: "2"', 'marker: "2", where: {session: c}', r":12: .*no session 'c'"),
        ("{side: right}", "{side: rihgt}", r":12: .*Did you mean 'right'"),
        ("S4_D4", "S4_D44", r":15: .*Did you mean 'S4_D4'"),
        ("{right: 1, left: -1}}\n  cross", "{right: 1, lft: -1}}\n  cross", r":17: .*Did you mean 'left'"),
        ("region: left_motor", "region: left_moto", r":20: .*Did you mean 'left_motor'"),
        ("expect: positive", "expect: postive", r":20: .*Did you mean 'positive'"),
        ("  site:", "  channel:", r":8: .*key or result column"),
        ("  site:", "  time:", r":8: .*seconds from a trial's onset.*Call it `session`"),
        ("[control, patient]", "[control, patients]", r":7: .*'patient', which is not declared"),
        ("load: {varies: within", "load: {varies: between", r":9: .*c0 has both"),
        ("{participant}/{session}", "{participant}/*", r":2: .*are both recording p1"),
        (".snirf", ".nirs", r":2: .*No file .* matches"),
        ('"{participant}/{session}.snirf"', "{participant}/{session}.snirf", r":2: .*quotes"),
        ("participants.tsv", "participant.tsv", r":3: .*Did you mean 'participants.tsv'"),
        ("study: small", "study: small\nstudy: again", r":2: 'study' is given twice"),
        (
            "study: small",
            "study: small\nexclude: [{where: {participant: p9}, reason: x}]",
            r":2: .*no participant 'p9'",
        ),
        ("study: small", "study: small\nexclude: [{where: {participant: p1}}]", r":2: .*'reason' is required"),
    ],
)
def test_a_fault_is_named_with_its_line_and_nothing_is_stored(simulated, project, old, new, message):
    with pytest.raises(Refusal, match=message):
        project.run("activation", **variant(simulated, old, new))
    assert not project.store.commits() and not (project.store.root / "graphs").exists()


def test_a_truncated_file_stops_the_run_until_it_is_excluded(simulated, project):
    data = Path(shutil.copytree(simulated.parent, "data"))
    for name in ("p2/a.snirf", "p5/b.snirf"):
        (data / name).write_bytes((data / name).read_bytes()[:50_000])
    with pytest.raises(Refusal, match=r"(?s)p2.a\.snirf: .*truncated.*p5.b\.snirf"):
        project.run(analysis(FIRST_LEVEL), data / "study.yaml")
    extra = "exclude: [{where: {recording: [p2/a, p5/b]}, reason: Truncated}]"
    assert project.run(analysis(FIRST_LEVEL), **variant(data / "study.yaml", extra=extra)).exclusions == {
        "recording": 2
    }
    assert project.results("betas").recording.nunique() == 10


def test_exclusions_of_each_kind_are_applied_and_recorded(simulated, project):
    extra = """exclude:
      - {where: {participant: p6}, reason: Withdrew}
      - {where: {participant: p1, channel: S2_D2}, reason: Loose optode}
      - {where: {recording: p2/a, trial: [1, 2]}, reason: Sneezed}"""
    project.run(analysis(FIRST_LEVEL), simulated)
    before = project.results("betas").query("recording == 'p2/a'")
    project.run(analysis(FIRST_LEVEL), **variant(simulated, extra=extra))
    betas = project.results("betas")
    assert project.exclusions().groupby("excluded").size().to_dict() == {"channel": 2, "participant": 2, "trial": 2}
    assert "p6" not in set(betas.participant) and "S2_D2" not in set(betas[betas.participant == "p1"].channel)
    after = betas.query("recording == 'p2/a'")
    assert (before.n.to_numpy() - after.n.to_numpy() == 1).all() and set(after.condition) == {"left", "right"}
    np.testing.assert_allclose(after.estimate, before.estimate, atol=0.2)
    assert count(project, '?x a kr:Exclusion ; kr:reason "Loose optode" ; kr:participant/rdfs:label "p1"') == 2


def test_conditions_can_depend_on_the_session_and_regions_on_the_participant(simulated, project):
    Path("regions.csv").write_text("participant,channel\np1,S1_D1\np2,S2_D2\n")
    Path("study.yaml").write_text(f"""
        study: s
        recordings: "{simulated.parent.as_posix()}/{{participant}}/{{session}}.snirf"
        conditions:
          early: {{marker: 2, where: {{session: a}}}}
          late: {{marker: 2, where: {{session: {{not: a}}}}}}
          other: {{marker: 1, role: nuisance}}
        regions: {{own: {{channels_from: regions.csv}}}}""")
    project.run(analysis(FIRST_LEVEL | {"regions": {"use": "region_average"}}), "study.yaml")
    betas = project.results("betas")
    assert set(zip(betas.session, betas.condition, strict=True)) == {("a", "early"), ("b", "late")}
    own = betas[(betas.participant + betas.channel).isin(["p1S1_D1", "p2S2_D2"])]
    assert project.results("regions").estimate.tolist() == own.estimate.tolist()
    assert project.reproduce().verdict == "identical"


def test_covariates_join_by_key_and_may_not_disagree(project):
    Path("scores.csv").write_text("participant,score\n007,1\n7,2\n08,4\n9,3\n")
    Path("ages.csv").write_text("participant_id,age\nsub-9,40\nsub-08,50\nsub-7,30\nsub-007,20\n")
    Path("more.csv").write_text("participant,age\n7,31\n")
    Path("study.yaml").write_text("study: s\ntables: {scores: scores.csv}\ncovariates: [ages.csv]")
    project.run(
        analysis({"fit": {"use": "linear_regression", "from": "study.scores", "value": "score", "predictors": "age"}}),
        "study.yaml",
    )
    assert project.results("fit").estimate[:2].tolist() == pytest.approx([-1, 0.1])
    with pytest.raises(Refusal, match=r"age of participant .*7 is 3\d.* in .*csv, but 3\d.* in .*csv"):
        project.add(**variant(Path("study.yaml"), "ages.csv", "ages.csv, more.csv"))


def test_turtle_gives_what_yaml_gives(simulated, project):
    prefixes = "@prefix kr: <https://w3id.org/fnirs-kr#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"
    Path("study.ttl").write_text(
        prefixes + '[] a kr:Study ; kr:name "s" ; kr:recordings "{participant}/{session}.snirf" ; kr:hasCondition '
        '[ rdfs:label "left" ; kr:marker "1" ] , [ rdfs:label "right" ; kr:marker ("2") ; kr:role kr:OfInterest ] .'
    )
    plan = prefixes + (
        '<#a> a kr:Plan ; kr:name "a" . [] a kr:ToOpticalDensity ; kr:inPlan <#a> ; kr:name "density" ; kr:position 1 . '
        '[] a kr:BeerLambert ; kr:inPlan <#a> ; kr:name "hb" ; kr:position 2 ; kr:ppf 6 . '
        '[] a kr:GLM ; kr:inPlan <#a> ; kr:name "betas" ; kr:position 3 ; kr:noise "ar" .'
    )
    Path("plan.ttl").write_text(plan)
    project.run("plan.ttl", "study.ttl", data=simulated.parent)
    from_turtle = project.results("betas")
    project.run(analysis(FIRST_LEVEL), simulated)
    pd.testing.assert_frame_equal(from_turtle, project.results("betas")[from_turtle.columns], check_exact=True)
    Path("plan.ttl").write_text(plan.replace("kr:ppf", "kr:pff"))
    with pytest.raises(Refusal, match=r"plan.ttl: steps.hb: .*Did you mean 'ppf'"):
        project.run("plan.ttl", simulated)
