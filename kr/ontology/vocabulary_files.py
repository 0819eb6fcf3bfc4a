"""Reads the terms of someone else's vocabulary: OWL or SKOS in an RDF syntax, or OBO. Nothing that it imports is fetched."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pyoxigraph as ox

from kr.errors import Refusal, listing
from kr.ontology.graph import Graph, native
from kr.terms import DATA, IRI, KR, OBO, OWL, RDF, RDFS, SKOS, Namespace

_OBO_IN_OWL = Namespace("http://www.geneontology.org/formats/oboInOwl#")
_PART_OF, _DEFINITION, _ALTERNATIVE_TERM = OBO.BFO_0000050, OBO.IAO_0000115, OBO.IAO_0000118
_SYNONYMS = (SKOS.altLabel, SKOS.hiddenLabel, _OBO_IN_OWL.hasExactSynonym, _ALTERNATIVE_TERM)
_TERM_TYPES = {OWL.Class, RDFS.Class, OWL.NamedIndividual, SKOS.Concept}
_ENDINGS = (".owl", ".rdf", ".xml", ".ttl", ".nt", ".jsonld", ".obo")
_QUOTED = r'"((?:\\.|[^"\\])*)"'
_OBO_ESCAPES = {"n": "\n", "t": "\t", "W": " "}


@dataclass
class Term:
    """`above` pairs each term directly above it with the link: rdfs:subClassOf, skos:broader or kr:partOf."""

    label: str
    synonyms: list[str] = field(default_factory=list)
    definition: str | None = None
    above: list[tuple[str, str]] = field(default_factory=list)
    obsolete: bool = False


@dataclass
class Vocabulary:
    """`name` is its ontology's IRI, or else its file's name. A later release has the same."""

    name: str
    terms: dict[str, Term]
    prefixes: dict[str, str]

    def short(self, iri: str) -> str:
        """Its briefest prefixed name, or else the IRI."""
        names = (f"{prefix}:{iri.removeprefix(base)}" for prefix, base in self.prefixes.items() if iri.startswith(base))
        return min(names, key=len, default=iri)


def is_foreign(iri: str) -> bool:
    """Whether a vocabulary may describe it: it is none of kr's terms, studies or runs, nor a part of RDF."""
    return not iri.startswith((KR[""], f"{DATA}/", "_:", "http://www.w3.org/"))


def read_vocabulary(path: Path) -> Vocabulary:
    if not path.is_file():
        raise Refusal("There is no such file.", file=str(path))
    if path.suffix.lower() not in _ENDINGS:
        raise Refusal(f"The name of a vocabulary's file ends in one of {listing(_ENDINGS)}.", file=str(path))
    try:
        vocabulary = _from_obo(path) if path.suffix.lower() == ".obo" else _from_rdf(path)
    except (SyntaxError, ValueError) as error:
        if "remote context" in str(error):
            cause = (
                "Its @context is an address, and kr fetches nothing. Put the context itself in, or save it as Turtle."
            )
            raise Refusal(cause, file=str(path)) from None
        cause = f"This is not RDF/XML, Turtle, JSON-LD or OBO in UTF-8: {str(error)[:200]}. Protégé can save it as one."
        raise Refusal(cause, file=str(path)) from None
    vocabulary.terms = {iri: term for iri, term in vocabulary.terms.items() if is_foreign(iri)}
    if not vocabulary.terms:
        raise Refusal(
            "It has no OWL class, individual or SKOS concept outside kr's and the W3C's namespaces.", file=str(path)
        )
    for iri, term in vocabulary.terms.items():
        term.above = [(link, upper) for link, upper in dict.fromkeys(term.above) if is_foreign(upper) and upper != iri]
        if numbered := re.fullmatch(re.escape(OBO[""]) + r"([A-Za-z]+)_\d+", iri):
            vocabulary.prefixes.setdefault(numbered[1], OBO[f"{numbered[1]}_"])
    return vocabulary


def _from_rdf(path: Path) -> Vocabulary:
    text = path.read_text("utf-8-sig").lstrip()
    is_xml = bool(re.match(r"<[?!]|<[\w:]+\s", text))  # .owl may be any syntax
    syntax = ox.RdfFormat.RDF_XML if is_xml else ox.RdfFormat.TURTLE
    syntax = ox.RdfFormat.JSON_LD if path.suffix.lower() == ".jsonld" else syntax
    parser, graph, translated = ox.parse(text, syntax, base_iri=f"urn:file:/{path.suffix}/"), Graph(), Graph()
    for subject, predicate, value, _ in parser:
        is_english = (getattr(value, "language", None) or "en").partition("-")[0] == "en"
        (graph if is_english else translated).add(native(subject), native(predicate), native(value))
    for subject, predicate, value in translated:  # after the English, which so gives the label
        graph.add(subject, predicate, value)
    for upper in graph.subjects(SKOS.narrower):
        for lower in graph.all(upper, SKOS.narrower):
            graph.add(lower, SKOS.broader, upper)
    terms: dict[str, Term] = {
        node: _term(graph, node)
        for node, facts in graph.facts.items()
        if _TERM_TYPES.intersection(facts.get(RDF.type, ())) or SKOS.broader in facts or RDFS.subClassOf in facts
    }
    wholes = (*graph.instances(OWL.Ontology), *graph.instances(SKOS.ConceptScheme))
    name = next((str(node) for node in wholes if not node.startswith(("_:", "urn:file:"))), path.name)
    return Vocabulary(name, terms, {prefix: base for prefix, base in parser.prefixes.items() if prefix})


def _term(graph: Graph, node: IRI) -> Term:
    def texts(*predicates: IRI) -> list[str]:
        values = (value for predicate in predicates for value in graph.all(node, predicate))
        return list(dict.fromkeys(value.strip() for value in values if type(value) is str and value.strip()))

    label, *other_labels = texts(SKOS.prefLabel, RDFS.label) or [re.split("[#/]", node)[-1]]
    term = Term(label, [*other_labels, *texts(*_SYNONYMS)], obsolete=graph.one(node, OWL.deprecated) in (True, "true"))
    term.definition = next(iter(texts(SKOS.definition, _DEFINITION, RDFS.comment)), None)
    parents = graph.all(node, RDFS.subClassOf)
    for equivalent in graph.all(node, OWL.equivalentClass):  # a class that is defined as "an A that …" is under A
        parents += graph.members(graph.one(equivalent, OWL.intersectionOf, RDF.nil))
    links = [(SKOS.broader, upper) for upper in (*graph.all(node, SKOS.broader), *graph.all(node, RDF.type))]
    for parent in parents:
        is_whole = graph.one(parent, OWL.onProperty) == _PART_OF
        links.append((KR.partOf, graph.one(parent, OWL.someValuesFrom)) if is_whole else (RDFS.subClassOf, parent))
    term.above = [(link, upper) for link, upper in links if isinstance(upper, IRI)]
    return term


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _OBO_ESCAPES.get(match[1], match[1]), text).strip()


def _from_obo(path: Path) -> Vocabulary:
    header, *stanzas = re.split(r"^(?=\[\w+\]\s*$)", path.read_text("utf-8-sig"), flags=re.MULTILINE)
    prefixes = dict(re.findall(r"^idspace: *(\S+) +(\S+)", header, re.MULTILINE))

    def iri(identifier: str) -> str:
        prefix, _, rest = identifier.partition(":")
        full = identifier if rest.startswith("//") else prefixes.get(prefix, OBO[f"{prefix}_"]) + rest
        return ox.NamedNode(full).value

    terms = {}
    for stanza in (stanza for stanza in stanzas if stanza.startswith("[Term]")):
        if identifiers := _values(stanza, r"id: *(\S+)"):
            names = _values(stanza, r"name: *((?:\\.|[^\\\n])+?)(?= +[!{]|\s*$)") or identifiers
            definitions = _values(stanza, f"def: *{_QUOTED}")
            term = Term(names[0], _values(stanza, f"synonym: *{_QUOTED} +EXACT"), next(iter(definitions), None))
            # A link that holds only under a condition, such as in one species, is no ancestor.
            plain = r" *(\S+)(?=\s)(?!.*gci_relation)"
            kinds = _values(stanza, f"is_a:{plain}") + _values(stanza, r"intersection_of: *(\S+)(?= +[!{]|\s*$)")
            wholes = _values(stanza, f"(?:relationship|intersection_of): *(?:part_of|BFO:0000050) {plain}")
            term.above = [(RDFS.subClassOf, iri(kind)) for kind in kinds]
            term.above += [(KR.partOf, iri(whole)) for whole in wholes]
            term.obsolete = bool(_values(stanza, "is_obsolete: *(true)"))
            terms[iri(identifiers[0])] = term
    names = _values(header, r"ontology: *(\S+)")
    return Vocabulary(OBO[f"{names[0]}.owl"] if names else path.name, terms, prefixes)


def _values(stanza: str, pattern: str) -> list[str]:
    """What the pattern captures on each line that starts with it."""
    return [_unescaped(value) for value in re.findall(f"^{pattern}", f"{stanza}\n", re.MULTILINE)]
