"""The people, organisations, licence and source that a crate credits, in schema.org's terms."""

from typing import Any
from urllib.parse import quote

from kr.ontology.catalogue import Catalogue
from kr.store.record import Record
from kr.syntax.records import read_fields
from kr.terms import DCTERMS, IRI, KR, RDFS

JsonLd = dict[str, Any]  # one entity of the crate's metadata, as it is written
_NO_LICENCE = "No licence is granted here. Ask the study's authors."


def link(identifier: str) -> dict[str, str]:
    return {"@id": identifier}


def _stated(facts: JsonLd) -> JsonLd:
    """Without what is not known. RO-Crate asks that a lone value stand outside a list."""
    lone = {key: value[0] for key, value in facts.items() if isinstance(value, list) and len(value) == 1}
    return {key: value for key, value in (facts | lone).items() if value}


class Credit:
    """`root` and `action` are facts for the crate's root and for its run. They link to the `entities`."""

    def __init__(self, record: Record, catalogue: Catalogue) -> None:
        self.record, self.catalogue = record, catalogue
        self.entities: dict[str, JsonLd] = {}
        description, study = record.description, record.commit.study
        declared = read_fields(description, study, catalogue.shape(KR.Study), ("study",))
        creators = description.all(study, DCTERMS.creator)
        addresses = {description.one(iri, RDFS.label, iri): iri for iri in creators if isinstance(iri, IRI)}
        self.by_name: dict[str, dict[str, str]] = {}
        authors = [self._author(author, addresses) for author in declared.get("authors", [])]
        licence, agent = self._licence(), self._agent()
        publisher = self._organisation(declared.get("publisher"))
        doi = description.one(study, DCTERMS.identifier)
        sources = description.all(study, DCTERMS.source)
        data = self._add(
            f"https://doi.org/{quote(doi)}" if doi else "#data",
            "CreativeWork",
            name=declared.get("title") or declared["study"],
            description=" ".join(["The data that the run read.", *(s for s in sources if not isinstance(s, IRI))]),
            identifier=doi,
            author=authors,
            license=licence,
            publisher=publisher,
            url=[source for source in sources if isinstance(source, IRI)],
        )
        makers = [agent, *authors] if agent and agent not in authors else authors
        self.root = _stated(
            {"author": makers, "license": licence or _NO_LICENCE, "publisher": publisher, "isBasedOn": data}
        )
        self.action = _stated({"agent": agent})

    def _add(self, identifier: str, kind: str, /, **facts: Any) -> dict[str, str]:
        self.entities.setdefault(identifier, {"@id": identifier, "@type": kind} | _stated(facts))
        return link(identifier)

    def _organisation(self, stated: dict[str, str] | None) -> dict[str, str] | None:
        if not stated:
            return None
        identifier = f"#organisation-{quote(stated['name'], safe='')}"
        return self._add(identifier, "Organization", name=stated["name"], url=stated.get("url"))

    def _author(self, author: str | dict[str, Any], addresses: dict[str, IRI]) -> dict[str, str]:
        stated: dict[str, Any] = {"name": author} if isinstance(author, str) else author
        affiliation = self._organisation(stated.get("affiliation"))
        return self._person(stated["name"], addresses.get(stated["name"]), affiliation)

    def _person(self, name: str, address: str | None, affiliation: dict[str, str] | None = None) -> dict[str, str]:
        if not address and name in self.by_name:
            return self.by_name[name]
        person = self._add(address or f"#person-{quote(name, safe='')}", "Person", name=name, affiliation=affiliation)
        self.by_name[name] = person
        return person

    def _agent(self) -> dict[str, str] | None:
        graph, node = self.record.graph, self.record.agent
        return self._person(graph.need(node, RDFS.label), graph.one(node, DCTERMS.identifier)) if node else None

    def _licence(self) -> dict[str, str] | None:
        licence = self.record.description.one(self.record.commit.study, DCTERMS.license)
        if not licence:
            return None
        name = self.catalogue.graph.one(licence, RDFS.label, licence)
        is_address = isinstance(licence, IRI) and not licence.startswith(KR[""])
        about = "The licence of the study's data."
        return self._add(licence if is_address else "#licence", "CreativeWork", name=name, description=about)
