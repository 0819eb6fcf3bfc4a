"""`export`, `import` and `reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kr.cli.app import Format, FormatOption, JobsOption, RunOption, StoreOption, app, project, say
from kr.cli.output import show

if TYPE_CHECKING:
    from kr.engine.reproduce import Reproduction


@app.command()
def export(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Ends in .nq, .trig, .ttl or .jsonld.")],
    run: RunOption = None,
    store: StoreOption = None,
) -> None:
    """Write a run, with all that it depends on but the raw data, to one file."""
    print(f"Wrote {project(context, store).export(file, run=run)}.")


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that `kr export` wrote.")],
    name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Another name for its study.")] = None,
    store: StoreOption = None,
) -> None:
    """Add an exported run to the store."""
    print(f"Run {project(context, store).import_(file, name=name)} is in the store.")


@app.command()
def reproduce(
    context: typer.Context,
    run: Annotated[str | None, typer.Argument(metavar="[RUN or FILE]", help="Default: the latest run.")] = None,
    data: Annotated[
        list[Path] | None, typer.Option("--data", metavar="FOLDER", help="Where the raw files lie now.")
    ] = None,
    jobs: JobsOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Execute a run again from its RDF alone, and compare. Exits with 1 if it differs."""
    from kr.verbs.base import Rows

    done = project(context, store).reproduce(run, data=data, jobs=jobs)
    show(Rows.of([vars(step) for step in done.steps], "step verdict difference detail"), form)
    (print if form is Format.table else say)(conclusion(done))
    raise typer.Exit(0 if done else 1)


def conclusion(done: "Reproduction") -> str:
    lines = [f"The raw file {path} has changed since the run." for path in done.changed_files]
    if first := done.first_difference:
        lines.append(f"The first step that differs is {first.step}.")
    return "\n".join([*lines, f"Reproduction of {done.original}: {done.verdict}."])
