"""One result in words: what it is of, its size, interval and unit, and its test."""

import re

from kr.interpretation.text import Part, Text, joined, listed, say
from kr.runs.facts import Fact, stated
from kr.runs.recorded import RecordedRun, Result
from kr.terms import IRI, KR, RDF, RDFS, SKOS


def gloss(run: RecordedRun, key: str, option: object) -> IRI | None:
    """The ontology's entry for a word that a parameter or a column can hold."""
    ontology = run.ontology
    entries = ontology.all(KR.Glossary, KR.hasGloss)
    return next((e for e in entries if ontology.one(e, KR.key) == key and ontology.one(e, KR.option) == option), None)


def in_words(run: RecordedRun, key: str, option: str) -> str:
    entry = gloss(run, key, option)
    return run.ontology.need(entry, KR.wording) if entry else option


def is_coefficient(result: Result) -> bool:
    """Whether its term is a predictor, and not a summary of the model."""
    term = str(result.cells.get("term", ""))
    named = {name for each in result.stage.given.get("predictors") or () for name in each.split(":")}
    return bool(term) and set(term_columns(term)) <= named


def term_columns(term: str) -> list[str]:
    """`group[patient]:age` is about group and age."""
    return [each.partition("^")[0] for each in re.sub(r"\[.*?\](?=:|$)", "", term).split(":")]


def place(result: Result) -> Text:
    """What was measured, where and when. Empty if the step has only this result."""
    run, keys = result.stage.run, dict(result.keys)
    implied = run.declared.get("conditions", {}).get(keys.get("condition"), {}).get("factors", {})
    if "recording" in keys or "participant" in keys:
        factors = run.declared.get("factors", {})
        implied = [*implied, *(name for name in factors if factors[name].get("varies") == "between")]
        implied += ["participant", "session"] if "recording" in keys else []
    parts: list[Part] = []
    if chromophore := keys.pop("chromophore", None):
        term = run.catalogue.columns["chromophore"].terms.get(chromophore)
        parts.append(run.label(term) if term else chromophore)
    for name, cell in keys.items():
        if name in implied or name == "compared" or name.removesuffix("_2") in keys.keys() - {name}:
            continue
        value = cell if isinstance(cell, str) and name != "equation" else result.fact(name)
        if f"{name}_2" in keys:
            link = "{} {} to {}" if result.stage.is_a(KR.Granger) else "{} {} with {}"
            parts.append(say(link, name, value, str(keys[f"{name}_2"])))
        elif name != "term" or not _term_names_estimate(result):
            parts.append(say("{} {} s" if name == "time" else "{} {}", name, value))
    return joined(parts, ", ")


def _term_names_estimate(result: Result) -> bool:
    return not result.stage.is_a(KR.StatisticalTest, KR.Aggregation) or result.stage.is_a(KR.Anova)


def known(result: Result, term: IRI) -> str | None:
    """What the ontology says under `term` of the result's summary figure, or else of its test."""
    stage, run = result.stage, result.stage.run
    entry = None if is_coefficient(result) else gloss(run, "term", result.cells.get("term"))
    if entry and (own := run.ontology.one(entry, term)):
        return own
    if chosen := run.catalogue.steps.get(result.cells.get("chosen_test", "")):
        return next(iter(chosen.inherited(term)), None)
    return stage.inherited(term)


def _subject(result: Result) -> Text:
    """What the estimate estimates."""
    stage, cells, given = result.stage, result.cells, result.stage.given
    term, value = cells.get("term"), given.get("value", "estimate")
    of_value = say(" of {}", value) if value != "estimate" else None
    if term and is_coefficient(result):
        return say("the coefficient of {}{}", term, of_value and say(" for {}", value))
    if stage.is_a(KR.CausalEffect):
        return say("the adjusted coefficient of {}{}", stage.note("effect_of"), of_value and say(" for {}", value))
    if term and stage.is_a(KR.Anova) and not ("estimate" in cells and " - " in cells.get("compared", "")):
        return say(
            "the interaction {}{}" if ":" in term else "the factor {}{}", term, of_value and say(", for {},", value)
        )
    if term and _term_names_estimate(result) and "term_2" not in cells and not stage.is_a(KR.Anova):
        return say(
            "the {}", in_words(stage.run, "term", term) if gloss(stage.run, "term", term) else term.replace("_", " ")
        )
    if given.get("against"):
        held = say(", with {} held constant,", listed(given["controlling"])) if given.get("controlling") else None
        return say("the correlation{} with {}{}", of_value, given["against"], held)
    levels, compared = given.get("levels") or [], cells.get("compared", "")
    pair = compared.split(" - ") if " - " in compared else levels if len(levels) == 2 else None
    if pair and "estimate" in cells:
        what = stage.note("estimate") or say(
            "the {}{}", say(known(result, KR.differenceIs) or "difference"), of_value and say(" in {}", value)
        )
        return say("{} ({}: {} against {})", what, given.get("factor", term), *pair)
    if given.get("factor"):
        return say("the comparison{} across {}", of_value, given["factor"])
    return say("the {}{}", say(known(result, KR.estimateIs) or "estimate"), of_value)


def unit(result: Result) -> Text:
    stage, value = result.stage, result.stage.given.get("value")
    if "unit" in result.cells:
        return say(" {}", result.cells["unit"])
    coefficient = is_coefficient(result) or result.cells.get("term") in ("intercept", "effect", "pooled")
    if coefficient and stage.is_a(KR.LogisticRegression):
        return say(" in log odds")
    if not (coefficient or stage.is_a(KR.LocationTest)):
        return Text()
    units = {stage.run.declared.get("variables", {}).get(value, {}).get("unit")}
    for source, name in stage.inputs if value == "estimate" else ():
        if name in source.outputs:
            units = set(source.outputs[name].columns.get("unit", [None]))
    if len(units) != 1 or not (found := units.pop()):
        return Text()
    term = result.cells.get("term", "")
    slope = is_coefficient(result) and "[" not in term and ":" not in term
    return say(" {} per unit of {}" if slope else " {}", found, term)


def size(result: Result) -> Text:
    """The estimate, with its unit and interval."""
    low, high, alpha = result.fact("ci_low"), result.fact("ci_high"), result.stage.setting(KR.alpha)
    interval = None
    if low and high:
        level = None
        if alpha:
            tails = 2 if result.stage.is_a(KR.EquivalenceTest) else 1
            how = "1 - 2 × the value" if tails == 2 else "1 - the value"
            level = Fact(f"{100 * (1 - tails * alpha.value):g}%", alpha.value, alpha.iri, alpha.property, how)
        interval = say(" ({} {} to {})", joined([level, say(known(result, KR.intervalIs) or "CI")]), low, high)
    return say("{}{}{}", result.fact("estimate"), unit(result), interval)


def _family(result: Result) -> Fact | None:
    """The size of its family of tests, if all the step's families have one size."""
    stage = result.stage
    notes = [note for name, own in stage.notes.items() if name.startswith("family_size") for note in own]
    sizes = {stage.run.graph.one(note, RDF.value) for note in notes}
    return stated(stage.run.graph, notes[0], RDF.value) if len(sizes) == 1 else None


def _is_corrected(result: Result) -> bool:
    alone = (family := _family(result)) and family.value == 1
    return "p_adjusted" in result.cells and result.stage.given.get("correction") != "none" and not alone


def p_value(result: Result) -> Text:
    return say("corrected p = {}" if _is_corrected(result) else "p = {}", result.fact("p_adjusted") or result.fact("p"))


def _test(result: Result, counted: bool) -> Text:
    stage, fact, parts = result.stage, result.fact, []
    if fact("statistic"):
        freedom = joined([fact("df"), fact("df2")], ", ")
        symbol = "F" if fact("df2") else known(result, KR.statisticIs) or ("t" if freedom else "statistic")
        parts.append(say("{}{} = {}", say(symbol), freedom and say("({})", freedom), fact("statistic")))
    if fact("p") and _is_corrected(result):
        parts.append(say("p = {}", fact("p")))
    if result.p is not None:
        parts.append(p_value(result))
    chosen = result.cells.get("chosen_test")
    if fact("effect_size") and result.cells["effect_size"] not in map(result.cells.get, ("estimate", "statistic")):
        name = stage.note(f"effect_size ({chosen})" if chosen else "effect_size")
        parts.append(say("{} = {}", name or say("effect size"), fact("effect_size")))
    for column in ("odds_ratio", "bayes_factor", "probability", "power"):
        if fact(column):
            parts.append(say("{} = {}", stage.run.label(stage.run.catalogue.columns[column].property), fact(column)))
    if counted and fact("n_first") and fact("n_second"):
        parts.append(say("n = {} and {}", fact("n_first"), fact("n_second")))
    elif counted and fact("n"):
        parts.append(say("n = {}", fact("n")))
    if chosen in stage.run.catalogue.steps:
        parts.append(say("by the {}", stage.run.catalogue.steps[chosen].label))
    return joined(parts, ", ")


def finding(result: Result, after: Result | None = None) -> Text:
    """The sentence that reports a result. It does not repeat the place or the n of the one that it comes `after`."""
    where = None if after and str(place(after)) == str(place(result)) else place(result)
    tested = _test(result, not after or bool(where) or after.cells.get("n") != result.cells.get("n"))
    subject = _subject(result)
    opening = say("For {}, {}", where, subject) if where else _capital(subject)
    if reason := result.fact("not_estimable"):
        if "estimate" not in result.cells:
            return say("{} could not be estimated. {}", opening, reason)
        return say("{} was {}, but could not be tested. {}", opening, size(result), reason)
    if "estimate" not in result.cells:
        return say("{} gave {}.", opening, tested or say("no figure"))
    return say("{} was {}.", opening, joined([size(result), tested], "; "))


def _capital(text: Text) -> Text:
    first = text.pieces[0]
    if isinstance(first, Fact):
        return Text((Fact(first.text.capitalize(), first.value, first.iri, first.property), *text.pieces[1:]))
    return Text((first[:1].upper() + first[1:], *text.pieces[1:]))


def origin(result: Result, several: bool = False) -> Text:
    """The step, its sidedness and its correction. `several` is for the step's results as a whole."""
    stage, run, given = result.stage, result.stage.run, result.stage.given
    chosen = run.catalogue.steps.get(result.cells.get("chosen_test", ""))
    about: list[Part] = [chosen.label if chosen and not several else stage.label]
    if "alternative" in given and result.p is not None:
        sides = given["alternative"]
        about.append(say("two-sided") if sides == "two_sided" else in_words(run, "alternative", sides))
    if given.get("mu"):
        about.append(say("against {}", stage.setting(KR.mu)))
    if given.get("predictors"):
        about.append(say("with the predictors {}", listed(given["predictors"])))
    if level := stage.note("predicted_level"):
        about.append(say("for the odds of {}", level))
    if adjusted := stage.note("adjusted_for"):
        about.append(say("adjusted for {}", adjusted))
    corrected = None
    if "p_adjusted" in result.cells and (correction := given.get("correction")):
        family = _family(result)
        if correction == "none":
            corrected = say("Its p is not corrected for other tests.")
        elif not family or family.value > 1:
            over = family and say(
                " over {} tests in each recording" if stage.executions[1:] else " over {} tests", family
            )
            corrected = say("The correction is {}{}.", in_words(run, "correction", correction), over)
    because = None if several else result.fact("chosen_because")
    opening = "These results come" if several else "It comes"
    return joined([say("{} from step {} ({}).", say(opening), stage.name, joined(about, ", ")), because, corrected])


def outcome(result: Result) -> Text:
    """What the test allows one to say. A large p is never taken for the null."""
    stage, cells = result.stage, result.cells
    if result.found is None:
        return Text()
    if stage.is_a(KR.BayesianTest) and "bayes_factor" in cells:
        against = cells["bayes_factor"] <= 1 / stage.given["thresholds"][0]
        leaning = "favours a difference" if result.found else "favours the null value" if against else "is indecisive"
        return say(f"The Bayes factor {leaning}, under the prior that was chosen.")
    opening = say("This is {}significant at α = {}", say("" if result.found else "not "), stage.alpha)
    meaning = known(result, KR.whenFound if result.found else KR.whenNotFound)
    open_values = not result.found and "ci_low" in cells and stage.inherited(KR.testsEffect) is not False
    return joined(
        [
            say("{}: {}", opening, say(meaning)) if meaning else say("{}.", opening),
            say("Every value in the interval remains compatible with the data.") if open_values else None,
            say("Only the uncorrected p is below α, and the interval is uncorrected too.")
            if not result.found and cells["p"] <= stage.alpha.value
            else None,
        ]
    )


def definition(run: RecordedRun, term: IRI) -> Fact | None:
    graph = run.ontology if run.ontology.one(term, RDFS.label) else run.description
    return stated(graph, term, SKOS.definition)
