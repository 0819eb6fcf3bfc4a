"""`init`, `check`, `terms` and `schema`."""

from pathlib import Path
from typing import Annotated

import typer

from kr.cli.app import DataOption, Format, FormatOption, StoreOption, app, project, say
from kr.cli.output import print_json, show
from kr.errors import listing

_HEADINGS = {
    "error": "Errors",
    "warning": "Warnings",
    "threat": "Threats left open",
    "missing": "What a reader of the paper would still need",
}


@app.command()
def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A folder of recordings, or a BIDS folder.")] = Path(),
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: FOLDER/study.yaml.")] = None,
    store: StoreOption = None,
) -> None:
    """Draft a study file from the recordings in a folder."""
    path = project(context, store).init(folder, output=output)
    print(f"Wrote {path}.")
    say(f"Next: read its comments, then kr check activation --study {path}")


@app.command()
def check(
    context: typer.Context,
    analysis: Annotated[str | None, typer.Argument(help="An analysis file, or the name of a ready one.")] = None,
    study: Annotated[Path, typer.Option("--study", help="The study file, or a BIDS folder.")] = Path(),
    data: DataOption = None,
    reasoner: Annotated[str | None, typer.Option(help="hermit adds full OWL 2 DL, and needs Java.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Do not try the analysis on the data.")] = False,
    threats: Annotated[bool, typer.Option("--threats", help="Explain the general threats too.")] = False,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Check a study, and try an analysis on it, showing and storing no result. Exit status 1 means that there is an error."""
    checked = project(context, store).check(analysis, study, data=data, reasoner=reasoner, quick=quick)
    if form is not Format.table:
        show(checked.rows(), form)
    else:
        if checked.classes:
            print(f"Inferred: {listing(checked.classes)}.\n")
        folded = [] if threats else checked.general_threats
        shown = [remark for remark in checked.remarks if remark.level != "threat" or remark.where not in folded]
        for level, heading in _HEADINGS.items():
            if remarks := [remark for remark in shown if remark.level == level]:
                lines = (f"  {remark.where}: {remark.message} {remark.fix}".rstrip() for remark in remarks)
                print(f"{heading}:", *lines, "", sep="\n")
        if folded:
            print(f"General threats left open: {listing(folded, 4)}. --threats explains them.")
        agreed = " HermiT finds it consistent, and infers the same." if reasoner else ""
        print(f"The check passed.{agreed}" if checked.passed else "The check failed.")
    raise typer.Exit(0 if checked.passed else 1)


@app.command()
def terms(
    context: typer.Context,
    text: Annotated[str | None, typer.Argument(help="Part of a label or a synonym, or a kind such as device.")] = None,
    load: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="An OWL, SKOS or OBO vocabulary to load. Repeatable.")
    ] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Look up the terms that a study file may name: brain areas, devices, tasks, threats and more."""
    from kr.ontology.reference import term_table
    from kr.store.vocabularies import loaded_terms

    opened = project(context, store)
    for file in load or ():
        loaded = opened.load_terms(file)
        instead = ", in place of its earlier release" if loaded.replaced else ""
        say(f"Loaded {loaded.terms} terms of {loaded.name}{instead}.")
    if text or not load:
        show(term_table(opened.catalogue, text, loaded_terms(opened.store)), form, hidden=("iri",))


@app.command()
def schema(context: typer.Context, kind: Annotated[str, typer.Argument(help="study or analysis.")]) -> None:
    """Print the JSON Schema with which an editor completes and checks a study or an analysis file."""
    print_json(project(context).schema(kind))
