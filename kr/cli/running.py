"""`add` and `run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kr.cli.app import (
    ContinuesOption,
    DataOption,
    Format,
    FormatOption,
    JobsOption,
    PluginOption,
    StoreOption,
    app,
    project,
    say,
    warn_of_outdated,
)
from kr.cli.output import print_json
from kr.errors import Refusal, listing

if TYPE_CHECKING:
    from kr.engine.forecast import Forecast
    from kr.project import Project
    from kr.run import Run

_SUMMARY = (
    "id iri analysis study steps universes executions cached exclusions warnings verdicts registered departures "
    "variants_tried"
)

_MOST_DEPARTURES = 8


@app.command()
def add(
    context: typer.Context,
    study: Annotated[Path, typer.Argument(help="A study file, in YAML or Turtle, or a BIDS folder.")],
    data: DataOption = None,
    continues: ContinuesOption = None,
    store: StoreOption = None,
) -> None:
    """Put a study's description into the store."""
    opened = project(context, store)
    added = opened.add(study, data=data, continues=continues)
    say(*(f"warning: {warning}" for warning in added.warnings))
    state = "added" if added.changed else "unchanged"
    print(
        f"Study {added.study} {state}: {added.participants} participants, {added.recordings} recordings (version {added.version})."
    )
    warn_of_outdated(opened.store, added.study)


@app.command()
def run(
    context: typer.Context,
    analysis: Annotated[
        str | None, typer.Argument(help="An analysis file, or the name of a ready one, such as activation.")
    ] = None,
    study: Annotated[Path | None, typer.Option("--study", help="A study file, or a BIDS folder.")] = None,
    outdated: Annotated[bool, typer.Option("--outdated", help="Run each outdated analysis again, instead.")] = False,
    data: DataOption = None,
    jobs: JobsOption = None,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Compute everything, and leave the cache alone.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers take the recordings.")
    ] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Run only N universes, the primary one among them.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count the universes and estimate the time. Record nothing.")
    ] = False,
    plugins: PluginOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Run an analysis on a study, and record it."""
    opened = project(context, store, plugins)
    if outdated:
        if analysis or study or sample or dry_run:
            raise Refusal("--outdated finds its analyses and studies in the store. `kr runs` shows which they are.")
        _run_outdated(opened, form, data=data, jobs=jobs, cache=not no_cache, scheduler=scheduler)
        return
    if analysis is None or study is None:
        raise Refusal(
            "Name an analysis and its study, as in `kr run activation --study study.yaml`, or give --outdated."
        )
    if dry_run:
        _print_forecast(opened.dry_run(analysis, study, data=data, jobs=jobs, sample=sample), form)
        return
    done = opened.run(analysis, study, data=data, jobs=jobs, cache=not no_cache, sample=sample, scheduler=scheduler)
    say(*(f"warning: {warning}" for warning in done.warnings))
    warn_of_outdated(opened.store, done.study)
    if form is Format.json:
        print_json({name: getattr(done, name) for name in _SUMMARY.split()})
    else:
        print_run(done)
        say("Next: kr multiverse" if done.universes > 1 and done.verdicts else f"Next: kr results {done.steps[-1]}")


def _run_outdated(opened: "Project", form: Format, **options: Any) -> None:
    """One that cannot be run does not hold up the others."""
    outcomes, summaries = 0, []
    for old, new in opened.run_outdated(**options):
        outcomes += 1
        if isinstance(new, Exception):
            say(f"error: {old.analysis} on {old.study} is still outdated: {new}")
            continue
        say(*(f"warning: {warning}" for warning in new.warnings))
        summaries.append({name: getattr(new, name) for name in _SUMMARY.split()})
        if form is not Format.json:
            print_run(new)
    if form is Format.json:
        print_json(summaries)
    elif not outcomes:
        print("No run is outdated. After editing a study or its data, `kr add` it first.")
    if len(summaries) < outcomes:
        raise typer.Exit(2)


def _print_forecast(expected: "Forecast", form: Format) -> None:
    say(*(f"warning: {warning}" for warning in expected.warnings))
    if form is Format.json:
        print_json(vars(expected))
    else:
        print(
            "{universes} universes of {possible} possible: {stages} distinct steps, {executions} executions.".format(
                **vars(expected)
            )
        )
        print(f"The recordings would take about {expected.seconds:.1f} s with an empty cache, before the table steps.")


def print_run(done: "Run") -> None:
    from kr.runs.qualifiers import qualifiers_of

    universes = f" in {done.universes} universes" if done.universes > 1 else ""
    print(
        f"Run {done.id}: {done.analysis} on {done.study}{universes}; {done.executions} executions, {done.cached} from the cache."
    )
    if done.exclusions:
        counts = listing(f"{count} {what}{'s' * (count > 1)}" for what, count in done.exclusions.items())
        print(f"Excluded: {counts}. `kr exclusions` says why.")
    for evidence in done.primary_evidence:
        qualifiers = qualifiers_of(evidence, bool(done.outdated))
        place = ", ".join(
            filter(None, (f"step {evidence.stage.name}", qualifiers.standing, done.outdated and "outdated"))
        )
        cautions = [f"{caution.capitalize()}." for caution in qualifiers.cautions]
        print(f"Hypothesis {evidence.name}: {evidence.word} ({place}).", *cautions, *filter(None, [evidence.reason]))
    for departure in done.departures[:_MOST_DEPARTURES]:
        print(f"Departs from the registration: {departure}")
    if len(done.departures) > _MOST_DEPARTURES:
        print(f"It departs in {len(done.departures) - _MOST_DEPARTURES} more ways, which `kr query departures` lists.")
    if done.variants_tried:
        print(f"Other pipelines tried on these hypotheses before: {done.variants_tried}.")
