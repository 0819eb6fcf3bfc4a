"""Takes a run out of a store. A mark stays, so that a merge does not bring it back and `kr verify` does not miss it."""

from dataclasses import dataclass, replace

from kr.errors import Refusal, listing, unknown
from kr.store import atomic
from kr.store.ancestry import Ancestry
from kr.store.commit import Commit, Draft
from kr.store.folder import name_of
from kr.store.identities import is_minted
from kr.store.log import Store
from kr.store.migrations import migrate


@dataclass
class Removable:
    """A run, by its id, or a lost commit whose run is not known. Merged stores may hold a run in several commits."""

    name: str
    identities: list[str]


def find_removable(store: Store, name: str) -> Removable:
    """The run with this id, IRI, or start or end of an id. An analysis's name is too easily mistaken."""
    by_name: dict[str, list[str]] = {}
    for commit in store.commits_on_disk():
        if commit.run:
            by_name.setdefault(commit.run.leaf, []).append(commit.identity)
    for loss in store.losses:
        by_name.setdefault(loss.name, []).append(loss.identity)
    wanted = name.rpartition("/")[2]
    matches = [wanted] if wanted in by_name else [n for n in by_name if n.startswith(wanted) or n.endswith(wanted)]
    if not matches or not wanted:
        raise unknown("run", name, by_name)
    if len(matches) > 1:
        raise Refusal(f"'{name}' fits {len(matches)} runs: {listing(matches, 4)}.")
    return Removable(matches[0], by_name[matches[0]])


def remove_run(store: Store, name: str) -> str:
    """Returns the run's id."""
    chosen = find_removable(store, name)
    with store.locked():
        migrate(store.root)
        commits = store.resolved(store.commits_on_disk())
        kept = [commit for commit in commits if commit.identity not in chosen.identities]
        for commit in commits:
            if commit.identity in chosen.identities and _holds_the_current_description(store, commit, kept):
                store.put(_description_alone(commit.as_stored))
        lost = [loss for loss in store.losses if loss.identity in chosen.identities]
        written = {commit.identity: commit.as_stored for commit in commits}
        # Only format 1 needs it, and an empty file fits on a full disk.
        needs_ancestry = not all(is_minted(commit.study) for commit in written.values())
        for identity in chosen.identities:
            ancestry = Ancestry.of(written[identity]).encode() if needs_ancestry and identity in written else b""
            atomic.write(store.root / "removals" / identity, ancestry)
        atomic.settle(store.root / "removals")
        store.sweep_removed()
        if lost:
            _sweep_lost(store)
    return chosen.name


def _holds_the_current_description(store: Store, commit: Commit, kept: list[Commit]) -> bool:
    """Whether its study would go back to an earlier version without it. After an import, that is what is wanted."""
    if commit.imported:
        return False
    described = [other for other in kept if other.study == commit.study and other.is_counted and other.descriptions]
    is_latest = bool(described) and described[-1].time <= commit.time and described[-1].version != commit.version
    return is_latest and commit.is_counted and all(store.graph_path(g.digest).exists() for g in commit.descriptions)


def _description_alone(commit: Commit) -> Draft:
    bare = replace(commit, run=None, analysis=None, status=None, origin=None, outdated=False, parents=[commit.identity])
    return Draft(replace(bare, graphs=commit.descriptions, files=[]))


def _sweep_lost(store: Store) -> None:
    """What a lost commit held is not known. So once no other is awaited, all that no sound commit needs goes."""
    commits = store.commits_on_disk()
    receipts = store.names("receipts")
    if any(loss.identity in receipts or not store.commit_path(loss.identity).exists() for loss in store.losses):
        return
    needed = {name for commit in commits for name in (commit.digest, *store.content_paths(commit))}
    for path in (path for folder in ("commits", "graphs", "files") for path in store.listed(folder)):
        if name_of(path) not in needed:
            path.unlink()
    store.clear_derived()
