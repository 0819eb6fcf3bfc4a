"""`register`."""

from pathlib import Path
from typing import Annotated

import typer

from kr.cli.app import ContinuesOption, Format, FormatOption, StoreOption, app, project, say
from kr.cli.output import print_json
from kr.errors import listing


@app.command()
def register(
    context: typer.Context,
    analysis: Annotated[str, typer.Argument(help="An analysis file, or the name of a ready one.")],
    study: Annotated[Path, typer.Option("--study", help="The study file. Its recordings need not exist yet.")],
    continues: ContinuesOption = None,
    form: FormatOption = Format.table,
    store: StoreOption = None,
) -> None:
    """Freeze hypotheses and plan by hash, so that later runs are marked confirmatory or exploratory."""
    done = project(context, store).register(analysis, study, continues=continues)
    if done.variants_tried:
        say(
            f"warning: {done.variants_tried} pipelines had already tested this study's hypotheses. Later runs will say so."
        )
    if form is Format.json:
        print_json(vars(done))
    else:
        print(
            f"Registered {done.analysis} on {done.study}, with {listing(done.hypotheses)}, at {done.time}.\nSHA-256 {done.sha256}"
        )
        say("Publish that hash somewhere that keeps dates: a store's own clock proves nothing to others.")
