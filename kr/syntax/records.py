"""Plain data to RDF and back, as a shape directs."""

from typing import Any

from kr.errors import Place, Refusal, unknown
from kr.ontology.graph import Graph
from kr.ontology.shapes import Shape
from kr.terms import IRI, KR, OWL, RDF, RDFS

_MAX_DEPTH = 32


def fitting(shape: Shape, form: type) -> Shape:
    """Of the alternatives that `shape` allows, the one for values of this `form`: list, dict, or str for any scalar."""
    if shape.record:
        return fitting(shape.record, form)
    for option in (fitting(option, form) for option in shape.options):
        if (list if option.member else dict if option.entry or option.fields else str) is form:
            return option
    return shape


def thing(owner: IRI, kind: IRI, name: str) -> IRI:
    """The IRI of a named part of `owner`, such as the kr:Factor "group" of a study."""
    return owner.child(kind.rpartition("#")[2].lower(), name)


def write_fields(graph: Graph, node: IRI, shape: Shape, values: dict[str, Any]) -> None:
    """State checked `values` of `node`."""
    for key, value in values.items():
        field = shape.fields[key]
        if field.keyed and field.record:
            for position, (name, entry) in enumerate(value.items()):
                named = thing(node, field.record.node, name)
                graph.add(node, field.path, graph.describe(named, None, name, {KR.position: position}))
                _write(graph, named, field, entry)
        elif value is not None:
            graph.add(node, field.path, _write(graph, node.child(f"_{key}"), field, value))


def write_entries(graph: Graph, node: IRI, entries: dict[str, Any], predicate: IRI = KR.entry) -> None:
    for position, (key, value) in enumerate(entries.items()):
        facts = {KR.key: key, KR.position: position, RDF.value: value}
        graph.add(node, predicate, graph.describe(node.child("_entry", key), None, None, facts))


def read_entries(graph: Graph, node: IRI, predicate: IRI = KR.entry) -> dict[str, Any]:
    pairs = in_order(graph, graph.all(node, predicate))
    return {str(graph.need(pair, KR.key)): graph.need(pair, RDF.value) for pair in pairs}


def in_order(graph: Graph, nodes: list[IRI]) -> list[IRI]:
    def place(node: IRI) -> tuple[float, str]:
        position = graph.one(node, KR.position)
        return position if isinstance(position, int) else float("inf"), graph.one(node, RDFS.label, node)

    return sorted(nodes, key=place)


def _write(graph: Graph, node: IRI, shape: Shape, value: Any) -> Any:
    if not isinstance(value, dict | list):
        return shape.literal(value)
    shape = fitting(shape, type(value))
    if isinstance(value, list):
        assert shape.member
        members = [_write(graph, node.child(index), shape.member, member) for index, member in enumerate(value)]
        return graph.add_list(node, members)
    if OWL.Class in shape.graph.all(shape.node, RDF.type):
        graph.add(node, RDF.type, shape.node)
    if entry := shape.entry:
        write_entries(graph, node, {key: _write(graph, node.child(key), entry, item) for key, item in value.items()})
    else:
        write_fields(graph, node, shape, value)
    return node


def read_fields(graph: Graph, node: IRI, shape: Shape, at: Place, strict: bool = False) -> dict[str, Any]:
    """What the graph says of `node` under the shape's keys, not yet checked.

    `strict` is for files that people write: it refuses a `kr:` property that the shape does not have.
    """
    if strict:
        properties = {field.path for field in shape.fields.values()} | {KR.position}
        for predicate in graph.facts.get(node, {}):
            if predicate.startswith(KR[""]) and predicate not in properties:
                raise unknown("property", _short(predicate), map(_short, properties), at)
    values: dict[str, Any] = {}
    for key, field in shape.fields.items():
        stated = graph.all(node, field.path)
        if stated and field.keyed:
            values[key] = {}
            for named in in_order(graph, stated):
                name = name_of(graph, named)
                values[key][name] = _read(graph, named, field, (*at, key, name), strict)
        elif len(stated) > 1:
            raise Refusal(f"It has {len(stated)} values. Give one, or a list in parentheses.", at=(*at, key))
        elif stated:
            values[key] = _read(graph, stated[0], field, (*at, key), strict)
    return values


def name_of(graph: Graph, part: IRI) -> str:
    return graph.one(part, RDFS.label) or _short(part)


def _short(term: IRI) -> str:
    return term.rpartition("#")[2].rpartition("/")[2]


def _read(graph: Graph, value: Any, shape: Shape, at: Place, strict: bool) -> Any:
    if len(at) > _MAX_DEPTH:
        raise Refusal(f"It is nested deeper than the limit of {_MAX_DEPTH} levels.", at=at[:4])
    if graph.is_list(value):
        member = fitting(shape, list).member or shape
        return [_read(graph, item, member, (*at, index), strict) for index, item in enumerate(graph.members(value))]
    record = fitting(shape, dict)
    if isinstance(value, IRI) and record.entry:
        entries = read_entries(graph, value).items()
        return {key: _read(graph, entry, record.entry, (*at, key), strict) for key, entry in entries}
    if isinstance(value, IRI) and record.fields:
        return read_fields(graph, value, record, at, strict)
    words = {term: word for word, term in fitting(shape, str).choices.items()}
    return words.get(value, value)
