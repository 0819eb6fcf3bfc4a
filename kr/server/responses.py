"""Pages, downloads and errors."""

import io
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from jinja2 import PackageLoader
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from kr.errors import Refusal
from kr.report.templating import environment
from kr.server.addresses import address, is_result, short, with_query, worded
from kr.server.negotiation import HTML, best
from kr.server.served import Served
from kr.server.workers import Unanswered
from kr.syntax.spreadsheet import write_csv
from kr.terms import IRI, run_iri

# A figure's address is relative: that of its run's page, with a query.
TEMPLATES = environment(PackageLoader("kr.server"), link=address, source=lambda figure: f"?figure={quote(figure.name)}")
TEMPLATES.auto_reload = False
TEMPLATES.globals |= {"with_query": with_query, "run_iri": run_iri}
TEMPLATES.filters |= {"short": short, "worded": worded, "thousands": "{:,}".format}
TEMPLATES.tests["result"] = is_result
TEMPLATES.tests["iri"] = lambda value: isinstance(value, IRI) and not value.startswith("_:")


def served(request: Request) -> Served:
    return request.app.state.project


def rendered(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(f"site/{template}.html").render(values)


def page(template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(rendered(template, **values), status)


def download(content: str | bytes, media_type: str, name: str) -> Response:
    plain = re.sub(r"[^A-Za-z0-9._-]+", "_", name)
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{plain}"'}, media_type)


def spreadsheet(rows: Iterable[Iterable[Any]], name: str) -> Response:
    text = io.StringIO()
    write_csv(text, rows)
    # Without the byte-order mark, Excel reads µM as ÂµM.
    return download(text.getvalue().encode("utf-8-sig"), "text/csv", f"{name}.csv")


def status_of(refusal: Refusal) -> int:
    return refusal.status if isinstance(refusal, Unanswered) else 400


def failure(request: Request, error: Exception) -> Response:
    """A page for a browser, and the bare message for a program."""
    headers = None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, Refusal):
        status, message = status_of(error), str(error)
    else:
        status, message = 500, f"kr met something unexpected ({type(error).__name__}: {error}). KR_DEBUG=1 shows where."
    if best(request.headers.get("accept"), ("text/plain", HTML)) == HTML:
        return HTMLResponse(rendered("error", code=status, message=message), status, headers)
    return PlainTextResponse(f"{message}\n", status, headers)
