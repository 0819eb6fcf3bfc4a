"""Full OWL 2 DL reasoning, by the HermiT that comes with owlready2. It needs Java, and never the network."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from kr.errors import Refusal
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.terms import IRI, OWL, RDF, RDFS

_COMMAND = "org.semanticweb.HermiT.cli.CommandLine"
_AXIOM = re.compile(r"^(SubClassOf|EquivalentClasses|Type)\((.*)\)$", re.MULTILINE)


@dataclass
class Reasoned:
    """`classes` has all the named classes of each individual that was asked about."""

    unsatisfiable: list[IRI]
    classes: dict[IRI, set[IRI]]


def _merged(triples: bytes) -> bytes:
    """N-Triples as one ontology, whose imports are not followed."""
    headers = (f" <{OWL.imports}> ".encode(), f" <{RDF.type}> <{OWL.Ontology}> ".encode())
    return b"".join(line + b"\n" for line in triples.splitlines() if not any(header in line for header in headers))


def _hermit(triples: bytes, *tasks: str) -> str | None:
    """What HermiT prints for these options of its command, or None if the ontology is inconsistent.

    owlready2's own call would also classify every property, which takes two thirds of the time.
    """
    import owlready2

    if not (java := shutil.which("java")):
        raise Refusal("HermiT needs Java, and `java` was not found. Install it, or check without --reasoner.")
    home = Path(owlready2.__file__).with_name("hermit")
    command = [java, "-Dfile.encoding=UTF-8", "-cp", f"{home}{os.pathsep}{home / 'HermiT.jar'}", _COMMAND, *tasks]
    with TemporaryDirectory() as folder:
        (path := Path(folder, "whole.nt")).write_bytes(_merged(triples))
        done = subprocess.run([*command, path.as_uri()], capture_output=True, encoding="utf-8", errors="replace")
    if "is not satisfiable" in done.stdout or "InconsistentOntology" in done.stderr:
        return None
    if done.returncode or not done.stdout.strip():
        output = done.stderr + done.stdout
        said = next((line for line in output.splitlines() if "Exception" in line), output)
        raise Refusal(f"HermiT could not read the ontology: {said[:300]}")
    return done.stdout


def is_consistent(triples: bytes) -> bool:
    """Asks that one question. To classify every individual too would take minutes for a run."""
    return _hermit(triples, "--consistency") is not None


def excerpt(facts: Graph, terms: Graph, things: list[IRI]) -> Graph:
    """The stated facts on which the defined classes of `things` can depend: of neighbours that are alike, one."""
    properties = {terms.one(each, OWL.onProperty) for each in terms.subjects(OWL.onProperty)}
    defined, kept = set(terms.subjects(OWL.equivalentClass)), Graph()
    for thing in things:
        kept.add(thing, RDF.type, *(kind for kind in facts.all(thing, RDF.type) if kind not in defined))
        for predicate in sorted(properties):
            values = facts.all(thing, predicate)
            alike = {tuple(facts.all(each, RDF.type)): each for each in values if each not in things}
            kept.add(thing, predicate, *(each for each in values if each in things or each not in facts.facts))
            for kinds, each in alike.items():
                kept.add(thing, predicate, each)
                kept.add(each, RDF.type, *kinds)
    return kept


def reason(triples: bytes, about: Iterable[IRI] = ()) -> Reasoned:
    """Classify an ontology and its individuals. The time grows steeply with their number."""
    printed = _hermit(triples, "--classify", "-I")
    if printed is None:
        raise Refusal("HermiT finds the ontology inconsistent, so it cannot classify it.")
    inferred, unsatisfiable = Graph(), set()
    for axiom, arguments in _AXIOM.findall(printed):
        terms = [IRI(term) for term in re.findall(r"<([^>]*)>", arguments)]
        if axiom != "EquivalentClasses":
            inferred.add(terms[0], RDF.type if axiom == "Type" else RDFS.subClassOf, *terms[1:])
        elif OWL.Nothing in terms:
            unsatisfiable.update(terms)
        else:
            for term in terms:
                inferred.add(term, RDFS.subClassOf, *terms)
    classes = {
        thing: {kind for direct in inferred.all(thing, RDF.type) for kind in ancestors(inferred, direct)}
        for thing in about
    }
    return Reasoned(sorted(unsatisfiable - {OWL.Nothing}), classes)


def closure(facts: Graph, things: list[IRI], properties: list[IRI]) -> Graph:
    """Axioms that make OWL take the facts as complete, as kr does: `things` differ, and have no other values."""
    axioms = Graph()
    fresh = (IRI(f"_:closure{number}") for number in range(10**9))

    def listed(members: list[IRI]) -> IRI:
        rest = RDF.nil
        for member in reversed(members):
            rest = axioms.describe(next(fresh), None, None, {RDF.first: member, RDF.rest: rest})
        return rest

    if len(things) > 1:
        axioms.describe(next(fresh), OWL.AllDifferent, None, {OWL.distinctMembers: listed(things)})
    for thing in things:
        for each in properties:
            values = facts.all(thing, each)
            only = axioms.describe(next(fresh), OWL.Class, None, {OWL.oneOf: listed(values)}) if values else OWL.Nothing
            restriction = axioms.describe(
                next(fresh), OWL.Restriction, None, {OWL.onProperty: each, OWL.allValuesFrom: only}
            )
            axioms.add(thing, RDF.type, restriction)
    return axioms
