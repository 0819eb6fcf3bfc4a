"""Which graphs a query sees in each scope."""

from kr.errors import unknown
from kr.store.commit import Commit, StoredGraph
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


def visible(commits: list[Commit], scope: str) -> list[StoredGraph]:
    """The graphs that a query in this scope sees, each once."""
    if scope not in SCOPES:
        raise unknown("scope", scope, SCOPES)
    if scope == "history":
        graphs = [graph for commit in commits for graph in commit.graphs]
    else:
        seen = SCOPES[: SCOPES.index(scope) + 1]
        graphs = [
            g for commit in current_descriptions(commits).values() for g in commit.graphs if g.role == "description"
        ]
        graphs += [
            g for commit in current_runs(commits) for g in commit.graphs if g.role != "description" and g.scope in seen
        ]
        graphs += [g for commit in commits for g in commit.graphs if g.role == "registration"]
    return list({graph.digest: graph for graph in graphs}.values())
