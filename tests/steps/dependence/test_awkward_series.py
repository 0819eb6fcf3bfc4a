"""Whatever is left of a recording, each method gives edges or an exclusion, and ignores the series' units."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kr.values.recording import BadSpan, Event
from tests.steps.dependence.test_dependence import recording, sluggish
from tests.support import call, labelled

METHODS = ["correlation", "partial_correlation", "coherence", "wavelet_coherence", "mutual_information", "sttc"]
STEPS = [("granger", {}), ("granger", {"conditional": True})]
STEPS += [("connectivity", {"method": method, "surrogates": 3}) for method in METHODS]
STEPS += [("connectivity", {"method": "wavelet_coherence", "prewhiten": True})]
STEPS += [("connectivity", {"method": "conditional_sttc", "given": "c0", "surrogates": 3})]


@pytest.mark.parametrize(("step", "options"), STEPS, ids=str)
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    samples=st.sampled_from([3, 40, 400, 1500]),
    span=st.tuples(st.floats(0, 300), st.floats(0, 300)).map(sorted),
    band=st.sampled_from(["slow", "full", 0.3]),
    has_task=st.booleans(),
)
def test_edges_or_an_exclusion_in_any_unit(step, options, samples, span, band, has_task):
    events = (Event(0, 250, "a"),) if has_task else ()
    signal = labelled(replace(recording(sluggish(0, 3, samples)), events=events, bad_spans=(BadSpan(*span, "moved"),)))
    outcome, rescaled = (
        call(step, signal.with_data(data), band=band, **options) for data in (signal.data, 1e3 * signal.data + 7)
    )
    assert ("edges" in outcome.outputs) != bool(outcome.exclusions)
    if "edges" in outcome.outputs:
        np.testing.assert_allclose(rescaled.outputs["edges"].estimate, outcome.outputs["edges"].estimate, atol=1e-4)


@pytest.mark.parametrize(("step", "options"), STEPS, ids=str)
def test_a_flat_channel_has_no_edge(step, options):
    series = sluggish(0, 4, 1500) * [[1], [1], [1], [0]]
    edges = call(step, recording(series), **options).outputs["edges"]
    flat = edges[(edges.channel == "c3") | (edges.channel_2 == "c3")]
    assert not (flat.estimate.abs() > 1e-9).any()


@pytest.mark.parametrize("method", ["correlation", "wavelet_coherence"])
def test_a_dyad_that_shares_no_time_is_excluded(method):
    ours, theirs = (replace(recording(sluggish(0, 1, 1000)), events=(Event(onset, 0, "go"),)) for onset in (500, 0))
    facts = {"partner": (theirs, {"participant": "b"})}
    outcome = call("connectivity", ours, facts, between="dyad", method=method, per_condition=False, remove_task=False)
    assert "0 s of usable signal" in outcome.exclusions[0].reason
