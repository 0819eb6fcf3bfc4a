"""Reads a zip that anybody may have made. A member's name never becomes a path, and its size is bounded."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kr.errors import Refusal

GRAPH = "run.ttl"
METADATA = "ro-crate-metadata.json"
RAISE_LIMIT = "If you trust the file, raise KR_IMPORT_MB."
_MAX_EXPANSION = 300
_SMALL_BYTES = 50_000_000


class Crate:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        # Unpacking a crate and zipping it again often puts it in a folder.
        roots = [name.removesuffix(METADATA) for name in archive.namelist() if f"/{name}".endswith(f"/{METADATA}")]
        root = min(roots, key=len, default="")
        self._archive = archive
        self.members = {member.filename.removeprefix(root): member for member in archive.infolist()}

    def _require_within(self, names: list[str], limit: int, remedy: str) -> None:
        """Judge the members by their stated sizes, before any is unpacked. Other members count for nothing."""
        # zipfile never gives more than the stated size, but bounds its own memory only for these two methods.
        if any(self.members[name].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for name in names):
            raise Refusal("It is compressed by another method than deflate. Zip it again with the usual one.")
        size = sum(self.members[name].file_size for name in names)
        if size > limit:
            raise Refusal(f"It would unpack to {size // 10**6} MB, and the limit is {limit // 10**6} MB. {remedy}")
        members = (self.members[name] for name in names)
        if sum(max(0, member.file_size - _MAX_EXPANSION * member.compress_size) for member in members) > _SMALL_BYTES:
            raise Refusal(f"It would unpack to {size // 10**6} MB, which is more than any real data of its size do.")

    def read(self, name: str, limit: int) -> bytes:
        if name not in self.members:
            raise Refusal(f"This zip has no {name}, so `kr export` did not write it.")
        self._require_within([name], limit, RAISE_LIMIT)
        with self._archive.open(self.members[name]) as member:
            return member.read(self.members[name].file_size)

    def extract(self, targets: dict[str, Path], folder: Path) -> None:
        """Write each named member as a plain file. They may take at most half of the room that `folder` has left."""
        self._require_within(list(targets), shutil.disk_usage(folder).free // 2, f"Make room in {folder.parent}.")
        for name, path in targets.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._archive.open(self.members[name]) as member, path.open("wb") as file:
                shutil.copyfileobj(member, file, 1 << 20)


@contextmanager
def open_crate(path: Path) -> Iterator[Crate]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield Crate(archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise Refusal(f"This zip cannot be read: {error}.", file=str(path)) from None
    except Refusal as refusal:
        refusal.file = str(path)
        raise
