"""Screening by the pulse, on real recordings. Those of tapping begin with a glitch that lifts any channel's index."""

import numpy as np
import pytest

from kr.errors import Refusal
from tests.support import SHARED, call, need, output, read
from tests.validity.first_level import filtered
from tests.validity.noise import HELD_OUT

GLITCH = 10  # samples


@pytest.mark.parametrize("name", [name for name in HELD_OUT if name.startswith("tapping")])
def test_a_glitch_passes_no_dead_channel_and_costs_no_live_one(name):
    need(SHARED.is_dir(), "the public test data in ../shared")
    density = output("optical_density", read(SHARED / "data" / f"{name}.nirs"))
    data, dead = density.data.copy(), density.names[:3]
    data[:3, :, GLITCH:] = np.random.default_rng(0).normal(0, 0.005, data[:3, :, GLITCH:].shape)
    density = density.with_data(data)
    counted = output("scalp_coupling", density, glitches="counted").names
    outcome = call("scalp_coupling", density)
    lost = set(counted) - set(outcome.outputs["signal"].names)
    assert set(dead) <= lost and len(lost) <= len(dead) + 1
    assert "S9_D9" in outcome.outputs["signal"].names  # which responds in each, and is noisy at 690 nm
    assert all(abs(exclusion.observed) < 0.15 for exclusion in outcome.exclusions if exclusion.keys["channel"] in dead)


@pytest.mark.parametrize("name", HELD_OUT[3:5])
@pytest.mark.parametrize("step", ["scalp_coupling", "windowed_coupling", "peak_power"])
def test_a_low_passed_file_is_not_judged_by_a_pulse_that_it_lacks(name, step):
    need(SHARED.is_dir(), "the public test data in ../shared")
    density = output("optical_density", read(SHARED / "data" / f"{name}.nirs"))
    assert len(call(step, density).outputs["quality"])
    for high_hz in (0.5, 0.1):
        with pytest.raises(Refusal, match=r"low-pass filtered.*Leave this step out"):
            call(step, filtered(density, high_hz))
