"""The columns that a table step names, and those by which it splits."""

from collections.abc import Collection
from typing import Any

from kr.syntax.analysis import Step
from kr.terms import IRI, KR
from kr.values.design import Design
from kr.values.predictors import columns_in


def _texts(setting: Any) -> list[str]:
    if isinstance(setting, dict):
        return [text for part in setting.values() for text in _texts(part)]
    if isinstance(setting, list):
        return [text for part in setting for text in _texts(part)]
    return [setting] if isinstance(setting, str) else []


def named_columns(step: Step, use: IRI | None = None, known: Collection[str] = ()) -> dict[str, str]:
    """Each column that the step's parameters name, with the parameter; only those of one `use`, if it is given.

    In a model, `a:b` names two columns, unless it is itself among the `known` ones.
    """
    kind, selection = step.type, step.type.parameter(KR.SelectionRole)
    named = dict.fromkeys(step.parameters[selection] or {}, selection) if selection and not use else {}
    is_model = kind.parameter(KR.PredictorsRole) is not None
    outcome = kind.parameter(KR.OutcomeRole)
    # A step that is given its features by name reads no outcome, unless the analyst chose one.
    reads_outcome = outcome in step.chosen or not isinstance(kind.setting(KR.FeaturesRole, step.parameters), list)
    for key, field in kind.fields.items():
        if field.column_use and use in (None, field.column_use) and (key != outcome or reads_outcome):
            texts = _texts(step.parameters[key])
            has_terms = is_model and key != outcome and field.column_use == KR.Compared
            named |= dict.fromkeys(columns_in(texts, known) if has_terms else texts, key)
    return named


def compared_columns(step: Step) -> list[str]:
    """What the step relates its outcome to: factors, covariates and predictors."""
    outcome = step.type.parameter(KR.OutcomeRole)
    return [column for column, key in named_columns(step, KR.Compared).items() if key != outcome]


def compared_factors(step: Step) -> list[str]:
    return _texts(step.type.setting(KR.ComparedFactorRole, step.parameters))


def resolve_by(step: Step, columns: Collection[str], design: Design) -> list[str]:
    """`by` as given, or else each column that says what was measured, less those that the step compares."""
    kind = step.type
    keeps, unit = kind.inherited(KR.keepsColumns), kind.setting(KR.UnitRole, step.parameters, "")
    kept = [unit] if kind.parameter(KR.UnitRole) in keeps and unit in columns else []
    if (chosen := kind.setting(KR.SplitRole, step.parameters)) is not None:
        return list(dict.fromkeys([*kept, *chosen]))
    compared = {unit, *named_columns(step, KR.Compared, columns), *kind.inherited(KR.compares)}
    wanted = {
        *design.measured,
        *design.occasions,
        *(design.sources if "sources" in keeps else ()),
        *(design.factors if "factors" in keeps else ()),
        *(f"{name}_2" for name in kept),  # a dyad's row is its partner's too
    }
    if compared & set(design.condition_factors):
        # Comparing a factor of the conditions compares conditions; their other factors still split.
        wanted = (wanted | set(design.condition_factors)) - {"condition"}
    return list(dict.fromkeys([*kept, *(column for column in columns if column in wanted - compared)]))
