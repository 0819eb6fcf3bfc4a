import numpy as np
import pandas as pd

from kr.values.clocks import on_one_clock


def test_curves_take_the_coarsest_clock_with_all_their_numbers():
    clocks = {"fine": np.linspace(10, 0, 79), "coarse": np.linspace(0, 10, 51)}
    curves = pd.concat(
        pd.DataFrame({"recording": name, "dose": dose, "time": times, "estimate": dose * times, "spread": 1 + times})
        for name, times in clocks.items()
        for dose in (0.5, 2.0)
    )
    for given, computed in ((curves.query("dose == 2"), ["estimate"]), (curves, ["estimate", "spread"])):
        aligned, interval_s = on_one_clock(given, computed)
        assert np.isclose(interval_s, 0.2) and len(aligned) == 51 * 2 * given.dose.nunique()
        np.testing.assert_allclose(aligned.estimate, aligned.dose * aligned.time)
        np.testing.assert_allclose(aligned.spread, 1 + aligned.time)
