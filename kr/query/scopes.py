"""The scopes of a query, and which descriptions and runs are the current ones."""

from kr.store.commit import Commit
from kr.terms import IRI

SCOPES = ("current", "universes", "history")


def _counted(commits: list[Commit]) -> list[Commit]:
    return [commit for commit in commits if commit.is_counted]


def current_descriptions(commits: list[Commit]) -> dict[IRI, Commit]:
    """For each study, the commit that holds its current description."""
    return {commit.study: commit for commit in _counted(commits) if commit.descriptions}


def current_runs(commits: list[Commit]) -> list[Commit]:
    """The latest complete run of each analysis on each study, oldest first."""
    latest = {(commit.study, commit.analysis): commit for commit in _counted(commits) if commit.run}
    return sorted(latest.values(), key=lambda commit: commit.time)
