"""Which of a step's settings acted, and the table of all of them."""

from dataclasses import dataclass
from typing import Any

from kr.runs.recorded import RecordedRun, Stage
from kr.terms import IRI, KR, RDF, SH


def _holds(stage: Stage, condition: IRI) -> tuple[bool, list[IRI]]:
    """Whether it holds and, if only for some recordings, their notes. What a step noted outranks a setting like auto."""
    graph, ontology = stage.run.graph, stage.run.ontology
    key, values = ontology.need(condition, KR.key), ontology.all(condition, SH.hasValue)
    notes = stage.notes.get(key, [])
    fitting = [note for note in notes if graph.one(note, RDF.value) in values]
    if not notes:
        given = stage.given.get(key) if key in stage.type.fields else bool(stage.run.declared.get(key))
        return any(value in values for value in (given if isinstance(given, list) else [given])), []
    return bool(fitting), fitting if len(fitting) < len(notes) else []


def applies(stage: Stage, rule: IRI) -> bool:
    """Whether each of the rule's conditions holds, in one recording at least."""
    return all(_holds(stage, condition)[0] for condition in stage.run.ontology.all(rule, KR.appliesWhen))


def applies_only_in(stage: Stage, rule: IRI) -> list[IRI]:
    """A note of each recording for which the rule applies. Empty if it applies to all."""
    return [note for condition in stage.run.ontology.all(rule, KR.appliesWhen) for note in _holds(stage, condition)[1]]


def idle_settings(stage: Stage) -> set[str]:
    """The parameters that the chosen method never reads, such as `drift_hz` without cosines."""
    ontology = stage.run.ontology
    rules = [rule for kind in stage.lineage for rule in ontology.all(kind, KR.conditionalSetting)]
    conditional = {key for rule in rules for key in ontology.all(rule, KR.key)}
    return conditional - {key for rule in rules if applies(stage, rule) for key in ontology.all(rule, KR.key)}


@dataclass(frozen=True)
class SettingRow:
    """A line of the supplementary table. `chosen` is whether the analysis states it."""

    step: str
    method: str
    parameter: str
    value: Any
    unit: str | None
    chosen: bool
    acted: bool


def settings_table(run: RecordedRun) -> list[SettingRow]:
    """Every parameter that has a value in the primary universe, in the order of the steps."""
    rows = []
    for stage in (stage for stage in run.primary if stage.inputs):
        idle, order = idle_settings(stage), list(stage.type.fields)
        for name in sorted(stage.parameters, key=lambda name: order.index(name) if name in order else len(order)):
            value, unit, chosen = stage.parameters[name]
            if value is not None:
                rows.append(SettingRow(stage.name, stage.method, name, value, unit, chosen, name not in idle))
    return rows
