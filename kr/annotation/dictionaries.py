"""What a data dictionary, such as participants.json, changes about how its table is read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kr.errors import listing
from kr.readers.bids.columns import OLDEST, ColumnReading, age_unit
from kr.readers.bids.metadata import ColumnMeaning
from kr.readers.sidecars import marker_text
from kr.values.missing import is_missing
from kr.values.packing import Columns


@dataclass
class Interpretation:
    """`readings` has the columns that are not read as they stand, by heading."""

    readings: dict[str, ColumnReading] = field(default_factory=dict)
    flaws: list[str] = field(default_factory=list)


def interpret(table: Columns, meanings: dict[str, ColumnMeaning], variables: dict[str, Any]) -> Interpretation:
    """`table` is as it was written, and `variables` are the study's."""
    result = Interpretation()
    by_folded_name = {name.strip().casefold(): meaning for name, meaning in meanings.items()}
    unlisted = []
    for heading, cells in table.items():
        meaning = meanings.get(heading) or by_folded_name.get(heading.casefold(), ColumnMeaning())
        values = dict.fromkeys(marker_text(cell) for cell in cells.tolist() if not is_missing(cell))
        strays = [value for value in values if value not in meaning.levels]
        if heading.casefold() == "age" and not meaning.levels:
            _interpret_age(result, heading, list(values), meaning.unit)
        elif meaning.levels and strays and cells.dtype == object:
            unlisted.append(f"{heading} ({listing(strays, 2)})")
        elif not strays and _holds_codes(cells, meaning, variables.get(heading, {})):
            result.readings[heading] = ColumnReading(heading, heading, categorical=True)
    if unlisted:
        result.flaws.append(f"These columns have values that are not among their Levels: {listing(unlisted, 4)}.")
    return result


def _holds_codes(cells: np.ndarray, meaning: ColumnMeaning, variable: dict[str, Any]) -> bool:
    """Groups 1, 2 and 3 are no straight line. Two codes give the same model either way, so they stay numbers."""
    if cells.dtype == object or meaning.unit or variable.get("scale", "nominal") != "nominal":
        return False
    return len(set(cells[np.isfinite(cells)])) > 2


def _interpret_age(result: Interpretation, heading: str, ages: list[str], stated_unit: str) -> None:
    unit = age_unit(stated_unit)
    if unit is None:
        result.readings[heading] = ColumnReading(heading, "stated_age")
        cause = f"Its ages are in '{stated_unit}', and not in years, months, weeks or days"
        result.flaws.append(f"{cause}, so that column is called stated_age.")
    elif unit != "year" or OLDEST in ages:
        result.readings[heading] = ColumnReading(heading, heading, age_unit=unit)
    if unit and OLDEST in ages:
        result.flaws.append(f"An age of {OLDEST} is read as 89.")
