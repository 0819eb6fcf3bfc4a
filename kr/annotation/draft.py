"""Drafts a commented study file from what a folder holds."""

import json
from collections import Counter
from copy import deepcopy
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any

from kr.annotation.bids import is_bids
from kr.annotation.consistency import check_study
from kr.annotation.copies import derived_copies
from kr.annotation.gathering import take_inventory
from kr.annotation.inventory import Inventory
from kr.annotation.layout import guess_patterns, shortest_patterns
from kr.annotation.probe import short_channels
from kr.annotation.proposals import Proposal, propose
from kr.annotation.study_id import dataset_doi, fresh_id
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing
from kr.ontology.catalogue import Catalogue
from kr.readers.formats import recordings_in
from kr.values.design import natural
from kr.values.parts import Doubt, corrections_line
from kr.values.recording import Event

_MOST_MARKERS = 40
_EXAMPLES = {
    "goal": "What the study is meant to find out.",
    "design": "block                  # or event-related, resting, naturalistic",
    "device": "NIRx NIRSport2",
    "task": "finger tapping",
    "blinded": "no",
    "mitigations": "[light shielding, landmark placement]",
    "factors": "{group: {varies: between, role: observed, levels: [control, patient]}}   # a participants' column",
}


def _quoted(value: Any) -> str:
    """JSON is YAML, so a name stays one text whatever it holds."""
    return json.dumps(
        value, ensure_ascii=not all(character.isprintable() for character in json.dumps(value, ensure_ascii=False))
    )


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def draft_study(folder: Path, lead: str, catalogue: Catalogue, sources: Sources, workers: Workers) -> str:
    """The text of a study file for the data in `folder`, with comments on what to check and add.

    `lead` is the relative path from the study file to `folder`: empty, or ending in a slash.
    """
    declared: dict[str, Any] = {"study": folder.name}
    copies: dict[str, str] = {}
    if is_bids(folder):
        declared["bids"] = "."
    elif paths := [path.relative_to(folder).as_posix() for path in recordings_in(folder)]:
        copies = derived_copies(folder, paths)
        declared["recordings"] = guess_patterns(folder, [path for path in paths if path not in copies], copies)
        if copies:
            declared["ignore"] = shortest_patterns(folder, list(copies))
    else:
        raise Refusal("It holds no recording that kr can read. docs/formats.md lists the formats.", file=str(folder))

    def take(more: dict[str, Any]) -> Inventory:
        return take_inventory(deepcopy(declared | more), folder, catalogue, sources, workers, lenient=True)

    inventory, table_lines = None, []
    for table in [] if "bids" in declared else sorted(folder.glob("[Pp]articipants.[ctx]*"))[:1]:
        line = f"participants: {_quoted(lead + table.name)}"
        try:
            check_study(with_table := take({"participants": table.name}))
            inventory, table_lines = with_table, [line]
        except Refusal as refusal:
            table_lines = [_comment(refusal.cause), f"# {line}"]
    inventory = inventory or take({})
    study_id = (dataset_doi(folder) if "bids" in declared else None) or fresh_id()
    lines = [f"study: {_quoted(folder.name)}", f"id: {_quoted(study_id)}   # Another study needs another id."]
    if "bids" in declared:
        lines.append(f"bids: {_quoted(lead or '.')}")
    else:
        patterns = [lead + pattern for pattern in declared["recordings"]]
        people = dict.fromkeys(recording.keys["participant"] for recording in inventory.study.recordings)
        lines += [
            _comment(
                f"Recordings: {len(inventory.study.recordings)}. Check that the participants are: {listing(people)}."
            ),
            f"recordings: {_quoted(patterns if len(patterns) > 1 else patterns[0])}",
        ]
        if copies:
            made = listing((f"{copy} from {original}" for copy, original in copies.items()), 2)
            lines.append(_comment(f"These seem made from other recordings, which would then count twice: {made}."))
            lines.append(f"ignore: {_quoted([lead + pattern for pattern in declared['ignore']])}")
        lines += _keys(inventory) + table_lines
    proposals = propose(inventory, folder)
    parts = (
        _problems(inventory),
        _proposed(proposals),
        _conditions(inventory),
        _examples(inventory),
        _about(proposals),
    )
    return "\n".join([*lines, *(line for part in parts for line in part), ""])


def _proposed(proposals: list[Proposal]) -> list[str]:
    lines = ["", "# kr proposes these from the files. A line counts only once you have removed its first #."]
    evident = {proposal.key for proposal in proposals if proposal.is_evident}
    for key, alike in groupby(proposals, lambda proposal: proposal.key):
        for index, proposal in enumerate(alike):
            if proposal.name and not index:
                lines.append(f"{key}:" if key in evident else f"# {key}:")
            lead = f"  {_quoted(proposal.name)}" if proposal.name else key
            line = f"{lead}: {_flow(proposal.value)}   # "
            lines.append(
                line + proposal.reason if proposal.is_evident else _comment(f"{line}proposed: {proposal.reason}")
            )
    return lines if proposals else []


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_quoted(inner)}" for key, inner in value.items()) + "}"
    return _quoted(value)


def _about(proposals: list[Proposal]) -> list[str]:
    proposed = {"task" if proposal.key == "tasks" else proposal.key for proposal in proposals}
    heading = (
        "# What a reader of the paper will need; these values are only examples. `kr check` lists what is missing."
    )
    return ["", heading, *(f"# {key}: {example}" for key, example in _EXAMPLES.items() if key not in proposed)]


def _keys(inventory: Inventory) -> list[str]:
    """What each placeholder besides the participant was taken for, with its values."""
    values: dict[str, dict[str, None]] = {}
    for recording in inventory.study.recordings:
        for key in recording.keys.keys() - {"participant", "recording"}:
            values.setdefault(key, {})[recording.keys[key]] = None
    lines = [_comment(f"The {key} is one of: {listing(values[key], 6)}.") for key in sorted(values)]
    if "folder" in values:
        lines.append("# One name under two folders is taken for one person. If they are two people, write {group}.")
    return lines


def _problems(inventory: Inventory) -> list[str]:
    doubted: dict[str, list[tuple[str, Doubt]]] = {}
    for recording, outline in inventory.outlines.items():
        for topic, doubt in outline.doubts.items():
            doubted.setdefault(f"{topic} {doubt.correction}", []).append((recording.name, doubt))
    doubts = [doubt for cases in doubted.values() for _, doubt in cases]
    said_below = tuple(map(str, doubts))
    lines = [_comment(flaw) for flaw in inventory.flaws if not flaw.endswith(said_below)]
    lines += [_comment(f"{listing((name for name, _ in cases), 3)}: {cases[0][1]}") for cases in doubted.values()]
    if corrections := {key: value for doubt in doubts for key, value in doubt.correction.items()}:
        lines.append(_comment(corrections_line(corrections)))
    if inventory.unreadable:
        lines.append("exclude:   # kr cannot read these")
        for name, cause in inventory.unreadable.items():
            reason = cause.replace(f"{inventory.base}", ".")
            lines.append(f"  - {{where: {{recording: {_quoted(name)}}}, reason: {_quoted(reason)}}}")
    return ["", *lines] if lines else []


def _conditions(inventory: Inventory) -> list[str]:
    events: dict[str, list[Event]] = {}
    recordings_with: Counter[str] = Counter()
    for outline in inventory.outlines.values():
        recordings_with.update({event.marker for event in outline.events})
        for event in outline.events:
            events.setdefault(event.marker, []).append(event)
    if not events:
        return ["", "# The recordings hold no events. If tables do, name them:", '# events: "{participant}/events.csv"']
    if len(events) > _MOST_MARKERS:
        return ["", _comment(f"There are {len(events)} markers. Without `conditions`, each is a condition.")]
    lines = [
        "",
        "# Rename each condition. Add `role: ignored` to a baseline, and `role: nuisance` to what is not of interest.",
    ]
    lines.append("conditions:")
    for marker in sorted(events, key=natural):
        lines += _condition(marker, events[marker], recordings_with[marker])
    return lines


def _condition(marker: str, events: list[Event], recordings: int) -> list[str]:
    """One condition. A duration that the files lack is left for the user, as no guess at it is safe."""
    name, note = _quoted(marker), f"{len(events)} events in {recordings} recordings"
    if lacking := sum(not event.has_duration for event in events):
        return [
            f"  {name}:   # {note}, {'all' if lacking == len(events) else lacking} with no duration",
            f"    marker: {name}",
            "    # duration_s:    # fill in a trial's length in seconds (0 for an instant); a glm needs it",
        ]
    usual = median(event.duration_s for event in events)
    return [f"  {name}: {{marker: {name}}}   # {note}, about {usual:.3g} s long"]


def _examples(inventory: Inventory) -> list[str]:
    first = next(iter(inventory.outlines.values()), None)
    if first is None:
        return []
    short = short_channels(first) or set()
    names = [name for name in first.names if name not in short]
    marker = next((event.marker for event in first.events), "NAME")
    where = f"{{region: first, condition: {_quoted(marker)}, chromophore: hbo}}"
    return [
        "",
        _comment(f"Without regions, each long channel is its own: {listing(names, 200)}."),
        *([_comment(f"Short channels: {listing(sorted(short, key=natural), 200)}.")] if short else []),
        "# regions:",
        f"#   first: {{channels: {_quoted(names[:2])}, anatomy: left primary motor cortex}}",
        "# hypotheses:",
        f"#   rise: {{where: {where}, expect: positive}}",
    ]
