"""The scopes of a query, and which descriptions and runs are the current ones."""

from kr.store.commit import Commit
from kr.terms import IRI

SCOPES = ("current", "universes", "history")


def _counted(commits: list[Commit]) -> list[Commit]:
    return [commit for commit in commits if commit.is_counted]


def current_descriptions(commits: list[Commit]) -> dict[IRI, Commit]:
    """For each study, the commit that holds its current description."""
    current: dict[IRI, Commit] = {}
    for commit in (commit for commit in _counted(commits) if commit.descriptions):
        held = current.get(commit.study)
        # Of one version, an export's description may have fewer columns than the store's own.
        if not held or held.version != commit.version or commit.descriptions[0].triples >= held.descriptions[0].triples:
            current[commit.study] = commit
    return current


def current_runs(commits: list[Commit]) -> list[Commit]:
    """The latest complete run of each analysis on each study, oldest first."""
    latest = {(commit.study, commit.analysis): commit for commit in _counted(commits) if commit.run}
    return sorted(latest.values(), key=lambda commit: commit.time)
