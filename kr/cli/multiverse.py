"""`multiverse`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kr.cli.app import Format, FormatOption, RunOption, StoreOption, app, opened_run
from kr.cli.output import print_json, show
from kr.rows import Rows

if TYPE_CHECKING:
    from kr.runs.multiverse import Robustness


@app.command()
def multiverse(
    context: typer.Context,
    hypothesis: Annotated[str | None, typer.Argument(help="Default: every hypothesis that the run tests.")] = None,
    each: Annotated[bool, typer.Option("--each", help="Print the result of every universe instead.")] = False,
    run: RunOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Say how far each hypothesis's result survives the choices of a multiverse."""
    from kr.runs.multiverse import specifications

    recorded = opened_run(context, store, run)
    rows = specifications(recorded, hypothesis)
    summaries = [summary for summary in recorded.robustness() if hypothesis in (None, summary["hypothesis"])]
    if each or form is Format.csv or not summaries:
        show(rows, form, hidden=("universe", "result"))
    elif form is Format.json:
        print_json(summaries)
    else:
        for summary in summaries:
            _print_summary(summary)


def _print_summary(summary: "Robustness") -> None:

    print("{hypothesis} (step {step}): supported in {supported:.0%} of {universes} universes.".format(**summary))
    sign = "" if summary["same_sign"] is None else f", and {summary['same_sign']:.0%} on the sign"
    print(f"{summary['same_verdict']:.0%} agree with the primary one on the verdict{sign}.")
    print(
        summary["reason"]
        or f"Joint test: mean t = {summary['mean_t']:.3g}, p = {summary['joint_p']:.3g} ({summary['arrangements']} arrangements)."
    )
    print(*summary["suspicions"], sep="\n")
    show(Rows.of(summary["ranges"], "scale universes least median greatest"), Format.table)
    print()
    options = [{**choice, **option} for choice in summary["choices"] for option in choice["options"]]
    show(Rows.of(options, "choice influence option universes mean_z supported"), Format.table)
    if any(option["mean_z"] is None for option in options) and summary["ranges"]:
        print("An option has no mean z if no universe with it has a match that differs only there. Draw more.")
    print()
