"""Runs a recorded plan again, from its RDF alone and without the cache, and records the verdict."""

from dataclasses import dataclass, replace
from pathlib import Path

from kr.display import summary_html
from kr.engine.run import Described, Runner
from kr.engine.settings import recorded_plan
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.ontology.files import ontology_digest
from kr.ontology.graph import Graph
from kr.planning.plan import wire
from kr.planning.rules import violations
from kr.planning.study import SourceFile, Study, read_study
from kr.reproduction.changes import Change, causes, changes, hypothesis_changes, method_changes
from kr.reproduction.compare import DIFFERENT, VERDICTS, StageVerdict, compare
from kr.reproduction.guesses import former_guesses
from kr.reproduction.locate import locate, needed_files
from kr.store.cache import Cache
from kr.store.log import Store
from kr.store.migrations import FORMAT_VERSION
from kr.store.record import Record
from kr.syntax.analysis import Analysis
from kr.terms import IRI, KR, PROV, RDFS

_AGREEMENTS = dict(zip(VERDICTS, (KR.Identical, KR.WithinTolerance, KR.BeyondTolerance), strict=True))


@dataclass
class Reproduction:
    """True if every step is identical or within tolerance, from unchanged raw files, with unchanged conclusions.

    `changes` is all that changed around the run, and `causes` what of that can explain the first difference.
    `not_stored` says why the store could not take it, as when that is read-only.
    """

    original: str
    run: str
    steps: list[StageVerdict]
    hypotheses: list[Change]
    changes: list[Change]
    causes: list[Change]
    not_stored: str | None = None

    @property
    def changed_files(self) -> list[str]:
        return [change.name for change in self.changes if change.kind == "input"]

    @property
    def verdict(self) -> str:
        if self.changed_files or self.hypotheses:
            return DIFFERENT
        return max((step.verdict for step in self.steps), key=VERDICTS.index)

    @property
    def first_difference(self) -> StageVerdict | None:
        return next((step for step in self.steps if step.verdict == DIFFERENT), None)

    def __bool__(self) -> bool:
        return self.verdict != DIFFERENT

    def _repr_html_(self) -> str:
        steps = ([step.step, step.verdict, step.detail] for step in self.steps if not step.universe or step.detail)
        title = f"Reproduction of {self.original}: {self.verdict}"
        return summary_html(title, ("step", "verdict", "detail"), steps, map(str, [*self.hypotheses, *self.changes]))


def judge(before: Record, after: Record, catalogue: Catalogue) -> Reproduction:
    """Compare a run with its repetition, and look for the causes of the first difference."""
    steps, changed = compare(before, after, catalogue), changes(before, after, catalogue)
    differing = {step.step for step in steps if step.verdict == DIFFERENT}
    changed = [*method_changes(before, differing, catalogue, after.commit.format_version), *changed]
    # Between a step and its table, the engine joins in the study's factors.
    if not any(
        change.kind in ("input", "study") or change.name.startswith(("kr/engine/", "kr/values/")) for change in changed
    ):
        detail = "its table was edited or rounded after the run, which gave the same bytes as now"
        changed += [Change("record", step.step, detail, step.step) for step in steps if step.rewritten]
    done = Reproduction(before.run.leaf, after.run.leaf, steps, hypothesis_changes(before, after), changed, [])
    if first := done.first_difference:
        done.causes = causes(first, changed, after, catalogue)
    return done


def _as_graph(done: Reproduction, run: IRI) -> Graph:
    graph, whole = Graph(), run.child("comparison")
    facts = {KR.run: run, PROV.wasGeneratedBy: run, KR.agreement: _AGREEMENTS[done.verdict]}
    graph.describe(whole, KR.Comparison, done.verdict, facts)
    first = done.first_difference
    for step in done.steps:
        about = {
            KR.agreement: _AGREEMENTS[step.verdict],
            KR.relativeDifference: step.difference,
            KR.allowedDifference: step.tolerance,
            RDFS.comment: step.detail or None,
        }
        label = f"{step.step} ({step.universe})" if step.universe else step.step
        node = graph.describe(whole.child("of", step.stage), KR.Comparison, label, about)
        graph.add(whole, KR.hasComparison, node)
        graph.add(whole, KR.firstDifference, node if step is first else None)
    for index, change in enumerate([*done.changes, *done.hypotheses]):
        told = {KR.changeKind: change.kind, RDFS.comment: change.detail}
        node = graph.describe(whole.child("change", index), KR.Change, change.name, told)
        graph.add(whole, KR.hasChange, node)
        graph.add(whole, KR.likelyCause, node if change in done.causes else None)
    return graph


def _waive_later_rules(original: Record, analysis: Analysis, study: Study) -> None:
    """A method rule that came after a run is reported, but does not keep anyone from checking its numbers."""
    if original.graph.one(original.environment, KR.ontologyDigest) == ontology_digest():
        return
    met = {original.graph.one(node, KR.breaks) for node in original.graph.instances(KR.Finding)}
    broken = (violation for of_stage in violations(wire(analysis, study), None).values() for violation in of_stage)
    later_rules = [violation.rule for violation in broken if violation.refuses and violation.rule.iri not in met]
    if later_rules:
        later = {rule.name: "The run predates this rule." for rule in later_rules}
        analysis.settings["waive"] = (analysis.settings["waive"] or {}) | later


def reproduce(
    original: Record,
    folders: list[Path],
    store: Store,
    catalogue: Catalogue,
    workers: Workers,
    follow_links: bool = False,
) -> Reproduction:
    """Run `original` again on the raw files in `folders`, and add the repetition and its verdict to `store`."""
    if original.commit.status != KR.Complete:
        raise Refusal(f"Run {original.run.leaf} failed, so it has no results to reproduce.")
    if original.commit.outdated:
        cause = f"Run {original.run.leaf} used a participant who has since been forgotten, so it cannot be reproduced."
        raise Refusal(f"{cause} Run the analysis again.")
    analysis = recorded_plan(original, catalogue)
    study, sources = read_study(original.description, original.commit.study, catalogue), Sources(Cache(None))
    _waive_later_rules(original, analysis, study)
    sources.guesses = former_guesses(original.commit, study, store)
    runner = Runner(
        analysis, Described(original.commit.version, original.description, study, sources), store, original.run
    )
    for planned, recorded in zip(runner.plan.analysis.steps, analysis.steps, strict=True):
        planned.parameters = recorded.parameters  # planning gave today's defaults to those that had no value
    changed = locate(needed_files(original, study), folders, sources, workers, follow_links)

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
    study.tables = {name: [current(file) for file in files] for name, files in study.tables.items()}
    judged: list[Reproduction] = []

    def conclude() -> None:
        repeated = Record.drafted(runner.draft)
        repeated.graph, repeated.description = runner.graph, original.description  # saves parsing them back
        judged.append(judge(original, repeated, catalogue))
        runner.draft.add_graph(runner.run.child("comparison"), "run", "current", _as_graph(judged[0], runner.run))

    runner.recorder.epilogue = conclude
    try:
        runner.execute(workers)
    except Refusal as refusal:
        refusal.cause += "".join(f"\nThe raw file {file.path} has changed since the run." for file in changed)
        for change in method_changes(original, [str(part) for part in refusal.at], catalogue, FORMAT_VERSION):
            refusal.cause += f"\nThe method of {change.name} has changed since the run: {change.detail}"
        raise
    try:
        runner.commit()
    except OSError as error:
        if not judged:
            raise
        judged[0].not_stored = f"The verdict was not stored: {error.filename or store.root}: {error.strerror}."
    return judged[0]
