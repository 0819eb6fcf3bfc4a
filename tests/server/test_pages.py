"""What the pages say, held against `kr.Project` and the raw files."""

import hashlib
import json
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from xml.etree import ElementTree

import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from kr.errors import StepFailure
from kr.server.addresses import address, iri_at
from kr.terms import DATA
from tests.server.client import Client
from tests.support import analysis


@pytest.fixture(scope="module")
def run(analysed):
    return analysed.record().run.leaf


def test_one_link_of_every_sort_leads_to_a_page(site):
    """Follows links from the front page. Two are of one sort if they differ only in a name at the end."""
    waiting, sorts = ["/"], set()
    while waiting:
        reply = site(path := waiting.pop())
        assert reply.status == 200, path
        for link in reply.links if reply.headers.get_content_type() == "text/html" else ():
            parts = urlsplit(urljoin(path, link))
            sort = (parts.path.rpartition("/")[0] or parts.path, parts.query.partition("=")[0])
            drawn = parts.query.startswith(("report", "figure"))
            assert parts.scheme in ("", "data"), link
            if not parts.scheme and not drawn and sort not in sorts and parts.path.count("/") < 8:
                sorts.add(sort)
                waiting.append(parts._replace(fragment="").geturl())
    assert len(sorts) > 40


def test_a_filtered_download_has_every_row_and_digit(site, analysed, run):
    asked = {"is.chromophore": "hbo", "max.p": "0.01", "sort": "-estimate", "download": "csv"}
    rows = site(f"/results/{run}/betas", asked).rows
    table = analysed.results("betas", iris=True)
    expected = table[(table.chromophore == "hbo") & (table.p <= 0.01)].sort_values("estimate", ascending=False)
    assert 0 < len(expected) < len(table) / 2
    assert [(float(row["estimate"]), row["iri"]) for row in rows] == list(
        zip(expected.estimate, expected.result, strict=True)
    )


def test_pages_of_a_table_link_each_row_once(site, analysed, run):
    pages = [site(f"/results/{run}/betas", {"universes": "all", "page": n}) for n in (1, 2, 3, 4)]
    linked = [link for each in pages for link in dict.fromkeys(each.links) if "/rows/" in link]
    assert linked == [address(iri) for iri in analysed.results("betas", all_universes=True, iris=True).result]
    assert "ppf=5" in site(linked[-1]).text


def test_lineage_ends_at_the_hashes_of_that_participants_files(site, run, simulated):
    for table in ("people", "betas.design"):
        text = site(
            next(each for each in site(f"/results/{run}/{table}", {"is.participant": "p1"}).links if "/rows/" in each)
        ).text
        shown = {
            path.parent.name
            for path in simulated.parent.glob("*/*.snirf")
            if hashlib.sha256(path.read_bytes()).hexdigest() in text
        }
        assert shown == {"p1"}


def test_a_replaced_run_says_so_and_keeps_its_pages(site, analysed):
    old = analysed.runs().run[0]
    for path in (f"/id/run/{old}", f"/results/{old}/group", f"/id/run/{old}/rows/group/tests/0"):
        assert "has replaced this one" in site(path).text
    assert "only in the scope" in site(f"/id/run/{old}/stage/group").text


@pytest.mark.parametrize(
    "media_type", ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"]
)
def test_an_iri_is_also_rdf(site, analysed, run, media_type):
    study = analysed.get_run().study_iri
    for iri in (
        study,
        "https://w3id.org/fnirs-kr#HbO",
        f"{DATA}/run/{run}/rows/group/tests/0",
        f"{study}/recording/p1%2Fa",
    ):
        reply = site(address(iri), Accept=f"{media_type}, text/html;q=0.5")
        assert (reply.headers.get_content_type(), reply.headers["vary"]) == (media_type, "Accept")
        assert (rdflib.URIRef(iri), rdflib.RDF.type, None) in rdflib.Graph().parse(data=reply.text, format=media_type)


def test_figures(site, analysed, run):
    name = list(analysed.figures())[-1]
    svg = site(f"/id/run/{run}", {"figure": name})
    assert (
        ElementTree.fromstring(svg.content).tag.endswith("svg") and "sandbox" in svg.headers["content-security-policy"]
    )
    assert site(f"/id/run/{run}", {"figure": name, "format": "png"}).content.startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/id/study/other", 404),
        ("/id/study/other?format=ttl", 404),
        ("/id/run/none", 404),
        ("/id/run/RUN/rows/group/tests/99", 404),
        pytest.param(f"/id/run/RUN/rows/group/tests/{'9' * 5000}", 404, id="long row"),
        ("/id/run/RUN?figure=none", 404),
        ("/term/Nothing", 404),
        ("/iri?iri=a%3E%20b", 400),
        ("/results/RUN/hb", 404),
        ("/results/RUN/group?max.p=0,05", 200),
        ("/results/RUN/group?max.n=1,000", 400),
        ("/results/RUN/group?max.p=small", 400),
        ("/results/RUN/group?max.region=1", 400),
        ("/results/RUN/group?sort=none", 400),
        ("/results/RUN/group?page=x", 400),
        ("/results/RUN/group?is.region=none&page=7", 200),
        ("/query?question=none", 400),
        ("/static/../app.py", 404),
    ],
)
def test_a_wrong_address(site, run, path, status):
    assert site(path.replace("RUN", run), Accept="text/html").status == status


def test_search(site, analysed, simulated):
    def first(words):
        return next(each for each in site("/search", {"q": words}).links if each.startswith(("/id/", "/term/")))

    study = analysed.get_run().study_iri
    assert first("LEFT_motor") == f"{address(study)}/region/left_motor"
    assert site("/id/study/small/region/left_motor").headers["location"] == first("LEFT_motor")
    assert first("band-pass filter") == first("band_pass") == "/term/BandPass"
    assert "a.snirf" in first(hashlib.sha256((simulated.parent / "p2/a.snirf").read_bytes()).hexdigest()[:12])
    assert site("/search", {"q": study}).headers["location"] == address(study)


def test_a_saved_question_takes_its_parameters(site, analysed):
    rows = site("/query", {"question": "significant-effects", "$alpha": "0.001", "download": 1}).rows
    expected = analysed.query("significant-effects", bind={"alpha": 0.001})
    assert rows and sorted(row["result"] for row in rows) == sorted(expected.result)


def test_text_stays_text_new_runs_appear_and_the_forgotten_go(project):
    markup, formula = '<img src=x onerror="f()">', "=1+1"
    rows = [f"person{n},{formula if n % 2 else '<b>'},{n * n}" for n in range(8)]
    Path("scores.csv").write_text("\n".join(["participant,kind,score", *rows]))
    Path("study.yaml").write_text(json.dumps({"study": "odd", "title": markup, "tables": {"scores": "scores.csv"}}))
    steps = {"mean": {"use": "one_sample_t", "from": "study.scores", "value": "score", "by": ["kind"]}}
    with project.serve(port=0) as server:
        site = Client(server.url)
        assert "There is no run yet" in site("/").text
        run = project.run(analysis(steps), "study.yaml").id
        study = address(project.get_run().study_iri)
        assert site.ask("SELECT ?id { ?run a kr:Run ; rdfs:label ?id }").values == [run]
        query = "/query?query=SELECT+*+%7B+%3Fs+kr:title+%3Ft+%7D+%23%3C/textarea%3E%3Cb%3E"
        tables = [f"/results/{run}/mean", f"/id/run/{run}/rows/mean/tests/0"]
        for path in ("/", study, f"/id/run/{run}", "/search?q=%3Cimg", query, *tables):
            text = site(path).text
            assert "&lt;" in text and "<img src=x" not in text and "<b><" not in text and '>"<b>' not in text, path
        assert {row["kind"] for row in site(tables[0], {"download": "csv"}).rows} == {"<b>", f"'{formula}"}
        assert site("/query", {"query": f'SELECT ("{formula}" AS ?x) {{}}', "download": 1}).rows == [
            {"x": f"'{formula}"}
        ]

        person = (study, "/search?q=person", f"/results/{run}/study.scores")
        assert all("person3" in site(path).text for path in person[:2])
        project.forget("person3")
        assert not any("person3" in site(path).text for path in person)


def test_a_failed_run_says_why(project, simulated, monkeypatch):
    monkeypatch.setitem(vars(project.catalogue.step("one_sample_t")), "function", lambda **_: 1 / 0)
    with pytest.raises(StepFailure):
        project.run(analysis({"mean": {"use": "one_sample_t", "from": "study.cohort", "value": "score"}}), simulated)
    with project.serve(port=0) as server:
        site = Client(server.url)
        text = site(next(each for each in site("/runs").links if each.startswith("/id/run/"))).text
    assert "This run failed" in text and "division by zero" in text


@given(
    st.lists(st.text(st.characters(codec="utf-8"), min_size=1) | st.sampled_from([".", ".."]), min_size=1, max_size=3)
)
def test_an_address_names_its_iri_after_a_browser_has_resolved_it(names):
    iri = DATA.child(*names)
    resolved = urlsplit(urljoin("http://localhost/", address(iri)))
    assert iri_at(resolved.path) == iri or (resolved.path == "/iri" and {".", ".."} & set(names))
