"""`explain` and `methods`."""

import re
import shutil
import sys
import textwrap
from enum import StrEnum
from typing import Annotated

import typer

from kr.cli.app import RunOption, StoreOption, app, opened_run, project
from kr.cli.output import print_json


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
    run: RunOption = None,
    form: ProseOption = Prose.text,
    store: StoreOption = None,
) -> None:
    """Write a run's methods section, with every parameter, exclusion and version."""
    from kr.interpretation.methods import methods as methods_of

    section = methods_of(opened_run(context, store, run))
    if form is Prose.json:
        print_json(section.traced())
    elif bibtex:
        print(section.bibtex)
    else:
        _print(str(section))
