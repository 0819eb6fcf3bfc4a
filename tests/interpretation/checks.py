"""Checks the numbers of a run's prose and report against its store."""

import re
from html import unescape

import pytest

from kr.interpretation.explanation import of_run
from kr.interpretation.headline import headline
from kr.interpretation.methods import methods
from kr.interpretation.references import library
from kr.interpretation.short_methods import short_methods
from kr.ontology.catalogue import catalogue
from kr.report.templating import environment
from kr.runs.tables import exclusion_table
from kr.store.commit import parse
from kr.terms import IRI, KR
from kr.values.selection import bounds
from tests.interpretation.report_checks import check_captions, check_design, check_exclusions


def agrees(text, value):
    if isinstance(value, bool) or not isinstance(value, int | float):
        return isinstance(value, IRI) or set(re.findall(r"\d+", text)) <= set(re.findall(r"\d+", str(value)))
    if text.endswith("%"):
        return float(text[:-1]) == pytest.approx(100 * value, abs=0.5)
    return float(text.replace("∞", "inf")) == pytest.approx(value, rel=5e-3, abs=0)


def check_numbers(run):
    """Each digit of the prose belongs to a name or to a fact that the store holds. Gives the number of facts."""
    record = run.record
    graphs = [parse(b"".join(map(record.quads, record.commit.graphs))), catalogue().graph, library()]
    paragraphs = [paragraph for said in of_run(run) for paragraph in said.traced()["paragraphs"]]
    paragraphs += methods(run).traced()["paragraphs"] + short_methods(run).traced()["paragraphs"]
    paragraphs += [text.traced() for text in headline(run)]
    clauses = [clause for rule in run.declared.get("exclude", ()) for clause in rule["where"].values()]
    ranges = [
        f"{side} {bound:g}" for clause in clauses if isinstance(clause, dict) for side, bound in bounds(clause).items()
    ]
    checked = 0
    for paragraph in paragraphs:
        text, left = paragraph["text"], list(paragraph["text"])
        for start, end in paragraph["names"]:
            name = "" if text[start:end] in ranges else text[start:end]
            assert not re.search(r"\d\.\d|^-?\d\d+$", name), f"{name} passed off as a name in: {text}"
            left[start:end] = " " * (end - start)
        for fact in paragraph["facts"]:
            assert text[fact["start"] : fact["end"]] == fact["text"]
            left[fact["start"] : fact["end"]] = " " * len(fact["text"])
            stored = [each for graph in graphs for each in graph.all(fact["iri"], fact["property"])]
            how = fact.get("derived", "")
            if how == "count":
                assert int(fact["text"]) == len(set(fact["members"]))
                assert all(each in graphs[0].facts for each in fact["members"])
            elif how.startswith("1 - "):
                assert agrees(fact["text"], 1 - stored[0] * (2 if "2" in how else 1))
            elif how.startswith("where the result's comparison holds"):
                held = [node for comparison in stored for node in graphs[0].all(comparison, KR.hasHeldPredictor)]
                assert fact["value"] in [graphs[0].one(node, KR.heldAt) for node in held]
                assert agrees(fact["text"], fact["value"])
            elif how:
                assert fact["value"] in record.table(fact["iri"], catalogue())[fact["property"].rpartition("#")[2]]
            else:
                value = float(fact["value"]) if "∞" in fact["text"] else fact["value"]
                assert value in stored and agrees(fact["text"], value), fact
            checked += 1
        assert not re.search("[0-9]", "".join(left)), text
    return checked


def _check_counts(run, text, page):
    """Against the study's files and the table of exclusions, from which the prose does not count."""
    recordings = run.described.recordings
    assert f"describes {len({entry.keys['participant'] for entry in recordings})} participants" in text
    assert f"were {len(recordings)} fNIRS recordings" in text
    exclusions = exclusion_table(run).frame()
    assert ("Nothing was excluded" in text) == exclusions.empty
    for sort, count in {} if exclusions.empty else exclusions.excluded.value_counts().items():
        assert re.search(rf"Left out: [^<]*\b{count} {sort}", page)
        if sort in ("channel", "trial"):
            assert sum(map(int, re.findall(rf"(\d+) {sort}", text.partition("In all,")[2]))) == count


def _check_main_result(run, page):
    opening = re.search(r'<section id="main-result">(.*?)</section>', page, re.S)
    assert opening.start() == page.index("<section")
    for verdict in run.verdicts:
        assert f"Hypothesis {verdict['hypothesis']}: {verdict['verdict']}" in opening[1]
    samples = {evidence.result.cells["n"] for evidence in run.evidence}
    assert {int(count) for count in re.findall(r"only (\d+)", opening[1])} <= samples
    for step, total, found in re.findall(r"Step (\w+) .*?Of (\d+) tests, (\w+) w", opening[1]):
        p = run.results(step).p_adjusted.dropna()
        assert (int(total), int({"none": 0, "all": total}.get(found, found))) == (len(p), (p <= 0.05).sum())


def _check_tables(run, page):
    """Each number in a table of results is in the stored row to which it links."""
    rows = {}
    for output in (output for stage in run.primary for output in stage.outputs.values() if output.has_results):
        assert (
            not output.row_count
            or output.stage.is_source
            or f"({output.row_count:,} row" in page
            or output.is_a(KR.QualityTable)
        )
        rows |= {str(result.iri): result for result in output.results()}
    cells = re.findall(r'<a href="result:([^"]+)">([^<]+)</a>', page)
    for iri, shown in cells:
        stored = [cell for cell in rows[iri].cells.values() if isinstance(cell, int | float)]
        assert any(agrees(shown.replace("−", "-"), cell) for cell in stored), (iri, shown)
    assert cells


def check_example(run):
    """The methods and the report of an example study. No figure is drawn."""
    pages = environment(link=lambda iri: f"result:{iri}", source=lambda figure: figure.name)
    page, text = unescape(pages.get_template("run.html").render(view=run.view())), run.methods()
    assert check_numbers(run) > 50
    _check_counts(run, text, page)
    _check_main_result(run, page)
    _check_tables(run, page)
    check_design(run, page)
    check_exclusions(run, page)
    check_captions(run)
    titles = [figure.title for figure in run.figures().values()]
    assert len(set(titles)) == len(titles)
    commands = re.findall(r"<code>(kr (?:results|exclusions|export|methods|reproduce)[^<]*)", page)
    assert commands and all(run.id in command for command in commands)
    assert run.analysis != "activation" or len(text.split()) < 400
