"""Rewrites a store's commits so that they honour its tombstones."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from kr.store import atomic
from kr.store.commit import Commit, Draft
from kr.store.erasure.person import code_terms
from kr.store.erasure.roster import Roster
from kr.store.erasure.scrubbing import Traces, erased
from kr.store.erasure.tombstone import Tombstone
from kr.store.folder import StoreFolder
from kr.terms import IRI, KR
from kr.values.packing import unpack
from kr.values.people import code_of


def may_not_list_everyone(commit: Commit) -> bool:
    """A description of format 1, which a reproduction may have too, lists nobody from a column such as `subject`."""
    return commit.format_version == 1 or commit.reproduces is not None


def undescribed_people(draft: Draft) -> set[str]:
    """Those whom such a run has only in its results."""
    roster = Roster.of(draft)
    if not may_not_list_everyone(draft.commit) or not roster.other_code_columns:
        return set()
    names: set[str] = set()
    for graph in draft.commit.graphs:
        if graph.role == "rows":
            for codes in graph.table(draft.content[graph.digest]).columns_of(code_terms(roster)):
                names.update(filter(None, (code_of(cell) for cell in codes.distinct()[0] if not isinstance(cell, IRI))))
    for table in (unpack(draft.content[name]) for name in draft.commit.files):
        for column in roster.other_code_columns.intersection(table):
            names.update(filter(None, map(code_of, table[column].tolist())))
    return names


def _traces(draft: Draft, tombstone: Tombstone, described_anew: bool, unaware: bool) -> Traces | None:
    commit, roster = draft.commit, Roster.of(draft)
    is_earlier = unaware or commit.time < tombstone.time
    names, in_tables = tombstone.names_in(draft, described_anew), False
    if tombstone.is_of(commit):
        names |= set(filter(tombstone.knows, undescribed_people(draft)))
        unlisted = is_earlier and may_not_list_everyone(commit) and bool(roster.other_code_columns)
        in_tables = described_anew or unlisted
    in_tables |= bool(names)
    answers = tombstone.answers_in(draft) if is_earlier else set()
    names.update(*(tombstone.names_frozen(roster.graph, file) for file in answers))
    tables = roster.graph.subjects(KR.fileRole, "table") if in_tables else []
    return (
        Traces(frozenset(names), frozenset([*tables, *answers]), tombstone.study.leaf) if in_tables or answers else None
    )


def cleaned(
    draft: Draft, tombstones: Iterable[Tombstone], described_anew: bool = False, unaware: bool = False
) -> Draft:
    """The draft without the tombstones' participants, or the very same draft if it has none of them.

    `described_anew` says that the description has lost the person already, though the results have not.
    `unaware` says that it was made in a store that lacked the tombstones, whatever its time.
    """
    for tombstone in tombstones:
        if traces := _traces(draft, tombstone, described_anew, unaware):
            draft = erased(draft, traces)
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


def rewrite(
    store: StoreFolder, commits: list[Commit], tombstones: dict[str, Tombstone], prepared: Mapping[str, Draft]
) -> None:
    """Under the lock. Each step can be repeated, and nothing is deleted before its successor is durable.

    `prepared` has, by digest, commits that were cleaned already for the one new tombstone.
    """
    successors = {old: new for commit in commits for old, new in commit.rewrote.items()}
    # A merge can bring several versions of one commit. The one that honours most tombstones wins.
    ranked = sorted(commits, key=lambda commit: (len(commit.honours), commit.digest))
    kept: list[Commit] = []
    ready: list[Draft] = []  # those that are in memory anyway are written together
    for commit in {version.identity: version for version in ranked}.values():
        waiting = [tombstone for name, tombstone in tombstones.items() if name not in commit.honours]
        if waiting:
            is_prepared = len(waiting) == 1 and commit.digest in prepared
            if is_prepared:
                draft = prepared[commit.digest]
                draft.commit.spared = commit.spared
            else:
                draft, described_anew = load_draft(store, commit, successors)
                draft = cleaned(draft, waiting, described_anew, unaware=True)
            draft.commit.origin, draft.commit.honours = commit.identity, sorted({*tombstones, *commit.honours})
            commit = draft.commit
            if is_prepared:
                ready.append(draft)
            else:
                store.put(draft)
        kept.append(commit)
    store.put(*ready)
    # What no commit names may be a lost commit's, which can still be restored. It is cleaned then.
    known, needed = _paths(store, commits), _paths(store, kept)
    for folder in ("commits", "graphs", "files"):
        present = set(store.listed(folder))
        for path in (present & known if store.losses else present) - needed:
            path.unlink()
        atomic.settle(store.root / folder)


def _paths(store: StoreFolder, commits: list[Commit]) -> set[Path]:
    return {
        path for commit in commits for path in (store.commit_path(commit.digest), *store.content_paths(commit).values())
    }
