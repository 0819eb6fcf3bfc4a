"""Inclusion rules: ranges, trials' numbers, the step, and the count of who was left out."""

import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from kr.errors import Refusal
from kr.simulation.physiology import Scenario, simulate
from kr.steps.signal.intake import label_recording
from kr.values.recording import BadSpan, Event
from kr.values.selection import matches, selected
from tests.interpretation.checks import check_example
from tests.support import ROOT, call

REST = simulate(Scenario({}, long_channels=4, short_channels=2, duration_s=400, sampling_rate=2), 0)


def watched(looking, markers="a", exclude=({"looking": {"below": 0.6}},)):
    events = [
        Event(10 + 30.0 * n, 10, markers[n % len(markers)], columns={"looking": share})
        for n, share in enumerate(looking)
    ]
    rules = [{"where": where, "reason": "away"} for where in exclude]
    return label_recording(replace(REST, events=tuple(events)), attributes={}, conditions={}, exclude=rules)


def is_kept(signal, planned=None, **given):
    return "signal" in call("inclusion", signal, {"planned_trials": planned or {}}, **given).outputs


@given(
    st.lists(st.integers(0, 5).map(float) | st.just(np.nan), min_size=1),
    st.dictionaries(st.sampled_from(["above", "below", "min", "max"]), st.integers(0, 5), min_size=1),
)
def test_a_range_selects_as_comparisons_do(cells, ends):
    x = np.array(cells)
    expected = (
        (x > ends.get("above", -1))
        & (x >= ends.get("min", -1))
        & (x < ends.get("below", 9))
        & (x <= ends.get("max", 9))
    )
    assert selected({"x": ends}, {"x": x}).tolist() == expected.tolist()


def test_a_range_takes_keys_and_goes_with_not():
    clause = {"run": {"min": 2, "not": ["03"]}}
    assert [matches(clause, {"run": run}) for run in ("01", "02", "03", "10", None)] == [
        False,
        True,
        False,
        True,
        False,
    ]


def test_trials_are_counted_within_their_condition_and_exclusions_show_the_onset():
    (exclusion,) = watched([1] * 6, "ab", [{"condition": ["b"], "trial_in_condition": ["2"]}]).exclusions
    assert exclusion.keys == {"trial": 4, "condition": "b", "trial_in_condition": 2, "onset_s": 100}


@pytest.mark.parametrize(
    ("shown", "left", "kept"),
    [
        (12, 0, False),
        (12, 1, False),
        (12, 2, False),
        (12, 3, True),
        (4, 1, False),
        (4, 2, True),
        (2, 1, True),
        (1, 1, True),
        (0, 0, True),
    ],
)
def test_the_default_asks_for_three_trials_or_half(shown, left, kept):
    assert is_kept(watched([1] * left + [0] * (shown - left)).outputs["signal"]) == kept


def test_each_condition_needs_its_trials():
    signal = watched([1, 0] * 5 + [1, 1], "ab").outputs["signal"]
    assert not is_kept(signal)
    assert is_kept(signal, min_trials={"b": 1})
    assert not is_kept(signal, min_trials={"a": 7, "b": 1})
    assert is_kept(signal, min_trials=0)


def test_trials_that_were_never_shown_or_lie_in_a_bad_span_are_not_left():
    assert not is_kept(watched([1]).outputs["signal"], planned={"a": 12})
    whole = watched([1] * 12).outputs["signal"]
    assert not is_kept(replace(whole, bad_spans=(BadSpan(72, 399, "asleep"),)))
    assert is_kept(replace(whole, bad_spans=(BadSpan(82, 399, "asleep"),)))


def test_a_condition_that_the_study_sets_aside_costs_no_recording():
    assert is_kept(watched([1] * 12, "ab", [{"condition": ["b"]}]).outputs["signal"])


def test_only_long_channels_count_and_losses_add_up():
    half = REST.without(REST.names[:2] + REST.names[4:])
    assert is_kept(half)
    assert not is_kept(half, min_channel_share=0.6)
    assert not is_kept(half.without(half.names[:1]))
    far = replace(
        REST, channels=tuple(replace(c, distance_mm=70.0) if n < 3 else c for n, c in enumerate(REST.channels))
    )
    assert is_kept(far.without(far.names[:3]))


def test_every_ready_analysis_but_homers_has_it():
    analyses = {path.stem: YAML(typ="safe").load(path)["steps"] for path in (ROOT / "analyses").glob("*.yaml")}
    assert [name for name, steps in analyses.items() if "inclusion" not in [s.get("use") for s in steps.values()]] == [
        "homer2"
    ]


def study_with(where, looking=(0.9, 0.5, 0.7, np.nan)):
    events = tuple(Event(10 + 30.0 * n, 10, "ab"[n % 2], columns={"looking": share}) for n, share in enumerate(looking))
    replace(REST, events=events).save("p1.snirf")
    Path("study.yaml").write_text(
        f'study: s\nrecordings: "{{participant}}.snirf"\nexclude: [{{where: {where}, reason: x}}]'
    )
    return "study.yaml"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("{condition: b, trial: 2}", "`trial` counts all.*`trial_in_condition`"),
        ("{marker: b, trial: {max: 2}}", "`trial` counts all"),
        ("{looking: {below: 0.2, above: 0.8}}", "No number is above 0.8 and below 0.2"),
        ("{looking: {below: 60%}}", "takes a number"),
        ("{looking: {}}", "Give values"),
        ("{condition: {min: 1}}", "needs numbers"),
        ("{loking: {below: 1}}", "looking"),
    ],
)
def test_rules_that_cannot_be_meant_are_refused(project, where, message):
    with pytest.raises(Refusal, match=message):
        project.add(study_with(where))


def test_a_range_may_match_nothing_and_event_columns_reach_the_trials(project):
    Path("trials.yaml").write_text(
        "analysis: trials\nsteps:\n  od: {use: optical_density}\n  hb: {use: beer_lambert}\n"
        "  trials: {use: trial_features, measures: mean}\n  watched: {use: average, where: {looking: {min: 0.7}}}"
    )
    run = project.run("trials.yaml", study_with("{looking: {below: 0.1}}"), jobs=1)
    assert not run.exclusions
    assert any("keeps 1 of the trials in p1" in warning for warning in run.warnings)
    trials = run.results("trials").drop_duplicates("trial")
    assert trials.looking.tolist()[:3] == [0.9, 0.5, 0.7]
    assert trials.trial_in_condition.tolist() == [1, 1, 2, 2]
    assert set(zip(run.results("watched").condition, run.results("watched").n, strict=True)) == {("a", 2)}


def test_an_event_column_that_is_text_in_one_file_has_one_level_for_each_number(project):
    for person, levels in (("p1", ["1", "2"]), ("p2", ["1", "catch"])):
        REST.save(f"{person}.snirf")
        rows = [f"{10 + 30 * n},10,a,{level}" for n, level in enumerate(levels)]
        Path(f"{person}.csv").write_text("\n".join(["onset,duration,trial_type,load", *rows]))
    Path("study.yaml").write_text('study: s\nrecordings: "{participant}.snirf"\nevents: "{participant}.csv"')
    steps = "od: {use: optical_density}, hb: {use: beer_lambert}, trials: {use: trial_features}"
    Path("trials.yaml").write_text(f"analysis: trials\nsteps: {{{steps}}}")
    assert set(project.run("trials.yaml", "study.yaml", jobs=1).results("trials").load) == {"1", "2", "catch"}


def test_quality_is_told_even_if_no_recording_passes(project):
    Path("strict.yaml").write_text("analysis: strict\nsteps:\n  kept: {use: inclusion, min_trials: 9}")
    counts = project.run("strict.yaml", study_with("{trial: 1}"), jobs=1).results("kept")
    assert counts[["n", "total", "included"]].to_numpy().tolist() == [[1, 2, False], [2, 2, False], [4, 4, False]]


def test_the_infant_example_finds_its_truth(project):
    folder = shutil.copytree(ROOT / "examples" / "infants", Path("infants"), ignore=shutil.ignore_patterns("data"))
    runpy.run_path(str(folder / "simulate.py"))
    run = project.run("activation", folder / "study.yaml", jobs=1)
    verdicts = {verdict["hypothesis"]: verdict["verdict"] for verdict in run.verdicts}
    assert verdicts == {"temporal_faces": "supported", "frontal_faces": "inconclusive"}
    found = run.results("group").query("p_adjusted <= 0.05 and chromophore == 'hbo'")
    assert found[["region", "condition", "n"]].to_numpy().tolist() == [["temporal", "faces", 13]]
    assert found.estimate.item() == pytest.approx(0.6, abs=0.1)
    assert run.results("people").standard_error.between(0, 0.5).all()
    flow = "Of 16 participants with recordings, step kept left out 3 (baby04, baby09 and baby13). That left 13 participants."
    assert flow in str(run.methods())
    check_example(run)
    assert "participants left out" in run.report().read_text()
