"""`query` and `push`."""

import sys
from typing import Annotated

import typer

from kr.cli.app import Format, FormatOption, StoreOption, app, project, say
from kr.cli.output import show
from kr.errors import listing

TimeoutOption = Annotated[float | None, typer.Option(metavar="SECONDS", help="When to give up. Default: 120.")]


@app.command()
def query(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="SPARQL text, or a .rq file. Common prefixes are declared.")],
    scope: Annotated[str | None, typer.Option(help="current (the default), universes or history.")] = None,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Ask this SPARQL server instead.")] = None,
    timeout: TimeoutOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Ask the store a question in SPARQL."""
    import pyoxigraph as ox

    from kr.store.views import current_runs
    from kr.terms import PREFIXES
    from kr.verbs.base import Rows

    opened = project(context, store)
    found = opened.answer(query, scope, endpoint, timeout)
    current = [] if endpoint else current_runs(opened.store.commits())
    if stale := [commit.analysis for commit in current if commit.outdated]:
        say(f"warning: The group results of {listing(stale)} are outdated (kr:outdated): a participant was forgotten.")
    if isinstance(found, Rows):
        show(found, form)
    elif isinstance(found, bool):
        print(str(found).lower())
    else:
        syntax = ox.RdfFormat.JSON_LD if form is Format.json else ox.RdfFormat.TURTLE
        ox.serialize(found, sys.stdout.buffer, syntax, prefixes=PREFIXES)


@app.command()
def push(
    context: typer.Context,
    url: Annotated[str, typer.Argument(help="The server's query address.")],
    timeout: TimeoutOption = None,
    store: StoreOption = None,
) -> None:
    """Send the runs and the current view to a SPARQL server.

    Credentials come from KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, or KR_ENDPOINT_TOKEN.
    """
    done = project(context, store).push(url, timeout=timeout)
    print(f"Sent {len(done.sent)} runs. The server has {done.runs}, and a current view of {done.triples} triples.")
