"""The XSD datatypes that a parameter may have."""

from dataclasses import dataclass, field

from kr.terms import IRI, XSD


@dataclass(frozen=True)
class Datatype:
    """The Python type of its values, and the bounds that it implies, such as `{">=": 1}`."""

    python: type
    bounds: dict[str, float] = field(default_factory=dict)


def _signed(bits: int) -> Datatype:
    return Datatype(int, {">=": -(2 ** (bits - 1)), "<": 2 ** (bits - 1)})


DATATYPES: dict[IRI, Datatype] = {
    XSD.string: Datatype(str),
    XSD.boolean: Datatype(bool),
    XSD.double: Datatype(float),
    XSD.decimal: Datatype(float),
    XSD.float: Datatype(float),
    XSD.integer: Datatype(int),
    XSD.positiveInteger: Datatype(int, {">=": 1}),
    XSD.nonNegativeInteger: Datatype(int, {">=": 0}),
    XSD.negativeInteger: Datatype(int, {"<=": -1}),
    XSD.nonPositiveInteger: Datatype(int, {"<=": 0}),
    XSD.int: _signed(32),
    XSD.long: _signed(64),
}


class TypedFloat(float):
    """A number that is written with another datatype than xsd:double."""

    datatype: IRI


class TypedInt(int):
    """A whole number that is written with another datatype than xsd:integer."""

    datatype: IRI


def typed(number: float, datatype: IRI) -> float:
    """The number, marked so that it is written to RDF with `datatype`. To SHACL, 0.5 and 5e-1 are different terms."""
    if datatype in (XSD.double, XSD.integer):
        return number
    marked = TypedFloat(number) if isinstance(number, float) else TypedInt(number)
    marked.datatype = datatype
    return marked


def untyped(value: object) -> object:
    """The reverse of `typed`. Any other value is left as it is."""
    if isinstance(value, TypedFloat):
        return float(value)
    return int(value) if isinstance(value, TypedInt) else value
