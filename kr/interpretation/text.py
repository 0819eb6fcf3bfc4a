"""Prose that remembers where each of its numbers comes from."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from string import Formatter
from typing import Any

from kr.ontology.graph import Graph
from kr.runs.facts import Fact
from kr.terms import IRI


class Name(str):
    """What something is called. Its digits, as in S1_D1, are no figures."""

    __slots__ = ()


@dataclass(frozen=True)
class Text:
    """A stretch of prose, in pieces: fixed words, names, and facts that know their source."""

    pieces: tuple[str | Fact, ...] = ()

    def __str__(self) -> str:
        return "".join(piece.text if isinstance(piece, Fact) else piece for piece in self.pieces)

    def __bool__(self) -> bool:
        return bool(self.pieces)

    def traced(self) -> dict[str, Any]:
        """The text, with the place and the source of each fact and the place of each name."""
        facts, names, start = [], [], 0
        for piece in self.pieces:
            end = start + len(piece.text if isinstance(piece, Fact) else piece)
            if isinstance(piece, Fact):
                fields = {key: value for key, value in vars(piece).items() if value not in (None, ())}
                if isinstance(piece.value, float) and math.isinf(piece.value):
                    fields["value"] = "Infinity" if piece.value > 0 else "-Infinity"
                facts.append(fields | {"start": start, "end": end})
            elif isinstance(piece, Name):
                names.append([start, end])
            start = end
        return {"text": str(self), "facts": facts, "names": names}


Part = Text | Fact | str | None


def _pieces(part: Part) -> tuple[str | Fact, ...]:
    if isinstance(part, Text):
        return part.pieces
    return (part if isinstance(part, Fact) else Name(part),) if part else ()


def say(template: str, *parts: Part) -> Text:
    """Fill each {} in turn. A part that is plain text is a name, and is never read as a template."""
    first, *literals = template.split("{}")
    filled = (piece for part, after in zip(parts, literals, strict=False) for piece in (*_pieces(part), after))
    return Text(tuple(piece for piece in (first, *filled) if piece))


def fill(template: str, **parts: Part) -> Text:
    """Fill the named places of one of the ontology's sentences, such as {factors}."""
    pieces: list[str | Fact] = []
    for literal, name, _, _ in Formatter().parse(template):
        pieces += [literal, *_pieces(parts[name] if name else None)]
    return Text(tuple(piece for piece in pieces if piece))


def level_name(level: str) -> Text:
    """A level that is more than one word is quoted, so that “Leeds, UK” reads as one item of a list."""
    return say("{}" if re.fullmatch(r"\w+", level) else "“{}”", level)


def capitalised(text: Text) -> Text:
    """For the start of a sentence."""
    first, *rest = text.pieces
    if isinstance(first, Fact):
        return Text((replace(first, text=first.text[:1].upper() + first.text[1:]), *rest))
    return Text((first[:1].upper() + first[1:], *rest))


def joined(parts: Iterable[Part], between: str = " ", last: str | None = None) -> Text:
    """The parts that are not empty, with `between` between them, or `last` before the last one."""
    kept = [part for part in parts if part]
    gaps = [between] * (len(kept) - 1)
    if gaps and last:
        gaps[-1] = last
    return say("{}".join(["", *gaps, ""]), *kept) if kept else Text()


def listed(parts: Iterable[Part], word: str = "and") -> Text:
    """Such as "a, b and c"."""
    return joined(parts, ", ", f" {word} ")


def quoted(graph: Graph, iri: IRI, term: IRI) -> list[Fact]:
    """Each stored sentence, with a full stop if it lacks one."""
    return [
        Fact(text if text.endswith((".", "?", "!")) else f"{text}.", value, iri, term)
        for value in sorted(graph.all(iri, term), key=str)
        if (text := str(value).strip())
    ]


def share(graph: Graph, iri: IRI, term: IRI) -> Fact | None:
    """As a percentage that is never rounded to none or all."""
    value = graph.one(iri, term)
    if value is None:
        return None
    return Fact(f"{100 * value:.{0 if 0.01 <= value <= 0.99 or value in (0, 1) else 3}f}%", value, iri, term)


def counted(members: Sequence[IRI], iri: IRI, term: IRI, noun: str = "") -> Text:
    """How many `members` there are. `iri` and `term` say where they were found."""
    count = Fact(str(len(members)), len(members), iri, term, "count", tuple(members))
    return joined([count, say(noun if len(members) == 1 or not noun else f"{noun}s")])
