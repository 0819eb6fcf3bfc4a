"""The default GLM on held-out real noise. benchmarks/calibration.py runs the same scenarios many more times."""

import numpy as np
import pytest

from tests.validity import first_level as scenarios
from tests.validity.first_level import NULLS, glm, hbo
from tests.validity.noise import DEVELOPMENT, HELD_OUT, recordings


@pytest.mark.parametrize("name", NULLS)
def test_false_positives(name):
    p = scenarios.null_table(glm(), recordings(), 25, **NULLS[name]).p
    assert p.notna().mean() > 0.95
    assert 0.03 <= (p.dropna() < 0.05).mean() <= 0.07


def test_periodic_trials_find_the_harmonics_of_the_tappings_own_cycle_and_nothing_between():
    noise, rates = recordings(short_channels=True), {}
    for period_s in (7, 7.5, 8, 9, 10, 11, 12, 14, 15, 16):
        p = scenarios.null_table(glm(), noise, 10, (2.0, (period_s - 2, period_s - 2))).p
        rates[period_s] = (p < 0.05).mean()
        print(f"every {period_s} s: {rates[period_s]:.1%} of {len(p)}")
    assert min(rates[10], rates[15]) > 0.1
    assert max(rate for period_s, rate in rates.items() if 30 % period_s) <= 0.07


@pytest.mark.parametrize(
    ("design", "high_hz"), [("blocks", 0.5), ("events", 0.5), ("blocks", 0.2), ("events", 0.2), ("blocks", 0.1)]
)
def test_a_file_that_was_filtered_elsewhere_keeps_its_response(design, high_hz):
    assert 0.9 <= scenarios.shares_recovered(glm(), recordings(), 2, design, high_hz=high_hz).mean() <= 1.05


@pytest.mark.parametrize(("design", "least"), [("blocks", 0.8), ("events", 0.5)])
def test_a_response_two_seconds_late_is_recovered(design, least):
    assert least <= scenarios.shares_recovered(glm(), recordings(), 2, design, latency_s=2).mean() <= 1


@pytest.mark.parametrize("design", ["blocks", "events"])
def test_responses_of_varying_latency_are_detected_better_than_over_the_full_band(design):
    default, full = (scenarios.roc_area(fit, recordings(), 2, design)[0] for fit in (glm(), glm(band="full")))
    assert default >= full + 0.02


def test_short_channels_remove_the_scalps_signal():
    """On all six recordings that have short channels: each has a share of its own, so three say little."""
    noise = recordings(DEVELOPMENT + HELD_OUT, short_channels=True)
    assert abs(scenarios.real_scalp_left({}, noise, 5, "events")[0]) <= 0.1
    assert abs(scenarios.scalp_left(glm(), noise, 2, "blocks").mean()) <= 0.1


def test_heavy_motion_costs_little_more_than_over_the_full_band():
    default, full = (
        np.std(hbo(scenarios.null_table(fit, recordings(), 2, "blocks", motion=True)))
        for fit in (glm(), glm(band="full"))
    )
    assert default <= 1.3 * full
