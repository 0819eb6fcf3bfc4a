"""A Python annotation and default, as the statements of a SHACL shape in Turtle."""

import json
from math import isfinite
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from kr.authoring.markers import Column, Range, Unit
from kr.errors import Refusal

_DATATYPES = {str: "xsd:string", bool: "xsd:boolean", int: "xsd:integer", float: "xsd:double"}
_BOUNDS = {
    "above": "sh:minExclusive",
    "at_least": "sh:minInclusive",
    "below": "sh:maxExclusive",
    "at_most": "sh:maxInclusive",
}
_READABLE = "Use int, float, str, bool, Literal[...], list[...] of one of them, or a union with `|`."


def literal(value: Any) -> str:
    """Text, a number, a truth value or a list of them, in Turtle."""
    if isinstance(value, list | tuple):
        return f"( {' '.join(map(literal, value))} )"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)  # JSON's escapes are a subset of Turtle's
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real) and isfinite(value):
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"  # without an exponent it would be an xsd:decimal
    raise Refusal(f"{value!r} cannot be written in an analysis file. Use text, a finite number, True, False or None.")


def allows_none(annotation: Any) -> bool:
    if get_origin(annotation) is Annotated:
        return allows_none(get_args(annotation)[0])
    is_choice = get_origin(annotation) in (Union, UnionType, Literal)
    return annotation in (None, NoneType) or (is_choice and any(map(allows_none, get_args(annotation))))


def markers_in(annotation: Any) -> list[Any]:
    """All that Annotated adds to the annotation, at any depth."""
    parts = get_args(annotation)
    if get_origin(annotation) is Annotated:
        return [*parts[1:], *markers_in(parts[0])]
    return [marker for part in parts for marker in markers_in(part)]


def statements(annotation: Any) -> list[str]:
    """What a parameter's property shape says of its values, and of their unit."""
    stated = _constraints(annotation, [])
    for marker in markers_in(annotation):
        if isinstance(marker, Unit):
            stated.append(f"kr:unit {literal(marker.symbol)}")
        elif isinstance(marker, Range):
            if not any(term in " ".join(stated) for term in _BOUNDS.values()):
                raise Refusal("kr.Range needs a bound, and an int or a float to bound.")
        elif marker is not Column and not isinstance(marker, Column):
            raise Refusal(f"kr cannot read {marker!r} in Annotated. It reads kr.Range, kr.Unit and kr.Column.")
    return stated


def names_column(annotation: Any) -> bool:
    return any(marker is Column or isinstance(marker, Column) for marker in markers_in(annotation))


def _constraints(annotation: Any, ranges: list[Range]) -> list[str]:
    """`ranges` are those of the annotations around this one."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _constraints(parts[0], ranges + [marker for marker in parts[1:] if isinstance(marker, Range)])
    if origin in (Union, UnionType):
        # kr takes the first alternative that fits, and anything fits as text.
        ordered = sorted((part for part in parts if part is not NoneType), key=lambda part: part is str)
        options = [_constraints(part, ranges) for part in ordered]
        return options[0] if len(options) == 1 else [f"sh:or ( {' '.join(map(_blank_node, options))} )"]
    if origin is Literal:
        return [f"sh:in {literal([choice for choice in parts if choice is not None])}"]
    if origin is list and parts and not allows_none(parts[0]):
        return [f"sh:memberShape {_blank_node(_constraints(parts[0], ranges))}"]
    if not isinstance(annotation, type) or annotation not in _DATATYPES:
        raise Refusal(f"kr cannot read the type {getattr(annotation, '__name__', annotation)}. {_READABLE}")
    bounds = [
        f"{_BOUNDS[name]} {literal(bound)}"
        for limits in (ranges if annotation in (int, float) else [])
        for name, bound in vars(limits).items()
        if bound is not None
    ]
    return [f"sh:datatype {_DATATYPES[annotation]}", *bounds]


def _blank_node(stated: list[str]) -> str:
    return f"[ {' ; '.join(stated)} ]"
