"""`annotate`."""

from pathlib import Path
from typing import Annotated

import typer

from kr.cli.app import RunOption, StoreOption, app, project
from kr.cli.sharing import printable

_LISTED = 10


@app.command()
def annotate(
    context: typer.Context,
    target: Annotated[
        str | None,
        typer.Argument(
            help="A study, participant, recording, channel, region, condition, hypothesis, run or STEP/ROW."
        ),
    ] = None,
    note: Annotated[str | None, typer.Option(help="What you have to say of it.")] = None,
    term: Annotated[str | None, typer.Option(help="A term: its label, a prefixed name or an IRI.")] = None,
    by: Annotated[str | None, typer.Option(help="Who says so: a name, or an IRI such as an ORCID.")] = None,
    table: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A table with the columns target, and note or term.")
    ] = None,
    retract: Annotated[str | None, typer.Option(metavar="ID", help="Delete this annotation.")] = None,
    kind: Annotated[str | None, typer.Option(help="What the target is, if several things have its name.")] = None,
    study: Annotated[str | None, typer.Option(help="Its study, if several have such a target.")] = None,
    run: RunOption = None,
    universe: Annotated[str | None, typer.Option(help="As `kr results --all-universes` names it.")] = None,
    store: StoreOption = None,
) -> None:
    """Attach a note or a term to a study, a run or one of their parts. `kr query annotations` lists them."""
    annotations = project(context, store).annotate(
        target,
        note=note,
        term=term,
        by=by,
        from_=table,
        retract=retract,
        kind=kind,
        study=study,
        run=run,
        universe=universe,
    )
    for annotation in annotations[:_LISTED]:
        verb = "Retracted" if retract else "Added" if annotation.changed else "Already there:"
        body = annotation.body
        if annotation.term and annotation.term != body:
            body += f" <{annotation.term}>"
        print(printable(f"{verb} {annotation.id} on {annotation.kind} {annotation.target}: {body}"))
    if table:
        added = sum(annotation.changed for annotation in annotations)
        print(f"In all, {added} added and {len(annotations) - added} already there.")
