"""`kr.Project`: a store, and the verbs of the `kr` command.

Each verb hands over to the package that does the work, and imports it when it is called: `kr query` must not wait
for numpy. The verbs about recorded runs are in `kr.stored_runs`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kr.errors import Refusal, StepFailure
from kr.ontology.reference import parameter_table, step_table, term_table
from kr.progress import shown_by_verbs
from kr.query import asking
from kr.query.index import open_view
from kr.query.questions import Question, saved_questions
from kr.run import Run
from kr.store.record import Record
from kr.store.vocabularies import Loaded, load_vocabulary, loaded_terms
from kr.stored_runs import RunName, StoredRuns

if TYPE_CHECKING:
    import pandas as pd
    import rdflib

    from kr.annotation.adding import Added
    from kr.annotation.preparing import Checked
    from kr.annotation.registering import Registration
    from kr.demo import Demo
    from kr.engine.forecast import Forecast
    from kr.exchange.remote import Pushed
    from kr.notes.annotating import Annotated
    from kr.server.running import Server
    from kr.store.forgetting import Forgetting
    from kr.store.verification import Verification
    from kr.syntax.files import Given
    from kr.values.recording import Recording


@shown_by_verbs("progress")
class Project(StoredRuns):
    """A store, and all that the `kr` command can do with it.

    Where a verb takes `run`, that is a `Run`, an id or an analysis's name; by default, the latest run.
    """

    # Describing a study

    def read(self, path: str | Path, corrections: dict[str, Any] | None = None) -> Recording:
        """The recording in a file or a NIRx folder. `corrections` are those of a study file."""
        from kr.readers.inspection import read_corrected

        return read_corrected(Path(path), corrections, self.catalogue)

    def inspect(self, path: str | Path, corrections: dict[str, Any] | None = None) -> dict[str, Any]:
        """What kr reads in a recording, each repair that it made, and each doubt that would stop a step."""
        from kr.readers.inspection import inspection

        return inspection(self.read(path, corrections))

    def init(self, folder: str | Path = ".", *, output: str | Path | None = None) -> Path:
        """Draft a study file from a folder's recordings, as its study.yaml or as `output`. Nothing is overwritten."""
        from kr.annotation.preparing import write_draft

        return write_draft(self.store, self.catalogue, folder, output)

    def check(
        self,
        analysis: Given | None = None,
        study: Given = ".",
        *,
        data: str | Path | None = None,
        reasoner: str | None = None,
        quick: bool = False,
    ) -> Checked:
        """Check a study, and try an analysis on it unless `quick`. No result is shown or stored.

        `reasoner` may be "hermit".
        """
        from kr.annotation.preparing import check_study

        return check_study(self.store, self.catalogue, analysis, study, data, reasoner, quick)

    def add(self, study: Given, *, data: str | Path | None = None, continues: str | None = None) -> Added:
        """Put a study's description into the store. A changed description is a new version.

        `continues` names the stored study that this is, where neither its data nor its file's path show that.
        """
        from kr.annotation.adding import add_study

        return add_study(self.store, self.catalogue, study, data, continues)

    def schema(self, kind: str) -> dict[str, Any]:
        """The JSON Schema of a study or an analysis file."""
        from kr.syntax.schemas import json_schema

        return json_schema(kind, self.catalogue)

    def annotate(
        self,
        target: str | Run | None = None,
        *,
        note: str | None = None,
        term: str | None = None,
        by: str | None = None,
        from_: str | Path | None = None,
        retract: str | None = None,
        kind: str | None = None,
        study: str | None = None,
        run: RunName = None,
        universe: str | None = None,
    ) -> list[Annotated]:
        """Attach a `note` or a `term` to a study, a run or one of their parts. Returns the annotations, with their ids.

        `by` is a name or an IRI. `kind`, `study`, `run` and `universe` choose among things with the target's name.
        `from_` is a table with a row for each annotation. `retract` deletes the annotation with this id.
        """
        from kr.notes.annotating import Request, carry_out

        given = (target, note, term, by, kind, study, run, universe)
        request = Request(*(None if value is None else str(value) for value in given))
        return carry_out(self.store, self.catalogue, request, from_, retract)

    def terms(self, text: str | None = None) -> pd.DataFrame:
        """The terms that a study file may name, or those, loaded ones too, whose label, synonym or kind holds `text`."""
        return term_table(self.catalogue, text, loaded_terms(self.store)).frame()

    def load_terms(self, file: str | Path) -> Loaded:
        """Load an OWL, SKOS or OBO vocabulary, whose terms studies and annotations may then name."""
        return load_vocabulary(self.store, Path(file))

    def steps(self, name: str | None = None) -> pd.DataFrame:
        """Every step, or one step's parameters."""
        return (step_table(self.catalogue) if name is None else parameter_table(self.catalogue, name)).frame()

    # Running

    def register(self, analysis: Given, study: Given, *, continues: str | None = None) -> Registration:
        """Freeze a study's hypotheses and an analysis by hash. The recordings need not exist yet."""
        from kr.annotation.registering import register_files

        return register_files(self.store, self.catalogue, analysis, study, continues)

    def run(
        self,
        analysis: Given,
        study: Given,
        *,
        data: str | Path | None = None,
        jobs: int | None = None,
        cache: bool = True,
        sample: int | None = None,
        scheduler: str | None = None,
    ) -> Run:
        """Add the study if needed, run the analysis and record it.

        Each is a file, or a mapping with the same keys; the analysis may also be a ready one's name. The study's
        paths start at `data`: by default its file's folder or, for a mapping, the working folder.
        `sample` runs only that many universes. `scheduler` is the address of a Dask scheduler.
        """
        from kr.launching import Launch

        launch = Launch(self.store, self.catalogue, analysis, study, data, sample, cache)
        return Run(launch.run(jobs, scheduler), launch.catalogue, self.store, self.progress)

    def run_outdated(
        self,
        *,
        data: str | Path | None = None,
        jobs: int | None = None,
        cache: bool = True,
        scheduler: str | None = None,
    ) -> list[tuple[Run, Run | Refusal | StepFailure]]:
        """Run each outdated analysis again, as it was recorded, on its study as that is now.

        Returns each outdated run with its successor, or with the error that stopped it. `data` is the folder with the
        raw files, if they are not where this store last saw them.
        """
        from kr.rerunning import Rerun

        def as_run(record: Record) -> Run:
            return Run(record, self.catalogue, self.store, self.progress)

        rerun = Rerun(self.store, self.catalogue, data, jobs, cache, scheduler)
        return [(self.get_run(old.run), as_run(new) if isinstance(new, Record) else new) for old, new in rerun.each()]

    def dry_run(
        self,
        analysis: Given,
        study: Given,
        *,
        data: str | Path | None = None,
        jobs: int | None = None,
        sample: int | None = None,
    ) -> Forecast:
        """Count a run's universes and executions, and estimate its time from one recording. Nothing is recorded."""
        from kr.launching import Launch

        return Launch(self.store, self.catalogue, analysis, study, data, sample).forecast(jobs)

    def demo(self, folder: str | Path = "kr-demo") -> Demo:
        """Simulate a study into `folder`, then analyse it, query it, reproduce it and write its report."""
        from kr.demo import run_demo

        return run_demo(self.store, self.catalogue, self.progress, Path(folder))

    # Asking across runs

    def query(
        self,
        query: str | Path,
        *,
        bind: Mapping[str, Any] | None = None,
        scope: str | None = None,
        endpoint: str | None = None,
        timeout: float | None = None,
    ) -> pd.DataFrame | bool | rdflib.Graph:
        """A DataFrame for SELECT, a bool for ASK, and an rdflib graph for CONSTRUCT and DESCRIBE.

        `query` is SPARQL, a `.rq` file or a saved question's name. `bind` gives values to its parameters or variables.
        `scope` is current, universes or history; by default the question's own, or else current.
        `endpoint` is a server to ask instead of the store. `timeout` is in seconds; by default, 120.
        """
        return asking.for_libraries(self.answer(query, scope, endpoint=endpoint, timeout=timeout, bind=bind))

    def answer(
        self,
        query: str | Path,
        scope: str | None = None,
        *,
        endpoint: str | None = None,
        timeout: float | None = None,
        bind: Mapping[str, Any] | None = None,
    ) -> asking.PlainAnswer:
        """As `query`, but in plain Python values, so that neither pandas nor rdflib is loaded."""
        return asking.answer(self.store, query, scope, endpoint, timeout, bind)

    def questions(self) -> list[Question]:
        """The saved questions, each with its name, description, scope, parameters and text."""
        return saved_questions()

    def graph(self, *, scope: str = "current") -> rdflib.Graph:
        """All that a query in this scope sees."""
        return asking.as_rdflib(quad.triple for quad in open_view(self.store, scope))

    def serve(
        self,
        *,
        port: int = 8000,
        host: str = "127.0.0.1",
        token: str | None = None,
        timeout: float = 30,
        edit: bool = False,
    ) -> Server:
        """Start the site in the background, at `.url`, until `.stop()` or the end of a `with` block.

        A `host` other than loopback needs a `token`. `timeout` is a query's limit in seconds. It is read-only, but
        with `edit` its signal viewer writes to a study's table of marks.
        """
        from kr.server.running import Server

        return Server(self.store, self.catalogue, host, port, token, timeout, edit)

    def push(self, url: str, *, timeout: float | None = None) -> Pushed:
        """Send every run, and the current view, to a SPARQL server. `timeout` is in seconds for each request.

        Credentials come from KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, or KR_ENDPOINT_TOKEN.
        """
        from kr.exchange.remote import push

        return push(self.store, url, timeout)

    # Upkeep

    def verify(self) -> Verification:
        """Look for altered or missing commits, graphs and files. The answer is true if there are none."""
        from kr.store.verification import verify

        return verify(self.store)

    def remove(self, run: str | Run) -> str:
        """Take a run out of the store for good, and return its id. It may be one that is damaged or missing."""
        from kr.store.removal import remove_run

        return remove_run(self.store, str(run))

    def forget(
        self,
        participant: str,
        *,
        study: str | None = None,
        dry_run: bool = False,
        confirm: Callable[[Forgetting], bool] | None = None,
    ) -> Forgetting:
        """Delete a participant from the store for good, and mark the results that pooled their data as outdated.

        Returns what went or, with `dry_run`, what would go. `confirm` is shown that first, and may decline.
        Raw files, git history, servers and earlier exports keep their copies.
        """
        from kr.engine.workers import Workers
        from kr.store.forgetting import forget

        return forget(self.store, str(participant), study, dry_run, confirm, partial(Workers().map, forking=True))
