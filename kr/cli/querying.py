"""`query`."""

import signal
import sys
from typing import Annotated

import typer

from kr.cli.app import Format, FormatOption, StoreOption, app, project
from kr.cli.output import show


@app.command()
def query(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="SPARQL text, or a .rq file. Common prefixes are declared.")],
    scope: Annotated[str | None, typer.Option(help="current (the default), universes or history.")] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Ask the store a question in SPARQL."""
    import pyoxigraph as ox

    from kr.terms import PREFIXES
    from kr.verbs.base import Rows

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the query engine never returns to Python to see Ctrl-C
    found = project(context, store).answer(query, scope)
    if isinstance(found, Rows):
        show(found, form)
    elif isinstance(found, bool):
        print(str(found).lower())
    else:
        syntax = ox.RdfFormat.JSON_LD if form is Format.json else ox.RdfFormat.TURTLE
        ox.serialize(found, sys.stdout.buffer, syntax, prefixes=PREFIXES)
