"""Types and checks plain data against a shape."""

import math
import operator
import re
from typing import Any

from kr.errors import Place, Refusal, listing, suggest, unknown
from kr.ontology.shapes import Shape

_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_BOUND_WORDS = {">=": "at least", ">": "above", "<=": "at most", "<": "below"}
_TYPE_WORDS = {str: "text", float: "a number", int: "a whole number", bool: "true or false"}
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def expected(shape: Shape) -> str:
    """What a shape takes, in words."""
    if shape.options:
        return ", or ".join(expected(option) for option in shape.options)
    if shape.choices:
        return " | ".join(map(str, shape.choices))
    if shape.member:
        return f"a list, each {expected(shape.member)}"
    if shape.record:
        return expected(shape.record)
    if shape.entry:
        return f"a map from names to {expected(shape.entry)}"
    if shape.fields:
        return f"a map of {listing(shape.fields)}"
    limits = [f"{_BOUND_WORDS[sign]} {bound:g}" for sign, bound in shape.bounds.items()]
    least, most = shape.text_lengths
    if least:
        limits.append(f"of at least {least} characters")
    if most is not None:
        limits.append(f"of at most {most} characters")
    if shape.pattern:
        limits.append(f"that matches {shape.pattern[0]}")
    return f"{_TYPE_WORDS.get(shape.datatype or str)} {' and '.join(limits)}".strip()


def pattern_of(shape: Shape) -> re.Pattern[str]:
    """The shape's sh:pattern. Without one, any text matches."""
    pattern, letters = shape.pattern or ("", "")
    if set(letters) - set(_FLAGS):
        raise Refusal(f"Of sh:flags, kr implements {listing(_FLAGS)}.")
    try:
        return re.compile(pattern, sum(_FLAGS[letter] for letter in set(letters)))
    except re.error as error:
        raise Refusal(f"sh:pattern is no regular expression: {error}.") from None


def check(shape: Shape, value: Any, at: Place) -> Any:
    """`value` with the types that `shape` gives it. A file's scalars arrive as text, so `007` can stay `007`."""
    if value is None:
        raise Refusal(f"A value is missing: give {expected(shape)}.", at=at)
    if shape.options:
        return _check_options(shape, value, at)
    if shape.record:
        return check(shape.record, value, at)
    if shape.member:
        return _check_list(shape, shape.member, value, at)
    if shape.entry:
        return {str(key): check(shape.entry, entry, (*at, key)) for key, entry in _as_map(shape, value, at).items()}
    if shape.fields:
        return check_fields(shape, _as_map(shape, value, at), at)
    return _check_scalar(shape, value, at)


def check_fields(shape: Shape, given: dict[str, Any], at: Place, what: str = "key") -> dict[str, Any]:
    """The keys that were given, checked and in the shape's order. Defaults are not filled in."""
    for key in given:
        if key not in shape.fields:
            raise unknown(what, key, shape.fields, (*at, key))
    checked = {}
    for key, field in shape.fields.items():
        if key not in given:
            if field.required:
                raise Refusal(f"'{key}' is required: give {expected(field)}. {field.description}", at=at)
        elif field.keyed:
            named = _as_map(field, given[key], (*at, key))
            checked[key] = {
                str(name): check(field, {} if body is None else body, (*at, key, name)) for name, body in named.items()
            }
        else:
            checked[key] = check(field, given[key], (*at, key))
    return checked


def with_defaults(shape: Shape, checked: dict[str, Any], at: Place) -> dict[str, Any]:
    """A value for every key of the shape: the given one, the default, or None."""
    plain = {key: checked.get(key, field.default) for key, field in shape.fields.items()}
    filled: dict[str, Any] = {}
    for key, field in shape.fields.items():
        default = field.default_given(plain)
        filled[key] = checked.get(key, None if default is None else check(field, default, (*at, key)))
    by_path = {field.path: key for key, field in shape.fields.items()}
    for key, field in shape.fields.items():
        orderings = [("<", path) for path in field.below] + [("<=", path) for path in field.not_above]
        for sign, path in orderings:
            other = by_path[path]
            if None not in (filled[key], filled[other]) and not _COMPARISONS[sign](filled[key], filled[other]):
                cause = f"{key} ({filled[key]:g}) must be {_BOUND_WORDS[sign]} {other} ({filled[other]:g})."
                raise Refusal(cause, at=(*at, key if key in checked else other))
    return filled


def _as_map(shape: Shape, value: Any, at: Place) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Refusal(f"Found {_shown(value)}, but it takes `key: value` pairs ({expected(shape)}).", at=at)
    return value


def _shown(value: Any) -> str:
    return "a map" if isinstance(value, dict) else "a list" if isinstance(value, list) else f"'{value}'"


def _takes(shape: Shape) -> type:
    if shape.record:
        return _takes(shape.record)
    return list if shape.member else dict if shape.entry or shape.fields else str


def _check_options(shape: Shape, value: Any, at: Place) -> Any:
    form = type(value) if isinstance(value, dict | list) else str
    fitting = [option for option in shape.options if _takes(option) is form] or shape.options
    if len(fitting) == 1 and form is not str:
        return check(fitting[0], value, at)
    for option in fitting:
        try:
            return check(option, value, at)
        except Refusal:
            if (
                option.bounds
                and form is str
                and _NUMBER.fullmatch(str(value))
                and sum(bool(o.bounds) for o in fitting) == 1
            ):
                raise
    raise Refusal(f"Found {_shown(value)}, but it takes {expected(shape)}.", at=at)


def _check_list(shape: Shape, member: Shape, value: Any, at: Place) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    least, most = shape.lengths
    if len(values) < least or (most is not None and len(values) > most):
        wanted = (
            f"exactly {least}" if least == most else f"at least {least}" if len(values) < least else f"{most} at most"
        )
        raise Refusal(f"The list has {len(values)} items, but it takes {wanted}.", at=at)
    items = [check(member, item, (*at, index)) for index, item in enumerate(values)]
    if shape.unique and len(set(map(repr, items))) < len(items):
        raise Refusal("The list has the same item twice.", at=at)
    return items


def _check_scalar(shape: Shape, value: Any, at: Place) -> Any:
    wrong = Refusal(f"Found {_shown(value)}, but it takes {expected(shape)}.", at=at)
    if isinstance(value, dict | list):
        raise wrong
    text = str(value).strip()
    if shape.choices:
        for word in shape.choices:
            same_number = type(word) in (int, float) and _NUMBER.fullmatch(text) and float(text) == word
            if same_number or str(word).casefold() == text.casefold():
                return word
        raise Refusal(f"'{text}' is not a choice here. {suggest(text, shape.choices)}", at=at)
    if shape.datatype is bool:
        if text.lower() not in _TRUTH:
            raise wrong
        return _TRUTH[text.lower()]
    if shape.datatype not in (int, float):
        least, most = shape.text_lengths
        if len(text) < least or (most is not None and len(text) > most) or not pattern_of(shape).search(text):
            raise wrong
        return text
    text = text.replace("−", "-")
    if re.fullmatch(r"[+-]?\d+,\d+", text):
        raise Refusal(f"Found '{text}'. Write a number with a decimal point, and no comma.", at=at)
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        raise wrong
    if shape.datatype is int and not number.is_integer():
        raise wrong
    if not all(_COMPARISONS[sign](number, bound) for sign, bound in shape.bounds.items()):
        raise Refusal(f"{text} is out of range: it takes {expected(shape)}.", at=at)
    return number if shape.datatype is float else int(text) if text.isdecimal() else int(number)
