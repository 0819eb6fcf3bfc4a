"""The application, and the options that commands share."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from kr.project import Project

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
    int | None, typer.Option("--jobs", "-j", help="Recordings to work on at once. Default: one a core.")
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


def project(context: typer.Context, store: Path | None = None, plugins: list[Path] | None = None) -> "Project":
    """`--store` and `--plugin` may stand before or after the command."""
    from kr.project import Project

    return Project(store or context.obj[0], plugins=[*context.obj[1], *(plugins or [])])


def say(*lines: str) -> None:
    """Progress and advice go to standard error, so that standard output holds data alone."""
    for line in lines:
        print(line, file=sys.stderr)
