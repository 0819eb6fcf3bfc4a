from pathlib import Path

import pytest

from kr import Refusal
from kr.ontology.files import ontology
from kr.terms import KR, SKOS
from tests.annotation.designs import DESIGNS, design_study
from tests.support import FIRST_LEVEL, analysis, count, variant


def labels(project, pattern):
    return set(project.query(f"SELECT ?label {{ {pattern} . ?x rdfs:label ?label }}").label)


def open_threats(project):
    return labels(project, "?study kr:hasOpenThreat ?x")


@pytest.mark.parametrize(("text", "expected"), DESIGNS)
def test_a_plain_query_sees_the_inferred_design(project, text, expected):
    project.add(design_study(text))
    assert labels(project, "?s a kr:Study , ?x . ?x owl:equivalentClass []") == {f"{each} study" for each in expected}


def test_steps_are_classified_by_what_they_take_and_give(tapping):
    assert labels(tapping, "?x a kr:ProcessingStep") == {"density", "coupled", "kept", "hb"}
    assert labels(tapping, "?x a kr:AnalysisStep") == {"betas", "regions", "people", "group"}
    assert labels(tapping, "?x a kr:InterpretationStep") == {"group"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("S2_D2]", "S2_D2], anatomy: primary moter cortex", r":14: .*Did you mean 'primary motor cortex'"),
        ("S2_D2]", "S2_D2], anatomy: left M1, hemisphere: right", r":14: .*contradicts"),
        ("study: small", "study: small\nmitigations: light sheilding", r":2: .*Did you mean 'light shielding'"),
        ("study: small", "study: small\naddressed: {cafeine: None}", r":2: .*Did you mean 'caffeine'"),
        ("study: small", "study: small\ndesign: between", r":2: .*both between-subject study and mixed study"),
        ("study: small", "study: small\nmodality: TD\ndevice: NIRScout", r":2: .*continuous-wave light only"),
        ("study: small", "study: small\nvariables: {scor: {scale: ratio}}", r":2: .*Did you mean 'score'"),
        ("observed}", "observed, randomised: yes}", r":8: .*manipulated"),
    ],
)
def test_a_wrong_term_or_a_contradiction_is_refused(simulated, project, old, new, message):
    with pytest.raises(Refusal, match=message):
        project.add(**variant(simulated, old, new))


@pytest.mark.parametrize(
    "name", ["Left primary motor cortex", "left M1", "left UBERON:0001384", "left_Primary_Motor_Cortex"]
)
def test_a_region_is_found_through_the_areas_that_hold_it(simulated, project, name):
    project.add(**variant(simulated, "S2_D2]", f'S2_D2], anatomy: "{name}"'))
    within = "?x kr:inHemisphere kr:LeftHemisphere ; kr:brainArea/kr:partOf*"
    assert labels(project, f"{within} kr:FrontalCortex") == {"left_motor"}
    assert not labels(project, f"{within} kr:ParietalCortex")


def test_every_key_reaches_rdf_and_the_run_reproduces(simulated, project):
    extra = """investigation: Motor control
cycle: pilot
design: [blocked, mixed]
randomised: yes
blinded: double
device: nirsport 2
task: [finger-tapping, juggling]
companion_signals: [EEG, breathing]
variables: {hbo: {scale: interval, unit: µM}}
"""
    rivals = "expect: positive, rivals: [arousal, They clenched the jaw.], null_hypothesis: No rise."
    project.run(analysis(FIRST_LEVEL), **variant(simulated, "expect: positive", rivals, extra))
    facts = """?s kr:hasDesign kr:BlockDesign ; kr:hasBlinding kr:DoubleBlind ; kr:usesDevice kr:NIRSport2 ;
        kr:hasModality kr:ContinuousWave ; kr:hasCompanionSignal kr:EEG, kr:Respiration ;
        kr:hasModel/kr:modelOutput/kr:measuredOn kr:IntervalScale"""
    assert count(project, facts) == 1
    assert labels(project, "?s kr:usesParadigm ?x") == {"finger tapping", "juggling"}
    assert labels(project, "?x a kr:RandomisedFactor") == {"side", "load"}
    assert labels(project, "?h kr:hasRival|kr:hasNullHypothesis ?x") == {
        "systemic physiology",
        "They clenched the jaw.",
        "No rise.",
    }
    assert labels(project, '?r a kr:Recording ; rdfs:label "p1/a" ; kr:partOf+ ?x') == {
        "p1/a",
        "pilot",
        "small",
        "Motor control",
    }
    assert project.reproduce().verdict == "identical"


@pytest.mark.parametrize("in_memory", [10**9, 0])
def test_threats_close_through_the_description_and_through_the_runs_in_view(simulated, project, monkeypatch, in_memory):
    monkeypatch.setattr("kr.query.index.IN_MEMORY_TRIPLES", in_memory)
    project.add(simulated)
    before = open_threats(project)
    assert {"head motion", "scalp blood flow", "ambient light", "order effects"} <= before and "age" not in before
    edited = variant(
        simulated, extra="counterbalanced: yes\nmitigations: shower cap\naddressed: {hair: All were bald.}"
    )
    project.add(**edited)
    assert before - (stated := open_threats(project)) == {"order effects", "ambient light", "hair"}
    density, hb = FIRST_LEVEL["density"], FIRST_LEVEL["hb"]
    project.run(
        analysis({"density": density, "motion": {"use": "tddr"}, "hb": hb, "betas": {"use": "glm", "noise": "ar"}}),
        **edited,
    )
    closed = {"head motion", "scalp blood flow", "systemic physiology", "serial correlation", "instrument drift"}
    assert stated - open_threats(project) == closed
    project.run(analysis(FIRST_LEVEL | {"betas": {"use": "glm", "noise": "ols", "short_channels": "none"}}), **edited)
    assert stated - open_threats(project) == {"instrument drift"}


def test_short_channels_that_are_all_excluded_mitigate_nothing(simulated, project):
    project.add(simulated)
    short = sorted(labels(project, "?x a kr:ShortChannel"))
    extra = f"exclude: [{{where: {{participant: p1, channel: {short}}}, reason: Loose}}]"
    project.run(analysis(FIRST_LEVEL), **variant(simulated, extra=extra))
    assert "scalp blood flow" in open_threats(project)


LAB = """@prefix kr: <https://w3id.org/fnirs-kr#> . @prefix lab: <https://example.org/lab#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix skos: <http://www.w3.org/2004/02/skos/core#> .
lab:HandKnob a kr:BrainArea ; rdfs:label "hand knob" ; skos:altLabel "omega" ; kr:partOf kr:PrimaryMotorCortex .
lab:Tram a kr:RoomThreat ; rdfs:label "passing trams" ; kr:mitigatedBy [ a kr:Mitigation ; rdfs:label "night sessions" ] .
kr:NIRScout skos:altLabel "the old rig" .
lab:Step rdfs:subClassOf kr:SignalStep ; skos:notation "own" ; kr:implementedBy "own:step" .
"""


def test_a_lab_adds_terms_but_no_steps(simulated, project):
    Path("terms.ttl").write_text(LAB)
    edited = variant(simulated, "S2_D2]", "S2_D2], anatomy: omega", "device: the old rig\n")
    assert "implementedBy is not followed" in project.add(**edited).warnings[0]
    assert not project.add(**edited).changed
    assert labels(project, "?x kr:brainArea/kr:partOf* kr:MotorCortex") == {"left_motor"}
    assert count(project, "?s a kr:Study ; kr:usesDevice kr:NIRScout") == 1 and "passing trams" in open_threats(project)
    assert count(project, '?step kr:implementedBy "own:step"') == 0
    assert "the old rig" not in ontology().all(KR.NIRScout, SKOS.altLabel)
    with pytest.raises(Refusal, match="no step 'own'"):
        project.run(analysis({"a": {"use": "own"}}), **edited)
    project.add(**variant(simulated, extra="mitigations: night sessions"))
    assert "passing trams" not in open_threats(project)
    Path("terms.ttl").write_text(LAB + 'kr:GLM rdfs:label "mine" .')
    with pytest.raises(Refusal, match=r"terms\.ttl: .*kr's namespace"):
        project.add(**edited)


def test_a_changed_description_is_a_new_version_and_a_run_keeps_its_own(simulated, project):
    first = project.add(**(edited := variant(simulated, extra="device: NIRScout")))
    project.run(analysis(FIRST_LEVEL), **edited)
    second = project.add(**variant(simulated, extra="device: OxyMon"))
    assert second.changed and second.version != first.version
    assert labels(project, "?s a kr:Study ; kr:usesDevice ?x") == {"Artinis OxyMon"}
    assert project.query("SELECT ?v { ?run a kr:Run ; kr:studyVersion ?v }").v[0].endswith(first.version)
    assert project.reproduce().verdict == "identical"
