"""Takes a study's inventory: its files, and what its recordings hold."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kr.annotation.copies import copies_among, summary_of
from kr.annotation.finding import find_data
from kr.annotation.inventory import Inventory
from kr.annotation.marks import take_marks
from kr.engine.signals import SignalHeader, outline
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.ontology.catalogue import Catalogue
from kr.planning.study import RecordingEntry
from kr.steps.signal.intake import whole_exclusions
from kr.store.log import Store
from kr.terms import IRI
from kr.values.recording import Channel


def take_inventory(
    declared: dict[str, Any],
    base: Path,
    catalogue: Catalogue,
    sources: Sources,
    workers: Workers,
    lenient: bool = False,
    store: Store | None = None,
    iri: IRI | None = None,
) -> Inventory:
    """`find_data`, and read the recordings' headers. If `lenient`, one that cannot be read is noted, not refused."""
    inventory = find_data(declared, base, catalogue, sources, workers, store, iri)
    study = inventory.study
    kept = [
        recording
        for recording in study.recordings
        if not whole_exclusions(inventory.attributes[recording], study.exclude)
    ]
    _read_outlines(inventory, kept, workers, lenient)
    take_marks(inventory)
    _note_flaws(inventory)
    if not lenient and not declared.get("bids"):
        _check_copies(inventory)
    return inventory


def _read_outlines(inventory: Inventory, kept: list[RecordingEntry], workers: Workers, lenient: bool) -> None:
    study, sources = inventory.study, inventory.sources

    def read(recording: RecordingEntry) -> SignalHeader | str:
        """The header or, if `lenient`, why the recording cannot be read."""
        try:
            return sources.header(recording.files, study.corrections)
        except Refusal as refusal:
            if lenient:
                return refusal.cause
            refusal.cause += (
                f' To go on without it, add to `exclude`: {{where: {{recording: "{recording.name}"}}, reason: …}}.'
            )
            raise

    headers: dict[RecordingEntry, SignalHeader | str | None] = {
        recording: sources.cached_header(recording.files, study.corrections)
        for recording in kept
        if not recording.absent
    }
    unread = [recording for recording in headers if not headers[recording]]
    if unread:
        sources.load_reader(unread[0].files)
    headers.update(zip(unread, workers.map(read, unread, "Reading files", forking=True), strict=True))
    probes: dict[tuple[Channel, ...], tuple[Channel, ...]] = {}
    for recording, header in headers.items():
        if isinstance(header, str):
            inventory.unreadable[recording.name] = header
        elif header:
            outlined = outline(header)
            channels = probes.setdefault(outlined.channels, outlined.channels)  # so that each probe is described once
            inventory.outlines[recording] = replace(outlined, channels=channels)
    inventory.outlines = {
        recording: inventory.outlines[recording] for recording in kept if recording in inventory.outlines
    }
    for excluded in set(study.recordings) - set(kept):
        excluded.absent = None  # no run needs its files


def _note_flaws(inventory: Inventory) -> None:
    by_content: dict[tuple[str, ...], list[RecordingEntry]] = {}
    doubted: dict[str, list[tuple[str, str]]] = {}
    for recording, outlined in inventory.outlines.items():
        # Some formats keep the samples beside the main file, which may then be the same for everyone.
        content = sorted(file.sha256 for file in recording.files if file.role.startswith(("signal", "wl")))
        if content:
            by_content.setdefault(tuple(content), []).append(recording)
        for topic, doubt in outlined.doubts.items() if recording.absent else ():
            doubted.setdefault(topic, []).append((recording.name, str(doubt)))
    for twins in (group for group in by_content.values() if len(group) > 1):
        names = listing(twin.name for twin in twins)
        inventory.flaws.append(f"Recordings {names} are the same file, byte for byte. Replace or exclude the copies.")
    inventory.flaws += [f"{listing((name for name, _ in cases), 1)}: {cases[0][1]}" for cases in doubted.values()]


def _check_copies(inventory: Inventory) -> None:
    """A copy counts its recording twice, and brings back the channels that fail a quality check in the original."""
    summaries = {
        file.path: summary_of(outlined)
        for recording, outlined in inventory.outlines.items()
        for file in recording.files
        if file.role == "signal" and not file.probe
    }
    for copy, original in copies_among(list(summaries), summaries.get).items():
        message = (
            f"'{copy}' seems made from '{original}', which would then count twice. "
            "Add it to the study's `ignore` or, if it is a recording of its own, rename it."
        )
        if summaries[copy][0] > summaries[original][0]:
            raise Refusal(message, at=("study", "recordings"))
        inventory.flaws.append(message)  # only a word of its name says so, and that may be a task's
