"""A control for each open threat, the most relevant first."""

from collections import defaultdict
from collections.abc import Iterator

from kr.advice.suggestion import Suggestion
from kr.errors import listing
from kr.ontology.graph import Graph, native
from kr.planning.study import Study
from kr.query.index import open_view
from kr.store.log import Store
from kr.terms import IRI, KR, PREFIXES, RDFS, SKOS
from kr.values.design import Design, Factor

_OPEN = """SELECT ?threat ?part ?value { VALUES ?study { <%s> } ?study kr:hasOpenThreat ?threat .
  { ?threat rdfs:label ?value BIND("label" AS ?part) }
  UNION { ?threat skos:definition ?value BIND("definition" AS ?part) }
  UNION { ?threat kr:threatens ?value BIND("quality" AS ?part) }
  UNION { ?threat kr:threatens/kr:risks ?value BIND("risk" AS ?part) }
  UNION { ?hypothesis kr:hasRival ?threat ; kr:study ?study ; rdfs:label ?value BIND("rival" AS ?part) }
  UNION { ?threat kr:mitigatedBy ?value BIND("control" AS ?part) }
} ORDER BY ?threat ?value"""


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text)).casefold()


def has_fixed_order(name: str, factor: Factor, ontology: Graph) -> bool:
    """Whether nobody can choose the order of a within factor's levels, as of pre and post."""
    occasions = {_letters(word) for word in ontology.all(KR.Occasion, SKOS.altLabel)}
    are_occasions = bool(factor.levels) and all(_letters(level) in occasions for level in factor.levels)
    return factor.role == "observed" or are_occasions or _letters(name) in occasions


def _control_advice(ways: list[IRI], design: Design, ontology: Graph) -> str:
    """A mitigation of order is offered only for the factors that it suits."""
    within = {
        name: has_fixed_order(name, factor, ontology)
        for name, factor in design.factors.items()
        if factor.varies == "within" and factor.role not in ("nuisance", "controlled")
    }
    offers = []
    for way in ways:
        words = ontology.one(way, RDFS.label, way)
        if (suits_fixed := ontology.one(way, KR.suitsFixedOrder)) is not None:
            suited = [name for name, is_fixed in within.items() if is_fixed == suits_fixed]
            if not suited and (within or suits_fixed):
                continue
            words += f" for {listing(suited)}" if suited else ""
        definition = ontology.one(way, SKOS.definition)
        offers.append(f"{words} ({definition.removesuffix('.')})" if definition else words)
    return f"Control it by: {'; or '.join(sorted(offers))}." if offers else "No control is known."


def controls(store: Store, study: Study, has_finding: bool, has_inconclusive: bool) -> Iterator[Suggestion]:
    """The controls, ranked by whether a threat could account for a significant or an inconclusive result."""
    threats: dict[IRI, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    query = _OPEN % study.iri
    for threat, part, value in open_view(store, "current", query).query(query, prefixes=PREFIXES):  # type: ignore[union-attr]
        threats[native(threat)][native(part)].append(native(value))

    def bearings(about: dict[str, list[str]]) -> dict[str, bool]:
        """Each way in which a threat may bear on the run, the weightiest first, and whether it does."""
        return {
            f"The study names it as a rival to {', '.join(about['rival'])}.": bool(about["rival"]),
            "It could have produced a significant result.": has_finding and KR.FalsePositive in about["risk"],
            "It could hide the effect of an inconclusive hypothesis.": has_inconclusive
            and KR.FalseNegative in about["risk"],
            "It could be the real cause of a difference.": has_finding and KR.CausalAttribution in about["quality"],
        }

    for threat, about in sorted(
        threats.items(), key=lambda entry: [not holds for holds in bearings(entry[1]).values()]
    ):
        advice = _control_advice([IRI(way) for way in about["control"]], study.design, study.catalogue.graph)
        reasons = [*about["definition"][:1], *(text for text, holds in bearings(about).items() if holds)]
        yield Suggestion("control", (*about["label"], threat)[0], advice, " ".join(reasons) or "It is open.", threat)
