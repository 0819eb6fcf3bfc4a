"""Works out what forgetting a participant would delete, and makes their tombstone."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kr.errors import Refusal, listing, unknown
from kr.store.commit import Commit, Draft, StoredGraph, parse
from kr.store.erasure.rewriting import cleaned, load_draft
from kr.store.erasure.tombstone import Tombstone, key_of, people_in, text_of
from kr.store.identities import studies_called, study_names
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


def _descriptions(commits: list[Commit], study: IRI) -> set[StoredGraph]:
    """Every version of a study's description."""
    graphs = (graph for commit in commits if commit.study == study for graph in commit.graphs)
    return {graph for graph in graphs if graph.role == "description"}


def _study_of(store: Store, commits: list[Commit], name: str, study_name: str | None) -> IRI:
    """The one study, of all or of those called `study_name`, that has this participant."""
    studies = set(study_names(commits) if study_name is None else studies_called(commits, study_name))
    people = {
        study: {person for graph in _descriptions(commits, study) for person in people_in(study, store.quads(graph))}
        for study in studies
    }
    theirs = sorted(study for study, names in people.items() if key_of(name) in map(key_of, names))
    if len(theirs) > 1:
        names = sorted(study_names(commits)[study] for study in theirs)
        raise Refusal(f"The studies {listing(names)} each have a {name}. Choose with --study.")
    if not theirs:
        raise unknown("participant", name, sorted(set().union(*people.values())))
    return theirs[0]


def _count_results(draft: Draft) -> int:
    return text_of(draft, "rows").count(f"<{RDF.type}> <{KR.Result}>".encode())


def forget(
    store: Store, participant: str, study: str | None, dry_run: bool, confirm: Callable[[Forgetting], bool] | None
) -> Forgetting:
    """Delete a participant, unless this is a dry run or `confirm` declines the plan. Returns the plan."""
    tombstone, plan = plan_forgetting(store, participant, study)
    if not dry_run:
        if confirm and not confirm(plan):
            raise Refusal("Nothing was deleted. Answer y, or give --yes, to go on.")
        store.add_tombstone(tombstone)
    return plan


def plan_forgetting(store: Store, name: str, study: str | None) -> tuple[Tombstone, Forgetting]:
    """The tombstone for `Store.add_tombstone`, and what that would delete.

    All the work is done in memory, so that a store that cannot be rewritten is refused before it changes.
    """
    commits = store.commits()
    study_iri = _study_of(store, commits, name, study)
    recordings: set[IRI] = set()
    their_files: set[tuple[str, str]] = set()  # path and SHA-256
    other_files: set[tuple[str, str]] = set()
    for stored in _descriptions(commits, study_iri):
        graph = parse(store.quads(stored))
        for recording in graph.instances(KR.Recording):
            files = {
                (graph.need(file, KR.path), graph.need(file, KR.sha256)) for file in graph.all(recording, KR.hasFile)
            }
            if key_of(graph.need(recording, KR.participant).leaf) == key_of(name):
                recordings.add(recording)
                their_files |= files
            else:
                other_files |= files
    hashes = {sha256 for _, sha256 in their_files} - {sha256 for _, sha256 in other_files}
    tombstone = Tombstone.of(study_iri, store.now(), name, hashes)
    plan = Forgetting(
        name, recordings=len(recordings), raw_files=sorted({path for path, _ in their_files - other_files})
    )
    changed: set[str] = set()
    for commit in commits:
        before, _ = load_draft(store, commit, {})
        after = cleaned(before, [tombstone])
        if after is before:
            continue
        plan.studies = sorted({*plan.studies, commit.study_name})
        plan.results += _count_results(before) - _count_results(after)
        changed |= set(commit.files) - set(after.commit.files)
        if commit.run:
            plan.runs.append(commit.run.leaf)
            if after.commit.outdated:
                plan.outdated_runs.append(commit.run.leaf)
    plan.stored_files = len(changed)
    return tombstone, plan
