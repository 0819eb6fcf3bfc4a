"""Files of the index that hold what was worked out for a key, with a digest that shows them stale or damaged."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kr import digest
from kr.store import atomic


def read_snapshot(path: Path, key: str) -> bytes | None:
    with suppress(OSError):
        content = path.read_bytes()
        if content[:64] == digest.of_bytes(key.encode(), memoryview(content)[64:]).encode():
            return content[64:]
    return None


def write_snapshot(path: Path, key: str, content: bytes, durable: bool = True) -> None:
    atomic.write(path, digest.of_bytes(key.encode(), content).encode() + content, durable)


def cached(path: Path, key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives for `key`. A snapshot that is stale, damaged or cannot be written costs only time."""
    content = read_snapshot(path, key)
    if content is None:
        content = make()
        with suppress(OSError):
            write_snapshot(path, key, content, durable=False)
    return content
