"""The runs of a store, and where each stands among the others."""

from kr.query.outdated import Currency, why_outdated
from kr.query.scopes import current_runs
from kr.rows import Rows
from kr.store.commit import Commit
from kr.store.log import Store
from kr.terms import KR


def status_of(commit: Commit, outdated: str | None) -> str:
    if commit.status != KR.Complete:
        return "failed"
    return "outdated" if outdated else "complete"


def list_runs(store: Store) -> Rows:
    """Every run, oldest first. `current` marks those that a plain query sees, and `outdated` gives the reason."""
    currency = Currency(store)
    commits = currency.commits
    current = {commit.digest for commit in current_runs(commits)}
    runs = [
        {
            "run": commit.run.leaf,
            "analysis": commit.analysis,
            "study": commit.study_name,
            "ended": commit.time.isoformat(timespec="seconds"),
            "status": status_of(commit, currency.reason(commit)),
            "current": commit.digest in current,
            "reproduces": commit.reproduces and commit.reproduces.leaf,
            "outdated": currency.reason(commit),
        }
        for commit in {commit.run: commit for commit in commits}.values()  # a merge may bring an imported run twice
        if commit.run
    ]
    return Rows.of(runs, "run analysis study ended status current reproduces outdated")


def outdated_notice(reason: str) -> str:
    return f"This run is outdated. {reason} `kr run --outdated` runs the current analyses again."


def notices(commit: Commit, store: Store) -> list[str]:
    """What a reader must know before trusting any number of a run."""
    said = []
    if reason := why_outdated(store, commit):
        said.append(outdated_notice(reason))
    if commit.reproduces:
        said.append(f"This is a reproduction of run {commit.reproduces.leaf}.")
    if not said and commit.digest not in {current.digest for current in current_runs(store.commits())}:
        said.append("A later run of this analysis has replaced this one.")
    return said
