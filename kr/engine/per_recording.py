"""Takes one recording through every stage that reads a signal."""

import json
from functools import partial
from typing import Any

from kr.engine.execution import Context, Execution, Product
from kr.engine.signals import load_signal
from kr.planning.plan import Source, Stage
from kr.planning.study import RecordingEntry
from kr.steps.intake import whole_exclusions
from kr.values.outcome import Outcome
from kr.values.packing import frame, unpack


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

    def run(self, only_cached: bool = False) -> dict[str, Execution]:
        """The executions by stage id. A stage has none if the recording was excluded before it, or enters after it.

        With `only_cached`, there are none at all unless the cache has them all.
        """
        stages = [s for s in self.context.plan.stages if s.per_recording and self.recording.kind not in s.bypassed]
        last_reader = {source.stage: stage for stage in stages for source in self._inputs(stage).values()}
        for stage in stages:
            products = {name: self._product(source) for name, source in self._inputs(stage).items()}
            if all(products.values()):
                content: Any = {name: product.digest for name, product in products.items() if product}
                if not stage.inputs:
                    content = [
                        [[file.role, file.sha256] for file in self.recording.files],
                        self.context.plan.study.corrections,
                    ]
                key = self.context.key(stage, arguments := self._arguments(stage), content)
                if recalled := self.context.recall(key, arguments):
                    self.executions[stage] = recalled
                elif only_cached:
                    return {}
                else:
                    self.executions[stage], self.values[stage] = self.context.execute(
                        key, arguments, partial(self._compute, stage)
                    )
            for done in [each for each in self.values if last_reader.get(each, stage) is stage]:
                del self.values[done]
        return {stage.id: execution for stage, execution in self.executions.items()}

    def _inputs(self, stage: Stage) -> dict[str, Source]:
        return {name: entering(source, self.recording) for name, source in stage.inputs.items()}

    def _product(self, source: Source) -> Product | None:
        return self.executions[source.stage].products.get(source.output) if source.stage in self.executions else None

    def _arguments(self, stage: Stage) -> dict[str, Any]:
        if stage.inputs:
            return stage.step.parameters | self.context.facts(stage, self.recording)
        study = self.context.plan.study
        named = {column for each in (*study.conditions.values(), *study.exclude) for column in each["where"] or {}}
        attributes = {k: v for k, v in self.context.covariates.of_row(self.recording.keys).items() if k in named}
        return {"attributes": attributes, "conditions": study.conditions, "exclude": study.exclude}

    def _compute(self, stage: Stage) -> Outcome:
        arguments = self._arguments(stage)
        if not stage.inputs and (excluded := whole_exclusions(arguments["attributes"], arguments["exclude"])):
            return Outcome({}, excluded)

        def inputs() -> dict[str, Any]:
            if not stage.inputs:
                return {
                    "signal": self.context.sources.recording(self.recording.files, self.context.plan.study.corrections)
                }
            return {name: self._value(source) for name, source in self._inputs(stage).items()}

        return self.context.call(stage, arguments, inputs, self.recording.name)

    def _value(self, source: Source) -> Any:
        product = self.executions[source.stage].products[source.output]
        if not product.signal:
            return frame(unpack(product.packed))
        held = self.values.setdefault(source.stage, {})
        if source.output not in held:
            cached = load_signal(self.context.sources.cache, json.loads(product.signal))
            held[source.output] = cached or self._compute(source.stage).outputs[source.output]
        return held[source.output]
