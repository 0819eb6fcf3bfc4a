"""A small view's triples, kept as text: loading them takes half the time of working them out again."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kr import digest
from kr.store import atomic


def cached_triples(path: Path, key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives for `key`. A snapshot that is stale, damaged or cannot be written costs only time."""
    with suppress(OSError):
        content = path.read_bytes()
        if content[:64] == digest.of_bytes(key.encode(), memoryview(content)[64:]).encode():
            return content[64:]
    triples = make()
    with suppress(OSError):
        atomic.write(path, digest.of_bytes(key.encode(), triples).encode() + triples, durable=False)
    return triples
