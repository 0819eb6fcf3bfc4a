"""`why` and `impact`."""

import re
import shutil
import textwrap
from typing import Annotated, Any

import typer

from kr.cli.app import Format, FormatOption, RunOption, StoreOption, app, project
from kr.cli.output import show
from kr.cli.sharing import printable

_HEADINGS = {"step": "Computed by, last step first:", "file": "From these raw files:"}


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
    rows = project(context, store).why_rows(result, run, universe)
    if form is Format.table:
        _tell(rows.records())
    else:
        show(rows, form)


def _tell(records: list[dict[str, Any]]) -> None:
    headings, columns = dict(_HEADINGS), max(shutil.get_terminal_size((120, 24)).columns, 60)
    width = {kind: max((len(each["name"]) for each in records if each["kind"] == kind), default=0) for kind in headings}
    for each in records:
        kind, name, detail = each["kind"], each["name"], each["detail"]
        if kind in headings:
            print(f"\n{headings.pop(kind)}")
        if kind in ("result", "settled"):
            detail = re.sub(r"(?<=[= ])-?\d+\.\d{7,}(e[+-]\d+)?(?=,|$)", lambda found: f"{float(found[0]):.4g}", detail)
        if kind in width:
            start = f"  {name:{width[kind]}}  "
        elif "step" in headings:
            start, detail = f"{kind.capitalize():12}", f"{name}: {detail}"
        else:
            start = f"{'':{width['step'] + 6}}{kind}: "
        wrap = textwrap.TextWrapper(
            columns, printable(start), " " * len(start), break_long_words=False, break_on_hyphens=False
        )
        print(printable(start + detail) if kind == "file" else wrap.fill(printable(detail)))


@app.command()
def impact(
    context: typer.Context,
    thing: Annotated[str, typer.Argument(help="A raw file (its path or SHA-256), participant, recording or step.")],
    run: Annotated[str | None, typer.Option(help="Look in this run alone. Default: every run.")] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List every signal, table and verdict that depends on something."""
    rows = project(context, store).impact_rows(thing, run)
    records = rows.records()
    if not records and form is Format.table:
        print(f"No result depends on {thing}.")
        return
    plain = [name for name in ("of", "universe") if len({each[name] for each in records}) == 1]
    show(rows, form, hidden=("iri", *plain))
