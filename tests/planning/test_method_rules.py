import json
from pathlib import Path

import pytest

from kr import Refusal
from kr.engine.execution import Context
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from tests.support import FIRST_LEVEL, analysis, variant

CONVERTED = {"density": {"use": "optical_density"}, "hb": {"use": "beer_lambert"}}
FILTERED = CONVERTED | {"band": {"use": "band_pass"}}
REPEATED = {"from": "study.repeated", "value": "score"}
LOADS = {"factor": "load", "levels": ["high", "low"]}
COHORT = {"from": "study.cohort", "value": "score"}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            FILTERED | {"betas": {"use": "glm", "band": "full"}},
            "band removes what lies above 0.5 Hz.*low_pass_before_ar",
        ),
        (CONVERTED | {"band": {"use": "band_pass", "low_hz": 0.1}, "it": {"use": "block_average"}}, "with it the task"),
        (FIRST_LEVEL | {"it": {"use": "one_sample_t"}}, "2 rows for participant p1.*session.*average"),
        ({"it": {"use": "one_sample_t"} | REPEATED}, "3 rows for participant c0.*load.*average"),
        ({"it": {"use": "two_sample_t"} | REPEATED | LOADS}, "load varies within participants. Use paired_t"),
        ({"it": {"use": "kruskal_wallis", "factor": "load"} | REPEATED}, "Use friedman"),
        ({"it": {"use": "wilcoxon", "factor": "site", "levels": ["a", "b"]} | COHORT}, "between.*Use mann_whitney"),
        ({"it": COHORT | {"use": "one_sample_t", "value": "responder"}}, "responder is nominal. Use chi_square"),
    ],
)
def test_a_wrong_method_is_refused_before_anything_is_computed(simulated, project, monkeypatch, steps, message):
    monkeypatch.delattr(Context, "call")
    with pytest.raises(Refusal, match=message):
        project.run(analysis(steps), simulated)


def test_warnings_are_recorded_and_a_sound_analysis_has_none(simulated, project):
    steps = FIRST_LEVEL | {"regions": {"use": "region_average"}, "people": {"use": "average"}}
    assert not project.run(analysis(steps | {"group": {"use": "one_sample_t"}}), simulated).warnings
    steps |= {"betas": {"use": "glm", "noise": "ols"}, "group": {"use": "one_sample_t", "correction": "none"}}
    project.run(analysis(steps), **variant(simulated, "S2_D2]", "S2_D2], chosen_from: same_data"))
    found = project.query("SELECT ?rule { ?f a kr:Finding ; kr:breaks/skos:notation ?rule }").rule
    assert sorted(found) == ["circular_region", "ols_on_time_series", "uncorrected_tests"]


@pytest.mark.parametrize("on_step", [True, False])
def test_a_waiver_is_kept_and_reproduced(simulated, project, on_step):
    waive = {"waive": {"repeated_rows": "As in the 2019 paper"}}
    step = {"use": "one_sample_t"} | REPEATED | (waive if on_step else {})
    Path("a.yaml").write_text(json.dumps({"analysis": "a", "steps": {"it": step}} | ({} if on_step else waive)))
    project.run("a.yaml", simulated)
    assert project.results("it").n.tolist() == [36]
    assert project.reproduce(project.export("run.ttl"), data=simulated.parent).verdict == "identical"


@pytest.mark.parametrize(
    ("waive", "message"),
    [({"repeated_row": "x"}, "Did you mean 'repeated_rows'"), ({"repeated_rows": True}, "needs its reason")],
)
def test_a_waiver_needs_a_rule_and_a_reason(simulated, project, waive, message):
    with pytest.raises(Refusal, match=message):
        project.run(analysis({"it": {"use": "one_sample_t", "waive": waive} | REPEATED}), simulated)


def test_a_universe_that_breaks_a_rule_is_left_out_with_its_reason(simulated, project):
    band = {"vary": {"none": {"use": "skip"}, "narrow": {"use": "band_pass", "high_hz": 0.08}}}
    run = project.run(analysis(CONVERTED | {"band": band, "betas": FIRST_LEVEL["betas"]}), simulated)
    assert run.universes == 1 and run.executions == 12 * 4
    assert "1 universe was left out (band=narrow). Step band removes" in run.warnings[0]


@pytest.mark.parametrize(("interval_s", "least_hz"), [(30, 0.1), (8, 0.2)])
def test_a_low_pass_may_come_before_the_glm_if_it_leaves_the_response(project, interval_s, least_hz):
    scenario = Scenario(long_channels=1, duration_s=150, trial_s=2, rest_s=(interval_s - 3, interval_s - 1))
    write_snirf(simulate(scenario, 0), Path("p1.snirf"), "p1")
    study = {"study": "one", "recordings": "{participant}.snirf"}

    def steps(high_hz):
        return CONVERTED | {"slow": {"use": "low_pass", "high_hz": high_hz}, "betas": {"use": "glm"}}

    assert project.run(analysis(steps(least_hz)), study).results("betas").p.notna().all()
    with pytest.raises(Refusal, match=f"`high_hz` to {least_hz} or more"):
        project.run(analysis(steps(0.9 * least_hz)), study)


def test_an_ordinal_variable_takes_a_rank_test(simulated, project):
    study = variant(simulated, extra="variables: {score: {scale: ordinal}}")
    with pytest.raises(Refusal, match=r"score is ordinal. Use wilcoxon"):
        project.run(analysis({"it": {"use": "one_sample_t"} | COHORT}), **study)
    with pytest.raises(Refusal, match="method: spearman"):
        project.run(analysis({"it": {"use": "correlation", "against": "age"} | COHORT}), **study)
    project.run(analysis({"it": {"use": "compare"} | COHORT}), **study)
    assert project.results("it").chosen_test[0] == "wilcoxon"


def test_a_waiver_unpairs_only_the_unpaired_test(simulated, project):
    steps = {name: {"use": name} | REPEATED | LOADS for name in ("two_sample_t", "bayes_t")}
    Path("a.yaml").write_text(
        json.dumps({"analysis": "a", "steps": steps, "waive": {"unpaired_on_within": "To compare"}})
    )
    project.run("a.yaml", simulated)
    assert [project.results(name).n[0] for name in steps] == [24, 12]
