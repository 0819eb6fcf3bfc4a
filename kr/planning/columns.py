"""The columns that a table step names, and those by which it splits."""

from collections.abc import Collection
from typing import Any

from kr.syntax.analysis import Step
from kr.terms import IRI, KR
from kr.values.design import Design


def _names(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [name for each in value.values() for name in _names(each)]
    if isinstance(value, list):
        return [name for each in value for name in _names(each)]
    return value.split(":") if isinstance(value, str) else []


def named_columns(step: Step, use: IRI | None = None) -> dict[str, str]:
    """Each column that the step's parameters name, with the parameter; only those of one `use`, if it is given."""
    named = {} if use else dict.fromkeys(step.parameters.get("where") or {}, "where")
    for key, field in step.type.fields.items():
        unused = key == "value" and key not in step.chosen and isinstance(step.parameters.get("features"), list)
        if field.column_use and use in (None, field.column_use) and not unused:
            named |= dict.fromkeys(_names(step.parameters[key]), key)
    return named


def compared_factors(step: Step) -> list[str]:
    return _names([step.parameters.get("factor"), step.parameters.get("factors")])


def resolve_by(step: Step, columns: Collection[str], design: Design) -> list[str]:
    """`by` as given, or else each column that says what was measured, less those that the step compares."""
    keeps, unit = step.type.inherited(KR.keepsColumns), step.parameters.get("unit_of_analysis", "")
    kept = [unit] if "unit_of_analysis" in keeps and unit in columns else []
    if step.parameters["by"] is not None:
        return list(dict.fromkeys([*kept, *step.parameters["by"]]))
    compared = {unit, *named_columns(step, KR.Compared), *step.type.inherited(KR.compares)}
    wanted = {
        *design.measured,
        *(design.sources if "sources" in keeps else ()),
        *(design.factors if "factors" in keeps else ()),
        *(f"{name}_2" for name in kept),  # a dyad's row is its partner's too
    }
    if compared & set(design.condition_factors):
        # Comparing a factor of the conditions compares conditions; their other factors still split.
        wanted = (wanted | set(design.condition_factors)) - {"condition"}
    return list(dict.fromkeys([*kept, *(column for column in columns if column in wanted - compared)]))
