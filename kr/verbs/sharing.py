"""Exporting, importing and reproducing runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal
from kr.store.exchange import FORMATS, read_export, same_facts, write_export
from kr.store.record import Record
from kr.verbs.base import Verbs

if TYPE_CHECKING:
    from kr.engine.reproduce import Reproduction


class Sharing(Verbs):
    def export(self, file: str | Path, *, run: object = None) -> Path:
        """Write a run with all that it depends on, but the raw data, as .nq, .trig, .ttl or .jsonld."""
        write_export(self.record(run), Path(file))
        return Path(file)

    def import_(self, file: str | Path, *, name: str | None = None) -> str:
        """Add an exported run, and return its id. Importing it again changes nothing. `name` renames its study."""
        draft = read_export(Path(file), name)
        incoming, commits = Record.drafted(draft), self.store.commits()
        for commit in commits:
            if commit.run == incoming.run:
                if not same_facts(Record.stored(self.store, commit), incoming):
                    cause = (
                        f"The store already has run {incoming.run.leaf} (of {commit.study.leaf}), with other content."
                    )
                    raise Refusal(cause, file=str(file))
                return incoming.run.leaf
        versions = {
            commit.version for commit in commits if commit.study == draft.commit.study and not commit.reproduces
        }
        if versions and draft.commit.version not in versions:
            cause = f"The store has a different study called {draft.commit.study.leaf}. Give this one another name with --as."
            raise Refusal(cause, file=str(file))
        self.store.write(draft)
        return incoming.run.leaf

    def reproduce(
        self, run: object = None, *, data: str | Path | Sequence[str | Path] | None = None, jobs: int | None = None
    ) -> "Reproduction":
        """Execute a run (an id, or an exported file) again from its RDF, without the cache, and compare.

        `data` is the folder, or folders, with the raw files; by default, where this store last saw them.
        """
        from kr.engine.locate import remembered
        from kr.engine.reproduce import reproduce
        from kr.engine.workers import Workers

        exported = run is not None and Path(str(run)).suffix.lower() in FORMATS
        original = Record.drafted(read_export(Path(str(run)))) if exported else self.record(run)
        folders = [Path(each) for each in ([data] if isinstance(data, str | Path) else data or [])]
        for folder in folders:
            if not folder.is_dir():
                raise Refusal("There is no such folder.", file=str(folder))
        folders = (
            folders or remembered(self.store, original.commit.study) or ([Path(str(run)).parent] if exported else [])
        )
        if not folders:
            raise Refusal("Name the folder that holds the raw files with --data.")
        with Workers(jobs, self.progress) as workers:
            return reproduce(original, folders, self.store, self.catalogue, workers)
