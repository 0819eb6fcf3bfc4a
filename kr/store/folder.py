"""A store's folder: commits, their graphs and their files, each named by its SHA-256, and added durably."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kr import digest
from kr.errors import Refusal
from kr.store import atomic
from kr.store.commit import Commit, Draft, StoredGraph
from kr.store.migrations import FORMAT_VERSION, store_format

_SCAFFOLD = {
    ".gitignore": "/index/\n/cache/\n/local/\n*.tmp\n",
    ".gitattributes": "* -text\n",
    "format": f"{FORMAT_VERSION}\n",
}
_STRAY_AFTER_S = 600


def name_of(path: Path) -> str:
    return path.name.partition(".")[0]


class StoreFolder:
    """The files as they lie, whether or not they honour the tombstones. `Store` adds that."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._commits: dict[str, Commit] = {}
        if root.is_file():
            raise Refusal("A store is a folder, and this is a file.", file=str(root))
        # Listed first: another process writes `format` before anything else that could look foreign.
        foreign = [path for path in root.glob("*") if path.name not in _SCAFFOLD and not path.name.startswith(".")]
        if not (root / "format").is_file():
            if foreign:
                raise Refusal("This folder is neither empty nor a kr store. Name another with --store.", file=str(root))
        else:
            store_format(root)  # refuses a newer one

    def create(self) -> None:
        """Make the folder a store, if it is none. One of an older format stays as it is."""
        self.commits_on_disk()  # refuses one of a newer format, which a merge may have brought
        for name, text in _SCAFFOLD.items():
            if not (self.root / name).exists():
                atomic.write(self.root / name, text.encode())

    def commit_path(self, name: str) -> Path:
        return self.root / "commits" / f"{name}.nq.gz"

    def graph_path(self, name: str) -> Path:
        return self.root / "graphs" / f"{name}.nq.gz"

    def file_path(self, name: str) -> Path:
        return self.root / "files" / name

    def listed(self, folder: str) -> list[Path]:
        """The files that are named by a hash, without what a file manager or a killed writer left beside them."""
        pattern = "?" * 64 + (".nq.gz" if folder in ("commits", "graphs") else "")
        return sorted((self.root / folder).glob(pattern))

    def read(self, path: Path) -> bytes:
        """The content of a file that is named by its hash. One that is missing or altered is refused."""
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            content = None
        if content is None or digest.of_bytes(content) != name_of(path):
            state = "is missing" if content is None else "has been altered"
            raise Refusal(f"This file of the store {state}. Restore it from a copy; see `kr verify`.", file=str(path))
        return content

    def commits_on_disk(self) -> list[Commit]:
        """Oldest first."""
        paths = self.listed("commits")
        try:
            known = {name_of(p): self._commits.get(name_of(p)) or Commit.decode(self.read(p)) for p in paths}
        except Refusal:
            if paths == self.listed("commits"):
                raise
            return self.commits_on_disk()  # another process was forgetting someone
        self._commits = known
        return sorted(known.values(), key=lambda commit: (commit.time, commit.identity))

    def clear_derived(self) -> None:
        """Delete the cache and the index."""
        for folder in (self.root / "cache", self.root / "index"):
            shutil.rmtree(folder, ignore_errors=True)  # a running process may be deleting there too
            if folder.exists():
                shutil.rmtree(folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases this lock when its holder dies."""
        from filelock import FileLock

        (self.root / "local").mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / "local" / "write.lock"):
            for folder in ("commits", "graphs", "files", "tombstones", "receipts"):
                atomic.clear_strays(self.root / folder, 0)
            for path in (self.root, self.root / "local", *self.root.glob("cache/*/"), *self.root.glob("index/*/")):
                atomic.clear_strays(path, _STRAY_AFTER_S)
            yield

    def quads(self, graph: StoredGraph) -> bytes:
        return graph.read(self.read(self.graph_path(graph.digest)))

    def file(self, name: str) -> bytes:
        return self.read(self.file_path(name))

    def content_paths(self, commit: Commit) -> dict[str, Path]:
        graphs = {graph.digest: self.graph_path(graph.digest) for graph in commit.graphs}
        return graphs | {name: self.file_path(name) for name in commit.files}

    def put(self, draft: Draft) -> Commit:
        """Under the lock. Content first and the commit last, so that a crash leaves the addition whole or absent."""
        commit, packed = draft.commit, draft.commit.encode()
        commit.digest, added = digest.of_bytes(packed), []
        try:
            for name, path in self.content_paths(commit).items():
                if not path.exists():
                    added.append(path)
                elif name not in draft.content or path.read_bytes() == draft.content[name]:
                    continue
                atomic.write(path, draft.content[name])
            for folder in ("graphs", "files"):
                atomic.settle(self.root / folder)
            atomic.write(self.commit_path(commit.digest), packed)
        except OSError:
            for path in added:  # give the room back
                path.unlink(missing_ok=True)
            raise
        atomic.settle(self.root / "commits")
        with suppress(OSError):  # no commit names the newest one, so only this can show that it has gone
            atomic.write(self.root / "receipts" / commit.identity, b"", durable=False)
        return commit
