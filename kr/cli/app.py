"""The application, and the options that commands share."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kr.progress import shown

if TYPE_CHECKING:
    from kr.project import Project
    from kr.run import Run
    from kr.store.log import Store

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="csv and json keep every digit.")]
StoreOption = Annotated[
    Path | None,
    typer.Option("--store", metavar="FOLDER", help="The store. Default: $KR_STORE, or the nearest .kr upwards."),
]
RunOption = Annotated[
    str | None, typer.Option("--run", help="A run's id, or an analysis's name. Default: the latest run.")
]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", "-j", help="Recordings to work on at once. Default: about one a core.")
]
PluginOption = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE", help="Steps of your own, as .py or .ttl. Their code is run."),
]
ContinuesOption = Annotated[
    str | None,
    typer.Option(metavar="STUDY", help="The stored study that this is, if neither its data nor its path show that."),
]
DataOption = Annotated[Path | None, typer.Option("--data", metavar="FOLDER", help="Where the study's paths start.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kr {version('fnirs-kr')}")
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    store: StoreOption = None,
    plugins: PluginOption = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Describe fNIRS experiments, run their analyses, query the results and reproduce them."""
    context.obj = store, plugins or []
    context.with_resource(shown(f"kr {context.invoked_subcommand}"))


def project(context: typer.Context, store: Path | None = None, plugins: list[Path] | None = None) -> "Project":
    """`--store` and `--plugin` may stand before or after the command."""
    from kr.project import Project

    return Project(store or context.obj[0], plugins=[*context.obj[1], *(plugins or [])])


def opened_run(context: typer.Context, store: Path | None, run: str | None, plugins: list[Path] | None = None) -> "Run":
    """The run that a command is about. If it is outdated, the user is told first."""
    from kr.runs.listing import outdated_notice

    recorded = project(context, store, plugins).get_run(run)
    if reason := recorded.outdated:
        say(f"warning: {outdated_notice(reason)}")
    return recorded


def warn_of_outdated(store: "Store", study: str | None = None) -> None:
    """Name the current runs that are outdated: of one study, or of all."""
    from kr.query.outdated import Currency

    currency = Currency(store)
    outdated = [commit for commit in currency.outdated() if study in (None, commit.study_name)]
    for commit in outdated[:5]:
        say(f"warning: The run of {commit.analysis} on {commit.study_name} is outdated. {currency.reason(commit)}")
    if outdated:
        more = f"So are {len(outdated) - 5} more. " if len(outdated) > 5 else ""
        say(f"{more}Run {'them' if outdated[1:] else 'it'} again with: kr run --outdated")


def say(*lines: str) -> None:
    """Warnings and advice go to standard error, so that standard output holds data alone."""
    for line in lines:
        print(line, file=sys.stderr)
