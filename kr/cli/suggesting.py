"""`suggest`."""

import re
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kr.cli.app import DataOption, Format, FormatOption, JobsOption, RunOption, StoreOption, app, project, say
from kr.cli.output import show
from kr.errors import Refusal
from kr.rows import Rows


def _sizes(given: list[str]) -> float | dict[str, float] | None:
    try:
        if len(given) == 1 and "=" not in given[0]:
            return float(given[0])
        return {name.strip(): float(size) for name, size in (pair.rsplit("=", 1) for pair in given)} or None
    except ValueError:
        raise Refusal("--smallest-effect takes one number, such as 0.1, or NAME=0.1 for each hypothesis.") from None


@app.command()
def suggest(
    context: typer.Context,
    run: RunOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The draft. Default: STUDY-cycle-N.yaml.")
    ] = None,
    power: Annotated[float, typer.Option(help="The power that a sample size is to reach.")] = 0.8,
    smallest_effect: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]SIZE", help="The smallest effect of interest, in the result's unit."),
    ] = None,
    pipelines: Annotated[
        str | None,
        typer.Option(metavar="ANALYSIS", help="Rank its universes on a response added to the recordings. Slow."),
    ] = None,
    amplitude: Annotated[float, typer.Option(help="The added response's HbO peak, in µM.")] = 0.2,
    seed: Annotated[int, typer.Option(help="For the timing and the added responses.")] = 0,
    data: DataOption = None,
    jobs: JobsOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Propose what to do next, and draft the study file of the next cycle."""
    from kr.advice.proposal import printable

    proposal = project(context, store).suggest(
        run,
        power=power,
        smallest_effect=_sizes(smallest_effect or []),
        pipelines=pipelines,
        amplitude=amplitude,
        data=data,
        seed=seed,
        jobs=jobs,
    )
    path = output or Path(re.sub(r"[^\w-]+", "_", proposal.study) + ".yaml")
    if output is None and path.exists():
        saved = f"{path} exists, and was left as it is. --output names another file for this draft."
    else:
        saved = f"Drafted the next cycle in {proposal.write(path)}. Its data go in {proposal.folder}/, beside it."
    if form is Format.table:
        for suggestion in proposal.suggestions:
            print(printable(f"{suggestion.kind.replace('_', ' ').capitalize()}: {suggestion.subject}"))
            for text in (suggestion.advice, f"Why: {suggestion.reason}", f"Rests on: {suggestion.rests_on}"):
                lines = textwrap.wrap(printable(text), 100, break_long_words=False, break_on_hyphens=False)
                print(textwrap.indent("\n".join(lines), "  "))
            if suggestion.kind == "pipeline":
                show(Rows.of(suggestion.table[:10], " ".join(suggestion.table[0])), form)
            print()
    else:
        more = "figures table hypothesis" if form is Format.json else "n effect_size power"
        records = [
            suggestion.figures | asdict(suggestion) if suggestion.kind != "timing" else asdict(suggestion)
            for suggestion in proposal.suggestions
        ]
        show(Rows.of(records, f"kind subject advice reason rests_on {more}"), form)
    say(*(f"note: {note}" for note in proposal.notes), saved)
