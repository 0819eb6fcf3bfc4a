"""What a result is about, in words: where it was measured, what it compares, and where other predictors are held."""

from kr.interpretation.text import Part, Text, joined, level_name, listed, say
from kr.interpretation.wording import annotation, summary_entry
from kr.runs.effects import has_own_term, location
from kr.runs.facts import Fact, shown
from kr.runs.results import Result
from kr.terms import KR
from kr.values.comparison import Comparison, Held, Predictor

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def _implied_columns(result: Result) -> list[str]:
    """The keys that follow from others: a condition's factors, a participant's group, a recording's participant."""
    declared, keys = result.stage.run.declared, result.keys
    implied = list(declared.get("conditions", {}).get(keys.get("condition"), {}).get("factors", {}))
    if "recording" in keys or "participant" in keys:
        implied += [name for name, factor in declared.get("factors", {}).items() if factor.get("varies") == "between"]
    if "recording" in keys:
        implied += ["participant", "session"]
    return implied


def place(result: Result, with_time: bool = True) -> Text:
    """Such as "HbO, region left_motor, condition right". It is empty for a step with one result."""
    run, keys = result.stage.run, location(result)
    parts: list[Part] = []
    if chromophore := str(keys.pop("chromophore", "")):
        term = run.catalogue.columns["chromophore"].terms.get(chromophore)
        parts.append(run.label(term) if term else chromophore)
    left_unsaid = {*_implied_columns(result), *(f"{column}_2" for column in keys)}
    for column, cell in keys.items():
        if column in left_unsaid or (column == "time" and not with_time):
            continue
        value: Part = level_name(cell) if isinstance(cell, str) and column != "equation" else result.fact(column)
        if f"{column}_2" in keys:
            link = say(result.stage.inherited(KR.linksPairBy))
            parts.append(say("{} {} {} {}", column, value, link, level_name(str(keys[f"{column}_2"]))))
        else:
            in_seconds = column == "time" and not isinstance(cell, str)
            parts.append(say("{} {} s" if in_seconds else "{} {}", column, value))
    return joined(parts, ", ")


def varied(comparison: Comparison | None) -> list[Predictor]:
    """The predictors whose values differ in a comparison. One with a single level only says where the effect lies."""
    return [predictor for predictor in comparison.term if len(predictor.levels) != 1] if comparison else []


def all_held(comparison: Comparison) -> list[Held]:
    """Where other predictors stand, counting the single level within which a nested effect lies."""
    within = [
        Held(predictor.column, predictor.levels[0]) for predictor in comparison.term if len(predictor.levels) == 1
    ]
    return [*within, *comparison.held]


def predictor_name(predictor: Predictor) -> str:
    """Such as age, or age² for its square."""
    return predictor.column + (str(predictor.power).translate(_SUPERSCRIPTS) if predictor.power != 1 else "")


def _levels(predictor: Predictor, is_signed: bool) -> Text:
    names = [level_name(level) for level in predictor.levels]
    return joined(names, " against ") if is_signed and len(names) == 2 else listed(names)


def _with_levels(predictor: Predictor, is_signed: bool) -> Text:
    levels = _levels(predictor, is_signed)
    return joined([predictor_name(predictor), levels and say("({})", levels)])


def _where_held(result: Result, held: Held) -> Text:
    if isinstance(held.at, str):
        return say("{} at {}", held.column, level_name(held.at))
    at = float(held.at or 0)
    value = Fact(shown(at), at, result.iri, KR.testsComparison, f"where the result's comparison holds {held.column}")
    return say("{} at its mean of {}" if held.is_mean else "{} at {}", held.column, value)


def conditions_of(result: Result) -> Text:
    """Such as "averaged over visit, with age at its mean of 41.2, and adjusted for sex"."""
    if not result.comparison:
        return Text()
    held = all_held(result.comparison)
    averaged = listed(other.column for other in held if other.at is None)
    fixed = listed(_where_held(result, other) for other in held if other.at is not None)
    adjusted = listed(result.comparison.adjusted_for)
    clauses = [
        averaged and say("averaged over {}", averaged),
        fixed and say("with {}", fixed),
        adjusted and say("adjusted for {}", adjusted),
    ]
    return joined(clauses, ", ", ", and ")


def _outcome(result: Result, template: str) -> Text:
    """The outcome's name in a template. A response's `estimate` goes without saying."""
    outcome = result.comparison.outcome if result.comparison else "estimate"
    return Text() if outcome == "estimate" else say(template, outcome)


def _effect(result: Result) -> Text:
    predictors, is_signed = varied(result.comparison), "estimate" in result.cells
    if len(predictors) > 1:
        first, *others = (_with_levels(predictor, is_signed) for predictor in predictors)
        return say("the interaction of {} with {}{}", first, listed(others), _outcome(result, " in {}"))
    (predictor,) = predictors
    if not predictor.levels:
        template = annotation(result, KR.slopeIs)
        return say(f"the {template}", _outcome(result, " of {}"), predictor_name(predictor))
    if is_signed and len(predictor.levels) == 2:
        noun = say(annotation(result, KR.differenceIs))
        difference = result.stage.note("estimate") or say("the {}{}", noun, _outcome(result, " in {}"))
        return say("{} ({}: {})", difference, predictor.column, _levels(predictor, is_signed))
    return say("the comparison{} across {}", _outcome(result, " of {}"), _with_levels(predictor, is_signed=False))


def _single_figure(result: Result) -> Text:
    """A mean, an intercept, or a summary of a model."""
    if not has_own_term(result):
        return say("the {}{}", say(annotation(result, KR.estimateIs)), _outcome(result, " of {}"))
    if entry := summary_entry(result):
        return say("the {}", result.stage.run.ontology.need(entry, KR.wording))
    return say("the {}", str(result.cells["term"]).replace("_", " "))


def subject(result: Result) -> Text:
    """What a row estimates or tests, as the subject of a sentence."""
    named = _effect(result) if varied(result.comparison) else _single_figure(result)
    conditions = conditions_of(result)
    return say("{}, {},", named, conditions) if conditions else named
