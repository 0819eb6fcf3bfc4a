"""Tables as a page shows them. This is the only place where the report rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kr.values.missing import is_missing

ROWS = 40  # of a table in a report
WORDS = {"hbo": "HbO", "hbr": "HbR", "hbt": "HbT"}
_HEADINGS = {"standard_error": "SE", "p_adjusted": "p, corrected", "ci_low": "CI low", "ci_high": "CI high"}


def number(value: Any) -> str:
    """Any cell as text; a double has three significant digits, or all its whole ones."""
    if is_missing(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        whole = abs(value) < 1e9 and (abs(value) >= 100 or value.is_integer())
        return (f"{value + 0:.0f}" if whole else f"{value:#.3g}".replace(".e", "e").removesuffix(".")).replace("-", "−")
    return WORDS.get(value, value) if isinstance(value, str) else str(value)


def heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " "))


@dataclass
class Table:
    """What the `table` macro takes. `iris` has each row's result, or None; `more` says how to get all `total` rows."""

    columns: list[str]
    rows: list[Sequence[Any]]
    iris: Sequence[str | None] | None = None
    total: int = 0
    more: str = ""
    shared: dict[str, Any] = field(default_factory=dict)
    is_ranked: bool = False  # whether the rows are those with the smallest p, and not the first

    @classmethod
    def of(cls, records: list[dict[str, Any]], iris: Sequence[str | None] | None = None, **rest: Any) -> "Table":
        """Columns that are empty throughout are left out."""
        columns = list(dict.fromkeys(name for record in records for name in record))
        columns = [name for name in columns if not all(is_missing(record.get(name)) for record in records)]
        return cls(columns, [[record.get(name) for name in columns] for record in records], iris, **rest)

    @property
    def numeric(self) -> list[bool]:
        def is_number(cell: Any) -> bool:
            return isinstance(cell, int | float) and not isinstance(cell, bool) and not is_missing(cell)

        return [any(is_number(row[index]) for row in self.rows) for index in range(len(self.columns))]

    def condensed(self) -> "Table":
        """Text and counts that all rows share are said once, below the table."""
        if len(self.rows) < 2:
            return self
        first = self.rows[0]
        same = [
            (name == "df" or not isinstance(cell, float)) and all(row[index] == cell for row in self.rows)
            for index, (name, cell) in enumerate(zip(self.columns, first, strict=True))
        ]
        kept = [index for index, constant in enumerate(same) if not constant]
        return replace(
            self,
            columns=[self.columns[index] for index in kept],
            rows=[[row[index] for index in kept] for row in self.rows],
            shared={name: cell for name, cell, constant in zip(self.columns, first, same, strict=True) if constant},
        )
