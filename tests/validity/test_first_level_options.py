"""What follows from the band-limited fit beyond its defaults: principal components of the scalp, and planned timings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from kr.advice.efficiency import Efficiency
from kr.steps.first_level.planning import planning_model
from tests.support import output
from tests.validity.first_level import draws
from tests.validity.noise import recordings, response, with_trials


def test_a_rise_of_the_scalps_hbo_does_not_reach_hbr_through_principal_components():
    for recording, _ in draws(recordings(short_channels=True), 1, "blocks"):
        flushed = recording.with_data(recording.data + np.array([[1], [0]]) * response(recording))
        before, after = (output("glm", signal, short_channels="pca") for signal in (recording, flushed))
        change = (after.estimate - before.estimate).abs().groupby(before.chromophore).mean()
        assert change["hbr"] < 0.002 and change["hbo"] < 0.5


def test_the_planned_efficiency_of_a_timing_is_what_the_glm_gets():
    """For blocks and fast events, in autoregressive noise at 1 Hz."""
    random, seconds, template = np.random.default_rng(0), 400, recordings(short_channels=False)[0]
    channels = tuple(replace(template.channels[0], name=f"c{n}") for n in range(1000))
    noise = lfilter([1], [1, -0.8], random.normal(size=(len(channels), 2, seconds)))
    signal = replace(
        template, data=noise, channels=channels, sampling_rate=1.0, aux=np.empty((0, seconds)), aux_names=()
    )
    given = {"hrf": "spm", "drift": "polynomial", "drift_order": 1, "noise": "ar", "band": "response"}
    model = planning_model(given | {"short_mm": 15, "short_channels": "none"})
    full = Efficiency("spm", signal.times, model.drift(seconds), np.array([0.8]), {"a": {"a": 1}})
    for design in ("blocks", (1.0, (2.0, 8.0))):
        recording = with_trials(signal, design, random)
        trials, fitted = list(recording.events), output("glm", recording, **given).estimate.var()
        # The GLM weights by a spectrum of its own, which is not quite this noise's.
        assert full.within(model.band, trials).variances(trials)[0] == pytest.approx(fitted, rel=0.2)
    assert full.variances(trials)[0] < 0.6 * fitted  # fast events look twice as good over the full band
