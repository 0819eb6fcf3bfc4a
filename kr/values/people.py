"""Which of a table's columns say whose each row is, and which would identify a person outside the study."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

_CODE = re.compile(
    r"(participant|subject|subj|proband|volunteer)(id|code|no|nr|num|number|label)?"
    r"|(sub|person|patient|infant|child)(id|code|no|nr|num|number)|sub|person|pid"
)
_WHOSE = "(participant|subject|patient|child|infant|parent|mother|father|guardian|caregiver|contact|emergency)?s?"
_IDENTIFYING = re.compile(
    _WHOSE + "("
    "(first|middle|last|family|given|full|real|maiden|sur|fore|nick|vor|nach)names?|initials|prenom|apellidos?"
    "|(date|day|place)ofbirth|birth(date|day|place)|dob|geburtsdatum|datedenaissance|fechadenacimiento"
    "|e?mail(address)?|(tele|mobile|cell|home|work)?phone(number|no)?|tel|contact(info|details)"
    "|(home|street|postal|ip)?address|street|post(al)?code|zip(code)?"
    "|ssn|mrn|nationalid|(socialsecurity|medicalrecord|nhs|hospital|passport|insurance)(number|no|id)|iban"
    r")\d?"
)
_NAME = re.compile(_WHOSE + "(name|nom|nombre)")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[A-Za-z]{2,}")
_MOST_PEOPLE_BY_ID = 10_000  # more than that, and `id` numbers the rows


def _folded(heading: str) -> str:
    """`Date of birth (dd/mm/yy)` as `dateofbirth`."""
    return re.sub(r"\(.*\)|[\W_]", "", heading.casefold().replace("é", "e"))


def people_column(headings: Collection[str], factors: Collection[str] = ()) -> str | None:
    """The column of participants' codes: `participant`, or else one such as `subject` that is not a factor."""
    if "participant" in headings:
        return "participant"
    return next((name for name in headings if name not in factors and _CODE.fullmatch(_folded(name))), None)


def possible_people_column(headings: Collection[str], factors: Collection[str] = ()) -> str | None:
    """Or else `id`, which may as well number stimuli or rows. A person's code in it is taken to mean them."""
    bare = (name for name in headings if name not in factors and _folded(name) == "id")
    return people_column(headings, factors) or next(bare, None)


def people_in_table(table: Mapping[str, Any], known: Collection[str], not_people: Collection[str]) -> list[str]:
    """The codes of a table whose headings do not say who its people are. Its values must show it.

    That is a column in which most are `known` from elsewhere, as words or under `id`; or `id`, if nobody is known.
    """
    id_column, keys = possible_people_column(table, not_people), {name.removeprefix("sub-") for name in known}
    for name, cells in table.items():
        if name == id_column or (keys and name not in not_people and cells.dtype == object):
            codes = list(filter(None, map(code_of, dict.fromkeys(cells.tolist()))))
            telling = codes if name == id_column else [code for code in codes if is_distinct(code)]
            familiar = sum(code.removeprefix("sub-") in keys for code in telling)
            if 2 * familiar > len(codes) or (not keys and len(codes) <= _MOST_PEOPLE_BY_ID):
                return codes
    return []


def is_distinct(name: str) -> bool:
    """Whether a name is too particular to be a marker's or a session's by chance, as `3` or `a` could be."""
    return bool(re.search(r"[^\W\d]", name)) and (len(name) > 2 or name[-1].isdigit())


def code_of(cell: Any) -> str | None:
    """A cell of that column as a participant's name. A column of whole numbers is read as numbers."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return str(int(cell)) if float(cell).is_integer() else None
    return cell if isinstance(cell, str) else None


def identifying_columns(table: Mapping[str, Iterable[Any]], declared: Collection[str] = ()) -> list[str]:
    """The columns of names, birth dates, contacts and official numbers, known by heading, and any of e-mail addresses.

    A bare `name` counts only in a table of people: in another it may be a study's or a region's.
    The `declared` columns, which are the study's keys and factors, never count.
    """

    def has_address(cells: Iterable[Any]) -> bool:
        return any(isinstance(cell, str) and "@" in cell and _EMAIL.search(cell) for cell in cells)

    certain = {name for name, cells in table.items() if _IDENTIFYING.fullmatch(_folded(name)) or has_address(cells)}
    of_people = bool(certain or possible_people_column(table))
    identifying = (name for name in table if name in certain or (of_people and _NAME.fullmatch(_folded(name))))
    return [name for name in identifying if name not in declared]
