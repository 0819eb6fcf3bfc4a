"""The folder that holds the truth: commits, their graphs and their files, each named by its SHA-256."""

import gzip
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kr import digest
from kr.errors import Refusal
from kr.store import atomic
from kr.store.commit import FORMAT_VERSION, Commit, Draft, StoredGraph
from kr.store.erasure.tombstone import Tombstone
from kr.terms import KR

_SCAFFOLD = {
    ".gitignore": "/index/\n/cache/\n/local/\n*.tmp\n",
    ".gitattributes": "* -text\n",
    "format": f"{FORMAT_VERSION}\n",
}
_STRAY_AFTER_S = 600


def name_of(path: Path) -> str:
    return path.name.partition(".")[0]


def find_store(given: str | Path | None = None) -> Path:
    """The given folder, or $KR_STORE, or the nearest .kr upwards, or else one in the current folder."""
    if chosen := given or os.environ.get("KR_STORE"):
        return Path(chosen).absolute()
    here = Path.cwd()
    return next((folder / ".kr" for folder in (here, *here.parents) if (folder / ".kr").is_dir()), here / ".kr")


class Store:
    """Nothing is written until `create` or `write`. Readers take no lock, and writers only while they add their files."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._commits: dict[str, Commit] = {}
        if root.is_file():
            raise Refusal("A store is a folder, and this is a file.", file=str(root))
        # Listed first: another process writes `format` before anything else that could look foreign.
        foreign = [p for p in root.glob("*") if p.name not in _SCAFFOLD and not p.name.startswith(".")]
        if not (root / "format").is_file():
            if foreign:
                raise Refusal("This folder is neither empty nor a kr store. Name another with --store.", file=str(root))
        elif (found := (root / "format").read_text("utf-8", "replace").strip()[:20]) != str(FORMAT_VERSION):
            raise Refusal(
                f"This store has format {found}, and this kr reads {FORMAT_VERSION}. Upgrade kr.", file=str(root)
            )

    def create(self) -> None:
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
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            content = None
        if content is None or digest.of_bytes(content) != name_of(path):
            state = "is missing" if content is None else "has been altered"
            raise Refusal(f"This file of the store {state}. Restore it from a copy; see `kr verify`.", file=str(path))
        return content

    def tombstones(self) -> dict[str, Tombstone]:
        return {path.name: Tombstone.decode(self.read(path)) for path in self.listed("tombstones")}

    def commits_on_disk(self) -> list[Commit]:
        """Oldest first, whether or not they honour the tombstones."""
        paths = self.listed("commits")
        try:
            known = {name_of(p): self._commits.get(name_of(p)) or Commit.decode(self.read(p)) for p in paths}
        except Refusal:
            if paths == self.listed("commits"):
                raise
            return self.commits_on_disk()  # another process was forgetting someone
        self._commits = known
        return sorted(known.values(), key=lambda commit: (commit.time, commit.identity))

    def commits(self) -> list[Commit]:
        """Oldest first. A forgetting that was cut short, or that a merge brought in, is finished beforehand."""
        commits, tombstones = self.commits_on_disk(), {path.name for path in self.listed("tombstones")}
        if tombstones and not self._honoured(commits, tombstones):
            with self.locked():
                return self._finish_forgetting()
        return commits

    def _honoured(self, commits: list[Commit], tombstones: set[str]) -> bool:
        once = len({commit.identity for commit in commits}) == len(commits)
        swept = tombstones <= {path.name for path in self.listed("local/swept")} or not os.access(self.root, os.W_OK)
        return once and swept and all(tombstones <= set(commit.honours) for commit in commits)

    def _finish_forgetting(self) -> list[Commit]:
        """Under the lock."""
        commits, tombstones = self.commits_on_disk(), self.tombstones()
        if not tombstones or self._honoured(commits, set(tombstones)):
            return commits
        from kr.store.erasure.forgetting import rewrite

        shutil.rmtree(self.root / "local" / "swept", ignore_errors=True)
        self.clear_derived()  # first, as it makes room on a full disk
        rewrite(self, commits, tombstones)
        self.clear_derived()
        for name in tombstones:
            atomic.write(self.root / "local" / "swept" / name, b"")
        return self.commits_on_disk()

    def clear_derived(self) -> None:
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

    def now(self) -> datetime:
        """The time, but later than every commit and tombstone, so that a clock set back cannot hide a new run."""
        times = [*(each.time for each in self.commits()[-1:]), *(each.time for each in self.tombstones().values())]
        return max([datetime.now(UTC), *(time + timedelta(microseconds=1) for time in times)])

    def quads(self, graph: StoredGraph) -> bytes:
        return gzip.decompress(self.read(self.graph_path(graph.digest)))

    def file(self, name: str) -> bytes:
        return self.read(self.file_path(name))

    def content_paths(self, commit: Commit) -> dict[str, Path]:
        graphs = {graph.digest: self.graph_path(graph.digest) for graph in commit.graphs}
        return graphs | {name: self.file_path(name) for name in commit.files}

    def without_forgotten(self, draft: Draft) -> Draft:
        """A run from elsewhere, less the participants whom this store has forgotten."""
        if tombstones := self.tombstones():
            from kr.store.erasure.forgetting import cleaned

            return cleaned(draft, tombstones.values())
        return draft

    def refuse_forgotten(self, draft: Draft) -> None:
        """New work must not bring back a forgotten participant, not even into the cache."""
        for tombstone in self.tombstones().values():
            if tombstone.time < draft.commit.time and (names := tombstone.names_in(draft)):
                self.clear_derived()
                raise Refusal(
                    f"{min(names)} was forgotten on {tombstone.time:%Y-%m-%d}, but is still in study "
                    f"{draft.commit.study.leaf}. Remove their recordings, their rows in its tables, and any `exclude` "
                    "rule about them, then try again."
                )

    def write(self, draft: Draft) -> Commit:
        self.create()
        with self.locked():
            earlier = self._finish_forgetting()
            self.refuse_forgotten(draft)
            draft = self.without_forgotten(draft)
            commit = draft.commit
            commit.honours = [path.name for path in self.listed("tombstones")]
            commit.parents = sorted({each.identity for each in earlier} - {p for each in earlier for p in each.parents})
            mark = f"<{commit.run}> <{KR.outdated}> ".encode()
            own = (draft.content[graph.digest] for graph in commit.graphs if graph.iri == commit.run)
            commit.outdated = any(mark in gzip.decompress(packed) for packed in own)
            return self.put(draft)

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
