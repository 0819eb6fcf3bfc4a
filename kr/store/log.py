"""The store: a log of commits that only grows, except that it forgets whom its tombstones name."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from kr import digest
from kr.errors import Refusal
from kr.ontology.graph import Graph
from kr.store import atomic, identities
from kr.store.ancestry import Ancestry
from kr.store.annotations.files import delete_with_runs, stored_annotations, sweep
from kr.store.annotations.record import Annotation
from kr.store.commit import Commit, Draft, StoredGraph, parse
from kr.store.erasure.tombstone import Tombstone
from kr.store.folder import StoreFolder
from kr.store.migrations import migrate
from kr.terms import IRI, KR


def find_store(given: str | Path | None = None) -> Path:
    """The given folder, or $KR_STORE, or the nearest .kr upwards, or else one in the current folder."""
    if chosen := given or os.environ.get("KR_STORE"):
        return Path(chosen).absolute()
    here = Path.cwd()
    return next((folder / ".kr" for folder in (here, *here.parents) if (folder / ".kr").is_dir()), here / ".kr")


class Store(StoreFolder):
    """Nothing is written until `create` or `write`. Readers take no lock, and writers only while they add their files."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._resolved: tuple[list[str], list[Commit]] = [], []

    def tombstones(self) -> dict[str, Tombstone]:
        """Each with the IRI that its study has now."""
        written = self._written_tombstones()
        commits = self._resolved_on_disk() if written else []
        return {
            name: replace(stone, study=self._study_of_tombstone(name, stone, commits))
            for name, stone in written.items()
        }

    def _written_tombstones(self) -> dict[str, Tombstone]:
        return {path.name: Tombstone.decode(self.read(path)) for path in self.listed("tombstones")}

    def _study_of_tombstone(self, name: str, tombstone: Tombstone, commits: list[Commit]) -> IRI:
        """Of the studies that were written under a tombstone's IRI, the one that it is about."""
        written = [commit for commit in commits if commit.as_stored.study == tombstone.study]
        if not written or identities.is_minted(tombstone.study):
            return written[0].study if written else tombstone.study
        for commit in written:
            if name in commit.honours and name not in commit.spared:
                return commit.study
        # It came without its commits, or its forgetting was cut short. Only the person's files can tell.
        for study, history in identities.histories(written, self.description).items():
            hashes = (value for version in history.versions() for _, term, value in version if term == KR.sha256)
            knows_no_file = len(tombstone.marks) == 1
            if knows_no_file or any(digest.of_data([tombstone.salt, sha256]) in tombstone.marks for sha256 in hashes):
                return study
        return identities.mint(tombstone.study, name)

    def _spare(self, commits: list[Commit], tombstones: dict[str, Tombstone]) -> None:
        """Note on each commit, before it honours them, the tombstones that have its IRI and are not about its study."""
        for name, written in self._written_tombstones().items():
            for commit in commits:
                is_namesake = commit.study == written.study and not commit.is_of(tombstones[name].study)
                if is_namesake and name not in (*commit.honours, *commit.spared):
                    commit.spared = [*commit.spared, name]

    def description(self, graph: StoredGraph) -> Graph:
        """Empty if its file is damaged, or was replaced by a forgetting that is still to be finished here."""
        try:
            return parse(self.quads(graph))
        except Refusal:
            return Graph()

    def resolved(self, commits: list[Commit], drafts: Sequence[Draft] = ()) -> list[Commit]:
        """Stored commits, and then those of runs from elsewhere, each under its study's one IRI and present name."""
        content = {name: packed for draft in drafts for name, packed in draft.content.items()}

        @cache
        def description(graph: StoredGraph) -> Graph:
            return parse(graph.read(content[graph.digest])) if graph.digest in content else self.description(graph)

        written = [commit.as_stored for commit in (*commits, *(draft.commit for draft in drafts))]
        removed = {path.name: Ancestry.decode(path.read_bytes()) for path in self.listed("removals")}
        return identities.resolved(written, description, removed)

    def _resolved_on_disk(self) -> list[Commit]:
        commits = self.commits_on_disk()
        digests, (known, resolved) = [commit.digest for commit in commits], self._resolved
        if digests != known:
            resolved = self.resolved(commits)
            self._resolved = digests, resolved
        return list(resolved)

    def study_of(self, draft: Draft) -> IRI:
        """The IRI that the study of a run from elsewhere has in this store, or would have."""
        commits = self._resolved_on_disk()
        *together, incoming = self.resolved(commits, [draft])
        same = (commit.study for commit, then in zip(commits, together, strict=True) if then.study == incoming.study)
        return next(same, incoming.study)

    def commits(self) -> list[Commit]:
        """Oldest first. A forgetting that was cut short, or that a merge brought in, is finished beforehand."""
        commits, tombstones = self._resolved_on_disk(), {path.name for path in self.listed("tombstones")}
        if self.removed_on_disk and os.access(self.root, os.W_OK):
            with self.locked():
                self.sweep_removed()
        if tombstones and not self._honoured(commits, tombstones):
            with self.locked():
                commits = self._finish_forgetting()
        sweep(self, commits, self.tombstones)
        return commits

    def sweep_removed(self) -> None:
        kept = self.commits_on_disk()
        if self.removed_on_disk:
            delete_with_runs(self, self.removed_on_disk, kept)
        super().sweep_removed()

    def annotations(self) -> list[Annotation]:
        """As they were written, oldest first, less any that a merge brought back after their person was forgotten."""
        self.commits()
        return stored_annotations(self)

    def _honoured(self, commits: list[Commit], tombstones: set[str]) -> bool:
        no_duplicates = len({commit.identity for commit in commits}) == len(commits)
        swept = tombstones <= {path.name for path in self.listed("local/swept")} or not os.access(self.root, os.W_OK)
        return no_duplicates and swept and all(tombstones <= set(commit.honours) for commit in commits)

    def _finish_forgetting(self, prepared: Mapping[str, Draft] | None = None) -> list[Commit]:
        """Under the lock."""
        commits, tombstones = self._resolved_on_disk(), self.tombstones()
        if not tombstones or self._honoured(commits, set(tombstones)):
            return commits
        from kr.store.erasure.rewriting import rewrite  # loads NumPy

        shutil.rmtree(self.root / "local" / "swept", ignore_errors=True)
        self.clear_derived()  # first, as it makes room on a full disk
        written = [commit.as_stored for commit in commits]
        self._spare(written, tombstones)
        rewrite(self, written, tombstones, prepared or {})
        self.clear_derived()
        for name in tombstones:
            atomic.write(self.root / "local" / "swept" / name, b"")
        return self._resolved_on_disk()

    def now(self) -> datetime:
        """The time, but later than every commit and tombstone, so that a clock set back cannot hide a new run."""
        times = [commit.time for commit in self.commits()]
        times += [tombstone.time for tombstone in self.tombstones().values()]
        return max([datetime.now(UTC), *(time + timedelta(microseconds=1) for time in times)])

    def without_forgotten(self, draft: Draft) -> Draft:
        """A run from elsewhere, less the participants whom this store has forgotten."""
        if tombstones := self.tombstones():
            from kr.store.erasure.rewriting import cleaned  # loads NumPy

            draft.commit.known_as = draft.commit.known_as or self.study_of(draft)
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
                    f"{draft.commit.study_name}. Remove their recordings, their rows in its tables, and any `exclude` "
                    "rule about them, then try again."
                )

    def write(self, draft: Draft) -> Commit:
        """Add a commit after all that the store has. The first write brings an older store to the present format."""
        self.create()
        with self.locked():
            earlier = self._finish_forgetting()
            draft.commit.known_as = draft.commit.study
            self.refuse_forgotten(draft)
            draft = self.without_forgotten(draft)
            commit = draft.commit
            self._spare([commit], self.tombstones())
            commit.honours = [path.name for path in self.listed("tombstones")]
            commit.parents = _heads(earlier)
            commit.outdated = _says_outdated(draft)
            migrate(self.root)
            self.put(draft)
            return self.resolved([*earlier, commit])[-1]

    def add_tombstone(self, tombstone: Tombstone, prepared: Mapping[str, Draft] | None = None) -> None:
        """Forget its participant. Once the tombstone is durable, whoever loads the store next finishes the work."""
        content = tombstone.encode()
        with self.locked():
            self.clear_derived()  # they must go anyway, and a full disk then has room for the tombstone
            migrate(self.root)
            atomic.write(self.root / "tombstones" / digest.of_bytes(content), content)
            atomic.settle(self.root / "tombstones")
            sweep(self, self._finish_forgetting(prepared), self.tombstones)


def _heads(commits: list[Commit]) -> list[str]:
    """The commits that are no other's parent. After a merge there are several."""
    parents = {parent for commit in commits for parent in commit.parents}
    return sorted({commit.identity for commit in commits} - parents)


def _says_outdated(draft: Draft) -> bool:
    run = draft.commit.run
    statement = f"<{run}> <{KR.outdated}> ".encode()
    run_graphs = (graph for graph in draft.commit.graphs if graph.iri == run)
    return any(statement in block for graph in run_graphs for block in graph.blocks(draft.content[graph.digest]))
