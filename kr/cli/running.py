"""`add` and `run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kr.cli.app import DataOption, Format, FormatOption, JobsOption, PluginOption, StoreOption, app, project, say
from kr.cli.output import print_json
from kr.errors import listing

if TYPE_CHECKING:
    from kr.verbs.running import Run


@app.command()
def add(
    context: typer.Context,
    study: Annotated[Path, typer.Argument(help="A study file, in YAML or Turtle.")],
    data: DataOption = None,
    store: StoreOption = None,
) -> None:
    """Put a study's description into the store."""
    added = project(context, store).add(study, data=data)
    say(*(f"warning: {warning}" for warning in added.warnings))
    state = "added" if added.changed else "unchanged"
    print(
        f"Study {added.study} {state}: {added.participants} participants, {added.recordings} recordings (version {added.version})."
    )


@app.command()
def run(
    context: typer.Context,
    analysis: Annotated[str, typer.Argument(help="An analysis file, or the name of a ready one, such as activation.")],
    study: Annotated[Path, typer.Option("--study", help="The study file.")],
    data: DataOption = None,
    jobs: JobsOption = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Compute everything, and leave the cache alone.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers take the recordings.")
    ] = None,
    plugins: PluginOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Run an analysis on a study, and record it."""
    done = project(context, store, plugins).run(
        analysis, study, data=data, jobs=jobs, cache=not no_cache, scheduler=scheduler
    )
    say(*(f"warning: {warning}" for warning in done.warnings))
    if form is Format.json:
        print_json(vars(done))
    else:
        print_run(done)
        say(f"Next: kr results {done.steps[-1]}" if done.steps else "")


def print_run(done: "Run") -> None:
    universes = f" in {done.universes} universes" if done.universes > 1 else ""
    print(
        f"Run {done.id}: {done.analysis} on {done.study}{universes}; {done.executions} executions, {done.cached} from the cache."
    )
    if done.exclusions:
        counts = listing(f"{count} {what}{'s' * (count > 1)}" for what, count in done.exclusions.items())
        print(f"Excluded: {counts}. `kr exclusions` says why.")
    for each in done.verdicts:
        print(
            f"Hypothesis {each['hypothesis']}: {each['verdict']} (step {each['step']}). {each['reason'] or ''}".rstrip()
        )
