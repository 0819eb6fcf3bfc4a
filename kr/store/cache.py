"""The cache: disposable entries under content keys. A damaged entry reads as a missing one."""

import json
import weakref
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from blake3 import blake3

from kr import digest
from kr.store import atomic

_known: dict[int, str] = {}


def array_digest(array: np.ndarray) -> str:
    """BLAKE3, which is several times faster than SHA-256 on a whole signal.

    It is hashed once: the array is made read-only, and steps that leave it alone pass the same one on.
    """
    if id(array) not in _known:
        array.flags.writeable = False
        _known[id(array)] = blake3(np.ascontiguousarray(array, dtype="<f8").ravel().view("u1").data).hexdigest()
        weakref.finalize(array, _known.pop, id(array), None)
    return _known[id(array)]


class Cache:
    """With no folder, it holds nothing."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def get(self, key: str) -> tuple[Any, list[bytes]] | None:
        """The plain data and the attachments that were put under `key`."""
        if not self.folder or not (path := self.folder / "entries" / key).is_file():
            return None
        content = path.read_bytes()
        if content[:64] != digest.of_bytes(key.encode(), memoryview(content)[64:]).encode():
            return None
        offset = content.index(b"\n") + 1
        data, sizes = json.loads(content[64:offset])
        ends = np.cumsum([offset, *sizes]).tolist()
        return data, [content[start:end] for start, end in pairwise(ends)]

    def put(self, key: str, data: Any, attachments: list[bytes]) -> None:
        if self.folder:
            body = b"".join([digest.canonical([data, [len(each) for each in attachments]]), b"\n", *attachments])
            atomic.write(
                self.folder / "entries" / key, digest.of_bytes(key.encode(), body).encode() + body, durable=False
            )

    def get_array(self, name: str, shape: list[int]) -> np.ndarray | None:
        if 0 in shape:
            return np.empty(shape)
        if self.folder and (path := self.folder / "arrays" / name).is_file():
            with suppress(ValueError):
                array = np.fromfile(path, "<f8").reshape(shape)
                if array_digest(array) == name:
                    return array
            path.unlink(missing_ok=True)
        return None

    def put_array(self, array: np.ndarray) -> None:
        if self.folder and array.size and not (path := self.folder / "arrays" / array_digest(array)).exists():
            with atomic.replacing(path, durable=False) as file:
                file.write(np.ascontiguousarray(array, dtype="<f8").data)
