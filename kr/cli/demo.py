"""`demo`."""

from pathlib import Path
from typing import Annotated

import typer

from kr.cli.app import Format, StoreOption, app, project
from kr.cli.output import show
from kr.cli.running import print_run
from kr.cli.sharing import conclusion
from kr.rows import Rows


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="Where to write the simulated study.")] = Path("kr-demo"),
    store: StoreOption = None,
) -> None:
    """Simulate a study, analyse it, query it, reproduce it and write its report."""
    from kr.demo import QUESTION
    from kr.runs.tables import result_columns
    from kr.simulation.demo import STORY

    opened = project(context, store)
    print(STORY, flush=True)
    done = opened.demo(folder)
    print_run(done.run)
    print(f"\nA test of each effect, asked in SPARQL (µM; p is corrected):\n{QUESTION}\n")
    show(done.answer, Format.table)
    for title, step in (
        ("A regression of the lateralised response on age and group", "ageing"),
        ("A clustering of the participants", "kinds"),
    ):
        print(f"\n{title} (kr results {step}):")
        hidden = ("contrast", "chromophore", "standard_error", "statistic", "df", "p")
        show(Rows.from_columns(result_columns(done.run, step)), Format.table, hidden)
    print(f"\n{conclusion(done.reproduction)}")
    print(
        "\nGo on with:\n  kr results group\n  kr why group/0\n  kr export run.trig\n"
        f"For your own recordings, copy {folder / 'study.yaml'}, edit it, and: kr run activation --study study.yaml"
    )
    print(f"\nOpen the report, with every figure, in a browser: {done.report}")
    raise typer.Exit(0 if done.reproduction else 1)
