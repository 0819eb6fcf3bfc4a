"""The values that steered a run. Each is recorded once, so that an edit takes effect, beside a digest that shows it."""

import re
from typing import Any

from kr import digest
from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.store.record import Record
from kr.syntax.analysis import Analysis, Step, read_plan
from kr.terms import KR


def _short(value: Any) -> str:
    return digest.of_data(value)[:8]


def digests(values: dict[str, Any]) -> str:
    """JSON with a short hash of each value, by which a later edit of the record shows."""
    return digest.canonical({key: _short(value) for key, value in values.items()}).decode()


def step_settings(step: Step) -> dict[str, Any]:
    return {"use": step.type.name, "from": step.source, "tests": step.tests} | step.parameters


def recorded_plan(record: Record, catalogue: Catalogue) -> Analysis:
    """The run's analysis. A parameter that had no value keeps none, though it may have a default today."""
    analysis = read_plan(record.graph, record.graph.need(record.run, KR.plan), catalogue)
    for step in analysis.steps:
        recorded = record.mapping(step.iri, KR.settingDigests)
        for key, field in step.type.fields.items():
            if recorded.get(key) == _short(None) and not record.graph.all(step.iri, field.path):
                step.parameters[key] = None
    return analysis


def requirements(record: Record) -> str:
    """The run's libraries, as pip reads them. Only names and versions are written, never an option or an address."""
    packages = dict(record.packages)
    system = f"Python {packages.pop('python', 'unknown')} on {record.graph.one(record.environment, KR.platform)}"
    lines = [f"# Run {record.run.leaf}: {' '.join(system.split())}"]
    for name, version in sorted(packages.items()):
        if not (re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) and re.fullmatch(r"\d[\w.+!-]*", version)):
            raise Refusal(f"The record is damaged: {name!r} and {version!r} are not a library and its version.")
        lines.append(f"{name}=={version}")
    return "\n".join([*lines, ""])
