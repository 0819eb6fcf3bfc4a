"""A Comparison as RDF, and back."""

from kr.ontology.graph import Graph
from kr.terms import IRI, KR, RDF
from kr.values.comparison import Comparison, Held, Predictor


def write_comparison(graph: Graph, node: IRI, comparison: Comparison) -> IRI:
    """Describe the comparison as `node`, with its parts under that IRI. Returns `node`."""

    def as_list(owner: IRI, names: tuple[str, ...]) -> IRI | None:
        return graph.add_list(owner, list(names)) if names else None

    facts = {
        KR.outcomeColumn: comparison.outcome,
        KR.nullValue: float(comparison.null),
        KR.signColumn: comparison.signed_by,
        KR.looksToward: comparison.looks or None,
        KR.adjustedFor: as_list(node.child("adjusted"), comparison.adjusted_for),
    }
    graph.describe(node, KR.TestedComparison, None, facts)
    for position, predictor in enumerate(comparison.term):
        part = node.child("predictor", position)
        facts = {
            KR.position: position,
            KR.predictorColumn: predictor.column,
            KR.predictorLevels: as_list(part, predictor.levels),
            KR.predictorPower: predictor.power if predictor.power != 1 else None,
        }
        graph.add(node, KR.hasPredictor, graph.describe(part, KR.TermPredictor, None, facts))
    for position, held in enumerate(comparison.held):
        part = node.child("held", position)
        facts = {
            KR.position: position,
            KR.predictorColumn: held.column,
            KR.heldAt: held.at,
            KR.heldAtMean: held.is_mean or None,
        }
        graph.add(node, KR.hasHeldPredictor, graph.describe(part, KR.HeldPredictor, None, facts))
    return node


def read_comparison(graph: Graph, node: IRI) -> Comparison:
    """The comparison that `write_comparison` described as `node`."""

    def parts(link: IRI) -> list[IRI]:
        return sorted(graph.all(node, link), key=lambda part: graph.need(part, KR.position))

    def names(owner: IRI, link: IRI) -> tuple[str, ...]:
        return tuple(graph.members(graph.one(owner, link, RDF.nil)))

    term = (
        Predictor(
            graph.need(part, KR.predictorColumn), names(part, KR.predictorLevels), graph.one(part, KR.predictorPower, 1)
        )
        for part in parts(KR.hasPredictor)
    )
    held = (
        Held(graph.need(part, KR.predictorColumn), graph.one(part, KR.heldAt), graph.one(part, KR.heldAtMean, False))
        for part in parts(KR.hasHeldPredictor)
    )
    return Comparison(
        outcome=graph.need(node, KR.outcomeColumn),
        term=tuple(term),
        null=graph.need(node, KR.nullValue),
        signed_by=graph.one(node, KR.signColumn),
        looks=graph.one(node, KR.looksToward, 0),
        held=tuple(held),
        adjusted_for=names(node, KR.adjustedFor),
    )
