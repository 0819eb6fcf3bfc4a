"""What could still account for a result: the threats that its own steps leave open, and the rules that they break."""

import pyoxigraph as ox

from kr.interpretation.text import Text, joined, listed, quoted, say
from kr.ontology.entailment import settle_threats
from kr.ontology.graph import Graph, native
from kr.ontology.hierarchy import ancestors
from kr.runs.recorded import RecordedRun, Stage
from kr.terms import IRI, KR, RDF, RDFS

# A finding of this form is about universes that never ran, and not about the step that it names.


def open_threats(run: RecordedRun, stages: list[Stage]) -> list[IRI]:
    """As kr:hasOpenThreat would be in a store that held these steps alone."""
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
    store.load("".join(f"{line} .\n" for line in view.lines()), ox.RdfFormat.N_TRIPLES)
    settle_threats(store)
    found = store.quads_for_pattern(None, ox.NamedNode(KR.hasOpenThreat), None)
    return sorted((native(quad.object) for quad in found), key=run.label)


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
    named = [each for each in run.description.all(hypothesis, KR.hasRival) if isinstance(each, IRI)]
    if not named:
        return Text()
    faced, still = run.description.all(run.study_iri, KR.facesThreat), open_threats(run, stage.chain)
    states = (
        say("{} (lessened, not ruled out)" if each in faced and each not in still else "{} (open)", run.label(each))
        for each in named
    )
    return say("The study names as rival explanations {}.", listed(states))


def left_out(run: RecordedRun) -> Text:
    nodes = [node for node in sorted(run.graph.instances(KR.Finding)) if run.graph.one(node, KR.universeCount)]
    return joined(fact for node in nodes for fact in quoted(run.graph, node, RDFS.label))


def broken_rules(run: RecordedRun, stages: list[Stage]) -> Text:
    graph, names = run.graph, {stage.step: stage.name for stage in stages}
    said = []
    for node in sorted(graph.instances(KR.Finding)):
        if (name := names.get(graph.one(node, KR.about))) and not graph.one(node, KR.universeCount):
            said.append(say("Step {} breaks a method rule. {}", name, joined(quoted(graph, node, RDFS.label))))
            said += [say("The analyst waived it: “{}”", reason) for reason in quoted(graph, node, KR.waiver)]
    return joined({str(each): each for each in said}.values())
