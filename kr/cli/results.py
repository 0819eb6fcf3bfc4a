"""`runs`, `results` and `exclusions`."""

from typing import Annotated

import typer

from kr.cli.app import Format, FormatOption, RunOption, StoreOption, app, opened_run, project, say
from kr.cli.output import show, show_columns


@app.command()
def runs(context: typer.Context, form: FormatOption = Format.table, store: StoreOption = None) -> None:
    """List the runs in the store."""
    from kr.runs.listing import list_runs

    listed = list_runs(project(context, store).store)
    show(listed, form, hidden=("outdated",))
    if form is Format.table:
        say(*(f"Run {run['run']} is outdated. {run['outdated']}" for run in listed.records() if run["outdated"]))


@app.command()
def results(
    context: typer.Context,
    step: Annotated[str, typer.Argument(metavar="STEP[.OUTPUT]", help="A step's name in the analysis.")],
    run: RunOption = None,
    all_universes: Annotated[
        bool, typer.Option("--all-universes", help="Every universe, not the primary one alone.")
    ] = False,
    iris: Annotated[bool, typer.Option("--iris", help="Add each row's IRI, for `kr why`.")] = False,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Print a step's table."""
    show_columns(opened_run(context, store, run).columns(step, all_universes=all_universes, iris=iris), form)


@app.command()
def exclusions(
    context: typer.Context, run: RunOption = None, form: FormatOption = Format.table, store: StoreOption = None
) -> None:
    """List what a run left out, and why."""
    from kr.runs.tables import exclusion_table

    show(exclusion_table(opened_run(context, store, run)), form)
