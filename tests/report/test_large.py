"""Figures of many channels, recordings or rows stay small, and show the right values."""

import io
import re
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from kr.report import layout
from kr.report.canvas import MOST_CELLS, pooled
from kr.report.drawings import signals
from kr.report.fields import Field
from kr.report.figure import Figure
from kr.report.weight import SHADED


@pytest.mark.parametrize("count", [100, 4000])
def test_many_markers_become_pixels_and_text_stays_text(count):
    def draw(canvas):
        axes = canvas.subplots()
        axes.scatter(*np.random.default_rng(0).normal(size=(2, count)), c=np.arange(count), s=4)
        axes.set_title("Residuals")

    svg = Figure("points", "", "", draw).svg()
    assert ("<image" in svg) == (count > 100) and ">Residuals</text>" in svg and svg.count("<use") < 200


def test_a_shaded_picture_is_packed_for_the_report_alone():
    shades = np.linspace(0, 255, 64 * 64).reshape(64, 64, 1).repeat(3, axis=2).astype(np.uint8)

    def draw(canvas):
        for axes, name in zip(canvas.subplots(2), (SHADED, "cells"), strict=True):
            axes.imshow(shades, interpolation="none", gid=name)

    figure = Figure("pictures", "", "", draw)
    embedded = dict(
        re.findall(r'data:image/(\w+);base64,([^"]+)', b64decode(figure.data_uri().partition(",")[2]).decode())
    )
    packed, exact = (
        np.array(Image.open(io.BytesIO(b64decode(embedded[form]))).convert("RGB"), int) for form in ("webp", "png")
    )
    assert np.abs(packed - exact).mean() < 2 and "webp" not in figure.svg()


@given(st.integers(1, 3), st.integers(1, 4), st.integers(0, 9))
def test_a_large_heat_map_has_the_means_of_its_blocks(rows, block, seed):
    cells = np.random.default_rng(seed).normal(size=(rows, block * MOST_CELLS))
    cells[cells > 1] = np.nan
    means = np.ma.masked_invalid(cells).reshape(rows, MOST_CELLS, block).mean(axis=2).filled(np.nan)
    np.testing.assert_allclose(pooled(cells), means)
    np.testing.assert_allclose(pooled(cells.T), means.T)


def test_a_place_on_a_dense_probe_has_the_mean_of_the_channels_near_it():
    random = np.random.default_rng(0)
    middles, values = random.uniform(0, [120, 40], (400, 2)), random.normal(size=400)
    field = Field.over(middles)
    is_near = np.hypot(field.x[:, None] - middles[:, 0], field.y[:, None, None] - middles[:, 1]) <= field.radius_mm
    expected = np.ma.masked_array(np.broadcast_to(values, is_near.shape), ~is_near).mean(axis=2).filled(np.nan)
    np.testing.assert_allclose(field.means(middles, values), expected)
    assert np.isnan(expected[5:-5, 5:-5]).mean() < 0.03 and field.radius_mm <= 6


def test_a_dense_probe_is_mapped_as_a_picture(analysed, monkeypatch):
    monkeypatch.setattr(layout, "_MOST_APART", 2)
    figure = analysed.figure("channels.tests.probe")
    tests = analysed.results("channels")
    pictures = [np.ma.compressed(image.get_array()) for axes in figure.matplotlib().axes for image in axes.images]
    assert "A line encloses" in figure.caption and len(pictures) > 1
    assert tests.estimate.min() <= min(map(min, pictures)) < 0 < max(map(max, pictures)) <= tests.estimate.max()


def test_among_many_channels_those_left_out_get_a_panel_of_their_own():
    names = [f"S{number}_D1" for number in range(1, 151)]
    rows = pd.DataFrame({"recording": ["a"] * 150 + ["b"] * 150, "channel": names * 2, "estimate": 0.9})
    dropped = {("a", "S2_D1"), ("b", "S100_D1")}
    canvas = Figure(
        "quality", "", "", lambda canvas: signals._draw_quality(rows, dropped, "r", 0.5, canvas)
    ).matplotlib()
    assert np.argwhere(canvas.axes[1].images[0].get_array() == 100).tolist() == [[0, 1], [1, 99]]


def test_without_regions_the_group_test_is_mapped(project, simulated):
    study = {"study": "plain", "recordings": "{participant}/a.snirf"}
    run = project.run("activation", study, data=simulated.parent, jobs=1)
    discs = run.figure("group.tests.probe").matplotlib().axes[0].collections[0]
    first = run.results("group").query("chromophore == 'hbo' and condition == condition.iloc[0]")
    np.testing.assert_allclose(discs.get_array(), first.estimate)
