"""Exporting, importing, reproducing and comparing runs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal, StepFailure, listing
from kr.exchange.rdf_files import FORMATS, read_export, same_facts, write_export
from kr.exchange.vetting import deferring, require_whole
from kr.query.scopes import current_descriptions
from kr.store.commit import Draft
from kr.store.record import RawFile, Record
from kr.terms import KR
from kr.verbs.base import Rows, Verbs

if TYPE_CHECKING:
    import pandas as pd

    from kr.planning.study import SourceFile
    from kr.reproduction.reproduce import Reproduction

Folders = str | Path | Sequence[str | Path] | None


def _export_path(run: object) -> Path | None:
    return Path(str(run)) if run is not None and Path(str(run)).suffix.lower() in FORMATS else None


def _folders(data: Folders) -> list[Path]:
    folders = [Path(each) for each in ([data] if isinstance(data, str | Path) else data or [])]
    for folder in folders:
        if not folder.is_dir():
            raise Refusal("There is no such folder.", file=str(folder))
    return folders


def _vetted(draft: Draft, source: object) -> Record:
    try:
        require_whole(record := Record.drafted(draft))
    except Refusal as refusal:
        refusal.file = str(source)
        raise
    return record


class Sharing(Verbs):
    def _record_or_export(self, run: object) -> Record:
        return _vetted(read_export(path), path) if (path := _export_path(run)) else self.record(run)

    def export(
        self,
        file: str | Path,
        *,
        run: object = None,
        with_data: bool = False,
        data: Folders = None,
        allow_identifying: bool = False,
        derivatives: bool = False,
    ) -> Path:
        """Write a run with all that it depends on as .nq, .trig, .ttl or .jsonld, or as an RO-Crate (.zip).

        `with_data` puts the raw files in a .zip, but stops at headers that identify people unless `allow_identifying`.
        With `derivatives`, `file` is a new folder, which gets the processed signals and the tables in BIDS form.
        """
        record, path = self.record(run), Path(file)
        if with_data and (derivatives or path.suffix.lower() != ".zip"):
            raise Refusal("Only a .zip can hold the raw files.", file=str(path))
        if derivatives:
            self._export_derivatives(record, path, _folders(data))
            return path
        if path.suffix.lower() != ".zip":
            write_export(record, path)
            return path
        from kr.exchange.crate import write_crate
        from kr.planning.study import read_study
        from kr.reproduction.locate import needed_files

        catalogue = self.catalogue
        needed = needed_files(record, read_study(record.description, record.commit.study, catalogue))
        paths = self._shareable(record, needed, _folders(data), allow_identifying) if with_data else {}
        write_crate(record, path, catalogue, [RawFile(each.path, each.sha256, each.size) for each in needed], paths)
        return path

    def _export_derivatives(self, record: Record, path: Path, folders: list[Path]) -> None:
        from kr.engine.sources import Sources
        from kr.engine.workers import Workers
        from kr.exchange.derivatives import write_derivatives
        from kr.reproduction.locate import remembered
        from kr.store.cache import Cache

        sources, known = Sources(Cache(self.store.root / "cache")), remembered(self.store, record.commit.study)
        with Workers(progress=self.progress) as workers:
            write_derivatives(record, path, folders or known, sources, self.catalogue, workers, bool(known))

    def _shareable(
        self, record: Record, files: list["SourceFile"], folders: list[Path], allow_identifying: bool
    ) -> dict[str, Path]:
        from kr.engine.sources import Sources
        from kr.engine.workers import Workers
        from kr.readers.identity import identifying_fields
        from kr.reproduction.locate import locate, remembered
        from kr.store.cache import Cache

        sources, known = Sources(Cache(None)), remembered(self.store, record.commit.study)
        with Workers(progress=self.progress) as workers:
            if changed := locate(files, folders or known, sources, workers, follow_links=bool(known)):
                raise Refusal(f"Raw files have changed since the run: {listing(file.path for file in changed)}.")
        paths = {file.sha256: sources.paths[file.sha256] for file in files}
        found = {file.path: identifying_fields(paths[file.sha256]) for file in files if not allow_identifying}
        if personal := [f"{name} ({listing(fields)})" for name, fields in found.items() if fields]:
            raise Refusal(
                f"The headers of these files identify people: {listing(personal, 5)}. Nothing was written. "
                "Clear those fields and run again or, if you may share them, add --allow-identifying."
            )
        return paths

    def import_(self, file: str | Path, *, name: str | None = None) -> str:
        """Add an exported run, and return its id. Importing it again changes nothing. `name` renames its study."""
        _vetted(draft := read_export(Path(file), name), file)
        draft = self.store.without_forgotten(draft)
        incoming, study = Record.drafted(draft), draft.commit.study
        commits = self.store.commits()
        for commit in (commit for commit in commits if commit.run == incoming.run):
            if not same_facts(Record.stored(self.store, commit), incoming, ("run", "rows", "description")):
                cause = f"The store already has run {incoming.run.leaf} (of {commit.study.leaf}), with other content."
                raise Refusal(cause, file=str(file))
            return incoming.run.leaf
        described = [commit for commit in commits if any(graph.role == "description" for graph in commit.graphs)]
        if own := [commit for commit in described if commit.study == study and not commit.reproduces]:
            # An export can claim any version, so the descriptions themselves are compared.
            twin = next((commit for commit in own if commit.version == draft.commit.version), None)
            if not twin or not same_facts(
                Record.stored(self.store, replace(twin, run=incoming.run)), incoming, ("description",)
            ):
                cause = f"The store has a different study called {study.leaf}. Give this one another name with --as."
                raise Refusal(cause, file=str(file))
            draft.commit.graphs = [graph for graph in draft.commit.graphs if graph.role != "description"]
            for graph in (graph for graph in twin.graphs if graph.role == "description"):
                draft.add_quads(graph.iri, graph.role, graph.scope, self.store.quads(graph))
        else:
            others = (graph for commit in current_descriptions(commits).values() for graph in commit.graphs)
            draft = deferring(draft, (self.store.quads(graph) for graph in others if graph.role == "description"))
        self.store.write(draft)
        return incoming.run.leaf

    def reproduce(
        self, run: object = None, *, data: Folders = None, jobs: int | None = None, endpoint: str | None = None
    ) -> "Reproduction":
        """Execute a run (an id, or an exported file) again from its RDF, without the cache, and compare.

        `data` is the folder, or folders, with the raw files. By default they are those in the zip, or where this
        store last saw them, or beside the export. With `endpoint`, the run is fetched from that SPARQL server.
        """
        from kr.engine.workers import Workers
        from kr.exchange.crate import packed_data
        from kr.reproduction.locate import remembered
        from kr.reproduction.reproduce import reproduce

        path, folders = None if endpoint else _export_path(run), _folders(data)
        if endpoint:
            from kr.exchange.remote import fetch_run

            original = _vetted(fetch_run(endpoint, None if run is None else str(run)), "the server's run")
        else:
            original = self._record_or_export(run)
        known = remembered(self.store, original.commit.study)
        with ExitStack() as stack:
            if not folders and path and path.suffix.lower() == ".zip":
                folders = stack.enter_context(packed_data(path, original))
            own = bool(known) and not path and not endpoint
            folders = folders or known or ([path.parent] if path else [])
            workers = stack.enter_context(Workers(jobs, self.progress))
            return reproduce(original, folders, self.store, self.catalogue, workers, own or folders is known)

    def reproduce_all(
        self, *, data: Folders = None, jobs: int | None = None
    ) -> Iterator[tuple[str, "Reproduction | Refusal | StepFailure"]]:
        """Reproduce each complete run that is not itself a reproduction. Yields its id, with the verdict or the error."""
        self.record()  # refuses a store without runs
        for commit in self.store.commits():
            if commit.run and commit.status == KR.Complete and not commit.reproduces:
                try:
                    yield commit.run.leaf, self.reproduce(commit.run, data=data, jobs=jobs)
                except (Refusal, StepFailure) as error:
                    yield commit.run.leaf, error

    def requirements(self, run: object = None) -> str:
        """The libraries of a run or an export, pinned, as the text of a requirements file."""
        from kr.engine.settings import requirements

        return requirements(self._record_or_export(run))

    def analysis(self, run: object = None, *, defaults: bool = True) -> str:
        """The analysis of a run or an export, as YAML. Without `defaults`, only what the analyst chose."""
        from kr.engine.settings import recorded_plan
        from kr.syntax.analysis_writer import to_yaml

        return to_yaml(recorded_plan(self._record_or_export(run), self.catalogue), defaults)

    def diff_rows(self, first: object, second: object) -> Rows:
        from kr.reproduction.changes import changes, hypothesis_changes
        from kr.reproduction.compare import IDENTICAL, compare

        before, after, catalogue = self._record_or_export(first), self._record_or_export(second), self.catalogue
        found = [vars(change) for change in changes(before, after, catalogue)]
        if failed := [each for each in (before, after) if each.commit.status != KR.Complete]:
            found += [
                {"kind": "run", "name": e.run.leaf, "detail": f"failed: {e.graph.one(e.run, KR.failure)}"}
                for e in failed
            ]
        else:
            for step in compare(before, after, catalogue):
                if step.verdict != IDENTICAL:
                    name = f"{step.step} ({step.universe})" if step.universe else step.step
                    detail = f"{step.verdict}: {step.detail}"
                    found.append({"kind": "result", "name": name, "difference": step.difference, "detail": detail})
            found += [vars(change) for change in hypothesis_changes(before, after)]
        return Rows.of(found, "kind name difference detail")

    def diff(self, first: object, second: object) -> "pd.DataFrame":
        """What differs between two runs or exports: inputs, study, plan, environment, results and verdicts."""
        return self.diff_rows(first, second).frame()
