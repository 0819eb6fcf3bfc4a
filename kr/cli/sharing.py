"""`export`, `import`, `reproduce`, `diff` and `analysis`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kr.cli.app import (
    Format,
    FormatOption,
    JobsOption,
    PluginOption,
    RunOption,
    StoreOption,
    app,
    opened_run,
    project,
    say,
    warn_of_outdated,
)
from kr.cli.output import print_json, show
from kr.errors import Refusal
from kr.rows import Rows

if TYPE_CHECKING:
    from kr.reproduction.reproduce import Reproduction

RunArgument = Annotated[str | None, typer.Argument(metavar="[RUN or FILE]", help="Default: the latest run.")]
FoldersOption = Annotated[
    list[Path] | None, typer.Option("--data", metavar="FOLDER", help="Where the raw files lie now. Can be repeated.")
]
_DIFFERING_ROWS = 20
_STEP_COLUMNS = "step universe verdict difference tolerance detail"
_SHOWN_CHANGES = 12


@app.command()
def export(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="Ends in .zip (an RO-Crate), .nq, .trig, .ttl, .jsonld or, for Protégé, .owl.")
    ],
    run: RunOption = None,
    derivatives: Annotated[
        bool, typer.Option("--derivatives", help="Write processed SNIRF and tables to a folder, as a BIDS derivative.")
    ] = False,
    with_data: Annotated[bool, typer.Option("--with-data", help="Put the raw files in the zip.")] = False,
    data: FoldersOption = None,
    allow_identifying: Annotated[
        bool, typer.Option("--allow-identifying", help="Include raw files whose headers or columns identify people.")
    ] = False,
    plugins: PluginOption = None,
    store: StoreOption = None,
) -> None:
    """Write a run, with all that it depends on, to one file."""
    written = opened_run(context, store, run, plugins).export(
        file, with_data=with_data, data=data, allow_identifying=allow_identifying, derivatives=derivatives
    )
    print(f"Wrote {written}.")


@app.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that `kr export` wrote.")],
    name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Another name for its study.")] = None,
    store: StoreOption = None,
) -> None:
    """Add an exported run to the store."""
    from kr.query.scopes import current_descriptions

    opened = project(context, store)
    before = current_descriptions(opened.store.commits())
    run = opened.import_(file, name=name)
    print(f"Run {run} is in the store.")
    for study, commit in current_descriptions(opened.store.commits()).items():
        if study in before and before[study].version != commit.version:
            say(
                f"It has a later version of the study {commit.study_name}, which is now the current one. "
                f"`kr add` of your own study file, or `kr remove {run}`, brings yours back."
            )
            warn_of_outdated(opened.store, commit.study_name)


@app.command()
def reproduce(
    context: typer.Context,
    run: RunArgument = None,
    data: FoldersOption = None,
    every: Annotated[bool, typer.Option("--all", help="Check every complete run in the store.")] = False,
    requirements: Annotated[
        bool, typer.Option("--requirements", help="Only print the run's libraries, pinned for pip.")
    ] = False,
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Fetch the run from this SPARQL server.")] = None,
    jobs: JobsOption = None,
    form: FormatOption = Format.table,
    plugins: PluginOption = None,
    store: StoreOption = None,
) -> None:
    """Execute a run again from its RDF alone, and compare. Exits with 1 if it differs."""

    opened = project(context, store, plugins)
    if every and (run or requirements):
        raise Refusal("--all checks the whole store, so it goes with no other choice of run, nor with --requirements.")
    if endpoint and (every or requirements):
        raise Refusal("--endpoint fetches one run to reproduce, so it goes with neither --all nor --requirements.")
    if requirements:
        print(opened.requirements(run), end="")
        return
    if every:
        outcomes = list(opened.reproduce_all(data=data, jobs=jobs))
        _show_all(outcomes, form)
        raise typer.Exit(0 if all(outcome and not isinstance(outcome, Exception) for _, outcome in outcomes) else 1)
    done = opened.reproduce(run, data=data, jobs=jobs, endpoint=endpoint)
    if form is Format.json:
        print_json(_as_data(done))
    else:
        hidden = () if any(step.universe for step in done.steps) else ("universe",)
        show(Rows.of([vars(step) for step in done.steps], _STEP_COLUMNS), form, hidden)
    (print if form is Format.table else say)(conclusion(done))
    raise typer.Exit(0 if done else 1)


def _as_data(done: "Reproduction") -> dict[str, Any]:
    steps = [{name: getattr(step, name) for name in _STEP_COLUMNS.split()} for step in done.steps]
    return {
        "original": done.original,
        "run": done.run,
        "verdict": done.verdict,
        "first_difference": done.first_difference and done.first_difference.step,
        **{name: [vars(change) for change in getattr(done, name)] for name in ("causes", "hypotheses", "changes")},
        "steps": [step | {"difference": "Infinity"} if math.isinf(step["difference"]) else step for step in steps],
    }


def _show_all(outcomes: Sequence[tuple[str, "Reproduction | Exception"]], form: Format) -> None:

    records = [
        {"original": run, "verdict": "not checked", "detail": str(outcome)}
        if isinstance(outcome, Exception)
        else _as_data(outcome)
        | {"detail": "; ".join(map(str, [*outcome.causes, *outcome.hypotheses] or outcome.changes[:3]))}
        for run, outcome in outcomes
    ]
    if form is Format.json:
        print_json(records)
    else:
        show(Rows.of(records, "original verdict first_difference detail"), form)


def conclusion(done: "Reproduction") -> str:
    lines = []
    if first := done.first_difference:
        where = f" with {first.universe}" if first.universe else ""
        size = "" if math.isinf(first.difference) else f", by {first.difference:.2g} (tolerance {first.tolerance:g})"
        lines += [f"The first step that differs is {first.step}{where}.", f"  It differs in {first.detail}{size}."]
        if not done.causes:
            lines.append("No recorded input, parameter, code, library or platform explains it.")
    others = [change for change in done.changes if change not in done.causes]
    for title, changes in (
        ("Likely cause:", done.causes),
        ("Hypotheses whose verdict changed:", done.hypotheses),
        ("Also changed:" if done.causes else "Changed since the run:", others),
    ):
        lines += [title] * bool(changes) + [f"  {change}" for change in changes[:_SHOWN_CHANGES]]
        if len(changes) > _SHOWN_CHANGES:
            lines.append(f"  and {len(changes) - _SHOWN_CHANGES} more, which --format json lists")
    if not done and not done.hypotheses:
        lines.append(
            "No hypothesis's verdict changed." if first else "The numbers agree, but not from the same raw files."
        )
    lines += filter(None, [done.not_stored])
    lines.append(f"Reproduction of {done.original}: {done.verdict}.")
    return "\n".join(printable(line) for line in lines)


def printable(line: str) -> str:
    """Names in a record may come from a stranger, and must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


@app.command()
def diff(
    context: typer.Context,
    first: Annotated[str, typer.Argument(metavar="A", help="A run's id, an analysis's name or an exported file.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    table: Annotated[
        str | None, typer.Option(help="Print only this table of both runs, whole and side by side.")
    ] = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """List what differs between two runs: inputs, study, plan, environment, results and verdicts."""
    from kr.exchange.opening import stored_or_exported
    from kr.reproduction.differences import differences
    from kr.runs.recorded import RecordedRun
    from kr.runs.side_by_side import final_tables, shared_tables, table_called

    opened = project(context, store)
    before, after = (stored_or_exported(opened.store, name) for name in (first, second))
    tables = shared_tables(RecordedRun(before, opened.catalogue), RecordedRun(after, opened.catalogue))
    if table:
        show(table_called(tables, table).whole(), form)
        return
    rows = differences(before, after, opened.catalogue)
    if rows.rows or form is not Format.table:
        show(rows, form)
    else:
        print("The two runs have the same inputs, study, plan, environment and results.")
    for final in final_tables(tables) if rows.rows and form is Format.table else ():
        if final.is_comparable and final.differing:
            counted = f"{len(final.differing)} of {len(final.pairs)} rows differ"
            print()
            print(printable(f"{final.name}: {counted}. For every row and column, add --table {final.name}"))
            show(final.rows(final.differing[:_DIFFERING_ROWS], final.main_values), form)


@app.command()
def analysis(
    context: typer.Context,
    run: RunArgument = None,
    defaults: Annotated[bool, typer.Option(help="Also write the parameters that were left at their defaults.")] = True,
    plugins: PluginOption = None,
    store: StoreOption = None,
) -> None:
    """Print a run's analysis as a YAML file that `kr run` takes."""
    print(project(context, store, plugins).analysis(run, defaults=defaults), end="")
