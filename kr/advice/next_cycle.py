"""All the advice on one run, gathered into a draft of the next cycle."""

from collections.abc import Mapping
from math import inf
from pathlib import Path

from kr.advice.controls import controls
from kr.advice.findings import significant_results, testing_stages
from kr.advice.hypotheses import Adviser
from kr.advice.proposal import Proposal, propose
from kr.advice.recordings import context_for, spread
from kr.advice.recovery import DRAWS, best_pipeline, candidates
from kr.advice.timing import RECORDINGS, timing
from kr.engine.execution import Context
from kr.engine.settings import recorded_plan
from kr.engine.workers import Workers
from kr.errors import Refusal, unknown
from kr.planning.checks import make_plan
from kr.planning.plan import Plan, wire
from kr.planning.study import RecordingEntry
from kr.reproduction.locate import remembered
from kr.runs.recorded import RecordedRun
from kr.store.cache import Cache
from kr.store.log import Store
from kr.syntax.files import open_analysis
from kr.terms import KR


def suggest(
    run: RecordedRun,
    store: Store,
    *,
    power: float,
    smallest_effect: float | Mapping[str, float] | None,
    pipelines: str | Path | None,
    amplitude: float,
    data: str | Path | None,
    seed: int,
    jobs: int | None,
) -> Proposal:
    """Propose the next cycle from a run's evidence. The arguments are those of `Project.suggest`."""
    if run.failure or run.record.commit.outdated:
        raise Refusal(f"Run {run.id} failed or is outdated. Run the analysis again.")
    study = run.described
    smallest, usual = (dict(smallest_effect), None) if isinstance(smallest_effect, Mapping) else ({}, smallest_effect)
    if not all(size is None or 0 < size < inf for size in (*smallest.values(), usual)):
        raise Refusal("A smallest effect is a size above 0. Its direction comes from the hypothesis.")
    if not 0.5 <= power < 1:
        raise Refusal("The power must be at least 0.5 and below 1, such as 0.8.")
    if not 0 < amplitude <= 100 or seed < 0:
        raise Refusal("The amplitude must be above 0 and at most 100 µM, and the seed 0 or more.")
    if data is not None and not Path(data).is_dir():
        raise Refusal("There is no such folder.", file=str(data))

    adviser = Adviser(run, power, smallest, usual)
    suggestions, notes = [*adviser.on_verdicts(), *adviser.on_unnamed()], []
    hypotheses = list(dict.fromkeys([*study.hypotheses, *(suggestion.subject for suggestion in suggestions)]))
    for name in (name for name in smallest if name not in hypotheses):
        raise unknown("hypothesis", name, hypotheses)
    has_finding = any(any(significant_results(stage)) for stage in testing_stages(run))
    has_inconclusive = any(evidence.verdict == KR.Inconclusive for evidence in run.primary_evidence)
    with Workers(jobs) as workers:

        def context(plan: Plan, recordings: list[RecordingEntry], cache: Cache) -> Context:
            known = remembered(store, study.iri)
            return context_for(plan, recordings, [Path(data)] if data else known, bool(known), workers, cache)

        try:
            primary = _primary_plan(run)
            if model := next((stage for stage in primary.stages if stage.step.type.inherited(KR.plannedBy)), None):
                recordings = spread(study.recordings, RECORDINGS)
                cached = context(primary, recordings, Cache(store.root / "cache"))
                suggestions.append(timing(cached, model, recordings, seed))
        except Refusal as refusal:
            notes.append(f"The timing was not judged. {refusal}")
        if pipelines is not None:
            with open_analysis(pipelines, run.catalogue) as analysis:
                plan, recordings = make_plan(analysis, study), spread(study.recordings, DRAWS)
                candidates(plan)  # An analysis with nothing to compare is refused before any raw file is sought.
                uncached = context(plan, recordings, Cache(None))  # so that no altered signal can reach a run
                suggestions.append(best_pipeline(uncached, recordings, amplitude, seed, run.iri))
    suggestions += controls(store, study, has_finding, has_inconclusive)
    study_names = {commit.as_stored.study_name for commit in store.commits()}
    return propose(run.id, study.declared, study_names, suggestions, notes)


def _primary_plan(run: RecordedRun) -> Plan:
    analysis = recorded_plan(run.record, run.catalogue)
    analysis.settings["sample"] = 1
    return wire(analysis, run.described)
