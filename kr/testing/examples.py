"""Makes an analysis that uses a step, and values that its parameters do and do not take."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from kr.ontology.catalogue import StepType
from kr.ontology.hierarchy import ancestors
from kr.ontology.shapes import Shape
from kr.terms import KR


def example_analysis(step: StepType, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """An analysis of the simulated study that ends in `step`. `settings` go before those that are made up."""
    recipes = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
    settings = dict(settings or {})
    line: dict[str, Any] = {"use": step.name}
    earlier: dict[str, Any] = {}
    if KR.Table in step.inputs[0].kinds and step.parameter(KR.OutcomeRole):
        recipe = recipes["paired" if step.inherited(KR.pairing) == ["paired"] else "independent"]
        line["from"] = recipe.pop("from")
        line |= {key: value for role, value in recipe.items() if (key := step.parameter(KR[role]))}
    elif "from" not in settings:
        taken = set(step.inputs[0].kinds)
        fitting = (steps for kind, steps in recipes["inputs"].items() if taken & set(ancestors(step.graph, KR[kind])))
        earlier = next(fitting, {})
    required = {key: valid_value(field) for key, field in step.fields.items() if field.required}
    return {"analysis": step.name, "steps": earlier | {"example": required | line | settings}}


def valid_value(shape: Shape) -> Any:
    """Some value that the shape takes, unless it has a pattern."""
    if inner := shape.record or next(iter(shape.options), None):
        return valid_value(inner)
    if shape.member:
        return [valid_value(shape.member)] * max(shape.lengths[0], 1)
    if shape.entry:
        return {"name": valid_value(shape.entry)}
    if shape.fields:
        return {key: valid_value(field) for key, field in shape.fields.items() if field.required}
    if shape.choices:
        return next(iter(shape.choices))
    if shape.datatype in (int, float):
        low = max((bound for sign, bound in shape.bounds.items() if ">" in sign), default=-math.inf)
        high = min((bound for sign, bound in shape.bounds.items() if "<" in sign), default=math.inf)
        candidates = (1, low + 1, high - 1, (low + high) / 2, low)
        return shape.datatype(next((number for number in candidates if low < number < high), low))
    return True if shape.datatype is bool else "x" * max(shape.text_lengths[0], 1)


def nested_shapes(shape: Shape) -> Iterator[Shape]:
    """The shape, and all within it."""
    yield shape
    for inner in (*shape.options, *shape.fields.values(), shape.member, shape.record, shape.entry):
        if inner:
            yield from nested_shapes(inner)


def values_out_of_range(shape: Shape) -> Iterator[float]:
    """For each of a number's bounds, the nearest value that it forbids."""
    for sign, bound in shape.bounds.items():
        outwards = -1 if ">" in sign else 1
        beyond = bound + outwards if shape.datatype is int else math.nextafter(bound, outwards * math.inf)
        yield beyond if "=" in sign else bound
