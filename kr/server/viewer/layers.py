"""The signals that a run has for one recording: what each step gave, and each fitted model."""

from dataclasses import dataclass
from pkgutil import resolve_name

from kr.errors import Refusal
from kr.runs.recorded import RecordedRun, Stage
from kr.runs.signals import read_signal
from kr.store.log import Store
from kr.terms import IRI, KR, PROV, RDF
from kr.values.recording import Recording

RAW = ":raw"  # no step can have this name


@dataclass(frozen=True)
class Layer:
    """`name` stands in addresses. `fit` is "response" or "model" for a fit, whose `stage` is the model's."""

    name: str
    label: str
    stage: Stage | None = None
    fit: str | None = None


def execution_on(stage: Stage, recording: str) -> IRI | None:
    return next((execution for execution in stage.executions if execution.leaf == recording), None)


def layers_of(run: RecordedRun | None, recording: str) -> list[Layer]:
    """Those of the primary universe. A recording that was left out has none beyond that step."""
    layers = [Layer(RAW, "raw file")]
    if not run:
        return layers
    products: dict[IRI, list[IRI]] = {}
    for entity in run.graph.subjects(KR.digest):
        products.setdefault(run.graph.one(entity, PROV.wasGeneratedBy), []).append(entity)
    for stage in (stage for stage in run.primary if stage.per_recording and not stage.is_source):
        execution = execution_on(stage, recording)
        made = products.get(execution, []) if execution else []
        signals = [entity.leaf for entity in made if run.catalogue.is_a(run.graph.need(entity, RDF.type), KR.Signal)]
        for output in signals:
            name = stage.name if len(signals) == 1 else f"{stage.name}.{output}"
            layers.append(Layer(name, f"{name}: {stage.label}", stage))
        if made and stage.inherited(KR.fitDrawnBy):
            layers.append(Layer(f"{stage.name}:response", f"{stage.name}: fitted responses", stage, "response"))
            layers.append(Layer(f"{stage.name}:model", f"{stage.name}: with scalp and drift", stage, "model"))
    return layers


def signal_of(layer: Layer, recording: str, store: Store) -> Recording:
    stage = layer.stage
    assert stage
    earlier, output = stage.inputs[0]
    address = f"{earlier.name}.{output}" if layer.fit else layer.name
    try:
        signal = read_signal(stage.run, store, address, {"recording": recording}, None, [])
    except Refusal as refusal:
        raise without_options(refusal) from None
    if not layer.fit:
        return signal
    tables = {
        name: {column: cells[table.columns["recording"] == recording] for column, cells in table.columns.items()}
        for name, table in stage.outputs.items()
        if table.is_a(KR.EffectTable, KR.Curves) and "recording" in table.columns
    }
    parameters = dict.fromkeys(stage.type.fields) | stage.given
    return resolve_name(stage.inherited(KR.fitDrawnBy))(signal, parameters, tables, whole=layer.fit == "model")


def without_options(refusal: Refusal) -> Refusal:
    """Advice to give `--data` means nothing in a page."""
    sentences = [part for part in refusal.cause.split(". ") if "--data" not in part and "`data=`" not in part]
    cause = ". ".join(sentences).rstrip(".") or "The raw files are not on this computer"
    if len(sentences) <= refusal.cause.count(". "):
        cause += ". `kr add` the study where its files are, to see them here"
    return Refusal(f"{cause}.")


def clock_start_s(stage: Stage | None, recording: str) -> float:
    """The time in the file at which the stage's signal begins, which is later than 0 if it was cropped."""
    start_s = 0.0
    for earlier in stage.chain if stage else ():
        note, execution = earlier.inherited(KR.notesClockStartAs), execution_on(earlier, recording)
        if note and execution:
            start_s += earlier.run.graph.one(execution.child("note", note), RDF.value, 0.0)
    return start_s
