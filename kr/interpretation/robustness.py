"""Whether a result was planned, and whether it survives other choices."""

from kr.interpretation.text import Text, joined, listed, quoted, say, share
from kr.interpretation.threats import left_out
from kr.interpretation.wording import definition
from kr.runs.facts import stated
from kr.runs.recorded import RecordedRun, Stage
from kr.syntax.records import in_order
from kr.terms import IRI, KR, RDFS


def standing(run: RecordedRun, node: IRI) -> Text:
    """Whether `node`, a piece of evidence or the whole run, is confirmatory or exploratory, and why."""
    graph = run.graph
    if not (date := stated(graph, run.iri, KR.registeredAt)):
        return say("The analysis is exploratory: the store held no registration of its hypotheses and plan.")
    if graph.one(node, KR.standing) == KR.Confirmatory:
        said = [say("The analysis is confirmatory: it ran as registered in the store on {}.", date)]
    else:
        said = [say("The analysis is exploratory: it departs from what was registered on {}.", date)]
        said += [say("Departure: {}", departure) for departure in quoted(graph, run.iri, KR.departure)]
    for term, sentence in (
        (KR.variantsTried, "Other pipelines tried on the study's hypotheses before this one: {}."),
        (KR.variantsBeforeRegistration, "Pipelines tried before the registration: {}."),
    ):
        if graph.one(run.iri, term):
            said.append(say(sentence, stated(graph, run.iri, term)))
    return joined(said)


def summary_of(run: RecordedRun, hypothesis: IRI, stage: Stage) -> IRI | None:
    """The record of how a hypothesis, as this step tests it, fared in all universes."""
    graph = run.graph
    summaries = (node for node in graph.instances(KR.Robustness) if graph.one(node, KR.hypothesis) == hypothesis)
    return next((node for node in summaries if graph.one(node, KR.name) == stage.name), None)


def robustness(run: RecordedRun, node: IRI | None) -> Text:
    """What the universes say, from the summary `node`. A result without a hypothesis has none."""
    graph = run.graph
    if len(run.record.universes) == 1:
        return say(
            "Only one pipeline ran, so it is not known whether other choices agree. `kr run multiverse` tries them."
        )
    if not node:
        return say(
            "Universes are compared for hypotheses only. `kr results STEP --all-universes --run {}` prints "
            "each universe's.",
            run.id,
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
    for estimates in ranges:
        least, median, greatest, count, scale = (
            stated(graph, estimates, term) for term in (KR.least, KR.median, KR.greatest, KR.universeCount, KR.scale)
        )
        within = say(" on the scale “{}”", scale) if scale and scale.value else None
        if graph.one(estimates, KR.universeCount) == 1:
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
    return joined(
        [*said, *quoted(graph, node, KR.reason), *(definition(run, cause) for cause in graph.all(node, KR.suspects))]
    )


def _choices(run: RecordedRun, node: IRI) -> Text:
    """The multiverse's choices, the most influential first."""
    graph = run.graph
    ranked = sorted(graph.all(node, KR.hasInfluence), key=lambda choice: (-graph.one(choice, KR.influence, 0), choice))
    if not ranked or not graph.one(ranked[0], KR.influence):
        return Text()
    options = (
        say("{} when it is {}", share(graph, option, KR.supportedShare), stated(graph, option, KR.option))
        for option in in_order(graph, graph.all(ranked[0], KR.hasOption))
    )
    rest = [
        say("{} ({})", graph.one(choice, RDFS.label), gap)
        for choice in ranked[1:]
        if len(graph.all(choice, KR.hasOption)) > 1 and (gap := stated(graph, choice, KR.influence))
    ]
    return say(
        "The choice that matters most is {}, whose options differ by {} in mean z: support is {}.{}",
        graph.one(ranked[0], RDFS.label),
        stated(graph, ranked[0], KR.influence),
        listed(options),
        say(" After it: {}.", listed(rest)) if rest else None,
    )
