"""A study's `id`: a DOI, an IRI or a UUID, in one spelling."""

import re
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyoxigraph as ox

from kr.annotation.bids import DESCRIPTION
from kr.annotation.sidecars import Sidecars
from kr.errors import Refusal
from kr.readers.bids.metadata import Dataset

_DOI_PREFIX = re.compile(r"^(doi:?\s*)?((https?://)?(dx\.|www\.)?doi\.org/)?", re.IGNORECASE)
_DOI = re.compile(r"10\.\d{4,9}(\.\d+)*/\S+")
# What templates and converters leave where a DOI will go.
_PLACEHOLDER = re.compile(
    r"^10\.0+/|[<>\[\]{}?]$|x{3}|(?<![a-z])(todo|tbd|tba|placeholder|unspecified)(?![a-z])|/(n/?a|0+)$"
)
_VERSION = re.compile(r"[./]v\d+(\.\d+)*$")
_UUID = re.compile(r"(urn:uuid:)?\{?([0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12})\}?", re.IGNORECASE)


def fresh_id() -> str:
    return str(uuid.uuid4())


def bare_doi(text: str) -> str | None:
    """A DOI from its `10.` on, or None if the text is none."""
    bare = unquote(_DOI_PREFIX.sub("", text.strip())).lower()
    return bare if _DOI.fullmatch(bare) and not _PLACEHOLDER.search(bare) else None


def _doi(text: str) -> str | None:
    """Without its version, as each version of a dataset is the same study."""
    return _VERSION.sub("", bare_doi(text) or "") or None


def is_iri(text: str) -> bool:
    try:
        ox.NamedNode(text)
    except ValueError:
        return False
    return not text.endswith((":", "//"))


def normalised(text: str) -> str:
    text = text.strip()
    if doi := _doi(text):
        return doi
    match = _UUID.fullmatch(text)
    if match and uuid.UUID(match[2]).int:
        return str(uuid.UUID(match[2]))
    if not match and _DOI_PREFIX.sub("", text) == text and is_iri(text):
        return text
    raise Refusal(f"'{text}' is not a DOI, an IRI or a UUID. Here is a fresh one: {fresh_id()}", at=("study", "id"))


def dataset_doi(bids_folder: Path) -> str | None:
    return _doi(Dataset.of(Sidecars({}).json(bids_folder / DESCRIPTION)).doi)


def settle_id(declared: dict[str, Any], base: Path) -> None:
    """Respell the study's `id` in place or, if it has none, give it its BIDS folder's DOI."""
    if "id" in declared:
        declared["id"] = normalised(declared["id"])
    elif declared.get("bids") and (doi := dataset_doi(base / Path(declared["bids"]).expanduser())):
        declared["id"] = doi
