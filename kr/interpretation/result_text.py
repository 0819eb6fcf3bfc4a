"""One result in words: its size, unit and interval, its test, and the step that it comes from."""

from kr.interpretation.comparison_text import place, predictor_name, subject, varied
from kr.interpretation.text import Part, Text, capitalised, joined, listed, quoted, say
from kr.interpretation.wording import annotation, glossary_entry, in_words
from kr.runs.facts import Fact, stated
from kr.runs.results import Result
from kr.terms import KR, RDF, SKOS
from kr.values.missing import is_missing

_SIDES = {0: "two-sided", 1: "one-sided, for greater values", -1: "one-sided, for smaller values"}
_OTHER_FIGURES = ("odds_ratio", "bayes_factor", "probability", "power")


def _outcome_unit(result: Result, outcome: str) -> str | None:
    """As the study declares it or, for a response, as all the input's rows have it."""
    stage = result.stage
    units = {stage.run.declared.get("variables", {}).get(outcome, {}).get("unit")}
    if outcome == "estimate":
        for source, name in stage.inputs:
            if name in source.outputs:
                units = set(source.outputs[name].columns.get("unit", [None]))
    return units.pop() if len(units) == 1 else None


def unit(result: Result) -> Text:
    """Such as "µM", "in log odds" or "µM per unit of age". It is empty if the estimate has no known unit."""
    comparison = result.comparison
    name: Part = result.cells.get("unit")
    if not comparison:
        return joined([name])
    if scale := annotation(result, KR.estimateScale):
        name = say(f"in {scale}")
    elif not name and annotation(result, KR.keepsUnit):
        name = _outcome_unit(result, comparison.outcome)
    covariates = listed(predictor_name(predictor) for predictor in varied(comparison) if not predictor.levels)
    return say("{} per unit of {}", name, covariates) if name and covariates else joined([name])


def _coverage(result: Result) -> Fact | None:
    """The interval's level, such as 95%."""
    alpha = result.stage.role_fact(KR.AlphaRole)
    if not alpha:
        return None
    multiple = result.stage.inherited(KR.intervalAlphaMultiple) or 1
    derivation = "1 - the value" if multiple == 1 else f"1 - {multiple} × the value"
    return Fact(f"{100 * (1 - multiple * alpha.value):g}%", alpha.value, alpha.iri, alpha.property, derivation)


def size(result: Result) -> Text:
    """The estimate, with its unit and interval."""
    low, high = result.fact("ci_low"), result.fact("ci_high")
    interval = None
    if low and high:
        kind = joined([_coverage(result), say(annotation(result, KR.intervalIs))])
        interval = say("({} {} to {})", kind, low, high)
    return joined([result.fact("estimate"), unit(result), interval])


def _family_size(result: Result) -> Fact | None:
    """How many tests the row was corrected with, if all the families of its output have one size."""
    stage = result.stage
    prefix = "family_size" if result.output is stage.main else f"{result.output.name} family_size"
    notes = [note for name, nodes in stage.notes.items() if name.startswith(prefix) for note in nodes]
    sizes = {stage.run.graph.one(note, RDF.value) for note in notes}
    return stated(stage.run.graph, notes[0], RDF.value) if len(sizes) == 1 else None


def _correction(result: Result) -> str | None:
    return result.stage.role(KR.CorrectionRole) if "p_adjusted" in result.cells else None


def _is_corrected(result: Result) -> bool:
    family_size = _family_size(result)
    is_alone = family_size is not None and family_size.value == 1
    return "p_adjusted" in result.cells and _correction(result) != "none" and not is_alone


def p_value(result: Result) -> Text:
    """The p on which a verdict rests: the corrected one, if there is one."""
    return say("corrected p = {}" if _is_corrected(result) else "p = {}", result.fact("p_adjusted") or result.fact("p"))


def _statistic(result: Result) -> Text:
    if "statistic" not in result.cells:
        return Text()
    degrees = joined([result.fact("df"), result.fact("df2")], ", ")
    symbol = annotation(result, KR.statisticIs) or ("t" if degrees else "statistic")
    if "df2" in result.cells:
        symbol = "F"
    elif result.comparison and not result.comparison.signed_by:
        symbol = annotation(result, KR.jointStatisticIs) or symbol
    return say("{}{} = {}", say(symbol), degrees and say("({})", degrees), result.fact("statistic"))


def _effect_size(result: Result) -> Text:
    cells = result.cells
    if cells.get("effect_size") in (None, cells.get("estimate"), cells.get("statistic")):
        return Text()
    name = None
    if result.output is result.stage.main:
        name = result.stage.note(f"effect_size ({cells['chosen_test']})" if "chosen_test" in cells else "effect_size")
    return say("{} = {}", name or say("effect size"), result.fact("effect_size"))


def _sample(result: Result) -> Text:
    if "n_first" in result.cells and "n_second" in result.cells:
        return say("n = {} and {}", result.fact("n_first"), result.fact("n_second"))
    return say("n = {}", result.fact("n")) if "n" in result.cells else Text()


def _test(result: Result, with_sample: bool) -> Text:
    """Such as "t(11) = 4.2, p = 0.001, corrected p = 0.004, Cohen's d = 1.2, n = 12"."""
    run, parts = result.stage.run, [_statistic(result)]
    if "p" in result.cells and _is_corrected(result):
        parts.append(say("p = {}", result.fact("p")))
    if result.p is not None:
        parts.append(p_value(result))
    parts.append(_effect_size(result))
    for column in _OTHER_FIGURES:
        if column in result.cells:
            parts.append(say("{} = {}", run.label(run.catalogue.columns[column].property), result.fact(column)))
    if with_sample:
        parts.append(_sample(result))
    if chosen := run.catalogue.steps.get(result.cells.get("chosen_test", "")):
        parts.append(say("by the {}", chosen.label))
    return joined(parts, ", ")


def finding(result: Result, previous: Result | None = None) -> Text:
    """The sentence that reports a result. It does not repeat the place or the n of the `previous` one."""
    where = place(result)
    with_sample = True
    if previous and str(place(previous)) == str(where):
        where, with_sample = Text(), previous.cells.get("n") != result.cells.get("n")
    test = _test(result, with_sample)
    opening = say("For {}, {}", where, subject(result)) if where else capitalised(subject(result))
    if reason := result.fact("not_estimable"):
        if "estimate" not in result.cells:
            return say("{} could not be estimated. {}", opening, reason)
        return say("{} was {}, but could not be tested. {}", opening, size(result), reason)
    if "estimate" not in result.cells:
        return say("{} gave {}.", opening, test or say("no figure"))
    return say("{} was {}.", opening, joined([size(result), test], "; "))


def _each_family(result: Result, family_size: int) -> Text:
    """Empty if the row's table is one family."""
    test_count = sum(not is_missing(p) for p in result.output.columns["p_adjusted"])
    if test_count <= family_size:
        return Text()
    return say(" in each recording" if test_count == family_size * len(result.stage.executions) else " in each family")


def correction_sentence(result: Result) -> Text:
    """How the row's p was corrected. It is empty for a test that is alone in its family."""
    correction, family_size = _correction(result), _family_size(result)
    if correction == "none":
        return say("Its p is not corrected for other tests.")
    if not correction or not _is_corrected(result):
        return Text()
    family = family_size and say(" over {} tests{}", family_size, _each_family(result, family_size.value))
    run, key = result.stage.run, result.stage.type.parameter(KR.CorrectionRole) or ""
    entry = glossary_entry(run, key, correction)
    limit = entry and run.ontology.one(entry, SKOS.scopeNote)
    return joined([say("The correction is {}{}.", in_words(run, key, correction), family), limit and say(limit)])


def origin(result: Result, whole_table: bool = False) -> Text:
    """The step, its sidedness and its correction: of this row, or of the `whole_table` that the row is in."""
    stage, comparison = result.stage, result.comparison
    chosen = None if whole_table else stage.run.catalogue.steps.get(result.cells.get("chosen_test", ""))
    about: list[Part] = [chosen.label if chosen else stage.label]
    if comparison and comparison.signed_by and result.p is not None and stage.role(KR.SidednessRole):
        about.append(say(_SIDES[comparison.looks]))
    if stage.role(KR.NullValueRole):
        about.append(say("against {}", stage.role_fact(KR.NullValueRole)))
    if level := stage.note("predicted_level"):
        about.append(say("for the odds of {}", level))
    source = say("step {}", stage.name)
    if result.output is not stage.main:
        source = say("the table {} of {}", result.output.name, source)
    opening = say("These results come" if whole_table else "It comes")
    return joined(
        [
            say("{} from {} ({}).", opening, source, joined(about, ", ")),
            None if whole_table else result.fact("chosen_because"),
            joined(quoted(stage.run.graph, stage.step, KR.because)),
            correction_sentence(result),
        ]
    )


def conclusion(result: Result) -> Text:
    """What the test allows one to say. A large p is never taken for the null."""
    stage, cells = result.stage, result.cells
    if result.found is None:
        return Text()
    if stage.criterion.bayes_factor and "bayes_factor" in cells:
        leaning = "is indecisive"
        if result.found:
            leaning = "favours a difference"
        elif result.favours_null:
            leaning = "favours the null value"
        return say(f"The Bayes factor {leaning}, under the prior that was chosen.")
    opening = say("This is significant at α = {}" if result.found else "This is not significant at α = {}", stage.alpha)
    meaning = annotation(result, KR.whenFound if result.found else KR.whenNotFound)
    sentences = [say("{}: {}", opening, say(meaning)) if meaning else say("{}.", opening)]
    if not result.found and "ci_low" in cells and stage.inherited(KR.testsEffect) is not False:
        sentences.append(say("Every value in the interval remains compatible with the data."))
    if not result.found and cells["p"] <= stage.alpha.value:
        sentences.append(say("Only the uncorrected p is below α, and the interval is uncorrected too."))
    return joined(sentences)
