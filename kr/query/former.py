"""Former definitions: the parts of a study as an earlier version had them.

In the store, a part such as `region/left` has one IRI in every version. A view can hold several versions, so there a
part that has since changed gets an IRI under its version, and the results that were computed from it link to that.
"""

import re
from collections.abc import Collection, Iterable

from kr.terms import IRI, KR, PROV, RDF, RDFS

# What follows the study's IRI, up to the end of a part's name. A file has three names, and a list or map has one.
_PART = rb"/((?:file/[^/>]+/[^/>]+/|(?!_)[^/>]+/)?[^/>]+)"
_NAMED_BY_CONTENT = ("file/", "version/")


def _parts(study: str) -> re.Pattern[bytes]:
    return re.compile(re.escape(f"<{study}".encode()) + _PART)


def parts_named_in(triples: bytes, study: str) -> set[str]:
    return {part.decode() for part in set(_parts(study).findall(triples))}


class Parts:
    """A description's N-Triples, by the part that each is about."""

    def __init__(self, triples: bytes, study: str) -> None:
        self.study, pattern = study, _parts(study)
        self.lines: dict[str, list[bytes]] = {}
        self.others: list[bytes] = []  # about the study itself, and about terms that studies share
        for line in triples.split(b"\n")[:-1]:
            part = pattern.match(line)
            (self.lines.setdefault(part[1].decode(), []) if part else self.others).append(line + b"\n")

    def _links(self, part: str) -> set[str]:
        return parts_named_in(b"".join(self.lines[part]), self.study) & self.lines.keys()

    def _definition(self, part: str) -> set[bytes]:
        """A part is still the same when another is listed before it."""
        place = f"<{self.study}/{part}> <{KR.position}> ".encode()
        return {line for line in self.lines.get(part, ()) if not line.startswith(place)}

    def unlike(self, now: "Parts") -> set[str]:
        """Its parts that are otherwise or absent `now`, and those that lead to one of these."""
        differing = {part for part in self.lines if self._definition(part) != now._definition(part)}
        links = {part: self._links(part) for part in self.lines.keys() - differing}
        while leading := {part for part in links.keys() - differing if links[part] & differing}:
            differing |= leading
        return differing

    def reached_from(self, start: Iterable[str], among: set[str]) -> set[str]:
        reached = latest = among.intersection(start)
        while latest := {link for part in latest for link in self._links(part) & among} - reached:
            reached = reached | latest
        return reached


def relinked(triples: bytes, study: str, version: str, parts: Collection[str]) -> bytes:
    """The triples, with the IRIs of these parts under `version`."""
    moving = {part.encode() for part in parts if not part.startswith(_NAMED_BY_CONTENT)}
    if not moving:
        return triples
    stem = f"<{version}/".encode()
    return _parts(study).sub(lambda match: stem + match[1] if match[1] in moving else match[0], triples)


def former_definitions(description: bytes, study: str, version: str, parts: Collection[str], whole: bool) -> bytes:
    """These parts of a description, under its `version`.

    Unless `whole`, they are there only for results to link to: they lose their classes and their link to the study,
    so that no question about the study as it is finds them. With `whole`, what was said of the study is there too,
    but for its name.
    """
    described = Parts(description, study)
    lines = [line for part in parts for line in described.lines.get(part, ())]
    if whole:
        names = tuple(f"<{study}> <{term}> ".encode() for term in (RDFS.label, KR.name))
        lines += [line for line in described.others if not line.startswith(names)]
    else:
        left_out = {f"<{term}>".encode() for term in (RDF.type, KR.study)}
        lines = [line for line in lines if line.split(b" ", 2)[1] not in left_out]
    marks = "".join(
        f"<{version}/{part}> <{term}> <{value}> .\n"
        for part in parts
        if not part.startswith((*_NAMED_BY_CONTENT, "_"))
        for term, value in ((RDF.type, KR.FormerDefinition), (PROV.specializationOf, IRI(f"{study}/{part}")))
    )
    return relinked(b"".join(lines), study, version, parts) + marks.encode()
