"""Whose data a study has, on what terms, and where they are: in Dublin Core."""

import re
from typing import Any

from kr.annotation.inventory import Inventory
from kr.annotation.study_id import bare_doi, is_iri
from kr.errors import Refusal
from kr.ontology.graph import Graph
from kr.readers.bids.metadata import Dataset
from kr.terms import DCTERMS, IRI, KR, RDFS

# What converters and templates leave where the authors or the licence will go.
_PLACEHOLDER = re.compile(r"\[.*\]|(please |enter |provide |author ?\d).*|todo|tbd|unspecified|unknown", re.IGNORECASE)
_ORCID = re.compile(r"(?:(?:https?://)?orcid\.org/)?((?:\d{4}-){3}\d{3}[\dX])")


def take_credit(declared: dict[str, Any], dataset: Dataset) -> None:
    """Fill in, from a BIDS folder's description, the keys that the study file leaves out."""
    offered = {
        "authors": [name for name in dataset.authors if not _PLACEHOLDER.fullmatch(name)],
        "license": None if _PLACEHOLDER.fullmatch(dataset.license) else dataset.license,
        "doi": bare_doi(dataset.doi),
        "source": list(dataset.sources),
    }
    declared.update({key: value for key, value in offered.items() if value and key not in declared})


def add_credit(graph: Graph, inventory: Inventory) -> None:
    study, declared = inventory.study.iri, inventory.study.declared
    for index, author in enumerate(declared.get("authors", [])):
        graph.add(study, DCTERMS.creator, _creator(graph, author, index))
    if "license" in declared:
        graph.add(study, DCTERMS.license, _licence(declared["license"], inventory))
    if "doi" in declared:
        if not (doi := bare_doi(declared["doi"])):
            raise Refusal(
                f"'{declared['doi']}' is not a DOI, such as 10.18112/openneuro.ds004514.", at=("study", "doi")
            )
        graph.add(study, DCTERMS.identifier, doi)
    graph.add(study, DCTERMS.source, *map(_address, declared.get("source", [])))
    graph.add(study, DCTERMS.publisher, declared.get("publisher", {}).get("name"))


def _address(text: str) -> str:
    """A DOI, an ORCID or a web address as an IRI. Any other text stays as it is."""
    if doi := bare_doi(text):
        url = f"https://doi.org/{doi}"
    else:
        url = f"https://orcid.org/{orcid[1]}" if (orcid := _ORCID.fullmatch(text)) else text
    return IRI(url) if url.startswith(("http://", "https://")) and is_iri(url) else text


def _creator(graph: Graph, author: str | dict[str, Any], index: int) -> str:
    if isinstance(author, str):
        return _address(author)
    if "id" not in author:
        return author["name"]
    person = _address(author["id"])
    if not isinstance(person, IRI):
        raise Refusal(f"'{person}' is neither an ORCID nor a web address.", at=("study", "authors", index, "id"))
    graph.add(person, RDFS.label, author["name"])
    return person


def _licence(text: str, inventory: Inventory) -> str:
    def place(url: str) -> str:
        return re.sub(r"^https?://(www\.)?|/(legalcode|deed)(\.\w+)?$|/$", "", url)

    glossary = inventory.terms.glossary(KR.Licence)
    by_place = {place(licence): licence for licence in glossary.members}
    name = re.sub(r"^https?://spdx\.org/licenses/|\.html$| licen[cs]e$", "", text, flags=re.IGNORECASE)
    return by_place.get(place(text)) or glossary.find(name) or _address(text)
