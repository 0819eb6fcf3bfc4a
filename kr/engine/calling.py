"""Calls a step's function, and does for it what its Turtle block promises.

The function gets the arguments that it names. kr then checks its tables' columns, says what each row compares if the
step did not, and corrects the p-values.
"""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np

from kr.errors import Refusal, StepFailure, listing
from kr.ontology.catalogue import Port, StepType
from kr.ontology.hierarchy import ancestors
from kr.steps.kit.corrections import CORRECTIONS, adjusted, families
from kr.terms import KR, RDFS
from kr.values.comparison import COMPARISON, LOOKS, Comparison, Predictor, level_text
from kr.values.outcome import Outcome

# The parameters that take effect whether or not the function reads them.
APPLIED_BY_KR = (KR.SelectionRole, KR.CorrectionRole, KR.FamilyRole, KR.FamilySizeRole, KR.AlphaRole)


def call_function(step: StepType, arguments: Mapping[str, Any]) -> Outcome:
    """The function's outcome, as it gave it. `arguments` are the step's inputs, parameters and facts."""
    arguments = {port.name: None for port in step.inputs[1:]} | dict(arguments)  # a further input may be absent
    named = signature(step.function).parameters
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in named.values()):
        _refuse_unread_settings(step, arguments, set(arguments) - set(named))
        arguments = {name: value for name, value in arguments.items() if name in named}
    outcome = step.function(**arguments)
    return outcome if isinstance(outcome, Outcome) else Outcome({step.outputs[0].name: outcome})


def _refuse_unread_settings(step: StepType, arguments: Mapping[str, Any], unread: set[str]) -> None:
    """The record must not say that a test was one-sided, say, if its function never heard of it."""
    applied = {step.parameter(role) for role in APPLIED_BY_KR}
    for key, field in step.fields.items():
        if key in unread - applied and arguments[key] not in (field.default_given(dict(arguments)), None, []):
            cause = f"The function of {step.name} takes no `{key}`, which is {arguments[key]} here."
            raise Refusal(f"{cause} Add it to the function's arguments, or leave it unset.", at=(key,))


def complete(step: StepType, arguments: Mapping[str, Any], outcome: Outcome) -> Outcome:
    """Check the outcome's tables, and add each row's Comparison and `p_adjusted` where the step tests something."""
    for port in step.outputs:
        table: Any = outcome.outputs.get(port.name)
        if not hasattr(table, "keys"):
            continue
        _require_columns(step, port, table)
        holds_tests = port == step.outputs[0] or any(KR.TestTable in ancestors(step.graph, kind) for kind in port.kinds)
        if not holds_tests or "p" not in table:
            continue
        added: dict[str, Any] = {}
        if KR.Inference in step.lineage and COMPARISON not in table:
            added[COMPARISON] = _default_comparisons(step, arguments, table)
        if step.parameter(KR.CorrectionRole) and (len(table["p"]) or port == step.outputs[0]):
            columns, sizes = _corrected(step, port, arguments, table)
            added |= columns
            prefix = "" if port == step.outputs[0] else f"{port.name} "
            outcome.notes |= {prefix + name: size for name, size in sizes.items()}
        outcome.outputs[port.name] = table.assign(**added) if hasattr(table, "assign") else {**table, **added}
    return outcome


def _require_columns(step: StepType, port: Port, table: Any) -> None:
    """A table with no rows, or with none that could be estimated, needs no columns."""
    graph = step.graph
    for kind in (ancestor for stated in port.kinds for ancestor in ancestors(graph, stated)):
        lacking = sorted(column for column in graph.all(kind, KR.needsColumn) if column not in table)
        if lacking and _has_results(table):
            raise StepFailure(
                f"The output '{port.name}' of {step.name} has no column {listing(map(repr, lacking))}, which every "
                f"{graph.one(kind, RDFS.label)} needs. It has {listing(name for name in table if name != COMPARISON)}. "
                "Return that column from the function, or give the output another kr:kind in the step's block."
            )


def _has_results(table: Any) -> bool:
    if "not_estimable" in table:
        return not all(isinstance(reason, str) for reason in table["not_estimable"])
    return any(len(table[name]) for name in table)


def _corrected(
    step: StepType, port: Port, arguments: Mapping[str, Any], table: Any
) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """The columns that the correction adds to a table, and the size of each family."""
    graph, method = step.graph, step.setting(KR.CorrectionRole, arguments, "none")
    p = np.asarray(table["p"], dtype=float)
    if ((p < 0) | (p > 1 + 1e-9)).any():
        raise StepFailure(f"The output '{port.name}' of {step.name} has a `p` that is not between 0 and 1.")
    counted = ~np.isnan(p)
    if COMPARISON in table:
        needs_term = graph.one(port.node, KR.leavesOutIntercept, False)
        tested = [isinstance(row, Comparison) and bool(row.term or not needs_term) for row in table[COMPARISON]]
        counted &= np.array(tested, dtype=bool)
    split_by = [*step.setting(KR.FamilyRole, arguments, []), *graph.all(port.node, KR.familyPer)]
    if port != step.outputs[0]:
        # `family` names columns of the main output, which another need not have.
        split_by = [column for column in split_by if column in table]
    members = families(table, list(dict.fromkeys(split_by)), counted)
    sizes = {name: len(rows) for name, rows in members.items()}
    if size := _size_of_wider_family(step, arguments, table):
        p_adjusted = np.where(counted, np.minimum(p * size, 1), np.nan)
        sizes = dict.fromkeys(sizes, size)
    elif method in step.inherited(KR.ownCorrection) or method not in CORRECTIONS:
        if "p_adjusted" not in table:
            raise StepFailure(f"The correction {method} is {step.name}'s own, so its function must give `p_adjusted`.")
        p_adjusted = np.asarray(table["p_adjusted"], dtype=float)
    else:
        p_adjusted = np.full(len(p), np.nan)
        for rows in members.values():
            p_adjusted[rows] = adjusted(p[rows], method)
    columns = {"p_adjusted": p_adjusted}
    for column in graph.all(port.node, KR.marksRejectionIn):
        columns[column] = p_adjusted <= step.setting(KR.AlphaRole, arguments)
    return columns, sizes


def _size_of_wider_family(step: StepType, arguments: Mapping[str, Any], table: Any) -> int | None:
    """The stated size of a family that spans steps. It is never below the number of times that this step's test is made."""
    size = step.setting(KR.FamilySizeRole, arguments)
    if size is None:
        return None
    if step.setting(KR.CorrectionRole, arguments) != "bonferroni":
        cause = "A family that spans steps can only be corrected by its size. Set `correction: bonferroni`."
        raise Refusal(cause, at=(str(step.parameter(KR.FamilySizeRole)),))
    by = [column for column in step.setting(KR.SplitRole, arguments, []) if column in table]
    return max(size, len(families(table, by, np.ones(len(table["p"]), dtype=bool))))


def _default_comparisons(step: StepType, arguments: Mapping[str, Any], table: Any) -> list[Comparison]:
    """What each row compares, as far as the roles of the step's parameters say."""
    factors = step.setting(KR.ComparedFactorRole, arguments, [])
    levels = tuple(map(level_text, step.setting(KR.LevelsRole, arguments, ())))
    covariate = step.setting(KR.CovariateRole, arguments) or step.setting(KR.TreatmentRole, arguments)
    term = [Predictor(factor, levels) for factor in ([factors] if isinstance(factors, str) else factors)]
    # Unless two levels are named, kr cannot know which was taken from which.
    is_directed = not term or len(levels) == 2
    term += [Predictor(covariate)] if covariate else []
    sign_columns = [*step.graph.all(step.node, KR.signedBy), "estimate", *step.inherited(KR.signedBy)]
    signed_by = next((column for column in sign_columns if column in table and is_directed), None)

    def comparison(predictors: list[Predictor]) -> Comparison:
        return Comparison(
            outcome=step.setting(KR.OutcomeRole, arguments, "estimate"),
            term=tuple(predictors),
            null=float(step.setting(KR.NullValueRole, arguments, 0)) if signed_by in ("estimate", None) else 0.0,
            signed_by=signed_by,
            looks=LOOKS.get(step.setting(KR.SidednessRole, arguments), 0),
            adjusted_for=tuple(step.setting(KR.AdjustmentRole, arguments, ())),
        )

    whole = comparison(term)
    if "term" not in table:
        return [whole] * len(table["p"])
    # A row whose `term` is the very name of one predictor or factor is about that one alone.
    single = {name: comparison([Predictor(name)]) for name in step.setting(KR.PredictorsRole, arguments, ())}
    single |= {predictor.column: comparison([predictor]) for predictor in term}
    return [single.get(name, whole) for name in table["term"]]
