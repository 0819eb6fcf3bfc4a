"""The signal viewer, and the marks that it writes: by plain requests, and in Chromium."""

import json
import shutil
from dataclasses import replace
from urllib.parse import urlencode

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from kr import Project, Refusal
from kr.readers.snirf_writer import write_snirf
from kr.simulation.physiology import Scenario, simulate
from kr.values.recording import BadSpan
from kr.values.traces import extremes, spectrum, stretches
from tests.server.client import Client
from tests.server.test_browser import browser  # noqa: F401 (a fixture)
from tests.support import analysis

SCENARIO = Scenario(effects={"1": 0.8}, long_channels=3, duration_s=240, sampling_rate=5)
RECORDING = simulate(SCENARIO, 0)
STEPS = {
    "density": {"use": "optical_density"},
    "coupled": {"use": "scalp_coupling", "threshold": 0.5},
    "hb": {"use": "beer_lambert"},
    "cut": {"use": "crop", "start_s": 4},
    "betas": {"use": "glm", "noise": "ols", "drift": "polynomial", "hbt": True},
    "free": {"use": "glm", "from": "cut", "noise": "ols", "drift": "polynomial", "hrf": "fir"},
}
SPAN = {"action": "exclude", "onset": 10, "duration": 5, "reason": "<b>cough</b>"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Bob's second channel has no pulse."""
    folder = tmp_path_factory.mktemp("viewed")
    write_snirf(RECORDING, folder / "data/ann.snirf", "ann")
    loose = simulate(SCENARIO, 1)
    loose.data[1] = 1 + 0.01 * np.random.default_rng(0).standard_normal(loose.data[1].shape)
    write_snirf(loose, folder / "data/bob.snirf", "bob")
    (folder / "study.yaml").write_text('study: s\nrecordings: "data/{participant}.snirf"\nmarks: marks.tsv\n')
    (folder / "marks.tsv").touch()
    return folder


@pytest.fixture(scope="module")
def run(study):
    return Project(study / "store").run(analysis(STEPS, folder=study), study, jobs=1)


@pytest.fixture(scope="module")
def site(study, run):
    with Project(study / "store").serve(port=0, edit=True) as server:
        yield Client(server.url)


@pytest.fixture
def marks(study):
    yield study / "marks.tsv"
    (study / "marks.tsv").write_text("")


def traces(site, **asked):
    reply = site("/signals/traces", {"recording": "ann", "points": 4000} | asked)
    assert reply.status == 200, reply.text
    about = json.loads(reply.headers["Kr-Traces"])
    return about, np.frombuffer(reply.content, "<f4").reshape(len(about["channels"]), 2, about["points"], 2)


def post(site, change, **headers):
    secret = site("/signals/view", {"recording": "ann"}).text.split('data-secret="')[1].partition('"')[0]
    headers = {name: value for name, value in ({"Origin": site.url, "Kr_Secret": secret} | headers).items() if value}
    return site("/signals/marks", {"recording": "ann"}, body=json.dumps(change), **headers)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(0, 230), st.floats(0.1, 300), st.integers(1, 400))
def test_thinning_keeps_every_extreme_in_no_more_points_than_were_asked_for(start_s, length_s, most):
    starts, series = stretches(RECORDING, start_s, start_s + length_s, most), RECORDING.series[0]
    parts = [series[first : min(first + starts.step, starts.stop)] for first in starts]
    assert extremes(series, starts).tolist() == [[min(part), max(part)] for part in parts]
    assert len(starts) <= most + 1 and starts.start <= start_s * 5 and starts.stop > min((start_s + length_s) * 5, 1199)


def test_the_spectrum_has_a_sines_frequency_and_variance_even_with_a_gap():
    series = np.tile(7 + 3 * np.sin(2 * np.pi * 1.1 * np.arange(1200) / 5), (2, 1))
    series[1, 500] = np.nan
    frequencies, power = spectrum(series, 5, 10_000)
    np.testing.assert_allclose(frequencies[power.argmax(axis=1)], 1.1)
    np.testing.assert_allclose(power[0].sum() * 5 / 300, 3**2 / 2)
    np.testing.assert_allclose(power[1].sum(), power[0].sum(), rtol=0.01)


def test_a_plot_has_the_channels_samples_and_the_bad_spans():
    figure = replace(RECORDING, bad_spans=(BadSpan(5, 9, "cough"),)).plot("S2_D2", 0, 20)
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["S2_D2"]
    assert np.corrcoef(axes.lines[0].get_ydata()[::2], RECORDING.data[1, 0, :101])[0, 1] == pytest.approx(-1)
    assert [text.get_text() for text in figure.legends[0].texts][2:] == ["1", "bad span"]
    with pytest.raises(Refusal, match="Did you mean"):
        RECORDING.plot(["S2D2"])


def test_traces_are_the_files_and_the_steps_samples_on_the_files_clock(site, run):
    np.testing.assert_allclose(traces(site, channel="S2_D2")[1][0, ..., 0], RECORDING.data[1], rtol=1e-6)
    about, cropped = traces(site, run=run.id, layer="cut")
    assert about["first"] == 4
    np.testing.assert_allclose(cropped[..., 0], run.signal("hb", participant="ann").data[..., 20:], rtol=1e-6)
    assert traces(site, points=100, channel="S2_D2")[1].shape == (1, 2, 100, 2)
    assert traces(site, run=run.id, layer="cut", to=2)[1].size == 0


@pytest.mark.parametrize("step", ["betas", "free"])
def test_the_drawn_model_is_the_least_squares_fit(site, run, step):
    """What such a fit leaves is orthogonal to each of its parts, and to nothing that was scaled or shifted wrongly."""
    data, model, response = (
        traces(site, run=run.id, layer=layer)[1][0, 0, :, 0].astype(float)
        for layer in ("cut", f"{step}:model", f"{step}:response")
    )
    assert abs(np.corrcoef(data - model, response)[0, 1]) < 1e-4 and np.std(data - model) < np.std(data)


def test_the_worst_recording_comes_first_with_its_reason_before_and_after_a_run(site, run):
    for asked in ({}, {"run": run.id}):
        links = site("/signals", asked | {"order": "worst"}).links
        assert [link[-3:] for link in links if "recording=" in link] == ["bob", "ann"]
    outline = json.loads(site("/signals/outline", {"run": run.id, "recording": "bob"}).text)
    (reason,) = next(channel["excluded"] for channel in outline["channels"] if channel["name"] == "S2_D2")
    assert "coupling is too low" in reason and "limit 0.5" in reason


def test_the_studys_the_recordings_and_the_runs_page_lead_to_the_viewer(site, run):
    for iri in (run.study_iri, run.study_iri.child("recording", "ann"), run.iri):
        page = site("/id/" + iri.partition("/id/")[2], Accept="text/html")
        (link,) = (link for link in page.links if link.startswith("/signals"))
        assert site(link).status == 200


def test_absent_raw_files_are_named_and_a_site_without_edit_writes_nothing(study, run, tmp_path, marks):
    shutil.copytree(study, tmp_path / "copy", ignore=shutil.ignore_patterns("*.snirf", "cache"))
    with Project(tmp_path / "copy/store").serve(port=0) as server:
        site = Client(server.url)
        outline = json.loads(site("/signals/outline", {"run": run.id, "recording": "ann"}).text)
        assert not outline["channels"] and "missing" in outline["notices"][0] and "ann.snirf" in outline["notices"][0]
        assert post(site, SPAN).status == 403
    assert not (tmp_path / "copy/marks.tsv").read_text()
    with pytest.raises(Refusal, match="will not edit there"):  # before it listens
        Project(study / "store").serve(port=0, host="not-loopback.invalid", token="x" * 20, edit=True)


@pytest.mark.parametrize(
    "forged",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": None},
        {"Kr_Secret": None},
        {"Kr_Secret": "a guess"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
    ],
)
def test_a_forged_request_writes_nothing(site, marks, forged):
    assert post(site, SPAN, **forged).status in (400, 403) and not marks.read_text()
    assert post(site, SPAN).status == 200 and "cough" in marks.read_text()


def test_a_table_keeps_its_own_columns_and_undo_never_loses_an_edit_by_hand(site, marks):
    by_hand = "participant\taction\tchannel\trater\r\nbob\texclude\tS1_D1\t007\r\n"
    marks.write_bytes(by_hand.encode())
    assert post(site, SPAN | {"onset": 900}).status == 400 and marks.read_bytes() == by_hand.encode()
    assert post(site, SPAN).status == 200
    assert marks.read_text().splitlines()[1].startswith("bob\texclude\tS1_D1\t007")
    assert post(site, {"undo": True}).status == 200 and marks.read_bytes() == by_hand.encode()
    post(site, SPAN)
    marks.write_text(edited := marks.read_text().replace("S1_D1", "S3_D3"))
    assert "changed elsewhere" in post(site, {"undo": True}).text and marks.read_text() == edited


def test_a_reason_stays_text_in_a_spreadsheet_and_comes_back_as_it_was_typed(site, marks):
    reasons = ["=1+1", "- moved", "+5 µM", "'=quoted", "cut\0off\ud800"]
    for onset, reason in enumerate(reasons):
        reply = post(site, SPAN | {"onset": 10 * onset, "reason": reason})
    shown = [mark["said"] for mark in json.loads(reply.text)["marks"]]
    for said, reason in zip(shown, [*reasons[:-1], "cut off"], strict=True):
        assert reason in said and f"'{reason}" not in said
    header, *lines = marks.read_text("utf-8").splitlines()
    assert header.startswith("\ufeff")
    assert [line.split("\t")[-1] for line in lines] == ["'=1+1", "'- moved", "'+5 µM", "''=quoted", "cut off"]


def test_marking_in_a_browser_changes_the_estimate_and_shows_in_the_lineage(browser, site, study, run, marks):  # noqa: F811
    page, faults = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
    page.goto(f"{site.url}/signals/view?{urlencode({'run': run.id, 'recording': 'bob', 'order': 'worst'})}")
    page.wait_for_selector("#traces[aria-busy=false]")
    page.keyboard.press("n")
    expect(page.locator("h1")).to_have_text("ann")
    page.wait_for_selector("#traces[aria-busy=false]")

    def mark(tool, reason, from_s, to_s, count):
        page.select_option("#tool", tool)
        page.fill("#reason", reason)
        box = page.locator("#traces").bounding_box()
        start, stop = (box["x"] + 70 + (box["width"] - 144) * time / 239.8 for time in (from_s, to_s))
        page.mouse.move(start, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(stop, box["y"] + box["height"] / 2)
        page.mouse.up()
        expect(page.locator("#marks button")).to_have_count(count)

    mark("span", "a <b>sneeze</b>", 100, 130, 1)
    mark("channel", "loose optode", 50, 50, 2)
    onset_s = RECORDING.events[0].onset_s
    mark("move", "late", onset_s, onset_s + 5, 3)
    assert float(marks.read_text().split()[-2]) == pytest.approx(onset_s + 5, abs=0.5)
    page.click("#undo")
    expect(page.locator("#marks button")).to_have_count(2)
    expect(page.locator("#left-out")).to_contain_text("a <b>sneeze</b>")
    span, channel = (line.split("\t") for line in marks.read_text().splitlines()[1:])
    assert list(map(float, span[3:5])) == pytest.approx([100, 30], abs=0.5) and channel[2] == "S2_D2"

    again = Project(study / "store").run(analysis(STEPS, folder=study), study, jobs=1)
    before, after = (done.results("betas", iris=True).query("participant == 'ann'") for done in (run, again))
    assert abs(after.estimate.iloc[0] - before.estimate.iloc[0]) > 1e-3 and "S2_D2" not in set(after.channel)
    page.goto(f"{site.url}/id/{after.result.iloc[0].partition('/id/')[2]}")
    expect(page.locator(".cells")).to_contain_text("S1_D1")
    expect(page.locator("main")).to_contain_text("exclude channel S2_D2: loose optode")
    expect(page.locator("main")).to_contain_text(" s: a <b>sneeze</b>")
    assert not faults

    # Another site, on a loopback port of the test's own, posts a form.
    written = marks.read_text()
    with Project(study / "store").serve(port=0) as other:
        form = f"""<form method=post enctype=text/plain action="{site.url}/signals/marks?recording=ann">
            <input name='{{"action": "exclude", "channel": "S1_D1", "reason": "' value='"}}'><button>Go</button></form>"""
        page.route(f"{other.url}/lure", lambda route: route.fulfill(body=form, content_type="text/html"))
        page.goto(f"{other.url}/lure")
        with page.expect_response(lambda response: "/signals/marks" in response.url) as answer:
            page.click("button")
    assert answer.value.status == 403 and marks.read_text() == written
    page.close()
