"""`verify`, `remove` and `forget`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from kr.cli.app import Format, FormatOption, StoreOption, app, project, say
from kr.cli.output import show
from kr.errors import Refusal, listing
from kr.progress import paused
from kr.rows import Rows

if TYPE_CHECKING:
    from kr.store.forgetting import Forgetting


@app.command()
def verify(context: typer.Context, form: FormatOption = Format.table, store: StoreOption = None) -> None:
    """Look for altered or missing files in the store. Exits with 1 if there are any."""

    verification = project(context, store).verify()
    if verification.faults or form is not Format.table:
        show(Rows.of([vars(fault) for fault in verification.faults], "file problem needed_by"), form)
    sound = f"The store is sound: {verification.commits} commits, {verification.files} files."
    (print if form is Format.table else say)(
        sound if verification else "The store is damaged. Restore these from a copy, or give up a run with `kr remove`."
    )
    raise typer.Exit(0 if verification else 1)


@app.command()
def remove(
    context: typer.Context,
    run: Annotated[str, typer.Argument(help="The run's id, or the start or end of that.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    store: StoreOption = None,
) -> None:
    """Take a run out of the store for good: one that was imported by mistake, or is damaged."""
    from kr.store.removal import find_removable

    opened = project(context, store)
    chosen = find_removable(opened.store, run)
    deleted = "its results, provenance and annotations"
    print(f"Removing run {chosen.name} deletes {deleted}, also in any copy that merges with this one.")
    if not _agreed(yes):
        raise Refusal("Nothing was deleted. Answer y, or give --yes, to go on.")
    print(f"Run {opened.remove(chosen.name)} is removed.")


@paused()
def _agreed(yes: bool) -> bool:
    if not yes:
        print("Go on? [y/N] ", end="", flush=True)
    return yes or sys.stdin.readline().strip().lower() in ("y", "yes")


def _announce(plan: "Forgetting") -> None:
    print(f"Forgetting {plan.participant} in {listing(plan.studies)} deletes, for good:")
    print(f"  their description and covariates, and those of {plan.recordings} recordings")
    if plan.other_names:
        print(f"  the same under {listing(plan.other_names)}, which had their recordings in another version")
    print(f"  {plan.results} results, and their provenance, in {len(plan.runs)} runs")
    print(f"  their part of {plan.stored_files} stored files (curves, previews, matrices)")
    if plan.annotations:
        print(f"  {plan.annotations} annotations that are about them or name them")
    print("  the whole cache and index")
    if plan.outdated_runs:
        print(f"Group results will be marked as outdated in: {listing(plan.outdated_runs)}.")
    print("Git history, backups, servers and earlier exports keep their copies.")
    raw = f" and their raw files ({listing(plan.raw_files)})" if plan.raw_files else ""
    print(f"kr does not touch your data: remove their rows in your tables{raw} yourself.")


@app.command()
def forget(
    context: typer.Context,
    participant: Annotated[str, typer.Argument(help="The participant's name in the study.")],
    study: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if several studies use that name.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be deleted.")] = False,
    store: StoreOption = None,
) -> None:
    """Delete a participant who withdrew from the store, and mark the group results as outdated."""

    def confirm(plan: "Forgetting") -> bool:
        _announce(plan)
        return _agreed(yes)

    plan = project(context, store).forget(participant, study=study, dry_run=dry_run, confirm=confirm)
    if dry_run:
        _announce(plan)
    print("Nothing was deleted." if dry_run else f"{participant} is forgotten.")
