"""`why` and `impact`."""

import shutil
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from kr.cli.app import Format, FormatOption, RunOption, StoreOption, app, opened_run, project
from kr.cli.output import show
from kr.cli.sharing import printable

if TYPE_CHECKING:
    from kr.runs.lineage import Lineage


@app.command()
def why(
    context: typer.Context,
    result: Annotated[str, typer.Argument(help="A result's IRI, a hypothesis, or STEP/ROW, counting from 0.")],
    run: RunOption = None,
    universe: Annotated[str | None, typer.Option(help="As `kr results --all-universes` names it.")] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Trace a result back through every step to the raw files."""
    from kr.runs.addresses import run_named_in

    recorded = opened_run(context, store, run_named_in(result) or run)
    if form is Format.table:
        _tell(recorded.lineage(result, universe, digits=4))
    else:
        show(recorded.lineage(result, universe).rows(), form)


def _tell(lineage: "Lineage") -> None:
    for entry in lineage.heading():
        _print_wrapped(f"{entry.kind.capitalize():12}", f"{entry.name}: {entry.detail}")
    if lineage.annotations:
        print("\nAnnotations:")
        for entry in lineage.annotation_entries():
            _print_wrapped(f"  {entry.name}: ", entry.detail)
    print("\nComputed by, last step first:")
    width = max((len(part.stage.name) for part in lineage.contributions), default=0)
    for part in lineage.contributions:
        _print_wrapped(f"  {part.stage.name:{width}}  ", part.call)
        for remark in part.remarks:
            _print_wrapped(f"{'':{width + 6}}{remark.kind}: ", remark.detail)
    if lineage.files:
        print("\nFrom these raw files:")
        width = max(len(file.path) for file in lineage.files.values())
        for file in lineage.files.values():
            print(printable(f"  {file.path:{width}}  sha256 {file.sha256}"))


def _print_wrapped(start: str, text: str) -> None:
    columns = max(shutil.get_terminal_size((120, 24)).columns, 60)
    wrapper = textwrap.TextWrapper(
        columns, printable(start), " " * len(start), break_long_words=False, break_on_hyphens=False
    )
    print(wrapper.fill(printable(text)))


@app.command()
def impact(
    context: typer.Context,
    thing: Annotated[str, typer.Argument(help="A raw file (its path or SHA-256), participant, recording or step.")],
    run: Annotated[str | None, typer.Option(help="Look in this run alone. Default: every run.")] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List every signal, table and verdict that depends on something."""
    from kr.runs.impact import impact as dependents

    opened = project(context, store)
    rows = dependents(opened.store, opened.catalogue, thing, run)
    records = rows.records()
    if not records and form is Format.table:
        print(f"No result depends on {thing}.")
        return
    plain = [name for name in ("of", "universe") if len({record[name] for record in records}) == 1]
    show(rows, form, hidden=("iri", *plain))
