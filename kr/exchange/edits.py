"""Finds the settings of an exported run that are no longer those with which it was computed."""

import json
from contextlib import suppress
from typing import Any

from kr.engine.settings import digests, recorded_plan, step_settings
from kr.errors import Refusal, listing
from kr.exchange.seal import NAMING_KEYS, edited_settings
from kr.ontology.catalogue import Catalogue
from kr.planning.study import read_study
from kr.store.erasure.person import NOBODY
from kr.store.migrations import FORMAT_VERSION
from kr.store.record import Record
from kr.syntax.records import read_fields
from kr.terms import IRI, KR


def _may_differ(value: Any) -> bool:
    """Whether forgetting has been at this value, or it has the seven digits to which rdflib's Turtle rounds."""
    if isinstance(value, dict):
        return any(map(_may_differ, [*value, *value.values()]))
    if isinstance(value, list):
        return any(map(_may_differ, value))
    if isinstance(value, float):
        return float(f"{value:.6e}") == value != float(f"{value:.4e}")
    return isinstance(value, str) and NOBODY in value


def _edited(record: Record, node: IRI, *readings: dict[str, Any]) -> list[str]:
    """The keys of `node` whose recorded digest fits none of the `readings` that have them."""
    edited = []
    for key, recorded in record.mapping(node, KR.settingDigests).items():
        values = [reading[key] for reading in readings if key in reading]
        fits = (_may_differ(value) or json.loads(digests({key: value}))[key] == recorded for value in values)
        if values and not any(fits):
            edited.append(key)
    return edited


def refuse_edited(record: Record, seal: str | None, catalogue: Catalogue, file: str) -> None:
    """Its results would stand in the store as those of settings that never gave them.

    The run's own digests name the parameter. The `seal` also shows an edit that looks like rounding, or is in a step
    whose plug-in is not installed.
    """
    graph, edited = record.graph, []
    plan, checked = graph.need(record.run, KR.plan), {}
    with suppress(Refusal):  # a plug-in is absent, or a value is out of bounds: what is stated is enough
        analysis = recorded_plan(record, catalogue)
        checked = {plan: analysis.settings} | {step.iri: step_settings(step) for step in analysis.steps}
    for step in graph.subjects(KR.inPlan, plan):
        if kind := catalogue.types.get(record.step_class(step, catalogue)):
            stated = dict.fromkeys(kind.fields) | read_fields(graph, step, kind, ())
            edited += [
                f"{graph.one(step, KR.name)}.{key}" for key in _edited(record, step, stated, checked.get(step, {}))
            ]
    edited += _edited(record, plan, checked.get(plan, {}))
    if record.commit.format_version == FORMAT_VERSION:
        declared = read_study(record.description, record.commit.study, catalogue).declared
        edited += [f"the study's {key}" for key in _edited(record, record.run, declared) if key not in NAMING_KEYS]
    if seal and not edited:
        edited = edited_settings(record, seal)
    if edited:
        raise Refusal(
            f"It was edited after the run, at {listing(dict.fromkeys(edited))}, so its results are not those of its "
            f"settings. To compute them with the edit, use `kr reproduce {file} --data FOLDER`.",
            file=file,
        )
