"""What a data dictionary, such as participants.json, changes about how its table is read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kr.errors import Refusal, listing
from kr.readers.bids.columns import OLDEST, ColumnReading, age_unit, years
from kr.readers.bids.metadata import ColumnMeaning
from kr.readers.sidecars import marker_text
from kr.values.missing import is_missing
from kr.values.packing import Columns

_AGE_IN_UNIT = re.compile(r"age[\W_]*(?:in[\W_]*)?([a-z]+)\W*")  # such as age_months, or Age (years)


@dataclass
class Interpretation:
    """`readings` has the columns that are not read as they stand, by heading."""

    readings: dict[str, ColumnReading] = field(default_factory=dict)
    flaws: list[str] = field(default_factory=list)


def interpret(table: Columns, meanings: dict[str, ColumnMeaning], variables: dict[str, Any]) -> Interpretation:
    """`table` is as it was written, and `variables` are the study's."""
    result = Interpretation()
    by_folded_name = {name.strip().casefold(): meaning for name, meaning in meanings.items()}
    meanings = {name: meanings.get(name) or by_folded_name.get(name.casefold(), ColumnMeaning()) for name in table}
    ages, unlisted = _column_of_ages(meanings, variables), []
    for heading, cells in table.items():
        meaning = meanings[heading]
        values = dict.fromkeys(marker_text(cell) for cell in cells.tolist() if not is_missing(cell))
        strays = [value for value in values if value not in meaning.levels]
        if heading == ages and not meaning.levels:
            unit = variables.get(heading, {}).get("unit") or meaning.unit or _unit_in_heading(heading)
            _interpret_age(result, heading, list(values), unit)
        elif meaning.levels and strays and cells.dtype == object:
            unlisted.append(f"{heading} ({listing(strays, 2)})")
        elif meaning.levels and not strays and _holds_codes(cells, meaning, variables.get(heading, {})):
            result.readings[heading] = ColumnReading(heading, heading, categorical=True)
    if unlisted:
        result.flaws.append(f"These columns have values that are not among their Levels: {listing(unlisted, 4)}.")
    return result


def age_heading(names: Iterable[str]) -> str:
    """Of columns as they are read, the one that has ages in years if it has numbers. Empty if there is none."""
    return next((name for name in names if name.casefold() == "age"), "")


def _unit_in_heading(heading: str) -> str:
    match = _AGE_IN_UNIT.fullmatch(heading.casefold())
    return (age_unit(match[1]) or "") if match and len(match[1]) > 1 else ""


def _column_of_ages(meanings: dict[str, ColumnMeaning], variables: dict[str, Any]) -> str:
    """The one called age; else the one that the study file, the dictionary or its heading says is."""
    stated = [name for name in meanings if variables.get(name, {}).get("about") == "age"]
    if usual := age_heading(meanings):
        if stated and stated != [usual]:
            raise Refusal(f"Column '{usual}' is the age already. Rename it.", at=("study", "variables", stated[0]))
        return usual
    stated += [name for name, meaning in meanings.items() if meaning.about == "nb:Age"]
    with_unit = [name for name in meanings if _unit_in_heading(name)]
    # age_years beside age_months may be 2 years and 6 months.
    return stated[0] if stated else with_unit[0] if len(with_unit) == 1 else ""


def _are_ages(texts: list[str]) -> bool:
    try:
        return all(years(text, "year") is not None for text in texts)
    except ValueError:
        return False


def _holds_codes(cells: np.ndarray, meaning: ColumnMeaning, variable: dict[str, Any]) -> bool:
    """Groups 1, 2 and 3 are no straight line. Two codes give the same model either way, so they stay numbers."""
    if cells.dtype == object or meaning.unit or variable.get("scale", "nominal") != "nominal":
        return False
    return len(set(cells[np.isfinite(cells)])) > 2


def _interpret_age(result: Interpretation, heading: str, ages: list[str], stated_unit: str) -> None:
    unit, name = age_unit(stated_unit), age_heading([heading]) or "age"
    is_plain = not any(age.endswith("+") or age.startswith("P") for age in ages)
    if unit is None and name == heading:
        result.readings[heading] = ColumnReading(heading, "stated_age")
        cause = f"Its ages are in '{stated_unit}', and not in years, months, weeks or days"
        result.flaws.append(f"{cause}, so that column is called stated_age.")
    elif unit is None or (not _are_ages(ages) and (unit == "year" or name != heading)):
        return  # such as 20-25, which stays text and is no kr:age
    elif unit != "year" or name != heading or not is_plain:
        result.readings[heading] = ColumnReading(heading, name, age_unit=unit)
    if unit and OLDEST in ages:
        result.flaws.append(f"An age of {OLDEST} is read as 89.")
