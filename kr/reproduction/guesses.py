"""What the readers of format 1 guessed, where today's raise a doubt."""

from typing import Any

from kr.planning.study import Study
from kr.store.commit import Commit
from kr.store.log import Store
from kr.terms import KR


def former_guesses(commit: Commit, study: Study, store: Store) -> dict[str, Any]:
    """The corrections that a run of format 1 implied. A reproduction of it, at any remove, implied the same."""
    by_run = {stored.run: stored for stored in store.commits()} if commit.reproduces else {}
    while commit.reproduces and commit.reproduces in by_run:
        commit = by_run.pop(commit.reproduces)
    return study.catalogue.shape(KR.Corrections).former_values(study.corrections) if commit.format_version == 1 else {}
