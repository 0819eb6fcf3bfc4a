"""The report as its reader gets it."""

import json
import re
import shutil
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from kr import Project, Refusal
from kr.display import summary_html
from kr.report.output import Drawable
from kr.report.templating import environment
from tests.interpretation.checks import check_example
from tests.support import analysis, kr, need

ODD = "<img src=x onerror=alert(1)> $\\frac$ & {{7*7}}"


def images(page):
    return [b64decode(each).decode() for each in re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)]


def test_an_imported_run_gives_the_same_report_with_no_raw_file_or_cache(analysed, project):
    project.import_(analysed.export("run.trig"))
    assert kr("report", "out/sent.html").returncode == 0
    page = Path("out/sent.html").read_text(encoding="utf-8")
    assert page == analysed.view().html()
    assert len(images(page)) == len(analysed.figures()) >= 10
    assert re.findall("<h2>(.*)</h2>", page)[:2] == ["Main result", "Hypotheses"] and ">Supported<" in page
    assert "HbR goes the opposite way" in page and "Delpy et al. 1988" in page
    assert "The 40 of 192 rows that have the smallest p" in page and "mean 41.2, SD 14.6, range 23–61" in page


def test_real_tapping_data_get_true_methods_and_a_main_result_though_nothing_survives_correction(tapping):
    run = tapping.get_run()
    check_example(run)
    assert "none was significant" in str(run.view().headline[-1])


def test_a_table_that_is_cut_short_keeps_its_strongest_rows(analysed):
    output = next(stage for stage in analysed.get_run().primary if stage.name == "channels").main
    table = Drawable(output).table(limit=3)
    assert [row[table.columns.index("p")] for row in table.rows] == sorted(analysed.results("channels").p)[:3]


def test_a_number_links_to_its_own_result_where_there_is_a_site(analysed):
    pages = environment(link=lambda iri: f"/why?r={iri}", source=lambda figure: figure.name)
    page = pages.get_template("run.html").render(view=analysed.view())
    for row in analysed.results("group", iris=True).itertuples():
        assert f'<a href="/why?r={row.result}">{row.estimate:#.3g}</a>'.replace(">-", ">−") in page


@pytest.fixture
def odd(project):
    """Markup, mathtext and template code wherever a user can type."""
    rows = {"participant": [f"p{n}" for n in range(8)], "site": [ODD, "_b"] * 4, ODD: [1, 2, 4, 3, 7, 5, 2, 9]}
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    study = {"study": "odd", "title": ODD, "goal": ODD, "tables": {"t": "t.csv"}}
    study["hypotheses"] = {"h": {"claim": ODD, "where": {"site": ODD}, "expect": "positive"}}
    Path("study.yaml").write_text(json.dumps(study))
    test = {"use": "one_sample_t", "from": "study.t", "value": ODD, "by": "site", "alternative": "greater"}
    project.run(analysis({"mean": test | {"tests": "all"}}), "study.yaml")
    return project


def test_users_text_stays_text_in_a_browser_that_asks_for_nothing_else(odd):
    sync_api = pytest.importorskip("playwright.sync_api")
    need(shutil.which("chromium"), "Chromium")
    address, asked, errors = odd.report().resolve().as_uri(), [], []
    with sync_api.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(address)
        assert page.inner_text("h1") == ODD and ODD in page.inner_text(".hypothesis") and ODD in page.inner_text("td")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert [each for each in asked if not each.startswith("data:")] == [address] and not errors


def test_users_text_stays_text_in_figures_and_notebooks(odd):
    texts = set(ElementTree.fromstring(odd.figure("mean").svg()).itertext())
    assert "_b" in texts and any("<img src=x" in each and "$\\frac$" in each for each in texts)
    assert odd.figure("mean").png(dpi=30).startswith(b"\x89PNG")
    assert "<img" not in odd.view()._repr_html_() + summary_html(ODD, [ODD], [[ODD]], [ODD])


def test_a_reader_is_told_of_waivers_and_of_runs_that_no_longer_stand(project, simulated):
    step = {"use": "one_sample_t", "from": "study.repeated", "value": "score"}
    plan = analysis({"mean": step | {"waive": {"repeated_rows": "Only a sketch."}}})
    first, _ = project.run(plan, simulated), project.run(plan, simulated)
    page = project.view(first).html()
    assert "Waived: Only a sketch." in page and "A later run" in page and not project.view().notices
    project.forget("c1")
    assert "This run is outdated" in project.view().html()


def test_a_report_never_overwrites_another_sort_of_file(analysed):
    Path("study.yaml").write_text("mine")
    with pytest.raises(Refusal, match=r"\.html"):
        analysed.report("study.yaml")
    with pytest.raises(Refusal, match="no run yet"):
        Project("empty").report("r.html")
    Path("report.html").write_text("mine")
    with pytest.raises(Refusal, match="overwrite"):
        Project("empty").demo(".")
    assert Path("study.yaml").read_text() == Path("report.html").read_text() == "mine" and not Path("r.html").exists()
