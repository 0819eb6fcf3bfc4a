"""The site in headless Chromium, or in KR_TEST_BROWSER. No test may meet a console error or a request to anywhere else."""

import hashlib
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import need

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    name = os.environ.get("KR_TEST_BROWSER", "chromium")
    need(program := shutil.which(name), name)
    with sync_playwright() as playwright:
        if name.startswith("firefox"):  # the channel drives an unpatched Firefox, over WebDriver BiDi
            downloads = {
                "browser.download.folderList": 2,
                "browser.download.dir": str(tmp_path_factory.mktemp("saved")),
            }
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=program, firefox_user_prefs=downloads
            )
        else:
            yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, site):
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def outside(route):
        faults.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(f"{site.url}/"), outside)
    page.goto(site.url)
    yield page
    page.close()
    assert not [fault for fault in faults if "400 (Bad Request)" not in str(fault)]  # which an invalid query gets


def test_from_the_front_page_to_a_result_its_lineage_and_a_query(page, site, analysed, simulated):
    page.get_by_role("row").filter(has_text="current").get_by_role("link", name="test").click()
    page.wait_for_load_state()
    widths = page.locator("figure img").evaluate_all(
        "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))"
    )
    assert widths and all(widths)
    page.get_by_role("link", name="group.tests 8 rows").click()
    for column, value in (("region", "left_motor"), ("condition", "right"), ("chromophore", "hbo")):
        page.select_option(f"[name='is.{column}']", value)
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    row = analysed.results("group").set_index(["region", "condition", "chromophore"]).loc["left_motor", "right", "hbo"]
    assert download.value.suggested_filename.endswith("region-left_motor_condition-right_chromophore-hbo.csv")
    assert repr(float(row.estimate)) in site(download.value.url.removeprefix(site.url)).text
    page.locator("tbody a").first.click()
    expect(page.locator("main")).to_contain_text(
        hashlib.sha256((simulated.parent / "p1/a.snirf").read_bytes()).hexdigest()
    )
    expect(page.locator(".verdict")).to_have_text("supported")
    page.get_by_role("link", name="Query this result").click()
    expect(page.locator("#answer tr").filter(has_text="kr:estimate")).to_contain_text(f"{row.estimate:.3f}")


def test_the_editor_highlights_completes_and_runs(page):
    page.get_by_role("link", name="Query").click()
    editor = page.get_by_label("SPARQL query")
    editor.fill("")
    page.keyboard.type("sel")
    page.keyboard.press("Tab")
    page.keyboard.type(" ?result ?p { ?res")
    page.keyboard.press("Tab")
    page.keyboard.type(" kr:adjustedP")
    expect(page.get_by_role("option", name="kr:adjustedPValue")).to_contain_text("corrected")
    page.keyboard.press("Enter")
    page.keyboard.type(" ?p } # <b>")
    expect(editor).to_have_value("SELECT ?result ?p { ?result kr:adjustedPValue ?p } # <b>")
    for kind, text in (("keyword", "SELECT"), ("term", "kr:adjustedPValue"), ("comment", "# <b>")):
        expect(page.locator(f".editor .{kind}")).to_have_text(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#answer tbody tr")).to_have_count(8)
    page.locator("#answer td.n a").first.click()
    expect(page.locator("h1")).to_have_text("Where this result came from")


def test_the_editor_keeps_a_variable_a_draft_and_marks_a_fault(page):
    page.get_by_role("link", name="Query").click()
    editor, draft = page.get_by_label("SPARQL query"), "SELECT ?region { ?x kr:region ?r\n?x ?p ?o }"
    editor.fill("SELECT ?region { ?x kr:region ")
    page.keyboard.type("?r")
    expect(page.get_by_role("option", name="?region")).to_be_visible()
    page.keyboard.press("Enter")
    page.keyboard.type("?x ?p ?o }")
    expect(editor).to_have_value(draft)
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator("h1")).to_have_text("Runs")
    page.evaluate("history.back()")
    expect(editor).to_have_value(draft)
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_contain_text("line 2")
    expect(page.locator(".line.faulty")).to_have_text("?x ?p ?o }")
    expect(page.locator(".editor mark")).to_have_text("?x")


def test_a_table_after_back_by_keyboard_and_on_a_phone(page, site, analysed):
    page.goto(f"{site.url}/results/{analysed.get_run().id}/betas?is.participant=p1")
    menu, first_row = page.locator("[name='is.participant']"), page.locator("tbody tr").first
    menu.select_option("p2")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("main")).to_contain_text("participant = p2")
    page.evaluate("history.back()")
    expect(page.locator("main")).to_contain_text("participant = p1")
    expect(menu).to_have_value("p1")
    page.get_by_role("link", name="Clear").click()
    expect(page.locator("tbody tr")).to_have_count(100)
    page.get_by_role("link", name="Download CSV").focus()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Next").first).to_be_focused()
    page.set_viewport_size({"width": 500, "height": 700})
    first_row.locator("td").last.scroll_into_view_if_needed()
    assert page.locator(".table").evaluate("table => table.scrollLeft") > 100
    expect(first_row.locator(".keys")).to_be_in_viewport(ratio=0.9)


def test_a_saved_question_and_a_search(page):
    page.get_by_role("link", name="Query").click()
    page.get_by_role("link", name="significant-effects").click()
    expect(page.locator("#answer")).to_contain_text("left_motor")
    page.get_by_label("alpha").fill("1e-300")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#answer")).to_contain_text("0 rows")
    page.get_by_role("searchbox").fill("band-pass")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="band-pass filter").click()
    expect(page.locator("table")).to_contain_text("low_hz")
