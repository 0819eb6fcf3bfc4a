"""Refuses SHACL that kr would not enforce, so that no constraint is ever ignored."""

from collections.abc import Iterator

from kr.errors import Refusal, listing, suggest
from kr.ontology.checking import check, pattern_of
from kr.ontology.datatypes import DATATYPES
from kr.ontology.graph import Graph
from kr.ontology.shapes import Field, Shape
from kr.terms import IRI, KR, OWL, RDF, SH, XSD

_BOUNDS = {"minInclusive", "minExclusive", "maxInclusive", "maxExclusive"}
_ORDERINGS = {"lessThan", "lessThanOrEquals"}
_OF_TEXT = {"minLength", "maxLength", "pattern", "flags"}
_OF_LISTS = {"minListLength", "maxListLength", "uniqueMembers"}
_FORMS = {"datatype", "in", "or", "node", "memberShape", "property"}
_OF_KEYS = {"path", "name", "minCount", "maxCount", "defaultValue", *_ORDERINGS}
_DESCRIPTIVE = {"description", "order", "group", "message"}
_OF_RULES = {"select", "severity", "targetClass"}
_OF_VALUES = _BOUNDS | _OF_TEXT | _OF_LISTS | _FORMS
_COUNTS = {"minCount", "maxCount", "minLength", "maxLength", "minListLength", "maxListLength"}

_IN_THE_FUNCTION = "Check it in the step's function, and raise kr.Refusal."
_REMEDIES = {
    "hasValue": "Use sh:in with that one value.",
    "class": "Use sh:datatype or sh:in: a parameter is a number, text or a choice.",
    "nodeKind": "Use sh:datatype or sh:in.",
    "and": "State the constraints side by side in one shape.",
    "xone": "Use sh:or, with alternatives that do not overlap.",
    "not": "Say what is allowed, with sh:in, bounds or sh:pattern.",
    "closed": "Leave it out: kr always refuses a key that the shape does not have.",
    "ignoredProperties": "Leave it out: kr always refuses a key that the shape does not have.",
    "deactivated": "Delete the shape instead.",
    "severity": "Leave it out: a value that does not fit is always refused.",
    **dict.fromkeys(("languageIn", "uniqueLang"), "Leave it out: a parameter's text has no language."),
    **dict.fromkeys(
        ("target", "targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf"),
        "Put the sh:property on the step's own class.",
    ),
    **dict.fromkeys(("equals", "disjoint", "sparql", "select", "rule", "expression"), _IN_THE_FUNCTION),
    **dict.fromkeys(
        ("qualifiedValueShape", "qualifiedMinCount", "qualifiedMaxCount", "qualifiedValueShapesDisjoint"),
        "Use sh:memberShape for what every item of a list must be.",
    ),
}


def vet_shapes(stated: Graph, whole: Graph) -> None:
    """Refuse the first fault in the shapes of `stated`. `whole` also holds the ontology on which they build."""
    shapes = [node for node in stated.facts if _terms(stated, node)]
    for faults in (_unknown_terms, _misplaced_terms, _unfit_keys):
        for node in shapes:
            for fault in faults(whole, node):
                raise Refusal(f"{_title(whole, node)}: {fault}")


def _terms(graph: Graph, node: IRI) -> set[str]:
    """The SHACL properties that are stated of `node`, without their namespace."""
    return {predicate.removeprefix(SH[""]) for predicate in graph.facts[node] if predicate.startswith(SH[""])}


def _title(graph: Graph, node: IRI) -> str:
    """The key to which a shape belongs, however deep within it the shape lies."""
    path = graph.one(node, SH.path)
    if isinstance(path, IRI) and not path.startswith("_:"):
        return f"The parameter {Field(graph, node).key}"
    holders = (subject for subject, _, value in graph if value == node and subject != node)
    return _title(graph, next(holders, IRI("a shape"))) if node.startswith("_:") else f"<{node}>"


def _unknown_terms(graph: Graph, node: IRI) -> Iterator[str]:
    known = _OF_VALUES | _OF_KEYS | _DESCRIPTIVE
    if KR.MethodRule in graph.all(node, RDF.type):
        known = _OF_RULES | _DESCRIPTIVE
    elif graph.subjects(KR.defaultWhen, node):
        known = {"hasValue", "defaultValue"}
    elif graph.one(node, SH["class"]) and _is_exemption(graph, node):
        known = {"class"}
    for term in sorted(_terms(graph, node)):
        values = graph.all(node, SH[term])
        if term not in known:
            yield f"kr does not implement sh:{term}. {_REMEDIES.get(term) or suggest(term, sorted(known))}"
        elif len(values) > 1 and term in (_OF_VALUES | _OF_KEYS) - _ORDERINGS - {"property"}:
            yield f"sh:{term} is stated {len(values)} times. State it once."
        elif term in _BOUNDS and (isinstance(values[0], bool) or not isinstance(values[0], int | float)):
            yield f"sh:{term} must be a number, without quotes."
        elif term in _COUNTS and (type(values[0]) is not int or values[0] < 0):
            yield f"sh:{term} must be a whole number, without quotes."
        elif term in ("in", "or") and (not graph.is_list(values[0]) or values[0] == RDF.nil):
            yield f"sh:{term} takes a list in parentheses."
        elif term == "path" and (not isinstance(values[0], IRI) or values[0].startswith("_:")):
            yield "kr implements only a plain property as sh:path, such as kr:highHz."
        elif term == "datatype" and values[0] not in DATATYPES:
            names = [datatype.removeprefix(XSD[""]) for datatype in DATATYPES]
            asked = str(values[0]).replace(XSD[""], "xsd:")
            yield f"kr does not implement the datatype {asked}. Use one of XSD's {listing(names)}."
        elif term in ("node", "memberShape") and values[0] not in graph.facts:
            yield f"sh:{term} names <{values[0]}>, which is not defined."
        elif term == "property" and not all(graph.one(key, SH.path) for key in values):
            yield "each sh:property needs a sh:path."


def _is_exemption(graph: Graph, node: IRI) -> bool:
    """Whether `node` is an alternative in a class's own sh:or, as `Shape.fields` describes."""
    classes = [kind for kind in graph.subjects(SH["or"]) if OWL.Class in graph.all(kind, RDF.type)]
    return any(option.node == node for kind in classes for option in Shape(graph, kind).options)


def _misplaced_terms(graph: Graph, node: IRI) -> Iterator[str]:
    shape, terms = Shape(graph, node), _terms(graph, node)
    forms = terms & _FORMS
    if graph.one(node, KR.implementedBy) and (stray := (terms & _OF_VALUES) - {"property"}):
        yield f"sh:{min(stray)} constrains a parameter, so it belongs inside a sh:property."
    if len(forms) > 1 and forms != {"datatype", "in"} and OWL.Class not in graph.all(node, RDF.type):
        first, second, *_ = sorted(forms)
        yield f"sh:{first} cannot stand beside sh:{second}. Move the one inside the other's shape."
    within = "Put it inside the shape of each item or alternative." if forms & {"or", "node", "memberShape"} else ""
    if (stray := terms & _BOUNDS) and (shape.datatype not in (int, float) or shape.choices):
        yield f"sh:{min(stray)} bounds a number. {within or 'Give a numeric sh:datatype beside it, and no sh:in.'}"
    if (stray := terms & _OF_TEXT) and (shape.datatype is not str or shape.choices):
        yield f"sh:{min(stray)} constrains text. {within or 'Give sh:datatype xsd:string beside it, and no sh:in.'}"
    if (stray := terms & _OF_LISTS) and not shape.member:
        yield f"sh:{min(stray)} constrains a list. Give sh:memberShape beside it."
    if (stray := terms & _OF_KEYS - {"defaultValue", "name"}) and "path" not in terms:
        yield f"sh:{min(stray)} needs a sh:path beside it."
    if graph.one(node, SH.minCount, 0) > 1 or graph.one(node, SH.maxCount, 1) > 1:
        yield "a parameter has one value. For several, use sh:memberShape with sh:minListLength and sh:maxListLength."
    if shape.datatype and any(not _is_of(choice, shape) for choice in shape.choices.values()):
        yield "the values of sh:in are not of its sh:datatype. Leave the datatype out."
    if "pattern" in terms:
        try:
            pattern_of(shape)
        except Refusal as refusal:
            yield refusal.cause


def _is_of(choice: object, shape: Shape) -> bool:
    plain = {str: XSD.string, bool: XSD.boolean, int: XSD.integer, float: XSD.double}
    return getattr(choice, "datatype", plain.get(type(choice))) == shape.graph.one(shape.node, SH.datatype)


def _unfit_keys(graph: Graph, node: IRI) -> Iterator[str]:
    if graph.one(node, SH.path) and (default := Field(graph, node).default) is not None:
        try:
            check(Field(graph, node), default, ())
        except Refusal as refusal:
            yield f"its default does not fit. {refusal.cause}"
    if graph.one(node, SH.property):
        fields = Shape(graph, node).fields
        numeric = {field.path for field in fields.values() if field.datatype in (int, float)}
        for key, field in fields.items():
            others = {*field.below, *field.not_above}
            if others and not {field.path, *others} <= numeric:
                yield f"{key} can only be compared with another parameter of the step, and both must be numbers."
