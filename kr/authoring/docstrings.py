"""Reads a step's docstring, in Google's, NumPy's or Sphinx's style."""

import re
from dataclasses import dataclass
from inspect import cleandoc

_TITLES = "Args|Arguments|Parameters|Keyword Args|Keyword Arguments|Other Parameters"
_OTHER_TITLES = "Returns|Yields|Raises|Notes?|Examples?|References|See Also|Warnings?"
_HEADING = re.compile(rf"^ *({_TITLES}|{_OTHER_TITLES})(?::[ ]*$|\n *-{{3,}} *$)", re.MULTILINE)
_SPHINX_FIELD = re.compile(r"^:(\w+)([^:\n]*):(.*(?:\n +.*)*)", re.MULTILINE)
_GOOGLE_ENTRY = re.compile(r"^(\w+)(?: *\(.*?\))? *:(.*(?:\n+ +.*)*)", re.MULTILINE)
_NUMPY_ENTRY = re.compile(r"^(\w+(?:, *\w+)*)(?: *:.*)?((?:\n+ +.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Docstring:
    """`summary` is the first paragraph; `parameters` has each one's description, by name."""

    summary: str
    parameters: dict[str, str]


def read_docstring(text: str) -> Docstring:
    text = cleandoc(text)
    parameters = {
        names.split()[-1]: description
        for field, names, description in _SPHINX_FIELD.findall(text)
        if field == "param" and names.strip()
    }
    headings = list(_HEADING.finditer(text))
    ends = [heading.start() for heading in headings] + [len(text)]
    for heading, end in zip(headings, ends[1:], strict=True):
        if re.fullmatch(_TITLES, heading[1]):
            entry = _NUMPY_ENTRY if heading[0].rstrip().endswith("-") else _GOOGLE_ENTRY
            for names, description in entry.findall(cleandoc(text[heading.end() : end])):
                parameters |= dict.fromkeys(re.split(", *", names), description)
    summary = re.split(r"\n\s*\n|^:\w", text[: ends[0]], flags=re.MULTILINE)[0]
    return Docstring(_one_line(summary), {name: _one_line(words) for name, words in parameters.items()})


def _one_line(text: str) -> str:
    return " ".join(text.split())
