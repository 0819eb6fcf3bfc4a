"""Which commits are of one study, and what each study is called.

A study's IRI is minted once and holds no name. Merging stores can leave two things to settle, and both are settled
when the store is read, so no stored file changes:

- Format 1 made the IRI from the name, so two labs' studies may have one IRI. Each then gets an IRI of its own.
- One study may have been begun in two stores, under two IRIs. It then has the earlier one.
"""

import re
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

from kr import digest
from kr.errors import Refusal, listing, unknown
from kr.ontology.graph import Graph
from kr.store.ancestry import Ancestry
from kr.store.commit import Commit, StoredGraph, moved_iri
from kr.terms import DATA, IRI, KR

Descriptions = Callable[[StoredGraph], Graph]

_MINTED = re.compile(re.escape(DATA) + r"/study/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def mint(*seed: object) -> IRI:
    """A study's IRI. The same `seed` gives the same one in every store."""
    return DATA.child("study", uuid.uuid5(uuid.NAMESPACE_URL, digest.of_data(seed)))


def is_minted(study: IRI) -> bool:
    """False for an IRI of format 1, which any other lab may have too."""
    return bool(_MINTED.fullmatch(study))


def data_hash(files: Iterable[tuple[str, str, int]]) -> str | None:
    """Of one recording or table, from its files' roles, hashes and sizes. Studies that share one share their people.

    Participant lists, events and sidecars do not count, as unrelated studies often have the same ones. A recording's
    signal files count together: where the samples lie beside the main file, that may be the same for everyone.
    """
    content = [str(sha256) for role, sha256, size in files if size and str(role).startswith(("signal", "wl", "table"))]
    return digest.of_data(sorted(content)) if content else None


def data_hashes(description: Graph) -> set[str]:
    def about(file: IRI) -> tuple[str, str, int]:
        return description.one(file, KR.fileRole), description.one(file, KR.sha256), description.one(file, KR.size)

    holders = (*description.instances(KR.Recording), *description.instances(KR.DataTable))
    return set(filter(None, (data_hash(map(about, description.all(holder, KR.hasFile))) for holder in holders)))


@dataclass(eq=False)
class History:
    """Commits that are known to be of one study, oldest first."""

    iri: IRI
    descriptions: Descriptions
    commits: list[Commit] = field(default_factory=list)
    _data: dict[str, set[str]] = field(default_factory=dict, init=False)

    @property
    def names(self) -> set[str]:
        return {commit.as_stored.study_name for commit in self.commits}

    @property
    def ids(self) -> set[str]:
        return {commit.study_id for commit in self.commits if commit.study_id}

    def versions(self) -> list[Graph]:
        graphs = {graph.digest: graph for commit in self.commits for graph in commit.descriptions}
        return [self.descriptions(graph) for graph in graphs.values()]

    def data(self) -> set[str]:
        for graph in (graph for commit in self.commits for graph in commit.descriptions):
            if graph.digest not in self._data:
                self._data[graph.digest] = data_hashes(self.descriptions(graph))
        return set().union(*self._data.values())

    def is_claimed_by(self, names: Collection[str], ids: Collection[str]) -> bool:
        """Whether a description says that it is this study: by its id or, where either has none, by its name."""
        return not self.ids.isdisjoint(ids) if self.ids and ids else not self.names.isdisjoint(names)

    def shares_data_with(self, other: "History") -> bool:
        """Or has the very same description or run, which still shows when forgetting has taken the data away."""
        versions = {commit.version for commit in self.commits if commit.descriptions}
        runs = {commit.run for commit in self.commits if commit.run}
        is_known = any(commit.version in versions or commit.run in runs for commit in other.commits)
        return is_known or bool(self.data() & other.data())


def histories(commits: Iterable[Commit], descriptions: Descriptions) -> dict[IRI, History]:
    """Each study's, from commits that are resolved already."""
    by_study: dict[IRI, History] = {}
    for commit in commits:
        by_study.setdefault(commit.study, History(commit.study, descriptions)).commits.append(commit)
    return by_study


def _key(commit: Commit) -> str:
    """A run from a server or an export has no digest yet."""
    return commit.identity or commit.run or commit.version


def _origins(commits: list[Commit], removed: Mapping[str, Ancestry]) -> dict[str, frozenset[str]]:
    """For each commit under an IRI of format 1, the first commits of that IRI among its ancestors, or else itself."""
    by_key = {**removed, **{_key(commit): Ancestry.of(commit) for commit in commits}}
    parents = {key: [parent for parent in commit.parents if parent in by_key] for key, commit in by_key.items()}
    inherited: dict[str, dict[IRI, frozenset[str]]] = {}
    for key in TopologicalSorter(parents).static_order():
        firsts = inherited[key] = {}
        for parent in parents[key]:
            for study, keys in inherited[parent].items():
                firsts[study] = firsts.get(study, frozenset()) | keys
        if not is_minted(by_key[key].study):
            firsts.setdefault(by_key[key].study, frozenset([key]))
    return {key: inherited[key][commit.study] for key, commit in by_key.items() if not is_minted(commit.study)}


def _separate(commits: list[Commit], descriptions: Descriptions, removed: Mapping[str, Ancestry]) -> list[History]:
    """One history for each minted IRI, and one for each time that an IRI of format 1 was begun."""
    origins = _origins(commits, removed) if not all(is_minted(commit.study) for commit in commits) else {}
    by_iri: dict[IRI, History] = {}
    for commit in commits:
        iris = [mint(commit.study, first) for first in sorted(origins.get(_key(commit), ()))] or [commit.study]
        candidates = [by_iri.setdefault(iri, History(iri, descriptions)) for iri in iris]
        if len(candidates) > 1:  # it was written after a merge
            alone = History(commit.study, descriptions, [commit])
            candidates = [history for history in candidates if history.shares_data_with(alone)] or candidates
        candidates[0].commits.append(commit)
    return sorted(by_iri.values(), key=lambda history: (history.commits[0].time, history.iri))


def _join(separate: list[History]) -> list[History]:
    """Those that claim to be one study, and share data, become one."""
    joined = dict.fromkeys(separate)  # oldest first
    rank = {history: index for index, history in enumerate(separate)}
    by_word: dict[str, set[History]] = {}  # by each name and id, so that not every pair need be compared
    for history in separate:
        names, ids = history.names, history.ids
        rivals = {other for word in names | ids for other in by_word.get(word, ()) if other in joined}
        same = [other for other in rivals if other.is_claimed_by(names, ids) and other.shares_data_with(history)]
        first, *later = sorted([*same, history], key=rank.__getitem__)
        for other in later:
            first.commits = sorted([*first.commits, *other.commits], key=lambda commit: commit.time)
            del joined[other]
        for word in first.names | first.ids:
            by_word.setdefault(word, set()).add(first)
    return list(joined)


def _latest_name(history: History) -> str:
    counted = [commit for commit in history.commits if commit.is_counted]
    return ([commit for commit in counted if commit.descriptions] or counted or history.commits)[-1].study_name


def _handle(study: IRI) -> str:
    return study.leaf[:8] if is_minted(study) else digest.of_data(study)[:8]


def resolved(commits: list[Commit], descriptions: Descriptions, removed: Mapping[str, Ancestry]) -> list[Commit]:
    """The commits, in their order, each under its study's one IRI and present name. Namesakes are `name@handle`."""
    studies = _join(_separate(commits, descriptions, removed))
    holders = Counter(iri for history in studies for iri in {commit.study for commit in history.commits})
    names = {history: _latest_name(history) for history in studies}
    # A study that this store has only reproduced from an export is in no plain query, and is nobody's namesake there.
    bearers = Counter(name for history, name in names.items() if any(c.is_counted for c in history.commits))
    now: dict[int, Commit] = {}
    for history, name in names.items():
        first = history.commits[0].study
        iri = first if holders[first] == 1 else history.iri
        label = f"{name}@{_handle(iri)}" if bearers[name] > 1 else name
        now |= {id(commit): _as_study(commit, iri, label) for commit in history.commits}
    return [now[id(commit)] for commit in commits]


def _as_study(commit: Commit, study: IRI, name: str) -> Commit:
    if (commit.study, commit.study_name) == (study, name):
        return commit
    named = replace(commit, study=study, study_name=name, stored=replace(commit, known_as=study))
    if study != commit.study:
        named.version = moved_iri(commit.version, commit.study, study)
        named.graphs = [graph.moved(commit.study, study) for graph in commit.graphs]
    return named


def study_names(commits: Iterable[Commit]) -> dict[IRI, str]:
    return {commit.study: commit.study_name for commit in commits}


def studies_called(commits: list[Commit], name: str) -> list[IRI]:
    """The studies with this name, `name@handle`, id or IRI. Refuses if there is none."""
    names = study_names(commits)
    called = [iri for iri, label in names.items() if name in (label, iri) or label == f"{name}@{_handle(iri)}"]
    called = called or list(dict.fromkeys(commit.study for commit in commits if commit.study_id == name))
    if not called:
        raise unknown("study", name, names.values())
    return called


def find_study(commits: list[Commit], name: str) -> IRI:
    """The one study that `name` means. Among namesakes, it asks which."""
    called = studies_called(commits, name)
    if len(called) > 1:
        labels = sorted(study_names(commits)[iri] for iri in called)
        raise Refusal(f"{len(called)} studies are called {name}. Say which: {listing(labels)}.")
    return called[0]
