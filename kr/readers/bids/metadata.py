"""BIDS's JSON files: their values, and those that describe a dataset and the columns of a table."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kr.errors import Refusal

Json = dict[str, Any]


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"This is not valid JSON: {error}", file=str(path)) from None
    if not isinstance(content, dict):
        raise Refusal("It must hold a JSON object.", file=str(path))
    return content


def inherited_role(role: str, distance: int) -> str:
    """The role of a JSON sidecar that `distance` nearer ones of its kind override."""
    return f"{role}_{distance}" if distance else role


def read_inherited(files: dict[str, Path], role: str, read: Callable[[Path], Json] = read_json) -> Json:
    """The keys of a recording's JSON sidecars of one kind. The nearest file that has a key gives its value."""
    merged: Json = {}
    for distance in range(len(files)):
        if path := files.get(inherited_role(role, distance)):
            merged = read(path) | merged
    return merged


def text_of(content: Json, key: str) -> str:
    value = content.get(key)
    return value.strip() if isinstance(value, str) and value.strip().lower() != "n/a" else ""


def texts_of(content: Json, key: str) -> tuple[str, ...]:
    """A list of texts, which people also write as one text."""
    value = content.get(key)
    texts = (text_of({key: member}, key) for member in (value if isinstance(value, list) else [value]))
    return tuple(filter(None, texts))


def positive_number(content: Json, key: str) -> float | None:
    """A number above 0, which people also write in quotes."""
    try:
        number = float(str(content.get(key)))
    except ValueError:
        return None
    return number if number > 0 and math.isfinite(number) else None


def object_of(content: Json, key: str) -> Json:
    value = content.get(key)
    return value if isinstance(value, dict) else {}


@dataclass(frozen=True)
class Dataset:
    """What dataset_description.json says. `kind` is "raw" or "derivative"."""

    name: str = ""
    doi: str = ""
    license: str = ""
    authors: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    funding: tuple[str, ...] = ()
    ethics_approvals: tuple[str, ...] = ()
    how_to_acknowledge: str = ""
    bids_version: str = ""
    kind: str = "raw"

    @classmethod
    def of(cls, content: Json) -> "Dataset":
        return cls(
            name=text_of(content, "Name"),
            doi=text_of(content, "DatasetDOI"),
            license=text_of(content, "License") or text_of(content, "Licence"),
            authors=texts_of(content, "Authors"),
            sources=_sources(content.get("SourceDatasets")),
            keywords=texts_of(content, "Keywords"),
            references=texts_of(content, "ReferencesAndLinks"),
            funding=texts_of(content, "Funding"),
            ethics_approvals=texts_of(content, "EthicsApprovals"),
            how_to_acknowledge=text_of(content, "HowToAcknowledge"),
            bids_version=text_of(content, "BIDSVersion"),
            kind=text_of(content, "DatasetType") or "raw",
        )


def _sources(stated: Any) -> tuple[str, ...]:
    entries = [entry for entry in stated if isinstance(entry, dict)] if isinstance(stated, list) else []
    addresses = (text_of(entry, "DOI") or text_of(entry, "URL") for entry in entries)
    return tuple(address for address in addresses if address.startswith(("doi:", "10.", "http")))


@dataclass(frozen=True)
class Level:
    """What one of a column's codes stands for."""

    description: str = ""
    term_url: str = ""


@dataclass(frozen=True)
class ColumnMeaning:
    """A column's entry in the JSON file beside its table. `annotations` are Neurobagel's, as they were written."""

    long_name: str = ""
    description: str = ""
    unit: str = ""
    term_url: str = ""
    levels: dict[str, Level] = field(default_factory=dict)
    annotations: Json = field(default_factory=dict)

    @property
    def about(self) -> str:
        """What Neurobagel's annotation says that the column is about, such as nb:Age."""
        url = text_of(object_of(self.annotations, "IsAbout"), "TermURL")
        return url.replace("http://neurobagel.org/vocab/", "nb:")

    @property
    def missing_values(self) -> list[str]:
        stated = self.annotations.get("MissingValues")
        return [str(value) for value in stated] if isinstance(stated, list) else []

    def level(self, code: str) -> Level:
        """What a code stands for. Neurobagel's annotation wins over the plain level."""
        plain, annotated = self.levels.get(code, Level()), object_of(object_of(self.annotations, "Levels"), code)
        return Level(text_of(annotated, "Label") or plain.description, text_of(annotated, "TermURL") or plain.term_url)


def column_meanings(dictionary: Json) -> dict[str, ColumnMeaning]:
    """The columns that a data dictionary, such as participants.json, describes."""
    return {
        column: ColumnMeaning(
            long_name=text_of(entry, "LongName"),
            description=text_of(entry, "Description"),
            unit=text_of(entry, "Units"),
            term_url=text_of(entry, "TermURL"),
            levels={code: _level(stated) for code, stated in object_of(entry, "Levels").items()},
            annotations=object_of(entry, "Annotations"),
        )
        for column, entry in dictionary.items()
        if isinstance(entry, dict)
    }


def _level(stated: Any) -> Level:
    entry = stated if isinstance(stated, dict) else {"Description": stated}
    return Level(text_of(entry, "Description"), text_of(entry, "TermURL"))
