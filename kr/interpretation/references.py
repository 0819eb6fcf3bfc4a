"""Full records of the works that steps cite, as a list and as BibTeX. Ordinary runs never parse them."""

from functools import cache

from kr.interpretation.text import Text, joined, say
from kr.ontology.files import ONTOLOGIES, parse
from kr.ontology.graph import Graph
from kr.runs.facts import Fact, stated
from kr.terms import DCTERMS, IRI, RDF, RDFS, Namespace

BIBO = Namespace("http://purl.org/ontology/bibo/")
# The BibTeX entry of each kind of work, and the field for what it appeared in.
_ENTRIES = {
    BIBO.AcademicArticle: ("article", "journal"),
    BIBO.Chapter: ("incollection", "booktitle"),
    BIBO.Article: ("inproceedings", "booktitle"),
    BIBO.Book: ("book", "series"),
}
_ESCAPES = str.maketrans({"\\": r"\textbackslash{}"} | {special: f"\\{special}" for special in "&%$#_{}"})


@cache
def library() -> Graph:
    return Graph(quad for path in sorted((ONTOLOGIES / "references").glob("*.ttl")) for quad in parse(path))


def works(citation: str) -> list[str]:
    """The works in a step's citation, which the Turtle block parts with semicolons."""
    return [work.strip() for work in citation.split(";")]


def record_of(work: str) -> IRI | None:
    return next(iter(library().subjects(RDFS.label, work)), None)


def reference(work: str, cited: Fact) -> Text:
    """A work that has no record here, as a plug-in's may not, is given as it was cited."""
    if not (node := record_of(work)):
        return say("{}.", Fact(work, cited.value, cited.iri, cited.property))

    def field(term: IRI) -> Fact | None:
        return stated(library(), node, term)

    where = joined(
        [joined([field(DCTERMS.source), field(BIBO.volume)]), field(BIBO.pages), field(DCTERMS.publisher)], ", "
    )
    doi = field(BIBO.doi)
    authors = library().need(node, DCTERMS.creator).replace(" and ", "; ")
    return say(
        "{} ({}). {}.{}{}",
        authors,
        field(DCTERMS.issued),
        field(DCTERMS.title),
        where and say(" {}.", where),
        doi and say(" doi:{}", doi),
    )


def bibtex(work: str) -> str:
    graph, key = library(), "".join(filter(str.isalnum, work.encode("ascii", "ignore").decode())).lower()
    if not (node := record_of(work)):
        return f"@misc{{{key},\n  note = {{{work.translate(_ESCAPES)}}}\n}}"
    entry, container = _ENTRIES[graph.need(node, RDF.type)]
    terms = {"author": DCTERMS.creator, "title": DCTERMS.title, container: DCTERMS.source, "year": DCTERMS.issued}
    terms |= {"volume": BIBO.volume, "pages": BIBO.pages, "publisher": DCTERMS.publisher, "doi": BIBO.doi}
    fields = {name: str(value) for name, term in terms.items() if (value := graph.one(node, term))}
    fields = {name: value if name == "doi" else value.translate(_ESCAPES) for name, value in fields.items()}
    fields["title"] = f"{{{fields['title']}}}"
    if "pages" in fields:
        fields["pages"] = fields["pages"].replace("-", "--")
    lines = ",\n".join(f"  {name} = {{{value}}}" for name, value in fields.items())
    return f"@{entry}{{{node.rpartition('#')[2]},\n{lines}\n}}"
