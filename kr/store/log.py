"""The folder that holds the truth: commits, their graphs and their files, each named by its SHA-256."""

import gzip
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kr import digest
from kr.errors import Refusal
from kr.store import atomic
from kr.store.commit import FORMAT_VERSION, Commit, Draft, StoredGraph

_SCAFFOLD = {
    ".gitignore": "/index/\n/cache/\n/local/\n*.tmp\n",
    ".gitattributes": "* -text\n",
    "format": f"{FORMAT_VERSION}\n",
}


def find_store(given: str | Path | None = None) -> Path:
    """The given folder, or $KR_STORE, or the nearest .kr upwards, or else one in the current folder."""
    if chosen := given or os.environ.get("KR_STORE"):
        return Path(chosen).absolute()
    here = Path.cwd()
    return next((folder / ".kr" for folder in (here, *here.parents) if (folder / ".kr").is_dir()), here / ".kr")


class Store:
    """Nothing is written until `create` or `write`. Writers need no lock, as no two contents share a name."""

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
        elif (found := (root / "format").read_text().strip()) != str(FORMAT_VERSION):
            raise Refusal(
                f"This store has format {found}, and this kr reads {FORMAT_VERSION}. Upgrade kr.", file=str(root)
            )

    def create(self) -> None:
        for name, text in _SCAFFOLD.items():
            if not (self.root / name).exists():
                atomic.write(self.root / name, text.encode())

    def commit_path(self, name: str) -> Path:
        return self.root / "commits" / f"{name}.nq.gz"

    def graph_path(self, name: str) -> Path:
        return self.root / "graphs" / f"{name}.nq.gz"

    def file_path(self, name: str) -> Path:
        return self.root / "files" / name

    def _read(self, path: Path) -> bytes:
        content = path.read_bytes() if path.is_file() else None
        if content is None or digest.of_bytes(content) != path.name.partition(".")[0]:
            state = "is missing" if content is None else "has been altered"
            raise Refusal(f"This file of the store {state}. Restore it from a copy.", file=str(path))
        return content

    def commits(self) -> list[Commit]:
        """Oldest first."""
        paths = {path.name.partition(".")[0]: path for path in (self.root / "commits").glob("*.nq.gz")}
        self._commits = {
            name: self._commits.get(name) or Commit.decode(self._read(path)) for name, path in paths.items()
        }
        return sorted(self._commits.values(), key=lambda commit: (commit.time, commit.digest))

    def now(self) -> datetime:
        """The time, but later than every commit, so that a clock set back cannot hide a new run."""
        return max([datetime.now(UTC), *(commit.time + timedelta(microseconds=1) for commit in self.commits()[-1:])])

    def quads(self, graph: StoredGraph) -> bytes:
        return gzip.decompress(self._read(self.graph_path(graph.digest)))

    def file(self, name: str) -> bytes:
        return self._read(self.file_path(name))

    def write(self, draft: Draft) -> Commit:
        """Content first and the commit last, so that a crash leaves the addition whole or absent."""
        self.create()
        commit, earlier = draft.commit, self.commits()
        paths = {graph.digest: self.graph_path(graph.digest) for graph in commit.graphs}
        for name, path in (paths | {name: self.file_path(name) for name in commit.files}).items():
            if not path.exists():
                atomic.write(path, draft.content[name])
        for folder in ("graphs", "files"):
            atomic.settle(self.root / folder)
        commit.parents = sorted({each.digest for each in earlier} - {p for each in earlier for p in each.parents})
        packed = commit.encode()
        commit.digest = digest.of_bytes(packed)
        atomic.write(self.commit_path(commit.digest), packed)
        atomic.settle(self.root / "commits")
        return commit
