"""A condition's name is only a label: no text changes an estimate."""

from dataclasses import replace

import numpy as np
import pytest

from kr.simulation.physiology import Scenario, simulate
from tests.support import call, haemoglobin

SIGNAL = haemoglobin(simulate(Scenario(effects={"1": 0.5, "2": 0.1}, long_channels=2, duration_s=300), 3))


def estimates_of_second_condition(name):
    """One trial of the first condition is excluded, and so is shown as "1 (excluded)"."""
    events = [replace(event, condition=name) if event.condition == "2" else event for event in SIGNAL.events]
    first = next(index for index, event in enumerate(events) if event.condition == "1")
    events[first] = events[first].excluded()
    table = call("glm", replace(SIGNAL, events=tuple(events)), noise="ols").outputs["estimates"]
    return table[table.condition == name][["estimate", "standard_error", "n"]].to_numpy()


@pytest.mark.parametrize("name", ["1 (excluded)", "intercept", "drift [1]", "1 × amplitude", "a - b, c"])
def test_a_condition_may_bear_the_name_of_another_regressor(name):
    expected = estimates_of_second_condition("2")
    assert len(expected) == 4
    np.testing.assert_allclose(estimates_of_second_condition(name), expected, rtol=1e-9)
