"""Works out what forgetting a participant would delete, and makes their tombstone."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from kr.errors import Refusal, listing, unknown
from kr.progress import counted, doing, paused
from kr.store.annotations.files import is_forgotten
from kr.store.annotations.placing import Placer
from kr.store.commit import Commit, Draft
from kr.store.erasure.rewriting import cleaned, load_draft, may_not_list_everyone, undescribed_people
from kr.store.erasure.roster import PersonalFile, Roster, key_of
from kr.store.erasure.tombstone import Tombstone
from kr.store.identities import studies_called, study_names
from kr.store.log import Store
from kr.terms import IRI, KR, RDF

_PREPARED_BYTES = 2**28  # of rewritten content, which is kept from the plan so that the work is not done twice
_COMMITS_A_JOB = 12
# Calls a function on each item, perhaps in other processes, and shows the label meanwhile.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any], str], list[Any]]


@dataclass
class Forgetting:
    """What forgetting deletes, over all runs. `raw_files` lie outside the store, and are the user's to delete.

    `other_names` are the ids that the same recordings have in other versions of the study.
    """

    participant: str
    studies: list[str] = field(default_factory=list)
    recordings: int = 0
    results: int = 0
    stored_files: int = 0
    runs: list[str] = field(default_factory=list)
    outdated_runs: list[str] = field(default_factory=list)
    raw_files: list[str] = field(default_factory=list)
    other_names: list[str] = field(default_factory=list)
    annotations: int = 0


def _versions(store: Store, commits: list[Commit], study: IRI) -> list[Roster]:
    """Every version of a study's description, the one that was current last at the end."""
    graphs = [graph for commit in commits if commit.study == study for graph in commit.descriptions]
    counted = [g for commit in commits if commit.study == study and commit.is_counted for g in commit.descriptions]
    latest_first = dict.fromkeys(reversed([*graphs, *counted]))
    return [Roster(study, store.quads(graph)) for graph in reversed(latest_first)]


def _people(store: Store, commits: list[Commit], study: IRI) -> set[str]:
    names = {name for version in _versions(store, commits, study) for name in version.names}
    for commit in commits:
        if commit.study == study and commit.run and may_not_list_everyone(commit):
            names |= undescribed_people(load_draft(store, commit, {})[0])
    return names


def _study_of(store: Store, commits: list[Commit], name: str, study_name: str | None) -> IRI:
    """The one study, of all or of those called `study_name`, that has this participant."""
    labels = study_names(commits)
    studies = list(labels) if study_name is None else studies_called(commits, study_name)
    people = {study: _people(store, commits, study) for study in studies}
    theirs = [study for study, names in people.items() if key_of(name) in map(key_of, names)]
    if len(theirs) > 1:
        choices = listing(sorted(labels[study] for study in theirs))
        raise Refusal(f"The studies {choices} each have a {name}. Choose with --study.")
    if not theirs:
        raise unknown("participant", name, sorted(set().union(*people.values())))
    # Typed a second time, the command must not fall on the only other person of that name.
    done = {tombstone.study for tombstone in store.tombstones().values() if tombstone.knows(name)}
    if done_in := sorted(labels[study] for study in studies if study in done and study != theirs[0]):
        other = labels[theirs[0]]
        raise Refusal(
            f"{name} was already forgotten in {listing(done_in)}. To forget the {name} of {other}, add --study {other}."
        )
    return theirs[0]


class _Holder:
    """The person who last had an id, followed through the versions of their study by their signal files.

    Ids change, are swapped and are used again, so a file belongs to whoever had it last.
    """

    def __init__(self, versions: list[Roster], name: str) -> None:
        shared: set[str] = set()
        owners: dict[str, str] = {}
        for version in versions:
            holders = Counter(sha256 for files in version.files.values() for sha256 in {f.sha256 for f in files})
            in_common = {sha256 for sha256, count in holders.items() if count > 1}
            shared = (shared - set(holders)) | in_common
            owners |= {sha256: key_of(other) for other in version.files for sha256 in version.samples(other)}
        owners = {sha256: owner for sha256, owner in owners.items() if sha256 not in shared}
        held = [v.samples(other) for v in versions for other in v.names if key_of(other) == key_of(name)] or [set()]
        # If the id was given up, the person is whoever has its files now.
        present = {owners[sha256] for sha256 in held[-1] if sha256 in owners} or {key_of(name)}
        self.keys = present | {key_of(name)}
        samples = {sha256 for sha256, owner in owners.items() if owner in self.keys}
        others_samples = set(owners) - samples
        self.recordings: set[tuple[str, ...]] = set()
        self.names: set[str] = set()
        self.under_their_name: set[str] = set()
        files: set[PersonalFile] = set()
        others_keys: set[str] = set()
        for version in versions:
            for other in version.files:
                signals, is_named = version.samples(other), key_of(other) in self.keys
                if signals & samples or (is_named and not signals & others_samples):
                    self.names.add(other)
                    self.recordings |= {tuple(node.leaf.split("/")[1:]) for node in version.recordings[other]}
                    files |= version.files[other]
                else:
                    others_keys.add(key_of(other))
                    self.under_their_name |= signals & others_samples if is_named else set()
        self.files = {file for file in files if file.sha256 not in shared | others_samples}
        self.keys |= set(map(key_of, self.names)) - others_keys


def _count_results(draft: Draft) -> int:
    typed, rows = f"> <{RDF.type}> <{KR.Result}> <".encode(), 0
    for graph in draft.commit.graphs:
        if graph.role == "rows":
            rows += graph.rows or sum(block.count(typed) for block in graph.blocks(draft.content[graph.digest]))
    return rows


def forget(
    store: Store,
    participant: str,
    study: str | None,
    dry_run: bool,
    confirm: Callable[[Forgetting], bool] | None,
    side_by_side: Mapper,
) -> Forgetting:
    """Delete a participant, unless this is a dry run or `confirm` declines the plan. Returns the plan."""
    commits = store.commits()
    if store.losses:
        raise Refusal(
            f"The store has lost {listing(store.losses, 4)}, whose files may hold {participant}. "
            "Restore it from a copy, or give it up with `kr remove`, then try again."
        )
    study_iri = _study_of(store, commits, participant, study)
    holder = _Holder(_versions(store, commits, study_iri), participant)
    hashes = {file.sha256 for file in holder.files}
    tombstone = Tombstone.of(study_iri, store.now(), holder.keys, hashes, holder.under_their_name)
    plan = Forgetting(participant, recordings=len(holder.recordings))
    plan.raw_files = sorted({file.path for file in holder.files})
    plan.other_names = sorted(name for name in holder.names if key_of(name) != key_of(participant))
    placer = Placer(store, commits)
    plan.annotations = sum(is_forgotten(annotation, placer, [tombstone]) for annotation in store.annotations())
    prepared = _rehearse(store, commits, tombstone, plan, side_by_side)
    if not dry_run:
        with paused():
            if confirm and not confirm(plan):
                raise Refusal("Nothing was deleted. Answer y, or give --yes, to go on.")
        with doing("Deleting"):
            store.add_tombstone(tombstone, prepared)
    return plan


@dataclass
class _Rehearsal:
    """A commit `after` forgetting, and how many results it lost. `content` is what is new in it, if there was room."""

    after: Commit
    is_changed: bool
    results: int
    content: dict[str, bytes] | None


def _rehearsals(store: Store, commits: Iterable[Commit], tombstone: Tombstone, room: int) -> list[_Rehearsal]:
    rehearsals = []
    for commit in commits:
        before, _ = load_draft(store, commit, {})
        after = cleaned(before, [tombstone], unaware=True)
        content = {name: packed for name, packed in after.content.items() if name not in before.content}
        size, is_changed = sum(map(len, content.values())), after is not before
        results = _count_results(before) - _count_results(after) if is_changed else 0
        rehearsals.append(_Rehearsal(after.commit, is_changed, results, content if size <= room else None))
        room -= size if size <= room else 0
    return rehearsals


def _rehearse(
    store: Store, commits: list[Commit], tombstone: Tombstone, plan: Forgetting, side_by_side: Mapper
) -> dict[str, Draft]:
    """Do all the work in memory, so that a store that cannot be rewritten is refused before it changes.

    It fills in the `plan`, and returns as many of the cleaned commits as there is room for, by their old digests.
    """
    jobs = [commits[start : start + _COMMITS_A_JOB] for start in range(0, len(commits), _COMMITS_A_JOB)]
    room, label = _PREPARED_BYTES // len(jobs), "Searching commits"
    if len(jobs) == 1:
        rehearsals = _rehearsals(store, counted(commits, label), tombstone, room)
    else:
        by_job = side_by_side(lambda job: _rehearsals(store, job, tombstone, room), jobs, label)
        rehearsals = [rehearsal for of_job in by_job for rehearsal in of_job]
    prepared: dict[str, Draft] = {}
    changed_files: set[str] = set()
    for commit, rehearsal in zip(commits, rehearsals, strict=True):
        if rehearsal.content is not None:
            prepared[commit.digest] = Draft(rehearsal.after, rehearsal.content)
        if not rehearsal.is_changed:
            continue
        plan.studies = sorted({*plan.studies, commit.study_name})
        plan.results += rehearsal.results
        changed_files |= set(commit.files) - set(rehearsal.after.files)
        if commit.run:
            plan.runs.append(commit.run.leaf)
            if rehearsal.after.outdated:
                plan.outdated_runs.append(commit.run.leaf)
    plan.stored_files = len(changed_files)
    return prepared
