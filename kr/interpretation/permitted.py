"""How far a result may be read. The rules and their wording are in ontologies/interpretation.ttl."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from kr.interpretation.compared import Confounded, compared_variables, covariates, is_site, significant_interactions
from kr.interpretation.text import Text, fill, joined, listed, say
from kr.runs.effects import location
from kr.runs.recorded import RecordedRun, Stage
from kr.runs.results import Result
from kr.terms import IRI, KR, RDF, SH


@dataclass(frozen=True)
class Reading:
    """The interpretation that a result permits.

    `factors` are the columns that it speaks of, and `moderators` those by which their effect differs. `affected` are
    the columns that the result is conditional on although, by the study's causal graph, the factors change them.
    """

    interpretation: IRI
    factors: tuple[str, ...] = ()
    moderators: tuple[str, ...] = ()
    affected: tuple[str, ...] = ()


def _classes(run: RecordedRun, column: str) -> set[IRI]:
    """What kind of variable a column is, such as kr:RandomisedFactor."""
    if is_site(run, column):
        return {KR.MeasurementSite}
    known = run.catalogue.columns.get(column)
    declared = run.description.all(run.named(KR.Factor, column), RDF.type)
    return {KR.Factor, *declared, *(known.roles if known else ())}


def _all_are(run: RecordedRun, columns: Iterable[str], kind: IRI) -> bool:
    return all(kind in _classes(run, column) for column in columns)


def _flat(compared: Iterable[Confounded]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(column for columns in compared for column in columns))


def _consequences(run: RecordedRun, causes: Iterable[str]) -> set[str]:
    """Every variable to which the study's causal graph has a path from one of the `causes`."""
    reached: set[str] = set()
    frontier = set(causes)
    while frontier:
        frontier = {effect for cause, effect in run.declared.get("causal_graph", ()) if cause in frontier} - reached
        reached |= frontier
    return reached


def _step_traits(result: Result, has_factors: bool) -> set[IRI]:
    """The step's classes and level of inference and, if no factor is compared, what its outcome measures."""
    stage = result.stage
    traits = {*stage.lineage, stage.inherited(KR.givesLevel)}
    if has_factors:
        return traits
    if dependence := stage.after(KR.SeriesDependence):
        traits.add(dependence.inherited(KR.givesLevel))
    elif stage.after(KR.ResponseEstimation) and "condition" in result.cells:
        traits.add(KR.Condition)
    return traits


def _applied(interpretation: IRI, result: Result, compared: list[Confounded]) -> Reading | None:
    """The reading that one of the ontology's rules gives, or None if the result does not meet the rule."""
    run, ontology = result.stage.run, result.stage.run.ontology
    factors = tuple(column for column in _flat(compared) if not is_site(run, column))
    permitting = ontology.all(interpretation, KR.permittedBy)
    if _step_traits(result, bool(factors)).intersection(permitting):
        return Reading(interpretation, factors)
    if factors and any(_all_are(run, factors, kind) for kind in permitting):
        return Reading(interpretation, factors)

    kind = ontology.one(interpretation, KR.permittedByOneFactor)
    treatments = _flat(columns for columns in compared if kind and _all_are(run, columns, kind))
    if not treatments:
        return None
    moderators = tuple(column for column in _flat(compared) if column not in treatments)
    consequences = _consequences(run, treatments)
    conditional_on = dict.fromkeys([*moderators, *covariates(result), *location(result)])
    affected = tuple(column for column in conditional_on if column in consequences)
    present = {KR.Moderator: moderators, KR.AffectedCovariate: affected}
    if all(present[needed] for needed in ontology.all(interpretation, KR.appliesWith)):
        return Reading(interpretation, treatments, moderators, affected)
    return None


def reading(result: Result) -> Reading:
    """The first of the ontology's interpretations, by their order, whose rule the result meets; or else the last."""
    ontology, compared = result.stage.run.ontology, compared_variables(result)
    in_order = sorted(ontology.instances(KR.PermittedInterpretation), key=lambda rule: ontology.need(rule, SH.order))
    readings = (_applied(interpretation, result, compared) for interpretation in in_order)
    return next(filter(None, readings), Reading(in_order[-1]))


def _shows_effect(result: Result) -> bool | None:
    """By its test or, without one, by its interval. None for a row that is no test of an effect."""
    cells = result.cells
    if result.stage.inherited(KR.testsEffect) is False:
        return None
    if result.found is not None:
        return result.found
    if result.comparison and "ci_low" in cells and "ci_high" in cells:
        return not cells["ci_low"] <= result.comparison.null <= cells["ci_high"]
    return None


def _is_causal(run: RecordedRun, permitted: Reading) -> bool:
    return bool(run.ontology.one(permitted.interpretation, KR.isCausal))


def _wording_term(result: Result, permitted: Reading) -> IRI:
    """Which of an interpretation's sentences fits. Cause is spoken of only where an effect was shown."""
    shows_effect = _shows_effect(result)
    if shows_effect or not _is_causal(result.stage.run, permitted):
        return KR.wording
    if result.favours_null:
        return KR.whenAbsent
    return KR.whenUntested if shows_effect is None else KR.whenNotFound


def _provisos(stage: Stage, permitted: Reading, results: list[Result]) -> Text:
    """What a causal reading takes for granted, and what it does not reach."""
    run, ontology, sentences = stage.run, stage.run.ontology, []
    safe_kinds = ontology.all(permitted.interpretation, KR.takesAsUnaffected)
    others = dict.fromkeys([*permitted.moderators, *(column for result in results for column in covariates(result))])
    doubtful = [column for column in others if not _classes(run, column).intersection(safe_kinds)]
    proviso = ontology.one(permitted.interpretation, KR.proviso)
    if proviso and doubtful:
        sentences.append(fill(proviso, factors=listed(permitted.factors, "or"), others=listed(doubtful, "or")))
    if measure := stage.after(KR.SeriesDependence):
        sentences.append(say("The measure itself shows {} only.", run.label(measure.inherited(KR.givesLevel))))
    return joined(sentences)


def _sentences(permitted: Reading, term: IRI, results: list[Result]) -> Text:
    stage = results[0].stage
    ontology, factors = stage.run.ontology, listed(permitted.factors)
    said = fill(
        ontology.one(permitted.interpretation, term) or ontology.need(permitted.interpretation, KR.whenNotFound),
        factors=factors,
        each_factor=say("each of {}", factors) if len(permitted.factors) > 1 else factors,
        moderators=joined([listed(permitted.moderators), say("together") if permitted.moderators[1:] else None]),
        affected=listed(permitted.affected),
    )
    claims_cause = term == KR.wording and _is_causal(stage.run, permitted)
    return joined([said, _provisos(stage, permitted, results) if claims_cause else None])


def _term_name(result: Result) -> Text:
    """Such as "arm × visit"."""
    return joined((listed(columns) for columns in compared_variables(result)), " × ")


def _grouped(results: list[Result]) -> dict[tuple[Reading, IRI], list[Result]]:
    """The rows by their reading and its sentence. Associations of one kind share a sentence that names them all."""
    readings = [reading(result) for result in results]
    groups: dict[tuple[Reading, IRI], list[Result]] = {}
    for result, permitted in zip(results, readings, strict=True):
        if not _is_causal(result.stage.run, permitted) and not permitted.affected:
            alike = (other.factors for other in readings if other.interpretation == permitted.interpretation)
            permitted = replace(permitted, factors=_flat(alike))
        groups.setdefault((permitted, _wording_term(result, permitted)), []).append(result)
    return groups


def permitted_interpretation(results: list[Result], has_claim: bool = False) -> Text:
    """How far some rows of one step may be read. `has_claim` is for a hypothesis that is quoted in the study's words.

    That a factor showed nothing is not said if one of the rows, or an interaction in their model, shows its effect.
    """
    run = results[0].stage.run
    interactions = [other for result in results for other in significant_interactions(result)]
    groups = _grouped([*results, *interactions])
    shown = [set(permitted.factors) for permitted, term in groups if term == KR.wording and _is_causal(run, permitted)]
    has_several_terms = len({str(_term_name(result)) for result in [*results, *interactions]}) > 1

    def rank(group: tuple[Reading, IRI]) -> int:
        return run.ontology.need(group[0].interpretation, SH.order)

    paragraph = []
    for permitted, term in sorted(groups, key=rank):
        if term != KR.wording and any(set(permitted.factors) <= factors for factors in shown):
            continue
        rows = groups[permitted, term]
        said = _sentences(permitted, term, rows)
        names = listed({str(name): name for name in map(_term_name, rows)}.values())
        needs_name = has_several_terms and names and (len(groups) > 1 or interactions)
        paragraph.append(say("For {}: {}", names, said) if needs_name else said)
    if has_claim and not _is_causal(run, reading(results[0])):
        paragraph.append(
            say("The claim is quoted in the study's own words, and its verdict reaches no further than this.")
        )
    return joined(paragraph)
