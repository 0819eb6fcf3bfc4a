"""The ontology's decision table for choosing a test, as the plain data that a step can be handed."""

from functools import lru_cache
from typing import Any

from kr.ontology.catalogue import Catalogue
from kr.ontology.checking import with_defaults
from kr.terms import KR, SH, SKOS


@lru_cache(maxsize=1)
def decision_table(catalogue: Catalogue) -> list[dict[str, Any]]:
    """Each choice in order, with its conditions, its reason, and the function to call with its default arguments."""
    graph, table = catalogue.graph, []
    for node in sorted(graph.instances(KR.TestChoice), key=lambda choice: graph.need(choice, SH.order)):
        step = catalogue.types[graph.need(node, KR.choosesTest)]
        fixed = {
            graph.need(setting, KR.key): graph.need(setting, SH.hasValue)
            for setting in graph.all(node, KR.setsParameter)
        }
        arguments = with_defaults(step, fixed, ()) | dict.fromkeys(step.facts)
        del arguments["where"]
        conditions = [
            {
                "key": graph.need(condition, KR.key),
                "values": graph.all(condition, SH.hasValue),
                "least": graph.one(condition, SH.minInclusive),
            }
            for condition in graph.all(node, KR.appliesWhen)
        ]
        table.append(
            {
                "use": step.name,
                "function": graph.need(step.node, KR.implementedBy),
                "arguments": arguments,
                "when": conditions,
                "reason": graph.need(node, SKOS.definition),
            }
        )
    return table
