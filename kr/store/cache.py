"""The cache: disposable entries under content keys. A damaged entry reads as a missing one."""

import json
import os
import shutil
import weakref
from contextlib import suppress
from itertools import accumulate, pairwise
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from blake3 import blake3

from kr import digest
from kr.errors import Refusal
from kr.store import atomic

DEFAULT_GB = 10
_LEFT_FREE_BYTES = 10**8  # for the record, and for whatever else needs the disk
_digests_by_id: dict[int, str] = {}


def _bytes(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array, dtype="<f8").ravel().view("u1").data


def array_digest(array: np.ndarray) -> str:
    """BLAKE3, which is several times faster than SHA-256 on a whole signal.

    It is hashed once: the array is made read-only, and steps that leave it alone pass the same one on.
    """
    if id(array) not in _digests_by_id:
        array.flags.writeable = False
        _digests_by_id[id(array)] = blake3(_bytes(array)).hexdigest()
        weakref.finalize(array, _digests_by_id.pop, id(array), None)
    return _digests_by_id[id(array)]


class Cache:
    """With no folder, it holds nothing. Past $KR_CACHE_GB, what was used longest ago goes first."""

    def __init__(self, folder: Path | None) -> None:
        self.folder, self._written = folder, 0
        try:
            self.limit = float(os.environ.get("KR_CACHE_GB", DEFAULT_GB)) * 1e9
        except ValueError:
            raise Refusal("KR_CACHE_GB must be a number of gigabytes.") from None

    def _load(self, kind: str, name: str) -> np.ndarray | None:
        if self.folder:
            path = self.folder / kind / name
            with suppress(OSError):
                content = np.fromfile(path, "u1")
                os.utime(path)
                return content
        return None

    def _save(self, kind: str, name: str, content: Any) -> None:
        if self.folder and len(content) < self.limit / 4:
            # A full disk must not stop a run that could do without the cache.
            with suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                if shutil.disk_usage(self.folder).free - len(content) > _LEFT_FREE_BYTES:
                    atomic.write(self.folder / kind / name, content, durable=False)
            self._written += len(content)
            if self._written > self.limit / 20:
                self.trim()

    def trim(self) -> None:
        """Delete what was used longest ago, until the cache is within its limit."""
        self._written, files = 0, []
        for kind in ("entries", "arrays") if self.folder else ():
            with suppress(OSError), os.scandir(self.folder / kind) as entries:  # type: ignore[operator]
                for entry in entries:
                    with suppress(OSError):  # another process may be trimming too
                        files.append((entry.stat().st_mtime, entry.stat().st_size, entry.path))
        excess = sum(size for _, size, _ in files) - self.limit
        for _, size, path in sorted(files) if excess > 0 else ():
            with suppress(OSError):
                Path(path).unlink()
            excess -= size
            if excess <= 0:
                break

    def get(self, key: str) -> tuple[Any, list[bytes]] | None:
        """The plain data and the attachments that were put under `key`."""
        loaded = self._load("entries", key)
        content = b"" if loaded is None else loaded.tobytes()
        if content[:64] != digest.of_bytes(key.encode(), memoryview(content)[64:]).encode():
            return None
        offset = content.index(b"\n") + 1
        data, sizes = json.loads(content[64:offset])
        return data, [content[start:end] for start, end in pairwise(accumulate([offset, *sizes]))]

    def put(self, key: str, data: Any, attachments: list[bytes]) -> None:
        if self.folder:
            body = b"".join(
                [digest.canonical([data, [len(attachment) for attachment in attachments]]), b"\n", *attachments]
            )
            self._save("entries", key, digest.of_bytes(key.encode(), body).encode() + body)

    def get_array(self, name: str, shape: list[int]) -> np.ndarray | None:
        if 0 in shape:
            return np.empty(shape)
        content = self._load("arrays", name)
        if self.folder is None or content is None:
            return None
        if len(content) == 8 * prod(shape):
            array = content.view("<f8").reshape(shape)
            if array_digest(array) == name:
                return array
        (self.folder / "arrays" / name).unlink(missing_ok=True)
        return None

    def put_array(self, array: np.ndarray) -> None:
        if self.folder and array.size and not (self.folder / "arrays" / array_digest(array)).exists():
            self._save("arrays", array_digest(array), _bytes(array))
