"""`inspect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from kr.cli.app import Format, FormatOption, app, project
from kr.cli.output import print_json, show
from kr.errors import Refusal, listing
from kr.rows import Rows


@app.command()
def inspect(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A recording, or a NIRx folder.")],
    corrections: Annotated[
        list[str] | None,
        typer.Option("--correction", metavar="KEY=VALUE", help="Try one of a study's `corrections`: length_unit=cm."),
    ] = None,
    events: Annotated[bool, typer.Option("--events", help="List each event, with its onset in seconds.")] = False,
    form: FormatOption = Format.table,
) -> None:
    """Say what kr reads in a recording, what it repairs, and what it would have to guess."""

    contents = project(context).inspect(file, dict(map(_correction, corrections or [])))
    if events:
        listed = contents["event_list"]
        if form is Format.table:  # which would round an onset too far for a mark to name it
            listed = [event | {"onset": f"{event['onset']:.3f}"} for event in listed]
        show(Rows.of(listed, "onset duration marker amplitude rejected"), form)
    elif form is Format.json:
        print_json(contents)
    else:
        show(Rows(["item", "value"], _summary(contents)), form)


def _correction(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise Refusal(f"Write a correction as KEY=VALUE, such as length_unit=cm, and not as '{text}'.")
    return key.strip(), value.strip("[] ").split(",") if "," in value else value


def _span_text(from_s: float, to_s: float, channel: str | None, reason: str) -> str:
    return f"{from_s:.1f} to {to_s:.1f} s{f' in {channel}' if channel else ''}: {reason}"


def _summary(contents: dict[str, Any]) -> list[tuple[str, str]]:
    distances = [distance for distance in contents["distances_mm"] if distance]
    return [
        ("quantity", contents["quantity"]),
        ("channels", f"{len(contents['channels'])}: {listing(contents['channels'], 6)}"),
        ("wavelengths", listing(f"{wavelength:g} nm" for wavelength in contents["wavelengths"]) or "not stated"),
        ("sampling_rate", f"{contents['sampling_rate']:.6g} Hz"),
        ("samples", f"{contents['samples']} ({contents['duration_s']:.1f} s)"),
        ("missing_samples", str(contents["missing_samples"])),
        ("events", listing((f"'{marker}' × {count}" for marker, count in contents["events"].items()), 40) or "none"),
        ("distances_mm", f"{min(distances):.1f} to {max(distances):.1f}" if distances else "not stated"),
        ("aux", listing(contents["aux"]) or "none"),
        ("coordinate_system", contents["coordinate_system"] or "not stated"),
        ("landmarks", listing(contents["landmarks"], 6) or "none"),
        *(("bad span", _span_text(**span)) for span in contents["bad_spans"]),
        *(("flagged", f"{name}: {reason}") for name, reason in contents["flagged"].items()),
        *(("repair", repair) for repair in contents["repairs"]),
        *(("doubt", doubt) for doubt in contents["doubts"]),
    ]
