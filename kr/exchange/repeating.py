"""Reproduces a run from wherever it lies: the store, an exported file or a server."""

from collections.abc import Iterator
from contextlib import ExitStack

from kr.engine.workers import Workers
from kr.errors import Refusal, StepFailure
from kr.exchange.crate import packed_data
from kr.exchange.opening import Folders, adopted, existing_folders, export_path, stored_or_exported, vetted
from kr.ontology.catalogue import Catalogue
from kr.progress import doing
from kr.reproduction.locate import remembered
from kr.reproduction.reproduce import Reproduction, reproduce
from kr.store.log import Store
from kr.store.record import find_run
from kr.terms import KR


def reproduce_named(
    store: Store,
    catalogue: Catalogue,
    run: object,
    data: Folders,
    jobs: int | None,
    endpoint: str | None = None,
) -> Reproduction:
    """Without `data`, the raw files are those in the zip, or where the store last saw them, or beside the export."""
    path, folders = None if endpoint else export_path(run), existing_folders(data)
    if endpoint:
        from kr.exchange.remote import fetch_run

        original = vetted(adopted(store, fetch_run(endpoint, None if run is None else str(run))), "the server's run")
    else:
        original = stored_or_exported(store, run)
    known = remembered(store, original.commit.study)
    with ExitStack() as stack:
        if not folders and path and path.suffix.lower() == ".zip":
            folders = stack.enter_context(packed_data(path, original))
        ran_here = bool(known) and not path and not endpoint
        folders = folders or known or ([path.parent] if path else [])
        workers = stack.enter_context(Workers(jobs))
        return reproduce(original, folders, store, catalogue, workers, follow_links=ran_here or folders is known)


def reproduce_store(
    store: Store, catalogue: Catalogue, data: Folders, jobs: int | None
) -> Iterator[tuple[str, Reproduction | Refusal | StepFailure]]:
    """Each complete run that is not itself a reproduction: its id, with the verdict or the error."""
    find_run(store)  # refuses a store without runs
    complete = [commit for commit in store.commits() if commit.status == KR.Complete]
    runs = [commit.run for commit in complete if commit.run and not commit.reproduces]
    for number, run in enumerate(runs, 1):
        outcome: Reproduction | Refusal | StepFailure
        try:
            with doing(f"Run {number} of {len(runs)}"):
                outcome = reproduce_named(store, catalogue, run, data, jobs)
        except (Refusal, StepFailure) as error:
            outcome = error
        yield run.leaf, outcome
