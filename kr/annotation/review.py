"""Reviews a description: what it amounts to, what a paper's reader would still need, and what HermiT makes of it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyoxigraph as ox

from kr.engine.run import Described
from kr.errors import listing
from kr.ontology.entailment import entailed_ontology, settle_threats, with_superclasses
from kr.ontology.files import ONTOLOGIES, parse, quads
from kr.ontology.graph import Graph, native
from kr.ontology.hermit import closure, excerpt, is_consistent, reason
from kr.syntax.analysis import Analysis, write_plan
from kr.terms import IRI, KR, OWL, RDF, RDFS, SKOS, run_iri

_FIRST_SUSPECT = "Look first at the lab's own terms."
BRIDGE = ONTOLOGIES / "mappings" / "bridge.ttl"


@dataclass(frozen=True)
class Remark:
    """`level` is error, warning, missing or threat. Only an error fails a check."""

    level: str
    where: str
    message: str
    fix: str = ""


def _text(graph: Graph) -> bytes:
    return graph.ntriples().encode()


def inferred_classes(described: Described) -> list[IRI]:
    terms = described.study.catalogue.graph
    return [kind for kind in described.graph.all(described.study.iri, RDF.type) if terms.one(kind, OWL.equivalentClass)]


def gaps(described: Described) -> Iterator[Remark]:
    """A remark for each thing that a paper's reader would need, and that the study does not state."""
    graph, study, declared = described.graph, described.study, described.study.declared

    def lacks(predicate: IRI) -> bool:
        return bool(study.recordings) and not graph.one(study.iri, predicate)

    columns = {column.casefold() for file in study.covariates for column in file.columns}
    columns |= {"sex"} if graph.subjects(KR.hasSex) else set()
    traits = {
        "age": KR.AgeRecorded in graph.all(study.iri, KR.usesMitigation) or bool(graph.subjects(KR.age)),
        "sex": bool(columns & {"sex", "gender"}),
    }
    for trait in (
        trait for trait, is_known in traits.items() if not is_known and graph.one(study.iri, KR.hasParticipant)
    ):
        yield Remark("missing", "participants", f"No one's {trait} is known.", f"Add a column {trait} to their table.")
    # Whether it is missing, its key, what a reader lacks, and a line that would supply it.
    wanted = [
        ("goal" not in declared, "goal", "The goal is not stated.", "goal: What you meant to find out."),
        (
            not study.hypotheses,
            "hypotheses",
            "Without any, every result is exploratory.",
            "hypotheses: {NAME: {expect: positive}}",
        ),
        (
            not study.design.factors,
            "factors",
            "Without any, no design is inferred.",
            "factors: {NAME: {varies: within}}",
        ),
        (lacks(KR.hasDesign), "design", "The timing of the trials is not stated.", "design: block"),
        (lacks(KR.usesDevice), "device", "The device is not named.", "device: MAKE AND MODEL"),
        (lacks(KR.hasModality), "modality", "The optical modality is not known.", "modality: continuous wave"),
        (lacks(KR.usesParadigm), "task", "The kind of task is not named.", "task: finger tapping"),
        ("blinded" not in declared, "blinded", "It does not say whether anyone was blinded.", "blinded: no"),
    ]
    for name, factor in declared.get("factors", {}).items():
        at, set_by_hand = f"factors.{name}", factor.get("role") == "manipulated"
        wanted += [
            ("varies" not in factor, at, "It may vary within or between participants.", "varies: within"),
            ("role" not in factor, at, "It may have been set or only observed.", "role: manipulated"),
            (set_by_hand and "randomised" not in factor, at, "It may or may not be randomised.", "randomised: yes"),
        ]
    for name, region in declared.get("regions", {}).items():
        wanted.append(("anatomy" not in region, f"regions.{name}", "It names no brain area.", "anatomy: left M1"))
    for name, variable in declared.get("variables", {}).items():
        is_unscaled = not {"scale", "about", "codes"} & set(variable)
        wanted.append((is_unscaled, f"variables.{name}", "Its scale is not stated.", "scale: interval"))
    for name, claim in declared.get("hypotheses", {}).items():
        wanted.append(("claim" not in claim, f"hypotheses.{name}", "It is not put in words.", "claim: A sentence."))
    for missing, key, message, line in wanted:
        if missing:
            yield Remark("missing", key, message, f"Add, say, `{line}`.")


def unplaced_probes(described: Described) -> Iterator[Remark]:
    """A remark for each reason why a probe has no place on the head. The reason says what would place it."""
    graph, recordings = described.graph, described.study.recordings
    reasons = Counter(graph.one(recording.iri, KR.unplacedBecause) for recording in recordings)
    for cause, count in reasons.items():
        if cause:
            whose = "The probe" if count == len(recordings) else f"The probe of {count} of {len(recordings)} recordings"
            yield Remark("missing", "optodes", f"{whose} is not placed on the head, so it names no brain area.", cause)


def open_threats(described: Described, analysis: Analysis | None) -> Iterator[Remark]:
    """The threats to validity that would stay open after a run of `analysis`.

    Without an analysis, those that a step could mitigate are left out.
    """
    study, planned = described.study, Graph()
    if analysis:
        run = planned.describe(run_iri("planned"), KR.Run, None, {KR.study: study.iri})
        write_plan(
            planned,
            run,
            replace(analysis, steps=[step for step in analysis.steps if not step.variant]),
            study.catalogue,
        )
    view = ox.Store()
    facts = with_superclasses(_text(described.graph) + _text(planned))
    view.load(entailed_ontology() + facts, ox.RdfFormat.N_TRIPLES, lenient=True)
    settle_threats(view)
    left = {native(quad.object) for quad in view.quads_for_pattern(None, ox.NamedNode(KR.hasOpenThreat), None)}

    def about(term: IRI, predicate: IRI) -> list[str]:
        return [*study.catalogue.graph.all(term, predicate), *described.graph.all(term, predicate)]

    def label(term: IRI) -> str:
        return next(iter(about(term, RDFS.label)), term)

    for threat in (faced for faced in described.graph.all(study.iri, KR.facesThreat) if faced in left):
        ways = [IRI(way) for way in about(threat, KR.mitigatedBy)]
        by_step = [way for way in ways if about(way, KR.doneBy)]
        stated = [way for way in ways if way not in by_step]
        fixes = [f"If it was done, list under `mitigations`: {' or '.join(map(label, stated))}."] if stated else []
        fixes += [f"An analysis can mitigate it: {listing(map(label, by_step))}."] if by_step else []
        if analysis or not by_step:
            definition = next(iter(about(threat, SKOS.definition)), "")
            yield Remark("threat", label(threat), definition, " ".join(fixes) or "Answer it under `addressed`.")


def general_threats(described: Described) -> set[str]:
    """The labels of kr's own threats that every optical study faces, whatever its design."""
    catalogue = described.study.catalogue
    faced = described.graph.all(described.study.iri, KR.facesThreat)
    return {
        catalogue.label(threat)
        for threat in faced
        if {KR.Study, KR.OpticalStudy} & set(catalogue.graph.all(threat, KR.appliesTo))
    }


def consult_hermit(described: Described) -> Iterator[Remark]:
    """Errors that the HermiT reasoner finds. It is given the description without kr's inferences, and must infer the same."""
    study, terms, graph = described.study.iri, described.study.catalogue.graph, described.graph
    defined, individuals = set(terms.subjects(OWL.equivalentClass)), [study, *graph.all(study, KR.hasFactor)]
    ontologies = ox.serialize((q.triple for q in (*quads(), *parse(BRIDGE))), format=ox.RdfFormat.N_TRIPLES) or b""
    ontologies += _text(closure(graph, individuals, [KR.hasFactor, KR.role]))
    if not is_consistent(ontologies + _text(graph)):
        yield Remark("error", "hermit", "The description contradicts the ontology.", _FIRST_SUSPECT)
        return
    stated = excerpt(graph, terms, individuals)
    stated.facts |= {s: facts for s, facts in graph.facts.items() if not s.startswith(study) or "/term/" in s}
    reasoned = reason(ontologies + _text(stated), individuals)
    for kind in reasoned.unsatisfiable:
        yield Remark("error", "hermit", f"Nothing can be a <{kind}>.", "Correct that class's definition.")
    for individual, kinds in reasoned.classes.items():
        if differing := (kinds ^ set(described.graph.all(individual, RDF.type))) & defined:
            names = listing(sorted(map(described.study.catalogue.label, differing)))
            yield Remark(
                "error",
                "hermit",
                f"HermiT and kr differ on whether {individual.leaf} is: {names}.",
                _FIRST_SUSPECT,
            )
