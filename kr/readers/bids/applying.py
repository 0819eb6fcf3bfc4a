"""Assembles a recording together with its sidecars."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kr.errors import listing
from kr.readers.assembly import assemble
from kr.readers.bids.channels import ChannelRow, apply_channels, read_channels
from kr.readers.bids.coordinates import Coordinates
from kr.readers.bids.joining import Disputes, OptodeNumbers
from kr.readers.bids.metadata import Json, positive_number, read_inherited, text_of
from kr.readers.bids.optodes import apply_optodes, read_optodes
from kr.readers.bids.timing import check_length, check_rate
from kr.readers.contents import Contents
from kr.readers.fields import account_for
from kr.values.recording import Doubt, Recording

_SURELY_LONG_MM = 20
_SAYS_NOTHING = ("", "n/a", "none", "continuous", "{}", "[]", "0")


def assemble_with_sidecars(contents: Contents, files: dict[str, Path], corrections: dict[str, Any]) -> Recording:
    """`files` are by role. A sidecar that cannot be applied leaves a doubt, which stops every step."""
    ignored = corrections.get("ignore_fields") or []
    disputes: Disputes = {}
    rows = read_channels(files["channels"]) if "channels" in files and "channels.tsv" not in ignored else []
    optodes = read_optodes(files["optodes"]) if "optodes" in files and "optodes.tsv" not in ignored else []
    settings = read_inherited(files, "settings")
    if not (rows or optodes or settings):
        return assemble(contents, corrections)
    aliases = apply_channels(contents, rows, disputes)
    if optodes:
        apply_optodes(contents, optodes, Coordinates.of(read_inherited(files, "coordsystem")), aliases, disputes)
    _apply_settings(contents, settings, corrections)
    recording = assemble(contents, corrections)
    check_rate([positive_number(settings, "SamplingFrequency")], recording, "nirs.json/SamplingFrequency", disputes)
    rates = (row.sampling_rate for row in rows if row.has_optodes)
    check_rate(rates, recording, "channels.tsv/sampling_frequency", disputes)
    if "events" in files:
        check_length(settings, recording, disputes)
    _check_short(rows, aliases, contents, recording, disputes)
    return _with_disputes(recording, disputes, ignored)


def _apply_settings(contents: Contents, settings: Json, corrections: dict[str, Any]) -> None:
    stated = [f"nirs.json/{key}" for key, value in settings.items() if str(value).casefold() not in _SAYS_NOTHING]
    account_for("bids", stated, contents, corrections)
    if artefacts := text_of(settings, "SubjectArtefactDescription"):
        contents.repairs.append(
            f"nirs.json notes artefacts, which are not excluded unless the study says so: {artefacts}"
        )


def _check_short(
    rows: list[ChannelRow], aliases: OptodeNumbers, contents: Contents, recording: Recording, disputes: Disputes
) -> None:
    """kr tells short channels by their distance, so one that is short in name only would pass for the brain."""
    pairs = [(aliases.sources.get(row.source), aliases.detectors.get(row.detector)) for row in rows if row.short]
    short = {
        (contents.sources.label(source), contents.detectors.label(detector))
        for source, detector in pairs
        if source and detector
    }
    far = [
        f"{channel.name} ({channel.distance_mm:.0f} mm)"
        for channel in recording.channels
        if (channel.source, channel.detector) in short and (channel.distance_mm or 0) > _SURELY_LONG_MM
    ]
    if far and "distance" not in recording.doubts:
        cause = f"channels.tsv calls {listing(far, 3)} short, and kr goes by the distance."
        disputes["channels.tsv/short_channel"] = cause


def _with_disputes(recording: Recording, disputes: Disputes, ignored: list[str]) -> Recording:
    """The recording with a doubt for the disputes that the study has not settled, and a repair for the others."""
    repairs = [f"As the study says, kr ignored this: {cause}" for field, cause in disputes.items() if field in ignored]
    doubts = dict(recording.doubts)
    if fields := [field for field in disputes if field not in ignored]:
        causes = [disputes[field] for field in fields]
        if earlier := doubts.get("field"):
            causes, fields = [earlier.cause, *causes], [*earlier.correction.get("ignore_fields", ()), *fields]
        condition = "Correct the file that is wrong. To go by the signal file as it is"
        doubts["field"] = Doubt(" ".join(causes), {"ignore_fields": fields}, condition)
    return replace(recording, doubts=doubts, repairs=(*recording.repairs, *repairs))
