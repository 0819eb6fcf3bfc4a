"""`steps`."""

from typing import Annotated

import typer

from kr.cli.app import Format, FormatOption, StoreOption, app, project
from kr.cli.output import show


@app.command()
def steps(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="One step, to see its parameters.")] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List the steps that an analysis can use, or describe one."""
    from kr.ontology.reference import parameter_table, step_table

    catalogue = project(context, store).catalogue
    rows = step_table(catalogue) if name is None else parameter_table(catalogue, name)
    if name and form is Format.table:
        step = next(row for row in step_table(catalogue).records() if row["step"] == name)
        print(f"{name}: {step['label']}" + (f" ({step['citation']})" if step["citation"] else ""))
        print(f"{step['definition']}\nTakes: {step['takes']}. Gives: {step['gives']}.\n")
    show(rows, form, hidden=("definition", "citation"))
