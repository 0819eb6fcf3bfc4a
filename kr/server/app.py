"""The site's routes."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from kr.errors import Refusal
from kr.server import comparing, editor, lists, protocol, results, search, things
from kr.server.guard import Guard
from kr.server.responses import TEMPLATES, failure
from kr.server.served import Served
from kr.server.viewer.routes import Viewer


def _report_style(request: Request) -> Response:
    return Response(TEMPLATES.get_template("style.css").render(), media_type="text/css")


def application(project: Served, token: str | None, edit: bool = False) -> ASGIApp:
    routes = [
        Route("/", lists.front),
        Route("/studies", lists.studies),
        Route("/runs", lists.runs),
        Route("/hypotheses", lists.hypotheses),
        Route("/ontology", lists.ontology),
        Route("/search", search.search),
        Route("/compare", comparing.compare),
        Route("/results", results.index),
        Route("/results/{run}/{name:path}", results.table),
        Route("/id/{rest:path}", things.thing),
        Route("/term/{rest:path}", things.thing),
        Route("/iri", things.thing),
        Route("/query", editor.editor),
        Route("/vocabulary.json", editor.vocabulary),
        Route("/sparql", protocol.sparql, methods=["GET", "POST"]),
        *Viewer(project, edit).routes(),
        Route("/report.css", _report_style),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys((HTTPException, Refusal, Exception), failure))
    app.state.project = project
    return Guard(app, token)
