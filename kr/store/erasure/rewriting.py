"""Rewrites a store's commits so that they honour its tombstones."""

from collections.abc import Iterable
from dataclasses import replace

from kr.store import atomic
from kr.store.commit import Commit, Draft
from kr.store.erasure.scrubbing import erased
from kr.store.erasure.tombstone import Tombstone
from kr.store.folder import StoreFolder


def cleaned(draft: Draft, tombstones: Iterable[Tombstone], described_anew: bool = False) -> Draft:
    """The draft without the tombstones' participants, or the very same draft if it has none of them.

    `described_anew` says that the description has lost the person already, though the results have not.
    """
    for tombstone in tombstones:
        names = tombstone.names_in(draft, described_anew)
        if names or (described_anew and draft.commit.is_of(tombstone.study)):
            draft = erased(draft, names)
    return draft


def load_draft(store: StoreFolder, commit: Commit, successors: dict[str, str]) -> tuple[Draft, bool]:
    """A commit with its content, and whether its description is a successor of the one that it names.

    A commit from a merge may need content that the other copy has rewritten. `successors` gives what replaced that.
    """
    commit = commit.as_stored
    draft, described_anew = Draft(replace(commit, rewrote=dict(commit.rewrote))), False
    descriptions = {graph.digest for graph in commit.graphs if graph.role == "description"}
    for name, path in store.content_paths(commit).items():
        latest, seen = name, set()
        while not path.exists() and latest in successors and latest not in seen:
            seen.add(latest)
            path = path.with_name(path.name.replace(latest, successors[latest]))
            latest = successors[latest]
            described_anew |= name in descriptions
        draft.content[name] = store.read(path)
    return draft, described_anew


def rewrite(store: StoreFolder, commits: list[Commit], tombstones: dict[str, Tombstone]) -> None:
    """Under the lock. Each step can be repeated, and nothing is deleted before its successor is durable."""
    successors = {old: new for commit in commits for old, new in commit.rewrote.items()}
    # A merge can bring several versions of one commit. The one that honours most tombstones wins.
    ranked = sorted(commits, key=lambda commit: (len(commit.honours), commit.digest))
    needed = set()
    for commit in {version.identity: version for version in ranked}.values():
        waiting = [tombstone for name, tombstone in tombstones.items() if name not in commit.honours]
        if waiting:
            draft, described_anew = load_draft(store, commit, successors)
            draft = cleaned(draft, waiting, described_anew)
            draft.commit.origin, draft.commit.honours = commit.identity, sorted({*tombstones, *commit.honours})
            commit = store.put(draft)
        needed |= {store.commit_path(commit.digest), *store.content_paths(commit).values()}
    for folder in ("commits", "graphs", "files"):
        for path in set(store.listed(folder)) - needed:
            path.unlink()
        atomic.settle(store.root / folder)
