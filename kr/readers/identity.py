"""Finds the header fields of a raw file that identify a person. The readers keep none of them."""

import re
from pathlib import Path

from kr.readers.formats import format_of

_PERSONAL = re.compile(
    r"((subject|patient|participant|first|middle|last|family|given|full|sur|operator)?name|(experiment)?subject"
    r"|(subject|patient|his)?id|.*birth.*|dob|.*contact.*|address|e?mail|(tele)?phone|operator|experimenter)"
)
_PLACEHOLDER = re.compile(r"|default|(subject )?unknown|anonymous|n/?a|none")
_STUDY_CODE = re.compile(r"(sub(ject|j)?|p|s|id)?[-_ ]?\d{1,4}")
_FIELD = re.compile(r'^[ \t]*"?([A-Za-z][\w ]{0,40}?)"? *[=:,\t] *"?([^\t\r\n",]*)', re.MULTILINE)
_HEADER_BYTES = 65_536


def identifying_fields(path: Path) -> list[str]:
    """The names, never the values, of the fields that hold a name, a birth date, a contact or a personal identifier.

    A blank, a placeholder, and a study code such as `sub-01` for an identifier name nobody. Tables have no such header.
    """
    form = format_of(path)
    if form == "snirf":
        fields = _snirf_tags(path)
    elif form == "fif":
        from kr.readers.fif import personal_fields

        fields = personal_fields(path)
    elif form == "homer":
        fields = []
    else:
        with path.open("rb") as file:
            header = file.read(_HEADER_BYTES).decode("latin-1")
        vendor = form or re.search(r'\[Subject Demographics\]|"contact_info"|^COBI log', header)
        fields = _FIELD.findall(re.sub(r":\r?\n", ":", header)) if vendor else []
    return list(dict.fromkeys(name for name, value in fields if _identifies(name, value.strip().lower())))


def _identifies(field: str, value: str) -> bool:
    field = re.sub("[^a-z]", "", field.lower())
    coded = field.endswith(("id", "subject")) and _STUDY_CODE.fullmatch(value)
    return bool(_PERSONAL.fullmatch(field)) and not coded and not _PLACEHOLDER.fullmatch(value)


def _snirf_tags(path: Path) -> list[tuple[str, str]]:
    import h5py

    from kr.readers.hdf5 import open_hdf5, text

    with open_hdf5(path) as file:
        places = [f"{nirs}/metaDataTags" for nirs in file]
        groups = [file[place] for place in places if place in file]
        return [(name, text(tags, name)) for tags in groups for name in tags if isinstance(tags[name], h5py.Dataset)]
