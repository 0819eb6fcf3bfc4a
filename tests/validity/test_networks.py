"""Connectivity and Granger's test under their defaults, on the held-out real recordings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy import signal

from kr.values.recording import BadSpan, Event
from tests.support import ROOT, call, output
from tests.validity.networks import (
    RATE,
    band_passed,
    coupled,
    long_enough,
    probe,
    share,
    slow_wave,
    strangers,
    stretch,
    unrelated,
)
from tests.validity.noise import HELD_OUT, with_response, with_trials

SECONDS = 290
READY = YAML(typ="safe").load(ROOT / "analyses/connectivity.yaml")["steps"]


def between_people(edges, count):
    """Of a probe whose first `count` channels are one person's, and the rest another's."""
    first, second = (edges[end].str[1:].astype(int) < count for end in ("channel", "channel_2"))
    return edges[first != second]


def facing(edges, count):
    """Each channel of the first person with the same channel of the second."""
    return edges[edges.channel.str[1:].astype(int) + count == edges.channel_2.str[1:].astype(int)]


def two_people(count, seed=0):
    random = np.random.default_rng(seed)
    for names in strangers(HELD_OUT, SECONDS):
        yield *(stretch(name, count, SECONDS, random) for name in names), random


def with_task(recording, random):
    """A response whose latency and width differ between channels."""
    count = len(recording.channels)
    trials = with_trials(recording, "blocks", random)
    return with_response(trials, 0.5, "a", random.normal(0, 1.5, count), random.uniform(0.8, 1.25, count))


def test_slow_coupling_is_found():
    edges = []
    for first, second, random in two_people(4):
        first, second = coupled(first, second, 0.48, slow_wave(first.shape, random))
        edges.append(facing(output("connectivity", probe([*first, *second])), 4))
    assert share([part.p for part in edges], "slow coupling of r = 0.48 found") >= 0.8
    assert pd.concat(edges).estimate.mean() == pytest.approx(0.48, abs=0.1)


@pytest.mark.parametrize(
    ("step", "given", "most"),
    [
        ("connectivity", {}, 0.07),
        ("connectivity", {"prewhiten": False}, 0.075),
        ("connectivity", {"method": "partial_correlation"}, 0.075),
        *(("connectivity", {"method": name, "surrogates": 19}, 0.07) for name in ("coherence", "mutual_information")),
        *(("connectivity", {"method": name, "surrogates": 19}, 0.07) for name in ("sttc", "directional_sttc")),
        ("connectivity", {"method": "conditional_sttc", "given": "c0", "surrogates": 19}, 0.07),
        ("granger", {}, 0.08),
        ("granger", {"conditional": True}, 0.08),
    ],
    ids=str,
)
def test_different_people_have_no_edges(step, given, most):
    edges = [output(step, probe([*first, *second]), **given) for first, second, _ in two_people(5)]
    p = [between_people(part, 5).p.dropna() for part in edges]
    assert share(p, f"false edges, {step} {given}") <= most
    assert share(p, "at a level of 0.1%", 0.001) <= 0.004


@pytest.mark.parametrize(("step", "most"), [("connectivity", 0.07), ("granger", 0.08)])
def test_a_shared_task_makes_no_edges(step, most):
    edges = [output(step, with_task(probe([*first, *second]), random)) for first, second, random in two_people(5)]
    assert share([between_people(part, 5).p for part in edges], f"false edges under one task, {step}") <= most


@pytest.mark.parametrize(
    ("given", "least"),
    [
        ({"prewhiten": False}, 0.8),
        ({"method": "partial_correlation"}, 0.8),
        ({"method": "coherence", "surrogates": 19}, 0.7),
        ({"method": "mutual_information", "surrogates": 19}, 0.7),
        ({"method": "sttc", "surrogates": 19}, 0.3),
        ({"method": "directional_sttc", "surrogates": 19}, 0.3),
    ],
    ids=str,
)
def test_each_method_finds_strong_coupling(given, least):
    p = []
    for first, second, random in two_people(1):
        first, second = coupled(first, second, 0.8, slow_wave(first.shape, random))
        second = np.roll(second, round(1.5 * RATE), axis=-1) if given.get("method") == "directional_sttc" else second
        p.append(output("connectivity", probe([*first, *second]), **given).query("channel == 'c0'").p)
    assert share(p, f"r = 0.8 found, {given}") >= least


@pytest.mark.parametrize("conditional", [False, True])
def test_granger_finds_who_leads(conditional):
    forward, backward = [], []
    for first, second, _ in two_people(1):
        scale = band_passed(second).std(axis=-1, keepdims=True) / band_passed(first).std(axis=-1, keepdims=True)
        delay = round(4 * RATE)
        follower = second[..., delay:] + 0.7 * scale * first[..., :-delay]
        edges = output("granger", probe([*first[..., delay:], *follower]), conditional=conditional)
        forward.append(edges.query("channel == 'c0'").p)
        backward.append(edges.query("channel == 'c1'").p)
    assert share(forward, "a lead of 4 s found") >= 0.8
    assert share(backward, "found the wrong way round") <= 0.12


def test_edges_of_real_recordings_follow_the_slow_band_and_not_the_pulse():
    to_slow, to_pulse = [], []
    for name in long_enough(HELD_OUT, SECONDS):
        series = stretch(name, 7, SECONDS, np.random.default_rng(0))
        edges = output("connectivity", probe(series), surrogates=0).query("chromophore == 'hbo'").estimate
        pulse = signal.sosfiltfilt(signal.butter(3, [0.7, 1.6], "band", fs=RATE, output="sos"), series[:, 0])
        for band, agreements in ((band_passed(series[:, 0]), to_slow), (pulse, to_pulse)):
            agreements.append(np.corrcoef(edges, np.corrcoef(band)[np.triu_indices(7, 1)])[0, 1])
    print(f"\nedges correlate {np.mean(to_slow):.2f} with slow-band r, and {np.mean(to_pulse):.2f} with pulse-band r")
    assert np.mean(to_slow) > np.mean(to_pulse) + 0.2


def ready_group_test(recordings):
    """The last three steps of the ready analysis."""

    def run(name, data, **more):
        step = {key: value for key, value in READY[name].items() if key != "tests"}
        return output(step.pop("use"), data, **step | more)

    tables = [
        run("edges", recording, surrogates=0).assign(participant=f"p{n}") for n, recording in enumerate(recordings)
    ]
    edge = ["channel", "channel_2", "chromophore"]
    return run("group", run("people", pd.concat(tables, ignore_index=True), by=["participant", *edge]), by=edge)


def under_one_scalp(cortex, short_channels, random, gains=None):
    with_short = [name for name in HELD_OUT if name.startswith("tapping")]
    scalp = stretch(random.choice(with_short), 6, 200, random, short=True).mean(axis=0)
    scalp *= 1.5 / band_passed(scalp).std(axis=-1, keepdims=True)
    long = cortex + (random.uniform(0.7, 1.3, (len(cortex), 1, 1)) if gains is None else gains) * scalp
    return probe(long, scalp + 0.7 * unrelated(HELD_OUT, short_channels, 200, random) if short_channels else ())


@pytest.mark.parametrize("short_channels", [0, 2, 8])
def test_a_shared_scalp_makes_no_group_edge_and_hides_none(short_channels):
    random, false, true = np.random.default_rng(short_channels), [], []
    for study in range(7):
        cortices = [unrelated(HELD_OUT, 6, 200, random) for _ in range(10)]
        for cortex in cortices if study == 0 else ():
            cortex[0], cortex[1] = coupled(cortex[0], cortex[1], 0.48, slow_wave(cortex[0].shape, random))
        group = ready_group_test(under_one_scalp(cortex, short_channels, random) for cortex in cortices)
        (false if study else true).append(group.p if study else group.query("channel_2 == 'c1'").p)
    assert share(false, f"group edges before correction, {short_channels} short channels") <= 0.075
    assert share(true, "the coupled pair") == 1


def test_channels_that_see_more_scalp_in_everyone_seldom_pass_for_an_edge_even_without_short_channels():
    random, groups = np.random.default_rng(0), []
    for _ in range(6):
        gains = random.uniform(0.7, 1.3, (6, 1, 1))
        people = [under_one_scalp(unrelated(HELD_OUT, 6, 200, random), 0, random, gains) for _ in range(10)]
        groups.append(ready_group_test(people))
    share([group.p for group in groups], "the same gains in everyone, before correction")
    assert share([group.p_adjusted for group in groups], "after correction") <= 0.075


@pytest.mark.parametrize(
    ("step", "given"),
    [
        ("granger", {}),
        *(("connectivity", {"method": name}) for name in ("correlation", "coherence", "wavelet_coherence")),
    ],
    ids=str,
)
@pytest.mark.parametrize("marked_as", ["an excluded trial", "a bad span", "one channel's bad span"])
def test_what_is_left_out_changes_nothing(step, given, marked_as):
    first, second, random = next(two_people(1))
    marks = {
        "an excluded trial": {"events": (Event(120, 30, "solo", condition="solo").excluded(),)},
        "a bad span": {"bad_spans": (BadSpan(120, 150, "talking"),)},
        "one channel's bad span": {"bad_spans": (BadSpan(120, 150, "loose", channel="c1"),)},
    }
    clean = replace(probe([*first, *second]), **marks[marked_as])
    spoilt = clean.data.copy()
    spoilt[..., round(121 * RATE) : round(149 * RATE)] += 30 * random.normal(size=round(28 * RATE))
    edges = output(step, clean, **given)
    pd.testing.assert_frame_equal(output(step, clean.with_data(spoilt), **given), edges, rtol=1e-4)
    assert edges.estimate.notna().all() and (edges.n < output(step, probe([*first, *second]), **given).n).all()


def test_a_channel_with_long_bad_spans_of_its_own_goes_and_so_does_a_recording_with_too_little_left():
    first, second, _ = next(two_people(2))
    recording = probe([*first, *second])
    outcome = call("connectivity", replace(recording, bad_spans=(BadSpan(0, 200, "loose", channel="c1"),)))
    assert [exclusion.keys for exclusion in outcome.exclusions] == [{"channel": "c1"}]
    assert set(outcome.outputs["edges"].n) == set(output("connectivity", recording).n)
    for step in ("connectivity", "granger"):
        for stop_s in (250, 300):
            (exclusion,) = call(step, replace(recording, bad_spans=(BadSpan(0, stop_s, "asleep"),))).exclusions
            assert "s of usable signal" in exclusion.reason
