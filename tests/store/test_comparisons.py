"""What each row compares survives the store and an export, is vetted on import, and is forgotten with a person."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kr import Project, Refusal
from kr.ontology.graph import Graph
from kr.store.commit import as_quads, parse
from kr.store.comparisons import read_comparison, write_comparison
from kr.store.record import find_run
from kr.terms import DATA, KR
from kr.values.comparison import Comparison, Held, Predictor
from tests.store.test_forgetting import everything
from tests.support import analysis, count

names = st.lists(st.text(), max_size=3).map(tuple)
numbers = st.floats(allow_nan=False)
comparisons = st.builds(
    Comparison,
    outcome=st.text(),
    term=st.lists(st.builds(Predictor, st.text(), names, st.integers(1, 3)), max_size=2).map(tuple),
    null=numbers,
    signed_by=st.none() | st.text(),
    looks=st.integers(-1, 1),
    held=st.lists(st.builds(Held, st.text(), st.none() | st.text() | numbers, st.booleans()), max_size=2).map(tuple),
    adjusted_for=names,
)


@given(comparisons)
def test_any_comparison_is_read_as_it_was_written(comparison):
    graph, node = Graph(), DATA.child("comparison")
    write_comparison(graph, node, comparison)
    assert read_comparison(parse(as_quads(graph.lines(), node)), node) == comparison


def compare_people(project, people=("ann1", "bob2", "zelda7")):
    """A run in which the levels are participants: two pairs, and all three."""
    rows = [f"{name},{trial},{place + trial**2 % 5}" for place, name in enumerate(people) for trial in range(1, 7)]
    Path("t.csv").write_text("\n".join(["participant,trial,estimate", *rows]))
    Path("study.yaml").write_text("study: s\ntables: {t: t.csv}")
    shared = {"from": "study.t", "factor": "participant", "unit_of_analysis": "trial"}
    steps = {
        "others": {"use": "paired_t", "levels": list(people[:2]), **shared},
        "theirs": {"use": "paired_t", "levels": list(people[1:]), **shared},
        "everyone": {"use": "friedman", **shared},
    }
    project.run(analysis(steps), "study.yaml")


def compared_levels(project):
    record = find_run(project.store)
    return {
        record.step_name(stage): [comparison.term[0].levels for comparison in record.comparisons(output).values()]
        for stage in record.stages()
        for output in list(record.outputs(stage).values())[:1]
    }


@pytest.mark.parametrize("suffix", ["nq", "ttl", "jsonld", "zip"])
def test_an_export_keeps_the_comparisons(project, suffix):
    compare_people(project)
    other = Project("other")
    other.import_(project.export(f"run.{suffix}"), name="renamed")
    assert compared_levels(other) == compared_levels(project)
    assert compared_levels(other)["theirs"] == [("bob2", "zelda7")]


def test_an_export_with_a_damaged_comparison_is_refused(project):
    compare_people(project)
    sound, other = project.export("run.nq").read_text(), Project("other")
    for pattern, replacement in [
        (rf"(<{KR.nullValue}>) \S+", r'\1 "none"'),
        (rf".*<{KR.outcomeColumn}>.*\n", ""),
        (rf"(<{KR.testsComparison}> <[^>]*)", r"\1/elsewhere"),
        (r'(/predictor/0/list/0> <[^>]*#first>) "\w+"', r"\1 <urn:level>"),
        (r"(<[^>]*/predictor/0/list/1>) (<[^>]*#rest>) \S+", r"\1 \2 \1"),
    ]:
        edited, edits = re.subn(pattern, replacement, sound)
        Path("edited.nq").write_text(edited)
        with pytest.raises(Refusal):
            other.import_("edited.nq")
        assert edits and not other.store.commits()


@pytest.mark.parametrize("people", [("ann1", "bob2", "zelda7"), ("1", "2", "3")])
def test_a_comparison_with_a_forgotten_participant_goes_with_its_row(project, people):
    compare_people(project, people)
    project.forget(people[2])
    assert compared_levels(project) == {"others": [people[:2]], "theirs": [], "everyone": []}
    assert project.results("theirs").empty and len(project.results("others")) == 1
    assert count(project, f'?p kr:predictorLevels/rdf:rest*/rdf:first "{people[2]}"') == 0
    assert b"zelda7" not in everything("store") and project.verify()
    Project("other").import_(project.export("after.nq"))


def test_a_row_that_says_only_in_text_whom_it_compares_goes_too(project):
    """So it is in format 1."""
    compare_people(project)
    lines = project.export("run.nq").read_text().splitlines(keepends=True)
    Path("old.nq").write_text("".join(line for line in lines if "/comparison/" not in line and "/seal>" not in line))
    old = Project("old")
    old.import_("old.nq")
    assert "zelda7" in old.results("everyone").compared[0]
    old.forget("zelda7")
    assert b"zelda7" not in everything("old") and old.results("everyone").empty and len(old.results("others")) == 1
