"""A control for each open threat, the most relevant first."""

from collections import defaultdict
from collections.abc import Iterator

from kr.advice.suggestion import Suggestion
from kr.ontology.graph import native
from kr.query.index import open_view
from kr.store.log import Store
from kr.terms import IRI, KR, PREFIXES

_OPEN = """SELECT ?threat ?part ?value { VALUES ?study { <%s> } ?study kr:hasOpenThreat ?threat .
  { ?threat rdfs:label ?value BIND("label" AS ?part) }
  UNION { ?threat skos:definition ?value BIND("definition" AS ?part) }
  UNION { ?threat kr:threatens ?value BIND("quality" AS ?part) }
  UNION { ?threat kr:threatens/kr:risks ?value BIND("risk" AS ?part) }
  UNION { ?hypothesis kr:hasRival ?threat ; kr:study ?study ; rdfs:label ?value BIND("rival" AS ?part) }
  UNION { ?threat kr:mitigatedBy ?how . ?how rdfs:label ?name . OPTIONAL { ?how skos:definition ?text }
          BIND(COALESCE(CONCAT(?name, " (", REPLACE(?text, "[.]$", ""), ")"), ?name) AS ?value) BIND("control" AS ?part) }
} ORDER BY ?threat ?value"""


def controls(store: Store, study: IRI, has_finding: bool, has_inconclusive: bool) -> Iterator[Suggestion]:
    """The controls, ranked by whether a threat could account for a significant or an inconclusive result."""
    threats: dict[IRI, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for threat, part, value in open_view(store, "current").query(_OPEN % study, prefixes=PREFIXES):  # type: ignore[union-attr]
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
        advice = f"Control it by: {'; or '.join(about['control'])}." if about["control"] else "No control is known."
        reasons = [*about["definition"][:1], *(text for text, holds in bearings(about).items() if holds)]
        yield Suggestion("control", (*about["label"], threat)[0], advice, " ".join(reasons) or "It is open.", threat)
