"""Saved questions: SPARQL files whose opening comments say what they ask, of which scope, and with what parameters."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from textwrap import indent

from kr.errors import Refusal, unknown
from kr.ontology.files import ONTOLOGIES

_FOLDER = ONTOLOGIES / "queries"
_OPENING = re.compile(r"(?:\s*#.*)*")
_INCLUDE = re.compile(r"^(?P<margin> *)@include (?P<part>[\w-]+)\n", re.MULTILINE)
_PARAMETER = re.compile(
    r"@param\s+(?P<name>\w+)(?P<optional>\?|=(?P<default>\S+))?\s+"
    r"(?P<kind>text|number|iri|term|\w+:\w+|(?:name|subclass)\(\w+:\w+(?:,\w+:\w+)*\))(?:\s+(?P<description>.*))?"
)


@dataclass(frozen=True)
class Parameter:
    """`kind` is text, number, iri, term, a class, `name(CLASS)` for a member's label, or `subclass(CLASS)`."""

    name: str
    kind: str
    required: bool
    default: str | None
    description: str

    def __str__(self) -> str:
        return self.name if self.required else f"[{self.name}={self.default}]" if self.default else f"[{self.name}]"


@dataclass(frozen=True)
class Question:
    name: str
    description: str
    scope: str | None
    parameters: tuple[Parameter, ...]
    text: str


def read_question(text: str, name: str = "") -> Question:
    """A query, with the description, scope and parameters that its opening comments give."""
    words, scope, parameters = [], None, []
    for line in re.findall(r"#+[ \t]*(.*)", _OPENING.match(text)[0]):  # type: ignore[index]
        if line.startswith("@scope"):
            scope = line.removeprefix("@scope").strip()
        elif match := _PARAMETER.fullmatch(line.strip()):
            about = (match["kind"], not match["optional"], match["default"], match["description"] or "")
            parameters.append(Parameter(match["name"], *about))
        elif line.startswith("@param"):
            raise Refusal(f"'{line.strip()}' should read like: @param device kr:Device What it is for.")
        else:
            words += line.split()
    return Question(name, " ".join(words), scope, tuple(parameters), text)


@cache
def _saved() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _FOLDER.glob("*.rq")))


def _saved_text(path: Path) -> str:
    """Plain SPARQL: a line `@include NAME` stands for a pattern in `parts/` that several saved questions share."""

    def part(line: re.Match[str]) -> str:
        return indent((_FOLDER / "parts" / f"{line['part']}.rq").read_text("utf-8"), line["margin"])

    return _INCLUDE.sub(part, path.read_text("utf-8"))


def saved_questions() -> list[Question]:
    return [read_question(_saved_text(path), name) for name, path in _saved().items()]


def saved_question(name: str) -> Question:
    saved = _saved()
    key = name.strip().lower().replace("_", "-")
    if key not in saved:
        raise unknown("saved question", name, saved)
    return read_question(_saved_text(saved[key]), key)


def left_out_of(question: Question) -> Question | None:
    """The query, with the same parameters, whose rows say what a saved question leaves out and why, if it has one."""
    path = _FOLDER / "left-out" / f"{question.name}.rq"
    if not path.is_file() or question != saved_question(question.name):
        return None
    return replace(question, text=_saved_text(path))


def find_question(query: str | Path) -> Question:
    """SPARQL text, a `.rq` file, or a saved question's name."""
    if isinstance(query, Path) or query.strip().lower().endswith((".rq", ".sparql")):
        if not Path(query).is_file():
            raise Refusal("There is no such file.", file=str(query))
        return read_question(Path(query).read_text("utf-8-sig", "surrogateescape"), Path(query).stem)
    return saved_question(query) if re.fullmatch(r"[\w-]+", query.strip()) else read_question(query)
