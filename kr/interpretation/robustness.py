"""Whether a result was planned, and whether it survives other choices."""

from kr.interpretation.result_text import definition
from kr.interpretation.text import Text, joined, listed, quoted, say, share
from kr.interpretation.threats import left_out
from kr.runs.facts import stated
from kr.runs.recorded import RecordedRun, Stage
from kr.syntax.records import in_order
from kr.terms import IRI, KR, RDFS


def standing(run: RecordedRun, node: IRI) -> Text:
    """Of a piece of evidence, or of the run."""
    graph = run.graph
    if not (date := stated(graph, run.iri, KR.registeredAt)):
        return say("The analysis is exploratory: the store held no registration of its hypotheses and plan.")
    if graph.one(node, KR.standing) == KR.Confirmatory:
        said = [say("The analysis is confirmatory: it ran as registered in the store on {}.", date)]
    else:
        said = [say("The analysis is exploratory: it departs from what was registered on {}.", date)]
        said += [say("Departure: {}", each) for each in quoted(graph, run.iri, KR.departure)]
    for term, sentence in (
        (KR.variantsTried, "Other pipelines tried on the study's hypotheses before this one: {}."),
        (KR.variantsBeforeRegistration, "Pipelines tried before the registration: {}."),
    ):
        if graph.one(run.iri, term):
            said.append(say(sentence, stated(graph, run.iri, term)))
    return joined(said)


def summary_of(run: RecordedRun, hypothesis: IRI, stage: Stage) -> IRI | None:
    graph = run.graph
    summaries = (each for each in graph.instances(KR.Robustness) if graph.one(each, KR.hypothesis) == hypothesis)
    return next((each for each in summaries if graph.one(each, KR.name) == stage.name), None)


def robustness(run: RecordedRun, node: IRI | None) -> Text:
    graph = run.graph
    if len(run.record.universes) == 1:
        return say(
            "Only one pipeline ran, so it is not known whether other choices agree. `kr run multiverse` tries them."
        )
    if not node:
        return say(
            "Universes are compared for hypotheses only. `kr results STEP --all-universes` prints each universe's."
        )
    sign = share(graph, node, KR.signAgreement)
    said = [
        say(
            "The hypothesis is supported in {} of {} universes; {} have the primary one's verdict{}.",
            share(graph, node, KR.supportedShare),
            stated(graph, node, KR.universeCount),
            share(graph, node, KR.verdictAgreement),
            sign and say(", and {} its sign", sign),
        )
    ]
    ranges = in_order(graph, graph.all(node, KR.hasRange))
    for each in ranges:
        least, median, greatest, count, scale = (
            stated(graph, each, term) for term in (KR.least, KR.median, KR.greatest, KR.universeCount, KR.scale)
        )
        within = say(" on the scale “{}”", scale) if scale and scale.value else None
        if graph.one(each, KR.universeCount) == 1:
            said.append(say("The one estimate{} is {}.", within, median))
        else:
            said.append(
                say("The {} estimates{} run from {} to {}, with median {}.", count, within, least, greatest, median)
            )
    if len(ranges) > 1:
        said.append(say("Estimates on different scales cannot be compared."))
    said += [left_out(run), _choices(run, node)]
    if joint := stated(graph, node, KR.jointPValue):
        mean, count = stated(graph, node, KR.meanT), stated(graph, node, KR.arrangements)
        template = (
            "A joint permutation test over all universes gives mean t = {}, p = {} ({} arrangements, uncorrected)."
        )
        said.append(say(template, mean, joint, count))
    return joined([*said, *quoted(graph, node, KR.reason), *(definition(run, g) for g in graph.all(node, KR.suspects))])


def _choices(run: RecordedRun, node: IRI) -> Text:
    graph = run.graph
    ranked = sorted(graph.all(node, KR.hasInfluence), key=lambda each: (-graph.one(each, KR.influence, 0), each))
    if not ranked or not graph.one(ranked[0], KR.influence):
        return Text()
    options = (
        say("{} when it is {}", share(graph, each, KR.supportedShare), stated(graph, each, KR.option))
        for each in in_order(graph, graph.all(ranked[0], KR.hasOption))
    )
    rest = [
        say("{} ({})", graph.one(e, RDFS.label), gap)
        for e in ranked[1:]
        if len(graph.all(e, KR.hasOption)) > 1 and (gap := stated(graph, e, KR.influence))
    ]
    return say(
        "The choice that matters most is {}, whose options differ by {} in mean z: support is {}.{}",
        graph.one(ranked[0], RDFS.label),
        stated(graph, ranked[0], KR.influence),
        listed(options),
        say(" After it: {}.", listed(rest)) if rest else None,
    )
