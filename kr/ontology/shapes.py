"""The part of SHACL in which study keys and step parameters are stated."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kr.ontology.datatypes import DATATYPES, typed, untyped
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.terms import IRI, KR, OWL, RDF, SH, SKOS

_BOUNDS = {SH.minInclusive: ">=", SH.minExclusive: ">", SH.maxInclusive: "<=", SH.maxExclusive: "<"}


@dataclass(frozen=True)
class Shape:
    """What a value may be. A shape with `fields` is a map of those keys."""

    graph: Graph
    node: IRI

    def _get(self, predicate: IRI) -> Any:
        return self.graph.one(self.node, predicate)

    def _linked(self, predicate: IRI) -> "Shape | None":
        node = self._get(predicate)
        return Shape(self.graph, node) if node else None

    @cached_property
    def datatype(self) -> type | None:
        stated = self._get(SH.datatype)
        return DATATYPES[stated].python if stated else None

    @cached_property
    def bounds(self) -> dict[str, float]:
        """By sign, such as `{">": 0}`: those stated, and those that the datatype implies."""
        datatype = self._get(SH.datatype)
        bounds = dict(DATATYPES[datatype].bounds) if datatype else {}
        for term, sign in _BOUNDS.items():
            bound = self._get(term)
            if bound is not None:
                tighter = max if ">" in sign else min
                bounds[sign] = tighter(bound, bounds.get(sign, bound))
        return bounds

    @property
    def text_lengths(self) -> tuple[int, int | None]:
        return self._get(SH.minLength) or 0, self._get(SH.maxLength)

    @property
    def pattern(self) -> tuple[str, str] | None:
        """sh:pattern and sh:flags: a regular expression that must be found in the text."""
        return (self._get(SH.pattern), self._get(SH.flags) or "") if self._get(SH.pattern) else None

    def literal(self, value: Any) -> Any:
        """The RDF value that stands for a checked scalar."""
        if self.record:
            return self.record.literal(value)
        for option in self.options:
            if option._holds(value):
                return option.literal(value)
        if self.datatype in (int, float) and type(value) is self.datatype and not self.choices:
            return typed(value, self._get(SH.datatype))
        return self.choices.get(value, value)

    def _holds(self, value: Any) -> bool:
        inner = [self.record] if self.record else self.options
        return type(value) is self.datatype or value in self.choices or any(shape._holds(value) for shape in inner)

    @cached_property
    def choices(self) -> dict[str, Any]:
        """Each word that a user may type, with the RDF value that it stands for."""
        values = self.graph.members(self._get(SH["in"])) if self._get(SH["in"]) else []
        return {self._word(value): value for value in values}

    def _word(self, value: Any) -> Any:
        return self.graph.one(value, SKOS.notation, value) if isinstance(value, IRI) else untyped(value)

    @cached_property
    def options(self) -> list["Shape"]:
        """sh:or: the value fits one of these."""
        nodes = self.graph.members(self._get(SH["or"])) if self._get(SH["or"]) else []
        return [Shape(self.graph, node) for node in nodes]

    @cached_property
    def member(self) -> "Shape | None":
        """sh:memberShape: the value is a list of these. A lone value is a list of one."""
        return self._linked(SH.memberShape)

    @cached_property
    def lengths(self) -> tuple[int, int | None]:
        return self._get(SH.minListLength) or 0, self._get(SH.maxListLength)

    @property
    def unique(self) -> bool:
        """sh:uniqueMembers: no item of the list may stand twice."""
        return self._get(SH.uniqueMembers) is True

    @cached_property
    def entry(self) -> "Shape | None":
        """kr:entryShape: the value maps names of the user's choosing to these."""
        return self._linked(KR.entryShape)

    @cached_property
    def record(self) -> "Shape | None":
        """sh:node: the value has that shape."""
        return self._linked(SH.node)

    def former_values(self, recorded: Collection[str]) -> dict[str, Any]:
        """What the keys mean that a record lacks, which has only the `recorded` ones."""
        gained = (field for key, field in self.fields.items() if key not in recorded)
        return {field.key: field.former_value for field in gained if field.former_value is not None}

    @cached_property
    def fields(self) -> dict[str, "Field"]:
        """Own and inherited keys. A class may state an inherited key again, or remove it with `sh:maxCount 0`.

        To SHACL both statements then hold, so the second can only narrow the first. A class lets a subclass widen a
        key by exempting it: `sh:or ( [ sh:class SUBCLASS ] [ sh:property KEY ] )`.
        """
        fields: dict[str, Field] = {}
        for kind in ancestors(self.graph, self.node):
            is_class = OWL.Class in self.graph.all(kind, RDF.type)
            exempting = [option.node for option in Shape(self.graph, kind).options] if is_class else []
            for holder in (*exempting, kind):
                for node in self.graph.all(holder, SH.property):
                    field = Field(self.graph, node)
                    fields.setdefault(field.key, field)
        return {key: field for key, field in fields.items() if field._get(SH.maxCount) != 0}


class Field(Shape):
    """One key of a file: a SHACL property shape."""

    @cached_property
    def path(self) -> IRI:
        return self.graph.need(self.node, SH.path)

    @cached_property
    def key(self) -> str:
        local_name = re.split("[#/]", self.path)[-1]
        return self._get(SH.name) or re.sub("(?=[A-Z])", "_", local_name).lower()

    @property
    def required(self) -> bool:
        return bool(self._get(SH.minCount))

    @property
    def default(self) -> Any:
        return self._plain(self._get(SH.defaultValue))

    @property
    def former_value(self) -> Any:
        """What a run means that was recorded before the step had this key. None if it means the default."""
        return self._plain(self._get(KR.formerValue))

    @property
    def former_default(self) -> Any:
        """The default in format 1, if it was another."""
        return self._plain(self._get(KR.formerDefault))

    def _plain(self, value: Any) -> Any:
        return self.graph.members(value) if self.graph.is_list(value) else self._word(value)

    def default_given(self, values: dict[str, Any]) -> Any:
        """The default, which kr:defaultWhen can make depend on another key's value."""
        for case in self.graph.all(self.node, KR.defaultWhen):
            if values.get(self.graph.one(case, KR.key)) in self.graph.all(case, SH.hasValue):
                return Field(self.graph, case).default
        return self.default

    @property
    def unit(self) -> str | None:
        return self._get(KR.unit)

    @property
    def description(self) -> str:
        return self._get(SH.description) or self.graph.one(self.path, SKOS.definition, "")

    @property
    def keyed(self) -> bool:
        """Whether the key maps names to things, each of which gets an IRI and its name as a label."""
        return bool(self._get(KR.keyed))

    @property
    def below(self) -> list[IRI]:
        """sh:lessThan: the properties whose values this one must stay under."""
        return self.graph.all(self.node, SH.lessThan)

    @property
    def not_above(self) -> list[IRI]:
        """sh:lessThanOrEquals: as `below`, but the two may be equal."""
        return self.graph.all(self.node, SH.lessThanOrEquals)

    @property
    def column_use(self) -> IRI | None:
        """kr:Compared or kr:Read, if the value names columns of the step's input."""
        return self._get(KR.namesColumn)
