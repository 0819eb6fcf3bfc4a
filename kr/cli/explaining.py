"""`explain` and `methods`."""

import re
import shutil
import sys
import textwrap
from dataclasses import astuple, fields
from enum import StrEnum
from typing import Annotated

import typer

from kr.cli.app import RunOption, StoreOption, app, opened_run, project
from kr.cli.output import print_json
from kr.syntax.spreadsheet import write_csv


class Prose(StrEnum):
    text = "text"
    json = "json"


ProseOption = Annotated[Prose, typer.Option("--format", help="json gives the IRI and property of every number.")]


def _print(text: str) -> None:
    """Wrapped for a terminal, and otherwise one line to a paragraph, ready to paste."""
    width = min(shutil.get_terminal_size().columns, 110)
    for line in re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text).split("\n"):
        print(textwrap.fill(line, width, break_on_hyphens=False) if sys.stdout.isatty() else line)


@app.command()
def explain(
    context: typer.Context,
    thing: Annotated[
        str | None, typer.Argument(help="A hypothesis, a step, STEP/ROW or a result's IRI. Default: the whole run.")
    ] = None,
    run: RunOption = None,
    form: ProseOption = Prose.text,
    store: StoreOption = None,
) -> None:
    """Say what was found, how robust and plausible it is, and how far it may be read."""
    from kr.interpretation.subjects import explanations_of
    from kr.runs.addresses import run_named_in

    recorded = project(context, store).get_run(run_named_in(thing) or run)
    if form is Prose.json:
        print_json([said.traced() | {"outdated": recorded.outdated} for said in explanations_of(recorded, thing)])
    else:
        _print(recorded.explain(thing))


@app.command()
def methods(
    context: typer.Context,
    bibtex: Annotated[bool, typer.Option("--bibtex", help="Print the cited works as BibTeX instead.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Give every parameter, exclusion, warning and reference.")
    ] = False,
    settings: Annotated[bool, typer.Option("--settings", help="Print the supplementary table as CSV instead.")] = False,
    run: RunOption = None,
    form: ProseOption = Prose.text,
    store: StoreOption = None,
) -> None:
    """Write a run's methods section for a paper: what was done, with the settings that acted."""
    from kr.interpretation.methods import methods as full_methods
    from kr.interpretation.settings import SettingRow, settings_table
    from kr.interpretation.short_methods import short_methods

    recorded = opened_run(context, store, run)
    if settings:
        header = [column.name for column in fields(SettingRow)]
        write_csv(sys.stdout, [header, *map(astuple, settings_table(recorded))])
        return
    section = (full_methods if full or bibtex else short_methods)(recorded)
    if form is Prose.json:
        print_json(section.traced())
    elif bibtex:
        print(section.bibtex)
    else:
        _print(str(section))
