"""What could still account for a result: the threats that its own steps leave open, and the rules that they break."""

import pyoxigraph as ox

from kr.interpretation.text import Text, joined, listed, quoted, say
from kr.ontology.entailment import settle_threats
from kr.ontology.graph import Graph, native
from kr.ontology.hierarchy import ancestors
from kr.runs.recorded import RecordedRun, Stage
from kr.terms import IRI, KR, RDF, RDFS


def open_threats(run: RecordedRun, stages: list[Stage]) -> list[IRI]:
    """The threats that the study's description and these steps leave open. The store's other runs do not count."""
    view = Graph()
    for graph in (run.ontology, run.description):
        for node in [*graph.subjects(KR.mitigatedBy), *graph.subjects(KR.doneBy), run.study_iri]:
            view.describe(node, None, None, graph.facts.get(node))
    view.add(run.iri, KR.study, run.study_iri)
    for stage in stages:
        view.describe(stage.step, None, None, run.graph.facts[stage.step] | {RDF.type: stage.lineage})
        view.add(stage.iri, KR.executes, stage.step)
        for note in (note for notes in stage.notes.values() for note in notes):
            view.add(stage.iri, KR.hasNote, view.describe(note, None, None, run.graph.facts[note]))
    store = ox.Store()
    store.load(view.ntriples(), ox.RdfFormat.N_TRIPLES)
    settle_threats(store)
    open_ones = store.quads_for_pattern(None, ox.NamedNode(KR.hasOpenThreat), None)
    return sorted((native(quad.object) for quad in open_ones), key=run.label)


def threats(run: RecordedRun, stages: list[Stage]) -> Text:
    families: dict[str, list[str]] = {}
    for threat in open_threats(run, stages):
        kinds = [*run.ontology.all(threat, RDF.type), *run.description.all(threat, RDF.type)]
        family = next((kind for kind in kinds if KR.Threat in ancestors(run.ontology, kind)[1:]), None)
        families.setdefault(run.label(family).removesuffix(" threat") if family else "other", []).append(
            run.label(threat)
        )
    if not families:
        return say("No threat of kr's taxonomy is open: each that applies has been lessened or made visible.")
    groups = (say("{} ({})", joined(labels, ", "), family) for family, labels in sorted(families.items()))
    return say(
        "Neither the study's description nor these steps deal with the following threats: {}. "
        "`kr check` says what would close each.",
        joined(groups, "; "),
    )


def rivals(run: RecordedRun, hypothesis: IRI, stage: Stage) -> Text:
    """The rival explanations that the study itself names."""
    named = [rival for rival in run.description.all(hypothesis, KR.hasRival) if isinstance(rival, IRI)]
    if not named:
        return Text()
    faced, still_open = run.description.all(run.study_iri, KR.facesThreat), open_threats(run, stage.chain)
    states = (
        say(
            "{} (lessened, not ruled out)" if rival in faced and rival not in still_open else "{} (open)",
            run.label(rival),
        )
        for rival in named
    )
    return say("The study names as rival explanations {}.", listed(states))


def left_out(run: RecordedRun) -> Text:
    """Which universes never ran, because they would have broken a method rule."""
    nodes = [node for node in sorted(run.graph.instances(KR.Finding)) if run.graph.one(node, KR.universeCount)]
    return joined(fact for node in nodes for fact in quoted(run.graph, node, RDFS.label))


def broken_rules(run: RecordedRun, stages: list[Stage]) -> Text:
    """The method rules that these steps break, each with the analyst's waiver."""
    graph, names = run.graph, {stage.step: stage.name for stage in stages}
    said = []
    for node in sorted(graph.instances(KR.Finding)):
        name = names.get(graph.one(node, KR.about))
        # A finding with a count of universes is about some that never ran, and not about the step that it names.
        if name and not graph.one(node, KR.universeCount):
            said.append(say("Step {} breaks a method rule. {}", name, joined(quoted(graph, node, RDFS.label))))
            said += [say("The analyst waived it: “{}”", reason) for reason in quoted(graph, node, KR.waiver)]
    return joined({str(sentence): sentence for sentence in said}.values())
