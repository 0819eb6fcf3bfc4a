"""The pages for people who know no RDF, and the editor's help."""

import json
import re
from html import unescape

import pyoxigraph as ox
import pytest
from typer.testing import CliRunner

from kr import Project
from kr.cli.app import app
from kr.query.sparql import evaluate
from kr.query.syntax import InvalidQuery
from kr.runs.qualifiers import Qualifiers
from kr.server.addresses import address
from tests.server.client import Client
from tests.server.conftest import STEPS
from tests.support import analysis, variant

EXCLUDE = """device: NIRScout
exclude:
  - {where: {participant: [p5]}, reason: Asleep}
  - {where: {participant: p6, channel: S2_D2}, reason: Loose optode}
"""


def words(reply):
    assert reply.status == 200, reply.text
    return " ".join(unescape(re.sub("<[^>]*>", " ", reply.text)).split())


@pytest.fixture(scope="module")
def pair(simulated, tmp_path_factory):
    """Two runs whose ppf is 6 and 3, so that the second's estimates are twice the first's. p5 is excluded."""
    folder = tmp_path_factory.mktemp("pair")
    project = Project(folder / "store")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        study = variant(simulated, extra=EXCLUDE)
        plans = (analysis(STEPS | {"hb": {"use": "beer_lambert", "ppf": ppf}}) for ppf in (6, 3))
        runs = [project.run(plan, **study, jobs=1) for plan in plans]
    with project.serve(port=0) as server:
        yield project, runs, Client(server.url)


def test_a_study_is_shown_in_words_with_its_triples_a_click_away(pair):
    _, (run, _), site = pair
    page = site(address(run.study_iri))
    for said in (
        "control (3), patient (3)",
        "range 23–61",
        "NIRScout",
        "5 Hz",
        "participant p5 Asleep",
        "Probe layout",
    ):
        assert said in words(page)
    assert "?triples" in page.links and "<svg" in site(address(run.study_iri), {"figure": "probe"}).text
    for path in (f"{address(run.study_iri)}?triples", address(run.study_iri.child("participant", "p5"))):
        assert not re.search(r"_exclude|_where|\d\.\d*0{8}\d", words(site(path)))


def test_two_runs_side_by_side(pair):
    project, (first, second), site = pair
    said = words(site("/compare"))
    assert re.search(r"hb\.ppf 6(\.0)? → 3", said) and "8 of 8 rows differ" in said
    rows = site("/compare", {"a": first.id, "b": second.id, "table": "group", "download": "csv"}).rows
    assert [float(row["estimate_A"]) for row in rows] == list(first.results("group").estimate)
    assert [float(row["difference"]) for row in rows] == pytest.approx(list(first.results("group").estimate), rel=1e-5)
    betas = project.diff(first.id, second.id, table="betas")
    assert list(betas.estimate_B) == pytest.approx(list(2 * betas.estimate_A), rel=1e-5, nan_ok=True)
    printed = CliRunner().invoke(app, ["diff", first.id, second.id, "--store", str(project.store.root)]).output
    assert "group: 8 of 8 rows differ" in printed and f"{second.results('group').estimate[0]:.4g}" in printed


def test_a_lineage_names_who_and_what_was_left_out_of_that_result(pair):
    _, (_, run), site = pair
    said = words(site(f"/id/run/{run.id}/rows/group/tests/0"))
    assert re.search(r"p5\S*: Asleep", said) and re.search(r"channel S2_D2 of p6/a: Loose optode", said)
    assert "excluded" not in set(run.why("people/0").kind)  # p1's


def test_a_verdict_carries_its_qualifiers_everywhere(site, analysed):
    run = analysed.get_run()
    qualified = "(exploratory; supported in 2 of 2 universes; a sample of only 6)"
    lineage = address(run.verdicts[0]["result"])
    for path in ("/", "/hypotheses", address(run.study_iri), address(run.iri), lineage, "/compare"):
        assert f"supported {qualified}" in words(site(path)).replace("Supported", "supported"), path
    assert f"supported {qualified}" in set(run.why("rise").detail)
    assert str(Qualifiers(True, "confirmatory", n=4, participants=30)) == "outdated; confirmatory; a sample of only 4"
    assert str(Qualifiers(n=200, participants=3)) == "only 3 participants" and not str(
        Qualifiers(n=20, participants=20)
    )


def test_search_knows_the_fields_words_and_any_runs_id(site, analysed):
    replaced = analysed.runs().run[0]
    expected = {"hemoglobin": "Haemoglobin", "artifact": "MotionCorrection", "ROI": "Region", "dpf": "BeerLambert"}
    expected |= {"SCI": "ScalpCoupling", "HRF": "GLM", "FDR": "adjustedPValue", "bandpass": "BandPass"}
    for asked, name in (expected | {replaced: replaced, replaced[-9:]: replaced}).items():
        hits = [link for link in site("/search", {"q": asked}).links if link.startswith(("/id/", "/term/"))]
        assert name in [hit.rpartition("/")[2] for hit in hits[:3]], asked


def test_a_download_is_named_for_its_filter_and_excel_reads_its_units(site, analysed):
    path, asked = f"/results/{analysed.get_run().id}/group", {"is.chromophore": "hbo", "download": "csv"}
    reply = site(path, asked | {"max.p_adjusted": "0,05", "is.universe": "hb.ppf=5", "universes": ""})
    assert 'small_test_group_chromophore-hbo_p_adjusted-max-0.05.csv"' in reply.headers["content-disposition"]
    assert reply.content.startswith(b"\xef\xbb\xbf") and reply.rows[0]["unit"] == "µM"
    assert reply.rows == site(path, asked | {"max.p_adjusted": "0.05"}).rows


@pytest.mark.parametrize(
    ("marked", "advice"),
    [
        ("SELECT ?r {\n ?r kr:step ?s\n «?r» kr:estimate ?e }", "line 3, at `?r`. A `.` or `;`"),
        ("SELECT ?r «{» ?r kr:step ?s # }", "never closed"),
        ("«SELEC» ?r { ?r ?p ?o }", "no keyword"),
        ("SELECT ?r { ?r «rdsf:label» ?s }", "prefix rdsf: is not declared"),
        ('SELECT ?r { ?r kr:step «"»group .\n ?a ?b ?c }', "no closing quote"),
        ('SELECT ?r { ?r kr:unit """µ\nM""" ; kr:step «group» }', "line 2"),
        ("SELECT ?r { ?r kr:n ?p FILTER (?p<=0«,»05) }\nLIMIT 3", "0.05"),
        ("SELECT ?r { ?r kr:n ?p FILTER «?p» < 3 }\nLIMIT 3", "round brackets"),
        ("«SELECT» ?r (COUNT(*) AS ?n) { ?r kr:n ?p }", "GROUP BY"),
    ],
)
def test_a_syntax_error_is_placed(marked, advice):
    with pytest.raises(InvalidQuery, match=re.escape(advice)) as caught:
        evaluate(ox.Store(), re.sub("[«»]", "", marked))
    assert (caught.value.start, caught.value.end) == (marked.index("«"), marked.index("»") - 1)


def test_the_editor_marks_faults_in_the_text_as_typed(site):
    def marked(query, **more):
        page = site("/query", {"query": query} | more).text
        return [query[start:end] for start, end in json.loads(re.search('data-faults="(.*?)"', page)[1])], page

    terms, page = marked("SELECT * { ?r kr:estimate ?x OPTIONAL { ?r kr:adjustedPvalue ?p } ?s kr:group ?t } # kr:no")
    assert terms == ["kr:adjustedPvalue"] and "adjustedPValue" in page
    assert marked("# @param n number N.\nSELECT * { ?r kr:n ?n ?oops ?p ?o }", **{"$n": "6"})[0] == ["?oops"]


def test_a_parameter_takes_what_the_site_shows(site, analysed):
    run = analysed.get_run()

    def rows(question, **bind):
        return site("/query", {"question": question, "download": 1} | {f"${k}": v for k, v in bind.items()}).rows

    assert [row["study"] for row in rows("studies", study=site.url + address(run.study_iri))] == ["small"]
    assert len(rows("recordings", participant="participant/p1")) == 2
    traced = rows("what-produced", result=f"{run.iri}/rows/group/tests/0")
    for name in ("group/0", f"{run.id}/rows/group/tests/0", f"{site.url}/id/run/{run.id}/rows/group/tests/0"):
        assert rows("what-produced", result=name) == traced != []
