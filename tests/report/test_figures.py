"""What is drawn is what was computed."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kr import Refusal
from kr.readers.snirf_writer import write_snirf
from kr.report.gallery import figures_of
from kr.report.layout import flatten
from kr.report.output import Drawable
from kr.report.registry import DRAWERS
from kr.report.summaries import distinguishing
from kr.report.tables import number
from kr.simulation.physiology import Scenario, simulate
from kr.terms import KR
from tests.support import FIRST_LEVEL, ROOT, analysis, kr, report_text


def panel(figure, title):
    return next(axes for axes in figure.matplotlib().axes if axes.get_title("left") == title)


def test_a_block_average_counts_each_participant_once_and_has_their_t_interval(analysed):
    rows = analysed.results("curves").query("condition == 'right' and chromophore == 'hbo' and group == 'patient'")
    people = rows[rows.channel.isin(["S1_D1", "S2_D2"])].pivot_table("estimate", "participant", "time")
    axes = panel(analysed.figure("curves"), "left_motor · patient")
    left, _, hbo, hbr = axes.lines[-4:]
    assert left.get_color() != hbo.get_color() == hbr.get_color() and hbr.get_linestyle() == "--"
    (stimulus,) = axes.patches
    assert stimulus.get_width() == 10
    np.testing.assert_allclose(hbo.get_xydata(), people.mean().reset_index(), atol=1e-12)
    band = pd.DataFrame(axes.collections[-2].get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    np.testing.assert_allclose(band.T, stats.ttest_1samp(people, 0).confidence_interval(), atol=1e-9)
    assert panel(analysed.figure("curves"), "left_motor · control").get_ylabel() == "Change (µM)"


def test_each_channels_curves_stand_on_its_own_side_and_each_raw_wavelength_has_an_axis(analysed):
    figure = analysed.figure("curves.curves.channels")
    across = {label.get_text(): label.get_position()[0] for label in figure.matplotlib().axes[0].texts}
    assert "on the probe" in figure.title and max(across["S1_D1"], across["S2_D2"]) < across["S3_D3"]
    raw = [axes for axes in analysed.figure("signal").matplotlib().axes if "As recorded" in axes.get_title("left")]
    assert [len(axes.lines) for axes in raw] == [1, 1]


def test_points_stand_beside_their_own_labels_and_are_filled_if_significant(analysed):
    rows, axes = analysed.results("group"), panel(analysed.figure("group"), "")
    names = rows.region + " · " + rows.condition + " · " + rows.chromophore.map({"hbo": "HbO", "hbr": "HbR"})
    assert [each.get_text() for each in axes.get_yticklabels()] == list(names)
    dots, lines = axes.collections
    np.testing.assert_array_equal(dots.get_offsets(), np.c_[rows.estimate, range(len(rows))])
    np.testing.assert_array_equal(np.array(lines.get_segments())[:, :, 0], rows[["ci_low", "ci_high"]])
    filled = dots.get_facecolors()[:, :3].sum(axis=1) < 3
    assert list(filled) == list(rows.p_adjusted <= 0.05) and 0 < filled.sum() < len(rows)


def test_the_probe_shows_the_simulated_effect_on_its_own_side(analysed):
    discs = panel(analysed.figure("channels.tests.probe"), "right · HbO").collections[-1]
    left, values = discs.get_offsets()[:, 0] < 0, discs.get_array()
    assert values[left].min() > 0.5 and np.abs(values[~left]).max() < 0.2


def test_a_head_is_unrolled_with_its_left_on_the_left():
    polar, around = np.random.default_rng(0).uniform((0.2, 0), (1.6, 2 * np.pi), (20, 2)).T
    directions = np.c_[np.cos(around), np.sin(around)]
    flat, _ = flatten(90 * np.c_[np.sin(polar)[:, None] * directions, np.cos(polar)] + (3, -10, 40))
    np.testing.assert_allclose(flat, 90 * polar[:, None] * directions, atol=1e-6)


def test_a_figure_and_its_table_agree_when_sampling_rates_differ(project):
    for name, rate in [("a", 5), ("b", 7.8)]:
        scenario = Scenario({"1": 2.0}, sampling_rate=rate, long_channels=2, duration_s=200)
        write_snirf(simulate(scenario, 0), Path(f"p_{name}.snirf"), "p")
    Path("study.yaml").write_text('study: rates\nrecordings: "{participant}_{session}.snirf"')
    project.run(analysis(FIRST_LEVEL | {"betas": {"use": "block_average"}, "people": {"use": "average"}}), "study.yaml")
    table = project.results("people").query("chromophore == 'hbo'").groupby("time").estimate.mean()
    hbo, _ = project.figure("people").matplotlib().axes[0].lines[-2:]
    np.testing.assert_allclose(hbo.get_xydata(), table.reset_index(), atol=1e-12)


def test_a_specification_curve_never_mixes_scales(project, simulated):
    steps = FIRST_LEVEL | {"hb": {"use": "beer_lambert", "ppf": {"vary": [6, 1]}}}
    steps |= {"regions": {"use": "region_average"}, "people": {"use": "average", "weights": {"vary": ["equal"]}}}
    project.run(analysis(steps | {"group": {"use": "one_sample_t", "tests": "all"}}), simulated, jobs=1)
    for row in project.multiverse().itertuples():
        assert list(panel(project.figure("multiverse"), row.scale).lines[1].get_ydata()) == [row.estimate]
    assert "supported in 100% of 2 universes" in report_text(project.get_run())


def test_every_kind_of_output_in_the_examples_is_drawn(project, simulated):
    drawn = {}
    for name in ("models", "learning", "dependence", "tests"):
        run = project.run(ROOT / f"tests/contracts/{name}.yaml", simulated, jobs=1)
        for output in (output for stage in run.primary for output in stage.outputs.values()):
            for figure in figures_of(Drawable(output)):
                if (output.kind, figure.title, tuple(output.columns)) not in drawn:
                    drawn[output.kind, figure.title, tuple(output.columns)] = figure.matplotlib()
    assert all(canvas.axes[0].has_data() for canvas in drawn.values())
    elsewhere = {KR.QualityTable} | {kind for kind, (drawer, _) in DRAWERS.items() if drawer.__name__ == "nothing"}
    assert {kind for kind, *_ in drawn} >= set(DRAWERS) - elsewhere | {KR.EdgeTable, KR.TestTable}


@pytest.mark.parametrize("kind", [KR.SomeLabsOwnCurves, KR.ResidualTable])
def test_a_table_that_fits_no_figure_of_its_kind_is_drawn_by_its_columns(analysed, monkeypatch, kind):
    output = next(stage for stage in analysed.get_run().primary if stage.name == "curves").main
    monkeypatch.setattr(type(output), "kind", kind)
    assert [figure.name for figure in figures_of(Drawable(output))] == ["curves.curves", "curves.curves.channels"]


def test_figures_are_listed_and_saved(analysed):
    store = ("--store", analysed.store.root)
    assert "coupled.quality" in kr("figures", *store).stdout
    assert kr("figures", "group", "--to", "out/g.png", *store).returncode == 0
    assert Path("out/g.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(analysed.figure("pipeline").save("p.SVG")).getroot().tag.endswith("svg")
    with pytest.raises(Refusal, match=r"group\.tests"):
        analysed.figure("group.test")
    with pytest.raises(Refusal, match=r"\.svg or \.png"):
        analysed.save_figures("all", format="bmp")
    assert not Path("all").exists()


@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300))
def test_a_shown_number_keeps_three_digits(value):
    assert float(number(value).replace("−", "-")) == pytest.approx(value, rel=0.00501, abs=1e-320)


@given(st.lists(st.tuples(*[st.sampled_from(["a", "b", None])] * 3), min_size=1))
def test_the_columns_kept_for_labels_tell_all_different_rows_apart(rows):
    frame = pd.DataFrame(rows, columns=list("xyz"), dtype=object)
    kept = frame[distinguishing(frame, "xyz")].to_numpy().tolist()
    assert len(set(map(tuple, kept))) == len(set(rows))
