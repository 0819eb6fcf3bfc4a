"""Stores registrations, and marks a run as confirmatory or exploratory by them."""

import json
import re
from typing import Any

from kr import digest
from kr.hypotheses.frozen import Departure, Statement, entry_name, is_entry_of, statement
from kr.ontology.catalogue import Catalogue
from kr.ontology.graph import Graph
from kr.store.commit import Commit, Draft, parse
from kr.store.log import Store
from kr.syntax.analysis import Analysis
from kr.terms import IRI, KR, PROV

# A registration of format 1 does not list the study's keys that it covers. They were these.
_FORMAT_1_KEYS = (
    "hypotheses",
    "factors",
    "conditions",
    "regions",
    "contrasts",
    "corrections",
    "causal_graph",
    "exclude",
    "marks",  # there could be none, so any is a departure
)
_TRIED = re.compile(rb"<%s> \"(\w+) (\d+)\"" % KR.planVariants.encode())


def registrations(store: Store, study: IRI) -> dict[IRI, Graph]:
    """Oldest first."""
    stored = (graph for commit in store.commits() if commit.study == study for graph in commit.graphs)
    return {graph.iri: parse(store.quads(graph)) for graph in stored if graph.role == "registration"}


def variants_tried(store: Store, study: IRI, apart_from: str | None = None) -> int:
    """How many distinct pipelines have tested a hypothesis of this study so far."""
    runs = (
        commit
        for commit in store.commits()
        if commit.study == study and commit.status == KR.Complete and not commit.reproduces
    )
    universes = {
        name.decode(): int(count)
        for run in runs
        for graph in run.graphs
        if graph.iri == run.run
        for name, count in _TRIED.findall(store.quads(graph))
    }
    return sum(count for name, count in universes.items() if name != apart_from)


def _covered_keys(iri: IRI, registration: Graph) -> list[str]:
    return registration.all(iri, KR.frozenStudyKey) or list(_FORMAT_1_KEYS)


def _departures(current: Statement, iri: IRI, registration: Graph) -> list[Departure]:
    frozen = json.loads(registration.need(iri, KR.frozen))
    if not registration.all(iri, KR.frozenStudyKey):  # it has format 1
        frozen = {name: value for name, value in frozen.items() if value != current.former_defaults.get(name)}
    return current.departures(frozen, _covered_keys(iri, registration))


def register(
    store: Store, study: IRI, analysis: Analysis, declared: dict[str, Any], catalogue: Catalogue
) -> tuple[IRI, Graph]:
    """Registering the same again changes nothing, so the first date and hash stand."""
    current = statement(analysis, declared, catalogue)
    stated_keys = {entry.study_key for entry in current.entries.values() if entry.study_key}
    for iri, earlier in registrations(store, study).items():
        if stated_keys <= set(_covered_keys(iri, earlier)) and not _departures(current, iri, earlier):
            return iri, earlier
    iri, graph, time = study.child("registration", current.digest[:16]), Graph(), store.now()
    facts = {
        KR.study: study,
        KR.analysis: analysis.name,
        KR.digest: current.digest,
        PROV.generatedAtTime: time,
        KR.frozen: digest.canonical(current.values).decode(),
        KR.frozenStudyKey: current.study_keys,
        KR.variantsTried: variants_tried(store, study),
    }
    graph.describe(iri, KR.Registration, iri.leaf, facts)
    draft = Draft(Commit(time, study, iri, study_name=declared["study"], study_id=declared.get("id")))
    draft.add_graph(iri, "registration", "current", graph)
    store.write(draft)
    return iri, graph


def mark_standing(graph: Graph, run: IRI, current: Statement, universes: int, store: Store, study: IRI) -> None:
    """Mark a run that tests hypotheses, and each piece of its evidence, as confirmatory or exploratory."""
    evidence = graph.instances(KR.Evidence)
    if not evidence:
        return
    graph.add(run, KR.planVariants, f"{current.digest[:16]} {universes}")
    known = registrations(store, study)
    by_registration = {iri: _departures(current, iri, registration) for iri, registration in known.items()}
    nearest = min(by_registration, key=lambda iri: len(by_registration[iri]), default=None)
    departures = by_registration[nearest] if nearest else []
    changed = {departure.name for departure in departures}
    # A hypothesis that was added or changed spoils only itself.
    as_planned = nearest is not None and all(is_entry_of(name, "hypotheses") for name in changed)
    primary = set(graph.all(run.child("universe", 0), KR.hasExecution))
    for node in evidence:
        is_registered = as_planned and entry_name("hypotheses", graph.need(node, KR.hypothesis).leaf) not in changed
        is_primary = graph.need(node, PROV.wasGeneratedBy) in primary
        graph.add(node, KR.standing, KR.Confirmatory if is_registered and is_primary else KR.Exploratory)
    graph.add(run, KR.standing, KR.Confirmatory if nearest and not departures else KR.Exploratory)
    if nearest:
        facts = {
            KR.registration: nearest,
            KR.registeredAt: known[nearest].need(nearest, PROV.generatedAtTime),
            KR.departure: [departure.sentence for departure in departures],
            KR.variantsTried: variants_tried(store, study, current.digest[:16]),
            KR.variantsBeforeRegistration: known[nearest].need(nearest, KR.variantsTried),
        }
        graph.describe(run, None, None, facts)
