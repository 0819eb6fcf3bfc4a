"""Reads each distinct sidecar of a BIDS folder once, and collects what is wrong with them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from kr.annotation.bids import Scan, is_fetched
from kr.errors import Refusal, listing
from kr.readers.bids.channels import read_channels
from kr.readers.bids.coordinates import Coordinates
from kr.readers.bids.metadata import Json, object_of, positive_number, read_inherited, read_json, text_of
from kr.readers.bids.timing import SECONDS
from kr.readers.fields import fields_of, look_up

_NO_MAKER = "snirf"  # MNE-BIDS writes the file format where the maker belongs
Content = TypeVar("Content")


@dataclass
class Acquisition:
    """How a recording was made."""

    manufacturer: str = ""
    model: str = ""
    modality: str = ""
    task: str = ""
    companions: tuple[str, ...] = ()
    coordinates: Coordinates = field(default_factory=Coordinates)


@cache
def _meant_key(kind: str, key: str) -> str | None:
    """The key of this kind of file that an unknown one may be a misspelling of."""
    if look_up("bids", f"{kind}/{key}"):
        return None
    known = [name.removeprefix(f"{kind}/") for name in fields_of("bids") if name.startswith(f"{kind}/")]
    return next(iter(get_close_matches(key, known, 1, 0.85)), None)


def misspelt_keys(kind: str, content: Json) -> Iterator[str]:
    for key in content:
        if (meant := _meant_key(kind, key)) and meant not in content:
            yield f"The key '{key}' is not in BIDS, so it is not read. It should be '{meant}'."


class Sidecars:
    """`digests` has the hashes of files, so that the copies of one file in every person's folder are read once."""

    def __init__(self, digests: dict[Path, str]) -> None:
        self.digests = digests
        self._flaws: dict[str, tuple[str, dict[str, None]]] = {}
        self._contents: dict[tuple[Any, Path | str], Any] = {}

    def flaw(self, message: str, path: Path, *, counting: bool = False) -> None:
        """A `counting` message is the same flaw as one that differs from it only in its numbers."""
        key = re.sub(r"\d+", "", message) if counting else message
        self._flaws.setdefault(key, (message, {}))[1][path.name] = None

    def flaws(self) -> list[str]:
        """Each flaw once, with the first file that has it and the number of others."""
        return [f"{listing(names, 1)}: {message}" for message, names in self._flaws.values()]

    def read(self, reader: Callable[[Path], Content], path: Path | None) -> Content | None:
        """What `reader` makes of a file. None if it is not there, or cannot be read, which is a flaw."""
        if path is None or not (path in self.digests or is_fetched(path)):
            return None
        key = reader, self.digests.get(path, path)
        if key not in self._contents:
            try:
                self._contents[key] = reader(path)
            except Refusal as refusal:
                self._contents[key] = refusal
        content = self._contents[key]
        if isinstance(content, Refusal):
            self.flaw(content.cause, path)
            return None
        return content

    def json(self, path: Path, kind: str = "") -> Json:
        """A JSON file's keys. With its `kind`, such as nirs.json, a misspelt key is a flaw."""
        content = self.read(read_json, path) or {}
        for message in misspelt_keys(kind, content) if kind else ():
            self.flaw(message, path)
        return content

    def usable_metadata(self, scan: Scan) -> dict[str, Path]:
        """The recording's JSON files, without those that cannot be read, and events.json unless it changes a unit."""
        usable = {}
        for role, path in scan.metadata.items():
            if not is_fetched(path):
                self.flaw("It is empty or not fetched yet (`datalad get` fetches it), so it is not read.", path)
            elif self.json(path, path.name.rpartition("_")[2]):
                usable[role] = path
        event_columns = read_inherited(usable, "event_columns", self.json)
        if all(text_of(object_of(event_columns, name), "Units") in ("", *SECONDS) for name in ("onset", "duration")):
            return {role: path for role, path in usable.items() if not role.startswith("event_columns")}
        return usable

    def merged(self, scan: Scan, role: str) -> Json:
        """The keys of the recording's JSON files of one kind."""
        return read_inherited(scan.metadata, role, self.json)

    def _channel_types(self, path: Path) -> Counter[str]:
        return Counter(row.kind for row in self.read(read_channels, path) or () if row.kind)

    def acquisition(self, scan: Scan) -> Acquisition:
        settings = self.merged(scan, "settings")
        types = self.read(self._channel_types, scan.sidecars.get("channels")) or Counter()
        light = [kind for kind in types if kind.startswith("NIRS")]
        stated, listed = positive_number(settings, "NIRSChannelCount"), sum(types[kind] for kind in light)
        if stated and listed and stated != listed:
            self.flaw(f"NIRSChannelCount is {stated:g}, but channels.tsv lists {listed}.", scan.signal, counting=True)
        counted = [
            key.removesuffix("ChannelCount")
            for key in settings
            if key.endswith("ChannelCount") and positive_number(settings, key)
        ]
        maker = text_of(settings, "Manufacturer")
        return Acquisition(
            manufacturer="" if maker.lower() == _NO_MAKER else maker,
            model=text_of(settings, "ManufacturersModelName"),
            modality=light[0][4:6] if light else "",
            task=text_of(settings, "TaskDescription"),
            companions=(*types, *counted, *scan.companions),
            coordinates=self.coordinates(scan),
        )

    def coordinates(self, scan: Scan) -> Coordinates:
        paths = (path for role, path in scan.metadata.items() if role.startswith("coordsystem"))
        key = Coordinates, " ".join(self.digests.get(path, str(path)) for path in paths)
        if key not in self._contents:
            self._contents[key] = Coordinates.of(self.merged(scan, "coordsystem"))
        return self._contents[key]
