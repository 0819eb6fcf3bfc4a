"""Runs a recorded plan again, from its RDF alone and without the cache."""

from dataclasses import dataclass, replace
from pathlib import Path

from kr.engine.compare import DIFFERENT, VERDICTS, StageVerdict, compare
from kr.engine.locate import locate
from kr.engine.run import Described, Runner
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.planning.study import SourceFile, read_study
from kr.store.cache import Cache
from kr.store.log import Store
from kr.store.record import Record
from kr.syntax.analysis import read_plan
from kr.terms import KR, PROV


@dataclass
class Reproduction:
    """True if every step is identical or within tolerance, from unchanged raw files."""

    original: str
    run: str
    steps: list[StageVerdict]
    changed_files: list[str]

    @property
    def verdict(self) -> str:
        return DIFFERENT if self.changed_files else max((step.verdict for step in self.steps), key=VERDICTS.index)

    @property
    def first_difference(self) -> StageVerdict | None:
        return next((step for step in self.steps if step.verdict == DIFFERENT), None)

    def __bool__(self) -> bool:
        return self.verdict != DIFFERENT


def reproduce(
    original: Record, folders: list[Path], store: Store, catalogue: Catalogue, workers: Workers
) -> Reproduction:
    if original.commit.status != KR.Complete:
        raise Refusal(f"Run {original.run.leaf} failed, so it has no results to reproduce.")
    analysis = read_plan(original.graph, original.graph.need(original.run, KR.plan), catalogue)
    study, sources = read_study(original.description, original.commit.study, catalogue), Sources(Cache(None))
    runner = Runner(
        analysis, Described(original.commit.version, original.description, study, sources), store, original.run
    )
    used = {iri for node in original.graph.instances(KR.Execution) for iri in original.graph.all(node, PROV.used)}
    changed = locate(
        [file for file in study.files if file.iri in used or file in study.covariates], folders, sources, workers
    )

    def current(file: SourceFile) -> SourceFile:
        """A changed file is another entity, which only this reproduction describes."""
        if file not in changed:
            return file
        now = replace(changed[file], iri=runner.run.child("file", file.path))
        facts = {KR.path: now.path, KR.sha256: now.sha256, KR.size: now.size, PROV.wasRevisionOf: file.iri}
        runner.graph.describe(now.iri, KR.File, now.path, facts)
        return now

    for recording in study.recordings:
        recording.files = [current(file) for file in recording.files]
    study.covariates = [current(file) for file in study.covariates]
    study.tables = {name: current(file) for name, file in study.tables.items()}
    paths = [file.path for file in changed]
    try:
        runner.execute(workers)
    except Refusal as refusal:
        refusal.cause += "".join(f"\nThe raw file {path} has changed since the run." for path in paths)
        raise
    runner.commit()
    return Reproduction(
        original.run.leaf, runner.run.leaf, compare(original, Record.drafted(runner.draft), catalogue), paths
    )
