"""Freezes hypotheses and a plan, and says how a later run departs from them."""

import json
import re
from dataclasses import dataclass
from typing import Any

from kr import digest
from kr.ontology.graph import Graph
from kr.store.commit import Commit, Draft, parse
from kr.store.log import Store
from kr.syntax.analysis import Analysis
from kr.terms import IRI, KR, PROV, study_iri

# What gives a hypothesis its meaning. The data themselves are not frozen: they may not exist yet.
_DEFINING = ("hypotheses", "factors", "conditions", "regions", "contrasts", "corrections", "causal_graph")
_TRIED = re.compile(rb"<%s> \"(\w+) (\d+)\"" % KR.planVariants.encode())


@dataclass
class Statement:
    """A plan and its study's definitions as one flat map. `defaults` are the keys whose values nobody chose."""

    values: dict[str, Any]
    defaults: set[str]

    @property
    def digest(self) -> str:
        return digest.of_data(sorted(self.values.items()))

    def departures(self, frozen: dict[str, Any]) -> dict[str, str]:
        """By key. A parameter that kr has gained since, left at its default, is no departure."""
        found = {}
        for key in frozen | {key: None for key in self.values if key not in self.defaults}:
            if (then := frozen.get(key)) != (now := self.values.get(key)):
                was, became = (
                    "absent" if each is None else json.dumps(each, ensure_ascii=False) for each in (then, now)
                )
                found[key] = (
                    "The exclusions have changed." if key == "exclude" else f"{key} was {was}, and is {became}."
                )
        return found


def statement(analysis: Analysis, declared: dict[str, Any]) -> Statement:
    """What selects participants is kept only as a hash, since they may ask to be forgotten."""
    values: dict[str, Any] = {key: analysis.settings[key] for key in ("seed", "sample", "waive")}
    values["order of steps"] = list(dict.fromkeys(step.name for step in analysis.steps))
    defaults = set()
    for step in analysis.steps:
        stem = f"steps.{step.name}" + (f" (alternative {step.variant})" if step.variant else "")
        own = {"use": step.type.name, "from": step.source, "tests": sorted(step.tests), "waive": step.waive}
        values |= {f"{stem}.{key}": value for key, value in (own | step.parameters).items()}
        if (where := step.parameters.get("where")) and {"participant", "recording"} & set(where):
            values[f"{stem}.where"] = digest.of_data(where)
        defaults |= {f"{stem}.{key}" for key in step.parameters if key not in step.chosen}
    for key in _DEFINING:
        given = declared.get(key, {})
        values |= {f"{key}.{name}": each for name, each in given.items()} if isinstance(given, dict) else {key: given}
    values["exclude"] = (
        digest.of_data([rule["where"] for rule in declared["exclude"]]) if declared.get("exclude") else None
    )
    return Statement({key: value for key, value in values.items() if value not in (None, [], {})}, defaults)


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
    found = {
        name.decode(): int(count)
        for run in runs
        for g in run.graphs
        if g.iri == run.run
        for name, count in _TRIED.findall(store.quads(g))
    }
    return sum(count for name, count in found.items() if name != apart_from)


def register(store: Store, analysis: Analysis, declared: dict[str, Any]) -> tuple[IRI, Graph]:
    """Registering the same again changes nothing, so the first date stands."""
    study, frozen = study_iri(declared["study"]), statement(analysis, declared)
    iri = study.child("registration", frozen.digest[:16])
    if earlier := registrations(store, study).get(iri):
        return iri, earlier
    graph, time = Graph(), store.now()
    facts = {KR.study: study, KR.analysis: analysis.name, KR.digest: frozen.digest, PROV.generatedAtTime: time}
    facts |= {KR.frozen: digest.canonical(frozen.values).decode(), KR.variantsTried: variants_tried(store, study)}
    graph.describe(iri, KR.Registration, iri.leaf, facts)
    draft = Draft(Commit(time, study, iri))
    draft.add_graph(iri, "registration", "current", graph)
    store.write(draft)
    return iri, graph


def mark_standing(graph: Graph, run: IRI, current: Statement, universes: int, store: Store, study: IRI) -> None:
    """Mark a run that tests hypotheses, and each piece of its evidence, as confirmatory or exploratory."""
    if not (evidence := graph.instances(KR.Evidence)):
        return
    graph.add(run, KR.planVariants, f"{current.digest[:16]} {universes}")
    known = registrations(store, study)
    compared = {iri: current.departures(json.loads(each.need(iri, KR.frozen))) for iri, each in known.items()}
    nearest = min(compared, key=lambda iri: len(compared[iri]), default=None)
    departures = compared[nearest] if nearest else {}
    as_planned = nearest is not None and all(key.startswith("hypotheses.") for key in departures)
    for node in evidence:
        registered = as_planned and f"hypotheses.{graph.one(node, KR.hypothesis).leaf}" not in departures
        graph.add(
            node, KR.standing, KR.Confirmatory if registered and not node.startswith(f"{run}/alt/") else KR.Exploratory
        )
    graph.add(run, KR.standing, KR.Confirmatory if nearest and not departures else KR.Exploratory)
    if nearest:
        facts = {KR.registration: nearest, KR.registeredAt: known[nearest].need(nearest, PROV.generatedAtTime)}
        facts |= {
            KR.departure: list(departures.values()),
            KR.variantsTried: variants_tried(store, study, current.digest[:16]),
        }
        graph.describe(
            run, None, None, facts | {KR.variantsBeforeRegistration: known[nearest].need(nearest, KR.variantsTried)}
        )
