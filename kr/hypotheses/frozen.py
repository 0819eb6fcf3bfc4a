"""What a registration freezes: a plan, and all that its steps read of the study's description."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from kr import digest
from kr.ontology.catalogue import Catalogue
from kr.ontology.study_keys import study_keys, with_placing_keys
from kr.planning.study import RecordingEntry
from kr.syntax.analysis import Analysis, Step
from kr.terms import KR
from kr.values.selection import excludes_span

# A selection by these columns names people, who may ask to be forgotten, so only its hash is kept.
_PERSONAL_COLUMNS = {"participant", "recording"}
_ORDER = "order of steps"


@dataclass(frozen=True)
class Entry:
    """One frozen value. `study_key` is the key of the study file that it comes from, and None for a part of the plan."""

    value: Any
    study_key: str | None = None
    is_default: bool = False
    is_hashed: bool = False


@dataclass(frozen=True)
class Departure:
    """One way in which a run is not as it was registered. `name` is the entry's."""

    name: str
    sentence: str


@dataclass
class Statement:
    """A plan and its study's definitions, as entries by name. `study_keys` are all the keys that the steps read."""

    entries: dict[str, Entry]
    study_keys: list[str]
    former_defaults: dict[str, Any]  # by entry, for the parameters left at a default that has changed
    chosen_steps: list[Step]  # those that design rules added

    @property
    def values(self) -> dict[str, Any]:
        return {name: entry.value for name, entry in self.entries.items()}

    @property
    def digest(self) -> str:
        return digest.of_data(sorted(self.values.items()))

    def departures(self, frozen: dict[str, Any], frozen_keys: Collection[str]) -> list[Departure]:
        """From the `frozen` values of a registration that covered the study's `frozen_keys`.

        A parameter that kr has gained since, left at its default or set to its former value, is no departure. Nor is a
        change to a key of the study that the registration did not cover, or that no step reads. A hypothesis that was
        added is one departure, whatever steps were chosen for it.
        """
        unread = [key for key in frozen_keys if key not in self.study_keys]
        names = [name for name in frozen if not any(is_entry_of(name, key) for key in unread)]
        names += [
            name
            for name, entry in self.entries.items()
            if name not in frozen and not entry.is_default and entry.study_key in (None, *frozen_keys)
        ]
        values = self.values
        frozen = frozen | self._for_added_hypotheses(frozen)
        changed = [name for name in names if frozen.get(name) != values.get(name)]
        return [Departure(name, self._sentence(name, frozen.get(name))) for name in changed]

    def _for_added_hypotheses(self, frozen: dict[str, Any]) -> dict[str, Any]:
        """The entries that follow from adding hypotheses: their own steps, and a stricter correction of the others."""
        values, order, added = self.values, frozen.get(_ORDER, []), []
        following: dict[str, Any] = {}
        for step in self.chosen_steps:
            size = f"{_stem(step)}.{step.type.parameter(KR.FamilySizeRole)}"
            if step.name not in order and not any(entry_name("hypotheses", name) in frozen for name in step.tests):
                following |= {name: values.get(name) for name in _of_step(step)}
                added.append(step.name)
            elif size in frozen and values.get(size, 0) > frozen[size]:
                following[size] = values[size]
        if [name for name in values[_ORDER] if name not in added] == order:
            following[_ORDER] = values[_ORDER]
        return following

    def _sentence(self, name: str, then: Any) -> str:
        entry = self.entries.get(name, Entry(None))
        if name == "exclude":
            return "The exclusions have changed."
        if name == "marks":
            return "The marks have changed."
        if entry.is_hashed:
            return f"{name} has changed."
        was, now = (
            "absent" if value is None else json.dumps(value, ensure_ascii=False) for value in (then, entry.value)
        )
        return f"{name} was {was}, and is {now}."


def entry_name(study_key: str, member: str) -> str:
    return f"{study_key}.{member}"


def is_entry_of(name: str, study_key: str) -> bool:
    return name == study_key or name.startswith(entry_name(study_key, ""))


def with_marks_made(declared: dict[str, Any], recordings: Collection[RecordingEntry]) -> dict[str, Any]:
    """The study's keys, with what its marks do in place of their table's path. Their order and reasons do not count."""
    made = [[recording.name, *mark.effect] for recording in recordings for mark in recording.marks]
    return declared | {"marks": sorted(made, key=repr)}


def statement(analysis: Analysis, declared: dict[str, Any], catalogue: Catalogue) -> Statement:
    """`declared` are the keys of the study file. Where the data lie is not frozen, as they may not exist yet."""
    entries = {key: Entry(analysis.settings[key]) for key in ("seed", "sample", "waive")}
    entries[_ORDER] = Entry(list(dict.fromkeys(step.name for step in analysis.steps)))
    for step in analysis.steps:
        entries |= _of_step(step)
    readers = [catalogue.types[KR.ReadRecording], catalogue.types[KR.ReadTable]]
    kinds = [*readers, *(step.type for step in analysis.steps)]
    read = {"hypotheses", *(key for kind in kinds for key in study_keys(kind.lineage, catalogue))}
    keys = sorted(with_placing_keys(read, declared, catalogue))
    for key in keys:
        entries |= _of_study_key(key, declared.get(key))
    stated = {name: entry for name, entry in entries.items() if entry.value not in (None, [], {})}
    former_defaults = {
        f"{_stem(step)}.{key}": field.former_default
        for step in analysis.steps
        for key, field in step.type.fields.items()
        if key not in step.chosen and field.former_default is not None
    }
    return Statement(stated, keys, former_defaults, [step for step in analysis.steps if step.rule])


def _stem(step: Step) -> str:
    return f"steps.{step.name}" + (f" (alternative {step.variant})" if step.variant else "")


def _of_step(step: Step) -> dict[str, Entry]:
    line = {"use": step.type.name, "from": step.source, "tests": sorted(step.tests), "waive": step.waive}
    entries = {key: Entry(value) for key, value in line.items()}
    for key, value in step.parameters.items():
        entries[key] = Entry(value, is_default=key not in step.chosen or value == step.type.fields[key].former_value)
    selection = step.type.parameter(KR.SelectionRole)
    if selection and _PERSONAL_COLUMNS.intersection(step.parameters[selection] or {}):
        entries[selection] = Entry(digest.of_data(step.parameters[selection]), is_hashed=True)
    if step.type.plugin:
        # Counts as a default, since a registration of format 1 holds no code and stays valid.
        entries["plug-in code"] = Entry(digest.of_data(step.type.plugin.sources), is_default=True, is_hashed=True)
    return {f"{_stem(step)}.{key}": entry for key, entry in entries.items()}


def _of_study_key(key: str, value: Any) -> dict[str, Entry]:
    """Exclusions, marks and queries may name people, so only their hashes are kept. Rewording a reason changes nothing."""
    if not value:
        return {}
    if key == "exclude":
        selections = [
            [rule["where"], rule.get("from_s"), rule.get("to_s")] if excludes_span(rule) else rule["where"]
            for rule in value
        ]
        return {key: Entry(digest.of_data(selections), key, is_hashed=True)}
    if key == "marks":
        return {key: Entry(digest.of_data(value), key, is_hashed=True)}
    if key == "queries":
        return {
            entry_name(key, name): Entry(digest.of_data(query), key, is_hashed=True) for name, query in value.items()
        }
    if key == "variables":
        return {entry_name(key, name): Entry(variable.get("scale"), key) for name, variable in value.items()}
    if isinstance(value, dict):
        return {entry_name(key, name): Entry(member, key) for name, member in value.items()}
    return {key: Entry(value, key)}
