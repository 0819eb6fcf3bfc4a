"""The runs of a store, and where each stands among the others."""

from kr.query.scopes import current_runs
from kr.rows import Rows
from kr.store.commit import Commit
from kr.store.log import Store
from kr.terms import KR


def status_of(commit: Commit) -> str:
    if commit.status != KR.Complete:
        return "failed"
    return "outdated" if commit.outdated else "complete"


def list_runs(store: Store) -> Rows:
    """Every run, oldest first. `current` marks those that a plain query sees."""
    commits = store.commits()
    current = {commit.digest for commit in current_runs(commits)}
    runs = [
        {
            "run": commit.run.leaf,
            "analysis": commit.analysis,
            "study": commit.study_name,
            "ended": commit.time.isoformat(timespec="seconds"),
            "status": status_of(commit),
            "current": commit.digest in current,
            "reproduces": commit.reproduces and commit.reproduces.leaf,
        }
        for commit in commits
        if commit.run
    ]
    return Rows.of(runs, "run analysis study ended status current reproduces")


def notices(commit: Commit, store: Store) -> list[str]:
    """What a reader must know before trusting any number of a run."""
    said = []
    if commit.outdated:
        said.append("This run is outdated: a participant in it has since been forgotten. Run the analysis again.")
    if commit.reproduces:
        said.append(f"This is a reproduction of run {commit.reproduces.leaf}.")
    if not said and commit.digest not in {current.digest for current in current_runs(store.commits())}:
        said.append("A later run of this analysis has replaced this one.")
    return said
