"""Takes one recording through every stage that reads a signal."""

import json
from functools import partial
from typing import Any

from kr.engine.dyads import is_dyadic, strangers
from kr.engine.execution import Context, Execution, Product
from kr.engine.signals import load_signal
from kr.planning.plan import Source, Stage
from kr.planning.study import RecordingEntry
from kr.steps.signal.intake import whole_exclusions
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import frame, unpack
from kr.values.recording import Recording


def entering(source: Source, recording: RecordingEntry) -> Source:
    """`source`, or the last stage before it that this recording went through."""
    while recording.kind in source.stage.bypassed and source.output == source.stage.step.type.outputs[0].name:
        source = next(iter(source.stage.inputs.values()))
    return source


class RecordingJob:
    """A signal is loaded or computed only when a stage that reads it misses the cache, and freed after its last."""

    def __init__(self, context: Context, recording: RecordingEntry) -> None:
        self.context, self.recording = context, recording
        self.executions: dict[Stage, Execution] = {}
        self.values: dict[Stage, dict[str, Any]] = {}
        self.others: dict[RecordingEntry, RecordingJob] = {}

    def run(self, only_cached: bool = False) -> dict[str, Execution]:
        """The executions by stage id. A stage has none if the recording was excluded before it, or enters after it.

        With `only_cached`, there are none at all unless the cache has them all.
        """
        stages = [stage for stage in self.context.plan.stages if stage.per_recording]
        last_reader = {source.stage: stage for stage in stages for source in self._inputs(stage).values()}
        for stage in stages:
            if not self._reach(stage, only_cached):
                return {}
            for done in [earlier for earlier in self.values if last_reader.get(earlier, stage) is stage]:
                del self.values[done]
        return {stage.id: execution for stage, execution in self.executions.items()}

    def signal(self, source: Source) -> tuple[Source, str, Recording] | None:
        """The signal at `source` with the stage that gave it and its digest, unless the recording was excluded before."""
        for stage in (*reversed(source.stage.upstream), source.stage):
            self._reach(stage, only_cached=False)
        source = entering(source, self.recording)
        product = self._product(source)
        return (source, product.digest, self._value(source)) if product else None

    def _reach(self, stage: Stage, only_cached: bool) -> bool:
        """Execute the stage if it applies to this recording. False if that would take more than the cache."""
        products = [self._product(source) for source in self._inputs(stage).values()]
        if stage in self.executions or self.recording.kind in stage.bypassed or not all(products):
            return True
        content: list[Any] = [product.digest for product in products if product]
        if not stage.inputs:
            content = [[file.content for file in self.recording.files], self.context.plan.study.corrections]
        if is_dyadic(stage):
            if self.recording not in self.context.partners:
                return True  # only the first recording of a dyad computes for both
            for other in self._companions(stage):
                if not all(other._reach(earlier, only_cached) for earlier in reversed(stage.upstream)):
                    return False
                their_signal = other._product(other._main_input(stage))
                content += [their_signal and their_signal.digest, other.recording.keys]
        arguments = self._arguments(stage)
        key = self.context.key(stage, arguments, content)
        if recalled := self.context.recall(key, arguments):
            self.executions[stage] = recalled
        elif not only_cached:
            self.executions[stage], self.values[stage] = self.context.execute(
                key, arguments, partial(self._compute, stage)
            )
        return stage in self.executions

    def _companions(self, stage: Stage) -> list["RecordingJob"]:
        """The jobs of the partner, and then of the strangers."""
        pairs = self.context.partners
        others = [pairs[self.recording], *strangers(stage, self.recording, pairs)]
        return [self.others.setdefault(other, RecordingJob(self.context, other)) for other in others]

    def _inputs(self, stage: Stage) -> dict[str, Source]:
        return {name: entering(source, self.recording) for name, source in stage.inputs.items()}

    def _main_input(self, stage: Stage) -> Source:
        return next(iter(self._inputs(stage).values()))

    def _product(self, source: Source) -> Product | None:
        return self.executions[source.stage].products.get(source.output) if source.stage in self.executions else None

    def _arguments(self, stage: Stage) -> dict[str, Any]:
        if stage.inputs:
            return stage.step.parameters | self.context.facts(stage, self.recording)
        study = self.context.plan.study
        named = {column for rule in (*study.conditions.values(), *study.exclude) for column in rule["where"] or {}}
        attributes = {k: v for k, v in self.context.covariates.of_row(self.recording.keys).items() if k in named}
        marks = self.recording.marks
        return {"attributes": attributes, "conditions": study.conditions, "exclude": study.exclude, "marks": marks}

    def _compute(self, stage: Stage) -> Outcome:
        arguments = self._arguments(stage)
        excluded = [] if stage.inputs else whole_exclusions(arguments["attributes"], arguments["exclude"])
        if excluded:
            return Outcome({}, excluded)
        companions = self._companions(stage) if is_dyadic(stage) else []
        present = [other for other in companions if other._product(other._main_input(stage))]
        if companions and companions[0] not in present:
            return Outcome(
                {}, [Exclusion("recording", {}, "no_partner", "The other recording of its dyad was left out.")]
            )

        def inputs() -> dict[str, Any]:
            if not stage.inputs:
                return {
                    "signal": self.context.sources.recording(self.recording.files, self.context.plan.study.corrections)
                }
            values = {name: self._value(source) for name, source in self._inputs(stage).items()}
            if present:
                values["partner"], *unrelated = [
                    (job._value(job._main_input(stage)), job.recording.keys) for job in present
                ]
                values |= {"strangers": unrelated} if "strangers" in stage.step.type.facts else {}
            return values

        return self.context.call(stage, arguments, inputs, self.recording.name)

    def _value(self, source: Source) -> Any:
        product = self.executions[source.stage].products[source.output]
        if not product.signal:
            return frame(unpack(product.packed))
        outputs = self.values.setdefault(source.stage, {})
        if source.output not in outputs:
            cached = load_signal(self.context.sources.cache, json.loads(product.signal))
            outputs[source.output] = cached or self._compute(source.stage).outputs[source.output]
        return outputs[source.output]
