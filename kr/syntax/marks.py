"""A recording's marks as RDF. They stand under the recording, and so go with a participant who is forgotten."""

from typing import TYPE_CHECKING

from kr.ontology.graph import Graph
from kr.syntax.records import in_order
from kr.terms import IRI, KR

if TYPE_CHECKING:
    from kr.values.marks import Mark

_TERMS = {
    "action": KR.markAction,
    "channel": KR.markedChannel,
    "onset_s": KR.markedOnsetS,
    "duration_s": KR.markedDurationS,
    "marker": KR.markedMarker,
    "new_onset_s": KR.newOnsetS,
    "new_marker": KR.newMarker,
    "reason": KR.reason,
}


def mark_iris(recording: IRI, marks: tuple["Mark", ...]) -> list[IRI]:
    return [recording.child("mark", position) for position in range(len(marks))]


def write_marks(graph: Graph, recording: IRI, marks: tuple["Mark", ...]) -> None:
    for position, (node, mark) in enumerate(zip(mark_iris(recording, marks), marks, strict=True)):
        facts = {term: getattr(mark, name) for name, term in _TERMS.items()}
        graph.describe(node, KR.Mark, mark.deed, facts | {KR.recording: recording, KR.position: position})
        graph.add(recording, KR.hasMark, node)


def marks_of(graph: Graph, recording: IRI) -> tuple["Mark", ...]:
    from kr.values.marks import Mark  # loads NumPy, which the light commands do without

    nodes = in_order(graph, graph.all(recording, KR.hasMark))
    return tuple(Mark(**{name: graph.one(node, term) for name, term in _TERMS.items()}) for node in nodes)
