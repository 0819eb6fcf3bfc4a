"""What to do next."""

from collections.abc import Mapping
from math import inf
from pathlib import Path

from kr.advice.controls import controls
from kr.advice.hypotheses import Adviser
from kr.advice.proposal import Proposal, propose
from kr.advice.recordings import context_for, spread
from kr.advice.recovery import DRAWS, best_pipeline, candidates
from kr.advice.results import recorded_tests
from kr.advice.suggestion import Suggestion
from kr.advice.timing import RECORDINGS, timing
from kr.engine.execution import Context
from kr.engine.settings import recorded_plan
from kr.engine.workers import Workers
from kr.errors import Refusal, unknown
from kr.planning.checks import make_plan
from kr.planning.plan import Plan, wire
from kr.planning.study import RecordingEntry, read_study
from kr.query.scopes import current_descriptions
from kr.reproduction.locate import remembered
from kr.runs.recorded import RecordedRun
from kr.store.log import Store
from kr.syntax.files import open_analysis
from kr.terms import KR


def suggest(
    run: RecordedRun,
    store: Store,
    progress: bool | None,
    *,
    power: float = 0.8,
    smallest_effect: float | Mapping[str, float] | None = None,
    pipelines: str | Path | None = None,
    amplitude: float = 0.2,
    data: str | Path | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Proposal:
    """Propose the next cycle from a run's evidence. Nothing is stored; `write` on the answer saves its draft.

    `smallest_effect` is in the result's unit, for every hypothesis or by name. `pipelines` is an analysis with
    `vary`, whose universes are ranked on a response of `amplitude` µM that is added to the recordings.
    """

    record, catalogue = run.record, run.catalogue
    if record.commit.status != KR.Complete or record.commit.outdated:
        raise Refusal(f"Run {record.run.leaf} failed or is outdated. Run the analysis again.")
    study, analysis = (
        read_study(record.description, record.commit.study, catalogue),
        recorded_plan(record, catalogue),
    )
    smallest = _smallest(smallest_effect, list(study.hypotheses))
    if not 0.5 <= power < 1:
        raise Refusal("The power must be at least 0.5 and below 1, such as 0.8.")
    if not 0 < amplitude <= 100 or seed < 0:
        raise Refusal("The amplitude must be above 0 and at most 100 µM, and the seed 0 or more.")
    if data is not None and not Path(data).is_dir():
        raise Refusal("There is no such folder.", file=str(data))
    adviser = Adviser(record, study, recorded_tests(record, analysis, catalogue), power, smallest)
    suggestions, notes = [*adviser.on_verdicts(), *adviser.on_unnamed()], []
    found = any((each.table["p_adjusted"] <= each.step.parameters["alpha"]).any() for each in adviser.tests.values())
    missed = any(each.kind == "sample_size" for each in suggestions)
    with Workers(jobs, progress) as workers:
        try:
            analysis.settings["sample"] = 1
            suggestions += _timing(store, wire(analysis, study), data, seed, workers)
        except Refusal as refusal:
            notes.append(f"The timing was not judged. {refusal}")
        if pipelines is not None:
            with open_analysis(pipelines, catalogue) as opened:
                candidates(plan := make_plan(opened, study))
                context = _context(store, plan, chosen := spread(study.recordings, DRAWS), data, workers)
                suggestions.append(best_pipeline(context, chosen, amplitude, seed, record.run))
    suggestions += controls(store, study.iri, found, missed)
    taken = [each.leaf for each in current_descriptions(store.commits())]
    return propose(record.run.leaf, study.declared, taken, suggestions, notes)


def _context(
    store: Store, plan: Plan, recordings: list[RecordingEntry], data: str | Path | None, workers: Workers
) -> Context:

    known = remembered(store, plan.study.iri)
    return context_for(plan, recordings, [Path(data)] if data else known, bool(known), workers)


def _timing(store: Store, plan: Plan, data: str | Path | None, seed: int, workers: Workers) -> list[Suggestion]:

    if not (glm := next((each for each in plan.stages if KR.GLM in each.step.type.lineage), None)):
        return []
    recordings = spread(plan.study.recordings, RECORDINGS)
    return [timing(_context(store, plan, recordings, data, workers), glm, recordings, seed)]


def _smallest(given: float | Mapping[str, float] | None, hypotheses: list[str]) -> dict[str, float]:
    sizes = {} if given is None else dict(given) if isinstance(given, Mapping) else dict.fromkeys(hypotheses, given)
    for name, size in sizes.items():
        if name not in hypotheses:
            raise unknown("hypothesis", name, hypotheses)
        if not 0 < size < inf:
            raise Refusal("A smallest effect is a size above 0. Its direction comes from the hypothesis.")
    return sizes
