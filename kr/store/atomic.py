"""Files that appear whole or not at all."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_WRITERS = 16


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place if the block ends well. A durable one also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):  # a full disk names no file
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):  # a read-only disk refuses even this, which would hide the first error
            temporary.unlink()


def write(path: Path, content: bytes, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        file.write(content)


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Write durable files side by side, so that they wait for the disk together."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_WRITERS) as writers:
        list(writers.map(write, contents, contents.values()))


def settle(folder: Path) -> None:
    """Make the renames in a folder durable. Windows cannot open a folder, and journals them itself."""
    if os.name != "nt" and folder.is_dir():
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def clear_strays(folder: Path, older_than_s: float) -> None:
    """Delete the temporary files that killed processes left. The age spares those still being written."""
    for path in folder.glob(".*.tmp"):
        with suppress(OSError):
            if not older_than_s or time.time() - path.stat().st_mtime > older_than_s:
                path.unlink()
