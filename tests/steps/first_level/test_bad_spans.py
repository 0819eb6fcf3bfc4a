"""The GLM gives no weight to what lies in a bad span."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from kr.steps.first_level.hrf import response
from kr.values.recording import BadSpan
from tests.steps.first_level.test_glm import TWO
from tests.steps.first_level.test_glm_errors import BARE, recording
from tests.support import output

METHODS = [{}, {"noise": "ar"}, {"noise": "ols"}, {"band": "full"}, {"band": "full", "noise": "ar"}]
SPANS = (
    BadSpan(0, 3, "start"),
    BadSpan(100, 131, "cough"),
    BadSpan(200, 200.2, "dropped", channel="S1_D1"),
    BadSpan(40, 70, "loose", channel="S2_D2"),
    BadSpan(220, 400, "loose short channel", channel="S2_D5"),
)


def spoilt(signal, garbage):
    bad = ~signal.usable()
    aux = np.where(bad.all(axis=0), garbage, np.cos(signal.times))[None]
    return replace(signal, data=np.where(bad[:, None], garbage, signal.data), aux=aux, aux_names=("belt",))


@pytest.mark.parametrize("options", [*METHODS, {"short_channels": "pca"}, {"short_channels": "nearest"}], ids=str)
def test_no_garbage_changes_any_number(options):
    marked = replace(TWO, bad_spans=SPANS)
    tables = [output("glm", spoilt(marked, garbage), aux="all", **options) for garbage in (0, 1e200, np.nan)]
    assert tables[0].p.notna().all()
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], check_exact=True)


def test_ols_is_least_squares_on_the_other_samples():
    signal = replace(recording(204, 1), bad_spans=SPANS[:2])
    usable = signal.usable()[0]
    design = np.column_stack([response("spm", signal.times, signal.events), np.ones(signal.samples)])
    fit = sm.OLS(signal.data[0, 0, usable], design[usable]).fit()
    row = output("glm", signal, noise="ols", **BARE).iloc[0]
    assert (row.estimate, row.standard_error, row.df) == pytest.approx((fit.params[0], fit.bse[0], fit.df_resid))


@pytest.mark.parametrize("options", [{}, {"band": "full", "noise": "ar"}], ids=str)
def test_a_third_of_the_recording_lost_leaves_the_estimate_and_its_error_right(options):
    signal = recording(304, 150, [1, -0.9])
    spans = tuple(BadSpan(start, start + 20, "lost") for start in range(17, 300, 60))
    signal = replace(signal, data=signal.data + 3 * response("spm", signal.times, signal.events), bad_spans=spans)
    table = output("glm", signal, **BARE | options)
    assert table.estimate.mean() == pytest.approx(3, rel=0.04)
    assert np.sqrt((table.standard_error**2).mean()) == pytest.approx(table.estimate.std(), rel=0.15)


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_what_lies_wholly_in_bad_spans_is_not_estimable(options):
    lone = replace(TWO.events[0], onset_s=150, condition="lone")
    spans = (BadSpan(148, 195, "cough"), BadSpan(0, 299, "loose", channel="S1_D1"))
    table = output("glm", replace(TWO, events=(*TWO.events, lone), bad_spans=spans), **options)
    is_lost = (table.condition == "lone") | (table.channel == "S1_D1")
    assert (table.estimate.isna() == is_lost).all() and table.not_estimable[is_lost].str.contains("bad spans").all()
