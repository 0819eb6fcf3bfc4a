"""A store's folder: commits, their graphs and their files, each named by its SHA-256, and added durably."""

import errno
import os
import re
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kr import digest
from kr.errors import Refusal, StoreDamage, listing
from kr.store import atomic
from kr.store.commit import Commit, Draft, StoredGraph
from kr.store.migrations import FORMAT_VERSION, store_format
from kr.store.row_table import RowTable

_SCAFFOLD = {
    ".gitignore": "/index/\n/cache/\n/local/\n*.tmp\n",
    ".gitattributes": "* -text\n",
    "format": f"{FORMAT_VERSION}\n",
}
_SUFFIXES = {"commits": (".nq.gz",), "graphs": (".nq.gz", ".rows.gz")}
_STRAY_AFTER_S = 600
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def name_of(path: Path) -> str:
    return path.name.partition(".")[0]


@dataclass(frozen=True)
class Loss:
    """A commit that the store had, and whose file is missing or altered. `run` is its run's id, if that is known."""

    identity: str
    run: str | None

    @property
    def name(self) -> str:
        return self.run or self.identity[:12]

    def __str__(self) -> str:
        return f"{'run' if self.run else 'commit'} {self.name}"


def _is_ours(path: Path) -> bool:
    """What may lie in a folder that is not yet a store. `kr check` of 0.1.0 left its cache in an empty one."""
    if path.name == "cache" and path.is_dir():
        return {part.name for part in path.iterdir()} <= {"entries", "arrays"}
    return path.name in _SCAFFOLD or path.name.startswith(".")


class StoreFolder:
    """The files as they lie, whether or not they honour the tombstones. `Store` adds that."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._commits: dict[str, Commit] = {}
        self.losses: list[Loss] = []
        self.removed_on_disk: list[Commit] = []
        if root.is_file():
            raise Refusal("A store is a folder, and this is a file.", file=str(root))
        # Listed first: another process writes `format` before anything else that could look foreign.
        foreign = [path for path in root.glob("*") if not _is_ours(path)]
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

    def path_of(self, graph: StoredGraph) -> Path:
        return self.graph_path(graph.digest) if graph.rows is None else self.root / "graphs" / f"{graph.digest}.rows.gz"

    def listed(self, folder: str) -> list[Path]:
        """The files that are named by a hash, without what a file manager or a killed writer left beside them."""
        suffixes = _SUFFIXES.get(folder, ("",))
        return sorted(path for suffix in suffixes for path in (self.root / folder).glob("?" * 64 + suffix))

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

    def _sound_commit(self, path: Path) -> Commit | None:
        if name_of(path) in self._commits:
            return self._commits[name_of(path)]
        try:
            packed = self.read(path)
        except Refusal:
            return None
        return Commit.decode(packed)

    def commits_on_disk(self) -> list[Commit]:
        """The sound ones that were not removed, oldest first. It warns, once, of any that should be there and is not."""
        receipts = self.names("receipts")  # first, as each is written after its commit
        paths = self.listed("commits")
        decoded = {name_of(path): self._sound_commit(path) for path in paths}
        if not all(decoded.values()) and paths != self.listed("commits"):
            return self.commits_on_disk()  # another process was forgetting someone
        self._commits = {name: commit for name, commit in decoded.items() if commit}
        removed = self.names("removals")
        self.removed_on_disk = [commit for commit in self._commits.values() if commit.identity in removed]
        commits = [commit for commit in self._commits.values() if commit.identity not in removed]
        expected = receipts | {parent for commit in commits for parent in commit.parents}
        lost = expected - removed - {commit.identity for commit in commits}
        # An altered file that was rewritten for a tombstone is lost under its first name.
        altered = set(decoded) - set(self._commits) - removed
        self._note_losses(lost or altered)
        return sorted(commits, key=lambda commit: (commit.time, commit.identity))

    def names(self, folder: str) -> set[str]:
        with suppress(FileNotFoundError):
            return {name for name in os.listdir(self.root / folder) if len(name) == 64}  # noqa: PTH208 (it is quicker)
        return set()

    def _note_losses(self, identities: set[str]) -> None:
        if identities != {loss.identity for loss in self.losses}:
            self.losses = [Loss(identity, self.run_of(identity)) for identity in sorted(identities)]
            if self.losses:
                warnings.warn(
                    f"The store has lost {listing(self.losses, 4)}, and goes on without. Restore the files that "
                    "`kr verify` lists from a copy, or use `kr remove`.",
                    StoreDamage,
                    stacklevel=2,
                )

    def run_of(self, identity: str) -> str | None:
        """The id of a commit's run, as its receipt has it. One of format 1 is empty."""
        with suppress(OSError):
            run = (self.root / "receipts" / identity).read_text("ascii", "replace")
            return run if re.fullmatch(r"[\w-]{1,64}", run) else None
        return None

    def sweep_removed(self) -> None:
        """Under the lock. Delete what only removed runs hold, which a merge may have brought back."""
        commits = self.commits_on_disk()
        if self.removed_on_disk:
            needed = {path for commit in commits for path in self.content_paths(commit).values()}
            for commit in self.removed_on_disk:
                own = set() if self.losses else set(self.content_paths(commit).values()) - needed
                for path in (*own, self.commit_path(commit.digest)):
                    path.unlink(missing_ok=True)
            self.removed_on_disk = []
            shutil.rmtree(self.root / "index", ignore_errors=True)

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
            for folder in ("commits", "graphs", "files", "tombstones", "receipts", "removals", "annotations"):
                atomic.clear_strays(self.root / folder, 0)
            for path in (self.root, self.root / "local", *self.root.glob("cache/*/"), *self.root.glob("index/*/")):
                atomic.clear_strays(path, _STRAY_AFTER_S)
            yield

    def packed(self, graph: StoredGraph) -> bytes:
        return self.read(self.path_of(graph))

    def quads(self, graph: StoredGraph) -> bytes:
        return graph.read(self.packed(graph))

    def table(self, graph: StoredGraph) -> RowTable:
        return graph.table(self.packed(graph))

    def file(self, name: str) -> bytes:
        return self.read(self.file_path(name))

    def content_paths(self, commit: Commit) -> dict[str, Path]:
        graphs = {graph.digest: self.path_of(graph) for graph in commit.graphs}
        return graphs | {name: self.file_path(name) for name in commit.files}

    def put(self, *drafts: Draft) -> None:
        """Under the lock. Each commit gets its digest. On a full disk the cache and the index give way."""
        try:
            return self._put(drafts)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
        self.clear_derived()
        try:
            return self._put(drafts)
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            cause = (
                f"{error.strerror}, even with the store's cache emptied. Nothing was added. Make room, and try again"
            )
            raise OSError(error.errno, cause, str(self.root)) from None

    def _put(self, drafts: Sequence[Draft]) -> None:
        """Content first and the commits last, so that a crash leaves each addition whole or absent."""
        content: dict[Path, bytes] = {}
        commits: dict[Path, bytes] = {}
        for draft in drafts:
            packed = draft.commit.encode()
            draft.commit.digest = digest.of_bytes(packed)
            commits[self.commit_path(draft.commit.digest)] = packed
            for name, path in self.content_paths(draft.commit).items():
                if path not in content and (name in draft.content or not path.exists()):
                    content[path] = draft.content[name]
        added = {path for path in content if not path.exists()}
        try:
            atomic.write_all({path: new for path, new in content.items() if path in added or path.read_bytes() != new})
            for folder in ("graphs", "files"):
                atomic.settle(self.root / folder)
            for draft in drafts:
                (self.root / "removals" / draft.commit.identity).unlink(missing_ok=True)  # it is imported again
            atomic.write_all(commits)
        except OSError:
            for path in () if any(map(Path.exists, commits)) else added:  # give the room back
                path.unlink(missing_ok=True)
            raise
        atomic.settle(self.root / "commits")
        for commit in (draft.commit for draft in drafts):
            run = commit.run.leaf if commit.run else ""
            if self.run_of(commit.identity) != run:
                with suppress(OSError):  # no commit names the newest one, so only this can show that it has gone
                    atomic.write(self.root / "receipts" / commit.identity, run.encode(), durable=False)
