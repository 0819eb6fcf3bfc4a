import tarfile
from pathlib import Path

from kr import Project
from kr.ontology.catalogue import catalogue
from kr.terms import KR, SH
from tests.hypotheses.trial import three_groups, write_study
from tests.support import FIRST_LEVEL, ROOT, analysis, count, kr, variant

PLAN = FIRST_LEVEL | {
    "regions": {"use": "region_average"},
    "people": {"use": "average"},
    "group": {"use": "one_sample_t", "tests": "all"},
}


def standings(run):
    return {each["hypothesis"]: each["standing"] for each in run.verdicts}


def test_runs_are_held_against_a_registration_made_before_the_data(simulated, project):
    Path("early.yaml").write_text(simulated.read_text())  # none of its files is in this folder
    first = project.register(analysis(PLAN), "early.yaml")
    assert (
        project.register(analysis(PLAN), simulated) == first
        and first.sha256 in kr("register", "test.yaml", "--study", simulated).stdout
    )

    other = project.run(analysis(PLAN | {"hb": {"use": "beer_lambert", "ppf": {"vary": [5, 4]}}}), simulated)
    assert standings(other) == {"rise": "exploratory"} and "steps.hb.ppf was 6.0, and is 5.0." in other.departures
    planned = project.run(analysis(PLAN | {"hb": {"use": "beer_lambert", "ppf": 6}}), simulated)
    assert (standings(planned), planned.departures, planned.variants_tried) == ({"rise": "confirmatory"}, [], 2)
    assert count(project, "?run kr:standing kr:Confirmatory ; kr:registration/a kr:Registration") == 1

    added = "hypotheses:\n  late: {where: {region: left_motor, condition: right, chromophore: hbr}, expect: negative}\n"
    more = project.run(analysis(PLAN), **variant(simulated, "hypotheses:\n", added))
    assert standings(more) == {"late": "exploratory", "rise": "confirmatory"}
    pruned = project.run(
        analysis(PLAN), **variant(simulated, extra="exclude: [{where: {participant: p1}, reason: Odd}]")
    )
    assert (standings(pruned), pruned.departures) == ({"rise": "exploratory"}, ["The exclusions have changed."])


def test_a_late_registration_counts_what_was_tried_and_hides_no_description(simulated, project):
    assert standings(project.run(analysis(PLAN), simulated)) == {"rise": "exploratory"}
    people = count(project, "?p a kr:Participant")
    assert project.register(analysis(PLAN), simulated).variants_tried == 1
    assert count(project, "?p a kr:Participant") == people and project.verify()
    project.run(analysis(PLAN), simulated)
    assert count(project, "?run kr:variantsBeforeRegistration 1") == 1


def test_a_registered_study_takes_a_run_that_was_made_elsewhere(simulated, project):
    project.register(analysis(PLAN), simulated)
    elsewhere = Project("elsewhere")
    run = elsewhere.run(analysis(PLAN), simulated)
    assert project.import_(elsewhere.export("run.nq")) == run.id


def scaled_study(scale, **keys):
    hypotheses = {"rises": {"factor": "dose", "levels": ["high", "low"], "expect": "positive"}}
    variables = {"score": {"scale": scale, "description": keys.pop("description", "A score.")}}
    write_study(three_groups(["low", "mid", "high"]), hypotheses, variables=variables, **keys)


CHOSEN = {
    "test": {
        "use": "compare",
        "from": "study.data",
        "value": "score",
        "tests": "all",
        "factor": "dose",
        "levels": ["high", "low"],
    }
}


def test_all_that_a_step_reads_is_frozen_and_nothing_else(project):
    scaled_study("interval")
    project.register(analysis(CHOSEN), "study.yaml")
    scaled_study("interval", description="Reworded.", title="New", causal_graph=[["age", "score"]])
    assert standings(project.run(analysis(CHOSEN), "study.yaml")) == {"rises": "confirmatory"}
    scaled_study("ordinal")
    evaded = project.run(analysis(CHOSEN), "study.yaml")
    assert standings(evaded) == {"rises": "exploratory"}
    assert evaded.departures == ['variables.score was "interval", and is "ordinal".']


def test_a_registration_of_format_1_stays_valid():
    """The store was made by 0.1.0, which registered CHOSEN on this study."""
    with tarfile.open(Path(__file__).with_name("registered-format-1.tar.xz")) as archive:
        archive.extractall(filter="data")
    project = Project("registered")
    scaled_study("interval", causal_graph=[["age", "score"]])
    assert standings(project.run(analysis(CHOSEN), "study.yaml")) == {"rises": "confirmatory"}
    other = {"test": CHOSEN["test"] | {"alpha": 0.1}}
    assert standings(project.run(analysis(other), "study.yaml")) == {"rises": "exploratory"}


def test_a_default_that_kr_has_changed_is_no_departure_from_a_registration_of_format_1(monkeypatch):
    with tarfile.open(Path(__file__).with_name("registered-format-1.tar.xz")) as archive:
        archive.extractall(filter="data")
    scaled_study("interval")
    alpha = catalogue().step(CHOSEN["test"]["use"]).fields["alpha"]
    monkeypatch.setitem(alpha.graph.facts[alpha.node], SH.defaultValue, [0.01])
    assert standings(Project("registered").run(analysis(CHOSEN), "study.yaml")) == {"rises": "exploratory"}
    monkeypatch.setitem(alpha.graph.facts[alpha.node], KR.formerDefault, [0.05])
    assert standings(Project("registered").run(analysis(CHOSEN), "study.yaml")) == {"rises": "confirmatory"}
    chosen = {"test": CHOSEN["test"] | {"alpha": 0.01}}
    assert standings(Project("registered").run(analysis(chosen), "study.yaml")) == {"rises": "exploratory"}


def test_a_plugins_code_is_frozen():
    source = (ROOT / "examples/plugin/my_steps.py").read_text()
    plan = analysis({"test": CHOSEN["test"] | {"use": "trimmed_t"}})
    scaled_study("interval")
    Path("mine.py").write_text(source)
    Project(plugins=["mine.py"]).register(plan, "study.yaml")
    assert standings(Project(plugins=["mine.py"]).run(plan, "study.yaml")) == {"rises": "confirmatory"}
    Path("mine.py").write_text(source.replace("equal_var=False", "equal_var=True"))
    evaded = Project(plugins=["mine.py"]).run(plan, "study.yaml")
    assert standings(evaded) == {"rises": "exploratory"}
    assert evaded.departures == ["steps.test.plug-in code has changed."]
