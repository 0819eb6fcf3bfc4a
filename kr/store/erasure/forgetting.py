"""Forgetting a participant: what would go, and rewriting the store so that it honours its tombstones."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kr import digest
from kr.errors import Refusal, listing, unknown
from kr.store import atomic
from kr.store.commit import Commit, Draft, parse
from kr.store.erasure.scrubbing import erased
from kr.store.erasure.tombstone import Tombstone, key_of, people_in, text_of
from kr.store.log import Store
from kr.terms import IRI, KR, RDF


@dataclass
class Forgetting:
    """What forgetting deletes, over all runs. `raw_files` lie outside the store, and are the user's to delete."""

    participant: str
    studies: list[str] = field(default_factory=list)
    recordings: int = 0
    results: int = 0
    stored_files: int = 0
    runs: list[str] = field(default_factory=list)
    outdated_runs: list[str] = field(default_factory=list)
    raw_files: list[str] = field(default_factory=list)


def cleaned(draft: Draft, tombstones: Iterable[Tombstone], described_anew: bool = False) -> Draft:
    """`described_anew` says that the description has lost the person already, though the results have not."""
    for tombstone in tombstones:
        names = tombstone.names_in(draft, described_anew)
        if names or (described_anew and tombstone.study == draft.commit.study):
            draft = erased(draft, names)
    return draft


def _loaded(store: Store, commit: Commit, successors: dict[str, str]) -> tuple[Draft, bool]:
    """A commit from a merge may need content that the other copy has rewritten. It gets the successor."""
    draft, anew = Draft(replace(commit, rewrote=dict(commit.rewrote))), False
    descriptions = {graph.digest for graph in commit.graphs if graph.role == "description"}
    for name, path in store.content_paths(commit).items():
        now, seen = name, set()
        while not path.exists() and now in successors and now not in seen:
            seen.add(now)
            path = path.with_name(path.name.replace(now, now := successors[now]))
            anew |= name in descriptions
        draft.content[name] = store.read(path)
    return draft, anew


def rewrite(store: Store, commits: list[Commit], tombstones: dict[str, Tombstone]) -> None:
    """Under the lock. Each step can be repeated, and nothing is deleted before its successor is durable."""
    successors = {old: new for commit in commits for old, new in commit.rewrote.items()}
    best = {each.identity: each for each in sorted(commits, key=lambda each: (len(each.honours), each.digest))}
    kept = []
    for commit in best.values():
        if waiting := [tombstone for name, tombstone in tombstones.items() if name not in commit.honours]:
            draft, anew = _loaded(store, commit, successors)
            draft = cleaned(draft, waiting, anew)
            draft.commit.origin, draft.commit.honours = commit.identity, sorted({*tombstones, *commit.honours})
            commit = store.put(draft)
        kept.append(commit)
    needed = {path for each in kept for path in (store.commit_path(each.digest), *store.content_paths(each).values())}
    for folder in ("commits", "graphs", "files"):
        for path in set(store.listed(folder)) - needed:
            path.unlink()
        atomic.settle(store.root / folder)


def _whose(store: Store, commits: list[Commit], name: str, study: str | None) -> IRI:
    people: dict[IRI, set[str]] = {}
    for of, graph in {(each.study, g) for each in commits for g in each.graphs if g.role == "description"}:
        people.setdefault(of, set()).update(people_in(of, store.quads(graph)))
    if study is not None and study not in (known := [each.leaf for each in people]):
        raise unknown("study", study, known)
    people = {each: names for each, names in people.items() if study in (None, each.leaf)}
    studies = sorted(each for each, names in people.items() if key_of(name) in map(key_of, names))
    if len(studies) > 1:
        raise Refusal(f"The studies {listing(each.leaf for each in studies)} each have a {name}. Choose with --study.")
    if not studies:
        raise unknown("participant", name, sorted(set().union(*people.values())))
    return studies[0]


def _rows(draft: Draft) -> int:
    return text_of(draft, "rows").count(f"<{RDF.type}> <{KR.Result}>".encode())


def plan_forgetting(store: Store, name: str, study: str | None) -> tuple[Tombstone, Forgetting]:
    """Does all the work in memory, so that a store that cannot be rewritten is refused before it changes."""
    commits = store.commits()
    iri = _whose(store, commits, name, study)
    recordings: set[IRI] = set()
    files: dict[bool, dict[str, str]] = {True: {}, False: {}}
    for stored in {g for each in commits if each.study == iri for g in each.graphs if g.role == "description"}:
        graph = parse(store.quads(stored))
        for node in graph.instances(KR.Recording):
            if theirs := key_of(graph.need(node, KR.participant).leaf) == key_of(name):
                recordings.add(node)
            for file in graph.all(node, KR.hasFile):
                files[theirs][graph.need(file, KR.path) + graph.need(file, KR.sha256)] = graph.need(file, KR.sha256)
    tombstone = Tombstone.of(iri, store.now(), name, set(files[True].values()) - set(files[False].values()))
    paths = sorted({key.removesuffix(sha256) for key, sha256 in files[True].items() if key not in files[False]})
    plan = Forgetting(name, recordings=len(recordings), raw_files=paths)
    changed: set[str] = set()
    for commit in commits:
        before = _loaded(store, commit, {})[0]
        if (after := cleaned(before, [tombstone])) is not before:
            plan.studies = sorted({*plan.studies, commit.study.leaf})
            plan.results += _rows(before) - _rows(after)
            changed |= set(commit.files) - set(after.commit.files)
            if commit.run:
                plan.runs.append(commit.run.leaf)
                plan.outdated_runs += [commit.run.leaf] * after.commit.outdated
    plan.stored_files = len(changed)
    return tombstone, plan


def apply_tombstone(store: Store, tombstone: Tombstone) -> None:
    """Once the tombstone is durable, whoever loads the store next finishes the work."""
    content = tombstone.encode()
    with store.locked():
        atomic.write(store.root / "tombstones" / digest.of_bytes(content), content)
        atomic.settle(store.root / "tombstones")
    store.commits()
