"""The store: a log of commits that only grows, except that it forgets whom its tombstones name."""

import gzip
import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kr import digest
from kr.errors import Refusal
from kr.store import atomic
from kr.store.commit import Commit, Draft
from kr.store.erasure.tombstone import Tombstone
from kr.store.folder import StoreFolder
from kr.store.migrations import migrate
from kr.terms import KR


def find_store(given: str | Path | None = None) -> Path:
    """The given folder, or $KR_STORE, or the nearest .kr upwards, or else one in the current folder."""
    if chosen := given or os.environ.get("KR_STORE"):
        return Path(chosen).absolute()
    here = Path.cwd()
    return next((folder / ".kr" for folder in (here, *here.parents) if (folder / ".kr").is_dir()), here / ".kr")


class Store(StoreFolder):
    """Nothing is written until `create` or `write`. Readers take no lock, and writers only while they add their files."""

    def tombstones(self) -> dict[str, Tombstone]:
        return {path.name: Tombstone.decode(self.read(path)) for path in self.listed("tombstones")}

    def commits(self) -> list[Commit]:
        """Oldest first. A forgetting that was cut short, or that a merge brought in, is finished beforehand."""
        commits, tombstones = self.commits_on_disk(), {path.name for path in self.listed("tombstones")}
        if tombstones and not self._honoured(commits, tombstones):
            with self.locked():
                return self._finish_forgetting()
        return commits

    def _honoured(self, commits: list[Commit], tombstones: set[str]) -> bool:
        no_duplicates = len({commit.identity for commit in commits}) == len(commits)
        swept = tombstones <= {path.name for path in self.listed("local/swept")} or not os.access(self.root, os.W_OK)
        return no_duplicates and swept and all(tombstones <= set(commit.honours) for commit in commits)

    def _finish_forgetting(self) -> list[Commit]:
        """Under the lock."""
        commits, tombstones = self.commits_on_disk(), self.tombstones()
        if not tombstones or self._honoured(commits, set(tombstones)):
            return commits
        from kr.store.erasure.rewriting import rewrite  # loads NumPy

        shutil.rmtree(self.root / "local" / "swept", ignore_errors=True)
        self.clear_derived()  # first, as it makes room on a full disk
        rewrite(self, commits, tombstones)
        self.clear_derived()
        for name in tombstones:
            atomic.write(self.root / "local" / "swept" / name, b"")
        return self.commits_on_disk()

    def now(self) -> datetime:
        """The time, but later than every commit and tombstone, so that a clock set back cannot hide a new run."""
        times = [commit.time for commit in self.commits()]
        times += [tombstone.time for tombstone in self.tombstones().values()]
        return max([datetime.now(UTC), *(time + timedelta(microseconds=1) for time in times)])

    def without_forgotten(self, draft: Draft) -> Draft:
        """A run from elsewhere, less the participants whom this store has forgotten."""
        if tombstones := self.tombstones():
            from kr.store.erasure.rewriting import cleaned  # loads NumPy

            return cleaned(draft, tombstones.values())
        return draft

    def refuse_forgotten(self, draft: Draft) -> None:
        """New work must not bring back a forgotten participant, not even into the cache."""
        for tombstone in self.tombstones().values():
            names = tombstone.names_in(draft) if tombstone.time < draft.commit.time else None
            if names:
                self.clear_derived()
                raise Refusal(
                    f"{min(names)} was forgotten on {tombstone.time:%Y-%m-%d}, but is still in study "
                    f"{draft.commit.study.leaf}. Remove their recordings, their rows in its tables, and any `exclude` "
                    "rule about them, then try again."
                )

    def write(self, draft: Draft) -> Commit:
        """Add a commit after all that the store has. The first write brings an older store to the present format."""
        self.create()
        with self.locked():
            earlier = self._finish_forgetting()
            self.refuse_forgotten(draft)
            draft = self.without_forgotten(draft)
            commit = draft.commit
            commit.honours = [path.name for path in self.listed("tombstones")]
            commit.parents = _heads(earlier)
            commit.outdated = _says_outdated(draft)
            migrate(self.root)
            return self.put(draft)

    def add_tombstone(self, tombstone: Tombstone) -> None:
        """Forget its participant. Once the tombstone is durable, whoever loads the store next finishes the work."""
        content = tombstone.encode()
        with self.locked():
            migrate(self.root)
            atomic.write(self.root / "tombstones" / digest.of_bytes(content), content)
            atomic.settle(self.root / "tombstones")
        self.commits()


def _heads(commits: list[Commit]) -> list[str]:
    """The commits that are no other's parent. After a merge there are several."""
    parents = {parent for commit in commits for parent in commit.parents}
    return sorted({commit.identity for commit in commits} - parents)


def _says_outdated(draft: Draft) -> bool:
    run = draft.commit.run
    statement = f"<{run}> <{KR.outdated}> ".encode()
    run_graphs = (draft.content[graph.digest] for graph in draft.commit.graphs if graph.iri == run)
    return any(statement in gzip.decompress(packed) for packed in run_graphs)
