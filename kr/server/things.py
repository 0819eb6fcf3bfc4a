"""The page, or the RDF, of any IRI. A run's page is its report, and a result's is its lineage."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import pyoxigraph as ox
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from kr.errors import Refusal, listing, unknown
from kr.query.annotations import annotations_of_run, current_annotations
from kr.query.outdated import why_outdated
from kr.report.figure import Figure
from kr.runs.addresses import find_result
from kr.runs.annotations import Shown
from kr.runs.lineage import lineage_of
from kr.runs.listing import notices
from kr.runs.recorded import RecordedRun
from kr.server.addresses import address, iri_at, is_result, with_query
from kr.server.facts import SHOWN, facts_of, run_of, scope_holding, scopes_for
from kr.server.lists import hypotheses_of, runs_of
from kr.server.negotiation import HTML, TRIPLES, best
from kr.server.responses import download, rendered, served
from kr.server.results import run_named, tables_of
from kr.server.served import Served
from kr.server.study_page import StudyPage, study_page
from kr.server.viewer.routes import signals_address
from kr.store.commit import moved_iri
from kr.store.identities import study_names
from kr.terms import DATA, DCTERMS, IRI, KR, RDF, RDFS, SH, SKOS, run_iri, study_iri
from kr.values.design import natural

_ENDINGS = {
    "ttl": "text/turtle",
    "nt": "application/n-triples",
    "jsonld": "application/ld+json",
    "rdf": "application/rdf+xml",
}
# matplotlib styles its SVG inline.
_FIGURE_POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"}


def _scope(project: Served, iri: IRI) -> str:
    if scope := scope_holding(project, iri):
        return scope
    raise HTTPException(404, f"The store says nothing of <{iri}>.")


def _by_study_name(project: Served, iri: IRI) -> IRI | None:
    """What an address such as /id/study/NAME/region/left means, as people type a name and not a study's IRI."""
    typed, names = IRI("/".join(iri.split("/")[: DATA.count("/") + 3])), study_names(project.store.commits())
    meant = [study for study, name in names.items() if study_iri(name) == typed]
    return moved_iri(iri, typed, meant[0]) if meant and typed not in names else None


def thing(request: Request) -> Response:
    project, given = served(request), request.query_params
    iri = IRI(iri_at(request.scope["raw_path"].decode()) or given.get("iri", ""))
    try:
        ox.NamedNode(iri)  # from here on, it can stand between < and > in a query
    except ValueError:
        raise Refusal(f"'{iri}' is not an IRI.") from None
    if request.url.path == "/iri" and not address(iri).startswith("/iri"):
        return RedirectResponse(with_query(address(iri), {"format": given.get("format")}), 303)
    if named := _by_study_name(project, iri):
        return RedirectResponse(with_query(address(named), {key: given.get(key) for key in ("format", "figure")}), 303)
    if (run := run_of(iri)) and iri == run_iri(run) and ("figure" in given or "report" in given):
        return _drawn(project, run, given.get("figure"), given.get("format"))
    study = study_page(project, iri)
    if study and "figure" in given:
        return _figure(project, iri, study.figures, given["figure"], given.get("format"))
    if (ending := given.get("format")) and ending not in _ENDINGS:
        raise unknown("format", ending, _ENDINGS)
    chosen = _ENDINGS[ending] if ending else best(request.headers.get("accept"), (HTML, *TRIPLES))
    if not chosen:
        raise HTTPException(406, f"The Accept header fits none of: {listing((HTML, *TRIPLES))}.")
    if chosen == HTML:
        in_words = None if "triples" in given else study
        render = partial(_study, project, in_words) if in_words else partial(_page, project, iri)
        return HTMLResponse(project.kept(("page", iri, bool(in_words)), render), headers={"Vary": "Accept"})
    content = project.asked(f"DESCRIBE <{iri}>", _scope(project, iri), triples_type=TRIPLES[chosen]).content
    if ending:
        return download(content, chosen, f"{re.split('[#/]', iri)[-1]}.{ending}")
    return Response(content, headers={"Vary": "Accept"}, media_type=chosen)


def _drawn(project: Served, run: str, name: str | None, form: str | None) -> Response:
    """One of a run's figures or, without a name, its whole report."""
    view = project.report(run_named(project, run))
    if name is None:
        report = project.kept(("report", run), view.html)
        return download(report, HTML, f"report-{run}.html")
    return _figure(project, view.run.iri, view.figures, name, form, view.run)


def _figure(
    project: Served,
    owner: IRI,
    figures: Mapping[str, Figure],
    name: str,
    form: str | None,
    run: RecordedRun | None = None,
) -> Response:
    if name not in figures:
        raise HTTPException(404, str(unknown("figure", name, figures)))
    if form == "png":
        return download(figures[name].png(), "image/png", f"{name}.png")
    return Response(project.kept(("figure", owner, name), figures[name].svg, run), 200, _FIGURE_POLICY, "image/svg+xml")


def _hypotheses_about(project: Served, iri: IRI) -> list[dict[str, Any]]:
    return [tested for tested in hypotheses_of(project) if iri in (tested["study"], tested["hypothesis"])]


def _annotations_on(project: Served, iri: IRI) -> list[Shown]:
    annotations = project.kept("annotations", lambda: current_annotations(project.store))
    return [Shown.of(note) for note in annotations if iri in (note.target.iri, note.target.study, note.term)]


def _study(project: Served, view: StudyPage) -> str:
    graph, iri = view.study.description, view.study.study_iri
    name = study_names(project.store.commits())[iri]
    return rendered(
        "study",
        view=view,
        iri=iri,
        name=name,
        title=graph.one(iri, KR.title, name),
        lead=graph.one(iri, KR.goal),
        people=sorted(graph.all(iri, KR.hasParticipant), key=natural),
        signals=signals_address(graph, iri),
        hypotheses=_hypotheses_about(project, iri),
        annotations=_annotations_on(project, iri),
        runs=[listed for listed in runs_of(project) if listed["study_iri"] == iri],
    )


def _page(project: Served, iri: IRI) -> str:
    if run := run_of(iri):
        recorded = run_named(project, run)
        if iri == recorded.iri and not recorded.failure:
            return rendered("run", view=project.report(recorded), iri=iri, tables=tables_of(project, recorded))
        if is_result(iri):
            return _lineage(project, iri, recorded)
    facts = facts_of(project, iri, _scope(project, iri))
    graph = facts.graph
    kinds, step = graph.all(iri, RDF.type), project.catalogue.types.get(iri)
    return rendered(
        "thing",
        facts=facts,
        iri=iri,
        most=SHOWN,
        study_names=study_names(project.store.commits()),
        owner=IRI("/".join(iri.split("/")[: DATA.count("/") + 3])) if run or iri.startswith(f"{DATA}/study/") else None,
        failure=graph.one(iri, KR.failure),
        title=next(filter(None, (graph.one(iri, term) for term in (KR.title, DCTERMS.title, RDFS.label))), None),
        lead=graph.one(iri, SKOS.definition) or graph.one(iri, KR.goal),
        said=(
            RDF.type,
            RDFS.label,
            KR.title,
            KR.goal,
            KR.claim,
            KR.position,
            SKOS.definition,
            *([SH.property] if step else []),
        ),
        signals=signals_address(graph, iri) if facts.scope == "current" else None,
        kinds=facts.stated.get(RDF.type, []),
        step=step,
        hypotheses=_hypotheses_about(project, iri),
        is_study=bool(study_page(project, iri)),
        annotations=_annotations_on(project, iri),
        runs=[listed for listed in runs_of(project) if listed["study_iri"] == iri] if KR.Study in kinds else [],
    )


def _lineage(project: Served, iri: IRI, run: RecordedRun) -> str:
    try:
        annotations = annotations_of_run(project.store, run.record)
        is_outdated = bool(why_outdated(project.store, run.record.commit))
        lineage = lineage_of(find_result(run, iri), annotations, is_outdated=is_outdated)
    except Refusal as refusal:
        raise HTTPException(404, str(refusal)) from None
    warned = notices(run.record.commit, project.store)
    return rendered("lineage", iri=iri, run=run, lineage=lineage, notices=warned, scope=scopes_for(project, iri)[0])
