"""A table of results in words: how many of its tests found something, and its rows or the strongest of them."""

from dataclasses import dataclass

from kr.interpretation.comparison_text import place
from kr.interpretation.result_text import conclusion, correction_sentence, finding, origin
from kr.interpretation.text import Text, counted, joined, say
from kr.runs.effects import effect_key, tested_outputs
from kr.runs.facts import stated
from kr.runs.results import Output, Result
from kr.terms import KR

# A table with more rows than are listed is told by its strongest tests.
_MOST_LISTED, _STRONGEST = 12, 5


@dataclass(frozen=True)
class TableSummary:
    """`best` is the row with the smallest p. `effects` are the rows in `text` that call for an interpretation.

    `gist` is the tally and the best row alone.
    """

    text: Text
    best: Result
    effects: list[Result]
    gist: Text
    is_clustered: bool = False


def row_count(output: Output) -> Text:
    count = stated(output.stage.run.graph, output.iri, KR.rowCount)
    return say(
        "Its table has {} rows, which `kr results {} --run {}` prints.", count, output.address, output.stage.run.id
    )


def _is_test(result: Result) -> bool:
    return "p_adjusted" in result.cells


def _is_effect(result: Result) -> bool:
    return _is_test(result) or bool(result.comparison and result.comparison.term)


def _tally(tests: list[Result]) -> Text:
    """Such as "Of 8 tests, 2 were significant at α = 0.05.", with a warning against reading the rest as null."""
    if len(tests) < 2:
        return Text()
    stage, table = tests[0].stage, tests[0].output.iri
    significant = [test.iri for test in tests if test.found]
    total = counted([test.iri for test in tests], table, KR.pValue, "test")
    passed = counted(significant, table, KR.adjustedPValue) if significant else say("none")
    caution = say("A test that is not significant does not show that its null hypothesis is true.")
    if len(significant) == len(tests):
        passed, caution = say("all"), Text()
    if stage.criterion.bayes_factor:
        tally = say("Of {}, {} had a Bayes factor that favours a difference.", total, passed)
        if absent := [test.iri for test in tests if test.favours_null]:
            return say("{} In {} it favours the null value.", tally, counted(absent, table, KR.bayesFactor))
        return joined([tally, caution])
    verb = say("were" if len(significant) > 1 else "was")
    return joined([say("Of {}, {} {} significant at α = {}.", total, passed, verb, stage.alpha), caution])


def _summary(rows: list[Result], tests: list[Result]) -> TableSummary:
    """Of the `rows` to report. `tests` are all the tests of their table."""
    ranked = sorted(filter(_is_test, rows), key=lambda test: (not test.found, test.p, test.cells.get("p"), test.row))
    if len(rows) <= _MOST_LISTED:
        listed, lead = rows, Text()
    elif ranked:
        listed, lead = ranked[:_STRONGEST], say("Those with the smallest p follow; being selected, they overstate.")
    else:
        listed, lead = rows[:_MOST_LISTED], say("The first rows follow.")
    best = ranked[0] if ranked else next(filter(_is_effect, rows), rows[0])
    if len(ranked) < len(tests) and best.output is not best.stage.main and not lead:
        lead = say("Those that test an effect not yet reported follow.")
    sentences = [origin(best, whole_table=True), _tally(tests), lead]
    for previous, row in zip([None, *listed], listed, strict=False):
        sentences.append(finding(row, previous))
        if len(tests) == 1 and _is_test(row):
            sentences.append(conclusion(row))
    if len(listed) < len(rows):
        sentences.append(row_count(best.output))
    if len(tests) > 1:
        gist = [_tally(tests), correction_sentence(best)]
        if not best.evidence:  # a hypothesis's result is told with its verdict
            gist += [say("The strongest follows; being selected, it overstates."), finding(best)]
    else:
        gist = [finding(best), conclusion(best)]
    return TableSummary(joined(sentences), best, list(filter(_is_effect, listed)) or [best], joined(gist))


def _cluster_summary(clusters: Output, tests: list[Result]) -> TableSummary:
    """Clusters are told whole. To list their first rows, or their extent, would seem to say when the effect began."""
    rows, stage = clusters.results(), clusters.stage
    significant = [row for row in rows if row.cells["p_adjusted"] <= stage.alpha.value]
    best = max(tests, key=lambda test: (-test.cells["p_adjusted"], abs(test.cells["statistic"])))
    total = counted([row.iri for row in rows], clusters.iri, KR.pValue, "cluster")
    passed = counted([row.iri for row in significant], clusters.iri, KR.adjustedPValue) if significant else say("none")
    verb = say("were" if len(significant) > 1 else "was")
    sentences = [
        origin(best, whole_table=True),
        say("Of {}, {} {} significant at α = {}.", total, passed, verb, stage.alpha),
    ]
    for row in significant[:_MOST_LISTED] or rows[:1]:
        figures = map(row.fact, ("statistic", "points", "p_adjusted"))
        sentences.append(say("For {}, t summed to {} over {} tests; corrected p = {}.", place(row), *figures))
    return TableSummary(
        joined([*sentences, row_count(clusters)]), best, [best], joined(sentences[1:3]), is_clustered=True
    )


def summarise(output: Output) -> TableSummary | None:
    """None for a table that holds data and not findings, such as each participant's estimates."""
    rows = output.results() if output.has_results else []
    tests = list(filter(_is_test, rows)) if rows and "p_adjusted" in output.columns else []
    for other in output.stage.outputs.values():
        if tests and other.is_a(KR.TestClusterTable) and other.results():
            return _cluster_summary(other, tests)
    if len(rows) > 1 and "selected" in output.columns:
        rows = [row for row in rows if row.cells.get("selected")]
    if not rows:
        return None
    is_data = len(output.stage.executions) > 1 or (len(rows) > _MOST_LISTED and "term" not in rows[0].cells)
    return None if is_data and not tests else _summary(rows, tests)


def further_tables(reported: Output) -> list[TableSummary]:
    """What a step's other tables of tests add, such as follow-ups or a model's average effects. No effect is repeated."""
    others = [
        output for output in tested_outputs(reported.stage) if output is not reported and output.is_a(KR.TestTable)
    ]
    if not others:
        return []
    # Of two rows that test one effect, that with an estimate says more.
    others.sort(key=lambda output: "estimate" not in output.columns)
    known = {effect_key(row) for row in reported.results()}
    summaries = []
    for output in others:
        tests = list(filter(_is_test, output.results()))
        if new := [test for test in tests if effect_key(test) not in known]:
            summaries.append(_summary(new, tests))
            known.update(map(effect_key, new))
    return summaries
