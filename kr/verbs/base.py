"""What every verb needs: the store, the catalogue, and rows that become DataFrames on request."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kr.ontology.catalogue import Catalogue, catalogue
from kr.ontology.plugins import named
from kr.store.log import Store, find_store
from kr.store.record import Record, find_run

if TYPE_CHECKING:
    import pandas as pd

    from kr.values.packing import Columns


@dataclass
class Rows:
    """A plain table. The command line prints these, and so never waits for pandas to load."""

    columns: list[str]
    rows: list[Any]

    @classmethod
    def of(cls, records: list[dict[str, Any]], columns: str) -> "Rows":
        """`columns` are names, separated by spaces."""
        return cls(columns.split(), [[record.get(name) for name in columns.split()] for record in records])

    @classmethod
    def from_columns(cls, columns: "Columns") -> "Rows":
        return cls(list(columns), list(zip(*(cells.tolist() for cells in columns.values()), strict=True)))

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows, columns=self.columns)


class Verbs:
    def __init__(
        self, store: str | Path | None = None, *, plugins: Sequence[str | Path] = (), progress: bool | None = None
    ) -> None:
        """Open a store: `store`, or $KR_STORE, or the nearest `.kr` upwards. It is made at the first write.

        `plugins` are Turtle files with steps of your own, whose Python code will be run.
        `progress` shows or hides progress bars; by default they show on a terminal.
        """
        self.store = Store(find_store(store))
        self.plugins = [named(path) for path in plugins]
        self.progress = progress

    @property
    def catalogue(self) -> Catalogue:
        return catalogue(self.plugins)

    def record(self, run: object = None) -> Record:
        """A run, by its id or its analysis's name; by default, the latest."""
        return find_run(self.store, None if run is None else str(run))
