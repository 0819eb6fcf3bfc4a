"""Suggestions as a draft study file: the next cycle of the same investigation."""

import io
import json
import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from kr.advice.suggestion import Suggestion
from kr.errors import Refusal
from kr.reproduction.locate import plain_parts

_PATHS = ("recordings", "bids", "events", "participants", "covariates", "tables")
_OF_THE_OLD_DATA = ("exclude", "marks", "conclusion")
_CARRIED = "Carried over. Keep only what is true of the new data."
_REMARKS = dict.fromkeys(("mitigations", "addressed", "corrections"), _CARRIED) | {
    "terms": "These files must lie beside this one."
}
_FIRST = ("study", "id", "investigation", "cycle")


@dataclass
class Proposal:
    """`study` names the next cycle, whose data go in `folder`, beside the `draft`. `notes` say what was not judged."""

    run: str
    study: str
    folder: str
    suggestions: list[Suggestion]
    notes: list[str]
    draft: str

    def write(self, path: str | Path) -> Path:
        """Save the draft as a new file."""
        try:
            with Path(path).open("x", encoding="utf-8") as file:
                file.write(self.draft)
        except FileExistsError:
            raise Refusal("It exists, and kr overwrites no study file. Name another.", file=str(path)) from None
        return Path(path)


class _Representer(SafeRepresenter):
    def text(self, value: str) -> Any:
        """Only double quotes can escape a line break or a control character."""
        return self.represent_scalar(
            "tag:yaml.org,2002:str", value, None if re.fullmatch(r"\w[\w .-]*", value) else '"'
        )


_Representer.add_representer(str, _Representer.text)


def _yaml(data: dict[str, Any], indent: str = "") -> list[str]:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.Representer, writer.width, writer.sort_base_mapping_type_on_output = _Representer, 10**9, False  # type: ignore[assignment]
    writer.default_flow_style = None if any(isinstance(value, dict | list) for value in data.values()) else False
    writer.dump(json.loads(json.dumps(data)), text)
    # kr reads an unusual space in a file as a plain one, unless it is escaped.
    escaped = "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text.getvalue())
    return [indent + line for line in escaped.removesuffix("\n").split("\n")]


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _comment(text: str, indent: str = "") -> list[str]:
    lead = f"{indent}# "
    return textwrap.wrap(
        printable(text),
        118,
        initial_indent=lead,
        subsequent_indent=f"{lead}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _moved(value: Any, old: str, new: str) -> Any:
    """Paths, led into the new cycle's folder: old data must never pass for new."""
    if isinstance(value, dict):
        return {key: _moved(path, old, new) for key, path in value.items()}
    if isinstance(value, list):
        return [_moved(path, old, new) for path in value]
    parts = plain_parts(value.replace("\\", "/"))
    return "/".join([new, *(parts[1:] if parts[:1] == (old,) else parts)])


def _next_cycle(declared: dict[str, Any], taken: Collection[str]) -> tuple[str, int]:
    cycle = declared.get("cycle", "")
    number = int(cycle) + 1 if re.fullmatch(r"[0-9]{1,6}", cycle) else 2
    stem = declared["study"].removesuffix(f"-cycle-{cycle}")
    while f"{stem}-cycle-{number}" in taken:
        number += 1
    return f"{stem}-cycle-{number}", number


def _hypotheses(declared: dict[str, Any], suggestions: list[Suggestion]) -> list[str]:
    """The draft's `hypotheses`: the study's own without their conclusions, and those that are revised or new."""
    kept = {name: {key: value for key, value in keys.items() if key != "conclusion"} for name, keys in declared.items()}
    proposed = {suggestion.subject: suggestion.hypothesis for suggestion in suggestions if suggestion.hypothesis}
    lines = []
    for name, keys in (kept | proposed).items():
        if name in proposed:
            remark = "Revised: the effect went the other way." if name in kept else "New. Keep it if it matters."
            lines += _comment(remark, "  ")
        rivals = {"rivals": kept[name]["rivals"]} if "rivals" in kept.get(name, ()) else {}
        lines += _yaml({name: keys | rivals}, "  ")
    return ["hypotheses:", *lines] if lines else []


def propose(
    run: str, declared: dict[str, Any], taken: Collection[str], suggestions: list[Suggestion], notes: list[str]
) -> Proposal:
    """`taken` are the names of the store's studies."""
    name, number = _next_cycle(declared, taken)
    folder, old = f"cycle-{number}", f"cycle-{declared.get('cycle')}"
    keys = {"study": name, "investigation": declared.get("investigation", declared["study"]), "cycle": str(number)}
    keys |= {key: value for key, value in declared.items() if key not in (*_FIRST, *_OF_THE_OLD_DATA, "hypotheses")}
    keys |= {key: _moved(keys[key], old, folder) for key in _PATHS if key in keys}
    if "regions" in keys:
        keys["regions"] = {
            name: {
                key: _moved(value, old, folder) if key == "channels_from" else value for key, value in region.items()
            }
            for name, region in keys["regions"].items()
        }
        for region in keys["regions"].values():
            if region.get("chosen_from") == "same_data":
                region["chosen_from"] = "other_data"
    lines = _comment(
        f"A draft, from run {run} of {declared['study']}. Edit it, and `kr register` it before you record."
    )
    lines += _comment(
        f"The new data go in {folder}/, beside this file. The old exclusions and conclusions are left out."
    )
    if "investigation" not in declared:
        lines += _comment(f"To link the cycles, give {declared['study']} the same `investigation`.")
    for key, value in keys.items():
        lines += [*_comment(_REMARKS.get(key, "")), *_yaml({key: value})]
    lines += _hypotheses(declared.get("hypotheses", {}), suggestions)
    for suggestion in suggestions:
        lines += [
            "",
            *_comment(f"{suggestion.kind.replace('_', ' ').capitalize()}, {suggestion.subject}: {suggestion.advice}"),
        ]
        lines += [*_comment(f"Why: {suggestion.reason}"), *_comment(f"Rests on: {suggestion.rests_on}")]
        rows = [list(suggestion.table[0]), *(row.values() for row in suggestion.table)] if suggestion.table else []
        lines += [
            "#   " + "\t".join(printable(f"{round(c, 3):.10g}" if isinstance(c, float) else str(c)) for c in row)
            for row in rows
        ]
    if any(suggestion.kind == "control" for suggestion in suggestions):
        lines += [
            "",
            *_comment("Once a control is in use, list it under `mitigations`. Until then its threat is open."),
        ]
    return Proposal(run, name, folder, suggestions, notes, "\n".join([*lines, ""]))
