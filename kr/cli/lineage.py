"""`why`."""

from typing import Annotated

import typer

from kr.cli.app import Format, FormatOption, StoreOption, app, project
from kr.cli.output import show


@app.command()
def why(
    context: typer.Context,
    result: Annotated[str, typer.Argument(help="A result's IRI, or STEP/ROW in the latest run, counting from 0.")],
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Trace a result back through every step to the raw files."""
    show(project(context, store).why_rows(result), form, hidden=("iri",))
