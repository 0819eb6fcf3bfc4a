"""What a group test of edges reads: the excess, pseudo-dyads, Fisher's z, and who is who in a dyad."""

import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from kr import Refusal
from kr.annotation.dyad_roles import with_own_names
from kr.steps.dependence.slow_granger import slow_granger
from kr.values.recording import Event
from tests.interpretation.checks import check_example
from tests.steps.dependence.test_dependence import hbo, recording, sluggish
from tests.steps.dependence.test_edge_statistics import RAW
from tests.support import ROOT, labelled, output


def z(first, second):
    return np.arctanh(np.corrcoef(first, second)[0, 1])


def test_an_excess_is_over_the_mean_edge_in_fishers_z():
    series = sluggish(0, 3, 300) + sluggish(1, 1, 300)
    strengths = np.array([z(series[0], series[1]), z(series[0], series[2]), z(series[1], series[2])])
    np.testing.assert_allclose(hbo("connectivity", series, **RAW).excess, strengths - strengths.mean())


def test_a_dyads_excess_is_over_strangers_in_the_same_condition_whatever_its_order():
    series = sluggish(0, 4, 600)

    def person(row, first, second):
        return labelled(replace(recording(series[row : row + 1]), events=(Event(0, 60, first), Event(60, 60, second))))

    facts = {
        "partner": (person(1, "a", "b"), {"participant": "b"}),
        "strangers": [(person(2, *"ab"), {}), (person(3, *"ba"), {})],
    }
    edges = output(
        "connectivity", person(0, "a", "b"), facts, between="dyad", per_condition=True, remove_task=False, **RAW
    )
    ours = series[0, :300]
    expected = z(ours, series[1, :300]) - (z(ours, series[2, :300]) + z(ours, series[3, 300:])) / 2
    assert edges.query("condition == 'a'").excess[0] == pytest.approx(expected)


def test_correlations_are_averaged_as_fishers_z():
    runs = [output("connectivity", recording(sluggish(0, 2) + gain * sluggish(1, 1))) for gain in (0.5, 5)]
    edges = pd.concat(runs).query("chromophore == 'hbo'").assign(participant="p")
    mean = output("average", edges, by=["participant"]).estimate.item()
    assert mean == pytest.approx(np.tanh(np.arctanh(edges.estimate).mean())) and mean > edges.estimate.mean() + 0.02


def test_a_dyad_that_started_together_needs_no_marker():
    series = sluggish(0, 2, 400) + sluggish(1, 1, 400)

    def edge(samples, **given):
        facts = {"partner": (recording(series[1:, :samples]), {"participant": "b"})}
        return output("connectivity", recording(series[:1]), facts, between="dyad", **RAW, **given).estimate[0]

    assert edge(398) == pytest.approx(np.corrcoef(series[:, :398])[0, 1])
    with pytest.raises(Refusal, match="align: start"):
        edge(300)
    assert edge(300, align="start") == pytest.approx(np.corrcoef(series[:, :300])[0, 1])


def test_someone_in_several_dyads_stays_one_person():
    pairs = [("d1", "experimenter"), ("d1", "ann"), ("d2", "experimenter"), ("d2", "bo")]
    recordings = {f"{dyad}/{name}": {"dyad": dyad, "participant": name} for dyad, name in pairs}
    assert with_own_names(recordings) == recordings


def test_slow_granger_is_a_regression_on_the_sources_innovations_scaled_by_its_shifts():
    source, target = sluggish(0, 2, 90)
    target = target + 0.3 * np.roll(source, 1)
    past = sm.tsa.lagmat(source, 2, trim="both")
    news = sm.tsa.lagmat(sm.OLS(source[2:], sm.add_constant(past)).fit().resid, 2, trim="both")
    own = sm.add_constant(sm.tsa.lagmat(target, 2, trim="both")[2:])
    without, full = (sm.OLS(target[4:], columns).fit() for columns in (own, np.hstack([own, news])))
    added = sm.OLS(news, own).fit().resid
    scores = np.array([added.T @ np.roll(without.resid, shift) for shift in range(86)])
    leverage = scores[0] @ np.linalg.solve(scores.T @ scores, scores[0])
    edges = slow_granger(np.array([source, target]), np.ones(90, dtype=bool), 2, False)
    assert edges["estimate"][0, 1] == pytest.approx(np.log(without.ssr / full.ssr))
    assert edges["statistic"][0, 1] == pytest.approx(leverage / (1 - leverage) * full.df_resid / 2)


@pytest.mark.parametrize(
    ("example", "analysis", "true", "false"),
    [
        ("resting-state", "connectivity", "homologous", "neighbours"),
        ("parent-child", "hyperscanning", "cooperation", "mere_presence"),
    ],
)
def test_an_example_finds_its_truth(project, example, analysis, true, false):
    folder = shutil.copytree(ROOT / "examples" / example, Path(example), ignore=shutil.ignore_patterns("data"))
    runpy.run_path(str(folder / "simulate.py"))
    run = project.run(analysis, folder / "study.yaml", jobs=1)
    verdicts = {verdict["hypothesis"]: verdict["verdict"] for verdict in run.verdicts}
    assert verdicts == {true: "supported", false: "inconclusive"}
    significant = run.results("group").query("p_adjusted <= 0.05")
    assert len(significant.drop_duplicates(["channel", "channel_2"])) == 1
    check_example(run)
    assert "Connectivity matrix" in run.report().read_text()
    if example == "parent-child":
        edges = run.results("edges")
        assert set(edges.participant + edges.participant_2) == {f"d{n}_childd{n}_parent" for n in range(1, 9)}
        assert len(run.why("edges/0").query("kind == 'file'")) == 9  # the child's, and every parent's
