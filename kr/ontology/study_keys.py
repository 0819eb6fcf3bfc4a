"""Which keys of a study file reach a step."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kr.ontology.catalogue import Catalogue
from kr.terms import IRI, KR, SKOS


def study_keys(lineage: Sequence[IRI], catalogue: Catalogue) -> set[str]:
    """For a step of these classes: by their own statement, or through the facts that it is handed."""
    graph = catalogue.graph
    facts = [fact for family in lineage for fact in graph.all(family, KR.reads)]
    return keys_behind(facts, catalogue) | {key for family in lineage for key in graph.all(family, KR.readsStudyKey)}


def with_placing_keys(keys: Collection[str], declared: Mapping[str, Any], catalogue: Catalogue) -> set[str]:
    """Where kr chooses a region's channels, to read the regions is also to read what places the probe."""
    regions = declared.get("regions", {}).values() if "regions" in keys else ()
    is_chosen = any(not {"channels", "channels_from"} & set(region) for region in regions)
    return {*keys, *(keys_behind([KR.AnatomyFact], catalogue) if is_chosen else ())}


def keys_behind(facts: Sequence[IRI], catalogue: Catalogue) -> set[str]:
    graph = catalogue.graph
    stated = {key for fact in facts for key in graph.all(fact, KR.readsStudyKey)}
    # The engine hands over any fact that it does not work out itself as the study's key of that name.
    named = {graph.need(fact, SKOS.notation) for fact in facts if not graph.all(fact, KR.readsStudyKey)}
    return stated | named.intersection(catalogue.shape(KR.Study).fields)
