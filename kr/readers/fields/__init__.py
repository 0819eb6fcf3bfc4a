"""What kr does with each field of each format. The lists are the tables in this folder, one for each format.

A table's columns are `field`, `status` and `note`. A field is named as in its format, and `*` stands for any text.
Its status is `used`; `harmless`, where the note says why it cannot change a number; or `doubt`, where the note says
what it could mean, as the end of a sentence.
"""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from kr.errors import listing
from kr.readers.contents import Contents
from kr.values.recording import Doubt

FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Field:
    field: str
    status: str
    note: str


@cache
def fields_of(form: str) -> dict[str, Field]:
    with (FOLDER / f"{form}.tsv").open(encoding="utf-8", newline="") as table:
        return {row["field"]: Field(**row) for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)}


def look_up(form: str, name: str) -> Field | None:
    """The field of that very name or, failing one, the first whose pattern fits."""
    fields = fields_of(form)
    patterns = (field for pattern, field in fields.items() if "*" in pattern and fnmatchcase(name, pattern))
    return fields.get(name) or next(patterns, None)


def is_ignored(name: str, corrections: dict[str, Any]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in corrections.get("ignore_fields") or ())


def account_for(form: str, present: Iterable[str], contents: Contents, corrections: dict[str, Any]) -> None:
    """Raise a doubt for the fields that could change the numbers and are not used, and name those that kr does not know.

    `present` are the fields that hold something: not those that are empty or switched off.
    """
    listed = {name: look_up(form, name) for name in present}
    if unknown := sorted(name for name, field in listed.items() if field is None):
        contents.repairs.append(f"It has fields that kr does not know, and did not read: {listing(unknown, 8)}.")
    doubted = {name: field for name, field in listed.items() if field and field.status == "doubt"}
    if waived := [name for name in doubted if is_ignored(name, corrections)]:
        contents.repairs.append(f"As the study says, kr ignored its {listing(waived)}.")
    if unsettled := [name for name in doubted if name not in waived]:
        causes = [f"It has {name}, {doubted[name].note}." for name in unsettled]
        if earlier := contents.doubts.get("field"):
            causes, unsettled = [earlier.cause, *causes], [*earlier.correction["ignore_fields"], *unsettled]
        contents.doubts["field"] = Doubt(" ".join(causes), {"ignore_fields": unsettled}, "To use the data as they are")
