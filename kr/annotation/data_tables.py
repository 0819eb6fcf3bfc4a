"""Reads the tables that a study names under `tables`: one file each, or a file for each participant."""

from dataclasses import replace

import numpy as np

from kr.annotation.inventory import Inventory
from kr.annotation.patterns import find, is_pattern
from kr.errors import Refusal, listing, located
from kr.planning.study import SourceFile
from kr.terms import KR
from kr.values.packing import Columns, encoded, length, type_of

_FEWEST_TIMES = 5


def take_data_tables(inventory: Inventory) -> None:
    study = inventory.study
    for name, path in study.declared.get("tables", {}).items():
        with located("study", "tables", name):
            folder, within = inventory.anchor(path)
            is_one_file = (folder / within).is_file() or not is_pattern(within)
            matched = [(within, {})] if is_one_file else find(folder, within)
            files = [_with_keys(inventory.file(folder, path, "table"), keys, inventory) for path, keys in matched]
        study.declared["tables"][name] = within
        study.tables[name] = [inventory.read(file) for file in files]
        with located("study", "tables", name):
            _require_alike(study.tables[name], inventory)


def _with_keys(file: SourceFile, keys: dict[str, str], inventory: Inventory) -> SourceFile:
    """A file of one participant is named as a part of them, and so goes when they are forgotten."""
    if "participant" in keys:
        iri = inventory.study.iri.child("participant", keys["participant"], "file", file.path, file.sha256[:16])
        file = replace(file, iri=iri)
    return replace(file, keys=tuple(keys.items()))


def _require_alike(files: list[SourceFile], inventory: Inventory) -> None:
    """Refuse files that cannot be stacked, and two that the pattern does not tell apart."""
    first = files[0]
    by_keys: dict[tuple[tuple[str, str], ...], SourceFile] = {}
    typed: dict[str, tuple[str, SourceFile]] = {}
    for file in files:
        if differing := sorted(set(file.columns) ^ set(first.columns)):
            raise Refusal(f"Only one of {first.path} and {file.path} has the column {listing(differing)}.")
        if file.keys and by_keys.setdefault(file.keys, file) is not file:
            cause = f"'{by_keys[file.keys].path}' and '{file.path}' are both of {'/'.join(dict(file.keys).values())}."
            raise Refusal(f"{cause} Tell them apart with a placeholder, such as {{session}}.")
        for column, cells in inventory.tables[file].items():
            if cells.dtype != object or any(cells):
                kind, other = typed.setdefault(column, (type_of(cells), file))
                if kind != type_of(cells):
                    cause = f"Column '{column}' holds numbers in only one of {other.path} and {file.path}."
                    raise Refusal(f"{cause} Correct it, or declare the column under `factors`.")


def holds_curves(table: Columns, inventory: Inventory) -> bool:
    """Whether it has values over a clock's times, unlike a table whose `time` is pre and post, or a few visits."""
    needed = inventory.study.catalogue.graph.all(KR.Curves, KR.needsColumn)
    if not all(name in table and table[name].dtype != object for name in needed):
        return False
    people = encoded(table["participant"])[1] if "participant" in table else np.zeros(length(table))
    pairs = np.unique(np.column_stack([people, table["time"]]), axis=0)
    return len(pairs) >= _FEWEST_TIMES * len(np.unique(people))
