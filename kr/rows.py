"""A plain table, which becomes a DataFrame on request."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Rows:
    """The command line prints these, and so never waits for pandas to load."""

    columns: list[str]
    rows: list[Any]

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Any]], columns: str | list[str]) -> "Rows":
        """`columns` are names: a list, or one text with spaces between them."""
        names = columns.split() if isinstance(columns, str) else columns
        return cls(names, [[record.get(name) for name in names] for record in records])

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> "Rows":
        """From an array for each column."""
        return cls(list(columns), list(zip(*(cells.tolist() for cells in columns.values()), strict=True)))

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows, columns=self.columns)
