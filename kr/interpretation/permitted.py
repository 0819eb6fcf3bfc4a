"""How far a result may be read: the ontology's wording for what the result compares."""

from itertools import combinations
from math import isclose

from kr.interpretation.result_text import is_coefficient, term_columns
from kr.interpretation.text import Text, joined, listed, say
from kr.runs.recorded import RecordedRun, Result
from kr.terms import IRI, KR, RDF, SH

# Columns that say where or what was measured. To compare them is no treatment of anyone.
_PLACES = ("region", "channel", "chromophore", "time")


def _between_conditions(run: RecordedRun, names: list[str]) -> list[str]:
    """The factors in which conditions differ, and `condition` itself if those do not account for the difference."""
    levels = [run.declared.get("conditions", {}).get(name, {}).get("factors", {}) for name in names]
    factors = [f for f in dict.fromkeys(f for each in levels for f in each) if len({e.get(f) for e in levels}) > 1]
    explained = factors and all(a != b and a.keys() == b.keys() for a, b in combinations(levels, 2))
    return factors if explained else [*factors, "condition"]


def compared(result: Result) -> list[str]:
    """The columns whose values the result sets against each other."""
    run, given, cells = result.stage.run, result.stage.given, result.cells
    found = [given[key] for key in ("factor", "against", "treatment") if given.get(key)]
    if is_coefficient(result) or (result.stage.is_a(KR.Anova) and "term" in cells):
        found += term_columns(cells["term"])
    elif given.get("predictors") and cells.get("term") != "intercept":
        found += [name for each in given["predictors"] for name in term_columns(each)]
    if given.get("factor") == "condition" and given.get("levels"):
        found = [*found[1:], *_between_conditions(run, given["levels"])]
    for column, weights in run.declared.get("contrasts", {}).get(cells.get("contrast"), {}).items():
        if isclose(sum(weights.values()), 0, abs_tol=1e-9):
            names = [name for name, weight in weights.items() if weight]
            found += _between_conditions(run, names) if column == "condition" else [column]
    return [column for column in dict.fromkeys(found) if column not in _PLACES]


def reading(result: Result) -> IRI:
    """The first interpretation that the step, or every compared factor, holds."""
    stage, run = result.stage, result.stage.run
    held = {*stage.lineage, stage.inherited(KR.givesLevel)}
    if columns := compared(result):
        held.add(KR.Factor)
        if stage.is_a(KR.StatisticalTest, KR.Regression) and not stage.is_a(KR.PenalisedRegression):
            held |= set.intersection(*(set(run.description.all(run.named(KR.Factor, c), RDF.type)) for c in columns))
    elif dependence := stage.after(KR.SeriesDependence):
        held.add(dependence.inherited(KR.givesLevel))
    elif stage.after(KR.ResponseEstimation) and "condition" in result.cells:
        held.add(KR.Condition)
    ontology = run.ontology
    interpretations = sorted(
        ontology.instances(KR.PermittedInterpretation), key=lambda each: ontology.need(each, SH.order)
    )
    return next(
        (each for each in interpretations if held.intersection(ontology.all(each, KR.permittedBy))), interpretations[-1]
    )


def how_far(result: Result, *alike: Result, claimed: bool = False) -> Text:
    """`alike` are results with the same interpretation. `claimed` is for the study's own words, which may go too far."""
    stage, ontology, interpretation = result.stage, result.stage.run.ontology, reading(result)
    causal = ontology.one(interpretation, KR.isCausal, False)
    columns = list(dict.fromkeys(column for each in (result, *alike) for column in compared(each)))
    cells = result.cells
    shown = result.found if result.found is not None else cells.get("ci_low", 0) * cells.get("ci_high", 0) > 0
    shown = shown and stage.inherited(KR.testsEffect) is not False
    # What a randomised factor changes may itself be no more than a dependence between series.
    measure = stage.after(KR.SeriesDependence) if causal else None
    term = KR.whenNotFound if causal and not shown else KR.wording
    others = {c for each in stage.given.get("predictors") or () for c in term_columns(each)} - set(columns)
    return joined(
        [
            say(ontology.need(interpretation, term), listed(columns)),
            say("That holds only if {} did not change with it.", listed(sorted(others), "or"))
            if causal and shown and others
            else None,
            say("The measure itself shows {} only.", stage.run.label(measure.inherited(KR.givesLevel)))
            if measure
            else None,
            say("The claim is quoted in the study's own words, and its verdict reaches no further than this.")
            if claimed and not causal
            else None,
        ]
    )
