"""What a run would take, found by timing each kind of step on one recording."""

from dataclasses import dataclass, replace

from kr.engine.execution import Context
from kr.engine.per_recording import RecordingJob
from kr.engine.run import Runner
from kr.engine.workers import Workers
from kr.planning.plan import Stage
from kr.store.cache import Cache
from kr.syntax.analysis import Step
from kr.terms import KR


@dataclass
class Forecast:
    """`seconds` is for the steps that run on each recording, with an empty cache."""

    possible: int
    universes: int
    stages: int
    executions: int
    seconds: float
    warnings: list[str]


def forecast(runner: Runner, workers: Workers) -> Forecast:
    """Count a checked plan's work, and estimate its time from the smallest recording."""
    plan, study = runner.plan, runner.plan.study
    recordings = [recording for recording in study.recordings if recording.kind]
    signal_stages = [stage for stage in plan.stages if stage.per_recording]
    examples: dict[Step, Stage] = {}
    for stage in signal_stages:
        examples.setdefault(stage.step, stage)
    seconds = 0.0
    if signal_stages:
        needed = {reached for stage in examples.values() for reached in (stage, *stage.upstream)}
        sources = replace(runner.described.sources, cache=Cache(None))
        covariates = sources.covariates(study)
        context = Context(replace(plan, stages=[s for s in signal_stages if s in needed]), sources, covariates, workers)
        workers.prepare(stage.step.type for stage in needed)
        graph = runner.described.graph
        sizes = {
            recording: graph.one(recording.iri, KR.sampleCount, 1) * graph.one(recording.iri, KR.channelCount, 1)
            for recording in recordings
        }
        smallest = min(sizes, key=lambda recording: sizes[recording])
        timed = RecordingJob(context, smallest).run()
        took = {
            step: timed[stage.id].ended - timed[stage.id].started
            for step, stage in examples.items()
            if stage.id in timed
        }
        seconds_for_one = sum(took[stage.step].total_seconds() for stage in signal_stages if stage.step in took)
        seconds = seconds_for_one * sum(sizes.values()) / sizes[smallest] / min(workers.jobs, len(recordings))
    executions = len(signal_stages) * len(recordings) + len(plan.stages) - len(signal_stages)
    warnings = [*runner.described.warnings, *(f"{finding.step.name}: {finding.message}" for finding in plan.findings)]
    return Forecast(
        plan.possible, len(plan.universes), len(plan.stages), executions, seconds, list(dict.fromkeys(warnings))
    )
