"""`report` and `figures`."""

from pathlib import Path
from typing import Annotated

import typer

from kr.cli.app import Format, FormatOption, RunOption, StoreOption, app, project, say
from kr.cli.output import show
from kr.errors import Refusal
from kr.rows import Rows


@app.command()
def report(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE.html", help="The file to write.")] = Path("report.html"),
    run: RunOption = None,
    store: StoreOption = None,
) -> None:
    """Write a run's report, as one file that opens offline."""
    say(f"Wrote {project(context, store).report(file, run=run)}")


@app.command()
def figures(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="A figure, or a step for its first figure.")] = None,
    to: Annotated[
        Path | None, typer.Option("--to", "-o", help="Where to save: a .svg or .png file, or a folder for all figures.")
    ] = None,
    png: Annotated[bool, typer.Option("--png", help="PNG instead of SVG, where no file's ending says which.")] = False,
    run: RunOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List a run's figures, or save one or all of them."""
    opened, ending = project(context, store), "png" if png else "svg"
    if name:
        figure = opened.figure(name, run=run)
        file = to if to and to.suffix and not to.is_dir() else Path(to or ".", f"{figure.name}.{ending}")
        say(f"Wrote {figure.save(file)}")
    elif to and to.suffix.lower() in (".svg", ".png"):
        raise Refusal(f"Which figure? Name one that `kr figures` lists: kr figures NAME --to {to}")
    elif to or png:
        folder = to or Path("figures")
        say(f"Wrote {len(opened.save_figures(folder, format=ending, run=run))} figures into {folder}")
    else:
        titles = [[figure.name, figure.title] for figure in opened.figures(run=run).values()]
        show(Rows(["figure", "title"], titles), form)
