"""Refuses one person, or one condition, under two spellings: they would be counted as two."""

import re
from collections import Counter
from collections.abc import Iterable

from kr.annotation.inventory import Inventory
from kr.engine.covariates import as_meant, key_of
from kr.errors import Refusal
from kr.values.people import people_column

Code = tuple[str | int, ...]


def _code(name: str) -> Code:
    """What is left of a name without its letter case, separators, leading zeros and BIDS prefix."""
    bare = re.sub(r"^sub[-_ ]?(?=\d)|^sub-|(?<=\d)\.0$", "", name.casefold())
    return tuple(int(word) if word.isdecimal() else word for word in re.findall(r"\d{1,18}|[^\W\d_]+", bare)) or (name,)


def check_spellings(inventory: Inventory) -> None:
    _check_recordings(inventory)
    _check_people(inventory)
    _check_keys(inventory)


def _check_recordings(inventory: Inventory) -> None:
    """P1 and P01 are two people if they have a recording of one occasion each. With pre and post they seem to be one."""
    occasions: dict[Code, dict[str, set[tuple[str, ...]]]] = {}
    for recording in inventory.outlines if "bids" not in inventory.study.declared else ():
        name = recording.keys["participant"]
        occasion = tuple(value for key, value in recording.keys.items() if key not in ("participant", "recording"))
        occasions.setdefault(_code(name), {}).setdefault(name, set()).add(occasion)
    for by_name in (by_name for by_name in occasions.values() if len(by_name) > 1):
        first, second, *_ = by_name
        if by_name[first].isdisjoint(by_name[second]) or first.casefold() == second.casefold():
            cause = f"There are recordings of both '{first}' and '{second}'."
            raise Refusal(
                f"{cause} Rename the files: alike for one person, clearly apart for two.", at=("study", "recordings")
            )


def _check_people(inventory: Inventory) -> None:
    """In one table a person has one spelling. Between files, only the prefix sub- may differ."""
    study = inventory.study
    recorded = {key_of("participant", recording.keys["participant"]) for recording in study.recordings}
    distinct = recorded | _listed_apart(inventory)
    seen = {_code(name): (name, "the recordings") for name in (entry.keys["participant"] for entry in study.recordings)}
    tables = [*study.tables.values(), *([file] for file in study.covariates if "bids" not in study.declared)]
    for files in tables:
        in_table: dict[str, str] = {}
        for file in files:
            table = inventory.tables[file]
            column = people_column(table, study.design.factors)
            for name in _texts(table[column].tolist()) if column else ():
                key = key_of("participant", name)
                other, place = seen.setdefault(_code(name), (name, file.path))
                if file.role == "table" and in_table.setdefault(key, name) != name:
                    other, place = in_table[key], file.path
                elif key in distinct or key == key_of("participant", other):
                    continue
                elsewhere = "" if place == file.path else f" in {place}"
                cause = f"It has '{name}', and there is also '{other}'{elsewhere}."
                raise Refusal(f"{cause} Spell one person in one way, or name two people clearly apart.", file=file.path)


def _listed_apart(inventory: Inventory) -> set[str]:
    """Numbers such as 7 and 007 that each have a row in one list of participants, and so are two people."""
    apart = set()
    for file in inventory.study.covariates:
        keys = {key_of("participant", name) for name in _texts(inventory.tables[file].get("participant", ()))}
        counts = Counter(map(_code, keys))
        apart |= {key for key in keys if key.isdecimal() and counts[_code(key)] > 1}
    return apart


def _check_keys(inventory: Inventory) -> None:
    study = inventory.study
    for files in study.tables.values():
        seen: dict[tuple[str, str], str] = {}
        for file in files:
            for column in inventory.tables[file].keys() & {*study.design.sources, *study.design.measured}:
                for name in _texts(inventory.tables[file][column].tolist()):
                    other = seen.setdefault((column, key_of(column, as_meant(name))), name)
                    if other != name and name not in study.conditions:
                        raise Refusal(
                            f"Column '{column}' has both '{other}' and '{name}'. Use one spelling.", file=file.path
                        )


def _texts(cells: Iterable[object]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if isinstance(cell, str)]
