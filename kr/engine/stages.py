"""Takes a plan through its stages in order, and hands what each gave to the recorder and the judge."""

from collections import Counter
from collections.abc import Collection

from kr.engine.dyads import is_dyadic
from kr.engine.execution import Context, Execution
from kr.engine.per_recording import RecordingJob
from kr.engine.recorder import Executions, Recorder
from kr.engine.scalp_correction import ScalpCorrections
from kr.engine.tables import gather, in_order_of_levels, run_table_stage
from kr.errors import Refusal, listing
from kr.hypotheses.evidence import Judge
from kr.hypotheses.matching import TestedOutput
from kr.hypotheses.robustness import Robustness
from kr.planning.columns import named_columns
from kr.planning.plan import Plan, Source, Stage
from kr.planning.study import RecordingEntry
from kr.progress import doing
from kr.terms import KR, SKOS
from kr.values.comparison import Comparison, unpack_comparisons
from kr.values.packing import Columns, length, repeated, unpack


def _run_recordings(context: Context, recordings: list[RecordingEntry]) -> list[dict[str, Execution]]:
    def run(recording: RecordingEntry, only_cached: bool = False) -> dict[str, Execution]:
        executions = RecordingJob(context, recording).run(only_cached)
        for execution in executions.values():
            for product in execution.products.values():
                product.signal = b""  # only its own job needs a signal's header, which lists every channel
        return executions

    done = {recording: run(recording, only_cached=True) for recording in recordings}
    if waiting := [recording for recording in recordings if not done[recording]]:
        workers, stages = context.workers, context.plan.stages
        context.sources.load_reader(waiting[0].files)
        workers.prepare(stage.step.type for stage in stages if stage.per_recording)
        workers.coming_steps = [stage.step.type for stage in stages]
        done.update(zip(waiting, workers.map(run, waiting, "Analysing recordings", forking=True), strict=True))
    return list(done.values())


def run_stages(context: Context, recorder: Recorder, judge: Judge) -> None:
    plan = context.plan
    recordings = plan.study.recordings if any(stage.per_recording for stage in plan.stages) else []
    if recordings:
        plan.study.require_signals()
    done = _run_recordings(context, recordings)
    last_reader = {source: stage for stage in plan.stages for source in stage.inputs.values()}
    tables: dict[Source, Columns] = {}
    robustness, scalp = Robustness(plan), ScalpCorrections(context)
    for stage in plan.stages:
        executions: Executions
        objection = None
        if stage.per_recording:
            executions = [
                (recording, by_stage.pop(stage.id))
                for recording, by_stage in zip(recordings, done, strict=True)
                if stage.id in by_stage
            ]
            # A last step that screens recordings has done its job even if none passes.
            if (
                KR.QualityControl not in stage.step.type.lineage
                or Source(stage, next(iter(stage.kinds))) in last_reader
            ):
                _require_some(stage, [execution for _, execution in executions])
            scalp.see(stage, executions)
        else:
            objection = scalp.objection(stage, tables)
            if objection and stage.primary and judge.strict:
                raise Refusal(objection, at=stage.step.at)
            with doing(f"Running step {stage.step.name}"):
                executions = [(None, run_table_stage(context, stage, tables))]
        recorder.add_stage(stage, executions)
        if is_dyadic(stage):
            recorder.link_partners(stage, context.partners)
        _record_outputs(context, recorder, stage, executions, tables)
        if objection and not stage.primary:
            recorder.graph.add(recorder.run, KR.warning, f"Some universes give no verdict. {objection}")
        elif stage.step.tests:
            given = context.covariates.join(
                tables[next(iter(stage.inputs.values()))], named_columns(stage.step, known=plan.study.columns)
            )
            outputs = _tested_outputs(plan, stage, executions, tables)
            robustness.watch(stage, given, judge.see(stage, given, outputs))
        for source in [source for source in tables if last_reader.get(source, stage) is stage]:
            del tables[source]
    settled = judge.settled()
    for stage, evidence in settled.items():
        recorder.add_evidence(stage, evidence)
    _warn_of_bypasses(plan, recorder)
    recorder.add_universes()
    robustness.record(recorder.graph, recorder.run, recorder.stage_iri, settled)


def _tested_outputs(
    plan: Plan, stage: Stage, executions: Executions, tables: dict[Source, Columns]
) -> list[TestedOutput]:
    """The stage's tables of results that have tests, the main one first."""
    is_a = plan.catalogue.is_a
    return [
        TestedOutput(
            name,
            tables[Source(stage, name)],
            _comparisons(executions, name),
            is_a(stage.kind(name), KR.CoefficientTable),
        )
        for position, name in enumerate(stage.kinds)
        if position == 0 or is_a(stage.kind(name), KR.TestTable)
    ]


def _record_outputs(
    context: Context, recorder: Recorder, stage: Stage, executions: Executions, tables: dict[Source, Columns]
) -> None:
    design = context.plan.study.design
    executions = in_order_of_levels(executions, design)
    for name in stage.kinds:
        is_signal = context.plan.catalogue.is_a(stage.kind(name), KR.Signal)
        table, makers = _gathered(context, executions, name, factors=() if is_signal else design.factors)
        if is_signal:
            recorder.add_preview(stage, table)
        else:
            for level in stage.step.type.inherited(KR.givesLevel) if name == next(iter(stage.kinds)) else ():
                word = context.plan.catalogue.graph.need(level, SKOS.notation)
                table["inference_level"] = repeated(word, length(table))
            tables[Source(stage, name)] = table
            if stage.inputs:
                recorder.add_table(stage, name, table, makers, _comparisons(executions, name))


def _gathered(
    context: Context, executions: Executions, output: str, factors: Collection[str]
) -> tuple[Columns, list[tuple[RecordingEntry | None, int]]]:
    """An output's rows as one table, and how many each execution gave. The executions let go of their copies."""
    parts, makers = [], []
    for recording, execution in executions:
        if product := execution.products.get(output):
            part, product.packed = unpack(product.packed), b""
            parts.append((recording.keys if recording else {}, part))
            makers.append((recording, length(part)))
    return gather(context, parts, factors), makers


def _comparisons(executions: Executions, output: str) -> list[Comparison | None]:
    """What each row of an output tests. The list is empty if the step did not say."""
    products = [execution.products[output] for _, execution in executions if output in execution.products]
    if not all(product.comparisons for product in products):
        return []
    return [comparison for product in products for comparison in unpack_comparisons(product.comparisons)]


def _require_some(stage: Stage, executions: list[Execution]) -> None:
    if executions and not any(next(iter(stage.kinds)) in execution.products for execution in executions):
        reasons = Counter(exclusion.reason for execution in executions for exclusion in execution.outcome.exclusions)
        counted = " ".join(f"{reason} ({count}×)" for reason, count in reasons.most_common(3))
        raise Refusal(f"No recording is left after this step. {counted}", at=stage.step.at)


def _warn_of_bypasses(plan: Plan, recorder: Recorder) -> None:
    for kind in {kind for stage in plan.stages for kind in stage.bypassed if kind}:
        steps = listing(dict.fromkeys(stage.step.name for stage in plan.stages if kind in stage.bypassed))
        warning = f"Recordings whose files already hold {plan.catalogue.label(kind)} did not go through {steps}."
        recorder.graph.add(recorder.run, KR.warning, warning)
