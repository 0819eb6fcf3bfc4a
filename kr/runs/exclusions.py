"""What a run left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kr.ontology.catalogue import Catalogue
from kr.store.record import Record
from kr.store.rows import cell_of
from kr.terms import IRI, KR
from kr.values.design import natural


@dataclass(frozen=True, eq=False)
class Exclusion:
    """One thing that a step left out.

    `what` is its sort, such as channel, trial, recording or participant, and `keys` say which one it is.
    `observed` is the value that failed the rule's `threshold`.
    """

    iri: IRI
    execution: IRI
    stage: IRI
    step: str
    what: str
    keys: dict[str, Any]
    rule: str
    reason: str
    observed: float | None
    threshold: float | None


def read_exclusions(record: Record, catalogue: Catalogue) -> list[Exclusion]:
    """Those of every universe."""
    graph = record.graph
    key_properties = {name: column.property for name, column in catalogue.columns.items()}
    exclusions = []
    for node in graph.instances(KR.Exclusion):
        execution = graph.need(node, KR.execution)
        stage = graph.need(execution, KR.stage)
        stated = graph.facts[node]
        keys = {name: cell_of(stated[term][0], catalogue) for name, term in key_properties.items() if stated.get(term)}
        exclusions.append(
            Exclusion(
                iri=node,
                execution=execution,
                stage=stage,
                step=record.step_name(stage),
                what=graph.one(node, KR.excluded),
                keys=keys,
                rule=graph.one(node, KR.rule),
                reason=graph.one(node, KR.reason),
                observed=graph.one(node, KR.observed),
                threshold=graph.one(node, KR.threshold),
            )
        )
    return exclusions


def count_exclusions(exclusions: Iterable[Exclusion]) -> dict[str, int]:
    """How many of each sort. A participant counts once, however many recordings or tests they are left out of."""
    distinct = []
    for exclusion in exclusions:
        person = exclusion.keys.get("participant") if exclusion.what == "participant" else None
        distinct.append((exclusion.what, person or exclusion.iri))
    return dict(Counter(what for what, _ in dict.fromkeys(distinct)))


def worded(exclusions: Iterable[Exclusion]) -> list[str]:
    """A line for each recording or person and reason, such as `channel S1_D1, S2_D1 of p1/a: Loose. (rule mark)`."""
    grouped: dict[tuple[str, str, str, str], list[str]] = {}
    for exclusion in exclusions:
        keys = exclusion.keys
        owner = keys.get("participant") if exclusion.what == "participant" else keys.get("recording")
        owner = str(owner or keys.get("participant", ""))
        grouped.setdefault((exclusion.what, owner, exclusion.reason, exclusion.rule), []).append(_part(exclusion))
    lines = []
    for (what, owner, reason, rule), parts in sorted(grouped.items(), key=lambda pair: natural(pair[0][:2])):
        named = ", ".join(sorted(set(filter(None, parts)), key=natural))
        which = " of ".join(filter(None, (named, owner)))
        lines.append(f"{what} {which}".strip() + f": {reason or 'No reason was given.'} (rule {rule})")
    return lines


def _part(exclusion: Exclusion) -> str:
    """Which part of its recording or person it is, if it is not the whole."""
    keys = exclusion.keys
    if "from_s" in keys and "to_s" in keys:
        return f"{keys['from_s']:g}–{keys['to_s']:g} s" + (f" in {keys['channel']}" if "channel" in keys else "")
    return (
        "" if exclusion.what in ("participant", "recording") else str(keys.get(exclusion.what, keys.get("channel", "")))
    )
