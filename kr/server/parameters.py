"""The values of a query's parameters, as the site's pages show them."""

from contextlib import suppress
from urllib.parse import unquote, urlsplit

from kr.errors import Refusal
from kr.query.questions import Parameter
from kr.runs.addresses import find_result
from kr.server.addresses import iri_at
from kr.server.served import Served
from kr.terms import DATA, IRI
from kr.values.design import natural

_MOST_OFFERS = 300


def shown_in_answer(iri: str) -> str | None:
    """A part of a run, with the run's id, as several runs have parts of one name."""
    return iri.removeprefix(f"{DATA}/run/") if iri.startswith(f"{DATA}/run/") else None


def meant(project: Served, parameter: Parameter, text: str) -> str:
    """What `--bind` would be given, for a page's address, a cell of an answer, a title or a claim."""
    text = text.strip()
    is_address = text.startswith(("http://", "https://", "/id/", "/term/")) and not text.startswith(DATA)
    iri = ""
    with suppress(ValueError):
        iri = iri_at(urlsplit(text).path) if is_address else ""
    if parameter.kind == "iri":
        return iri or _result(project, text)
    if parameter.kind == "number":
        return f"0.{text[2:]}" if text.startswith("0,") else text
    if not parameter.kind.startswith("name("):
        return iri or text
    names = _names(project, parameter)
    if text in names.values():
        return text
    return names.get(iri or text, text)


def _result(project: Served, text: str) -> str:
    """`RUN/rows/group/tests/0` as an answer has it, or `group/0` in the latest run, as `kr why` takes it."""
    runs = {commit.run.leaf for commit in project.store.commits() if commit.run}
    if text.partition("/")[0] in runs:
        return f"{DATA}/run/{text}"
    with suppress(Refusal):
        return text if ":" in text else find_result(project.run(None), text).iri
    return text


def _names(project: Served, parameter: Parameter) -> dict[str, str]:
    """The label of each thing that a parameter of the kind `name(CLASS)` can name, by all that pages call it."""
    classes = parameter.kind.removeprefix("name(").removesuffix(")").replace(",", " ")
    things = project.select(
        f"SELECT * {{ VALUES ?class {{ {classes} }} ?thing a ?class ; rdfs:label ?label "
        "LATERAL { OPTIONAL { ?thing kr:title|kr:claim ?wording } } }"
    )
    names: dict[str, str] = {}
    for row in things:
        iri = IRI(row["thing"])
        path = unquote(iri.removeprefix(f"{DATA}/").split("/", 2)[-1])
        names |= dict.fromkeys(filter(None, (iri, path, shown_in_answer(iri), row["wording"])), str(row["label"]))
    return names


def offers(project: Served, parameter: Parameter) -> list[str]:
    """The names that its field suggests."""
    labels = set(_names(project, parameter).values()) if parameter.kind.startswith("name(") else set()
    return sorted(labels, key=natural)[:_MOST_OFFERS]
