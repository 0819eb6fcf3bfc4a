"""Full OWL 2 DL reasoning, by the HermiT that comes with owlready2. It needs Java, and never the network."""

import io
import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from kr.errors import Refusal
from kr.ontology.graph import Graph
from kr.terms import DATA, IRI, OWL, RDF

_WHOLE = DATA.child("reasoning")


@dataclass
class Reasoned:
    """`classes` has all the named classes of each individual that was asked about."""

    consistent: bool
    unsatisfiable: list[IRI] = field(default_factory=list)
    classes: dict[IRI, set[IRI]] = field(default_factory=dict)


def _merged(triples: bytes) -> bytes:
    """N-Triples as one ontology, whose imports are not followed."""
    headers = (f" <{OWL.imports}> ".encode(), f" <{RDF.type}> <{OWL.Ontology}> ".encode())
    return b"".join(line + b"\n" for line in triples.splitlines() if not any(header in line for header in headers))


def _java() -> str:
    if not (java := shutil.which("java")):
        raise Refusal("HermiT needs Java, and `java` was not found. Install it, or check without --reasoner.")
    return java


def _unreadable(output: str) -> Refusal:
    said = next((line for line in output.splitlines() if "Exception" in line), output)
    return Refusal(f"HermiT could not read the ontology: {said[:300]}")


def is_consistent(triples: bytes) -> bool:
    """Asks that one question. owlready2 would also classify every individual, which takes minutes for a run."""
    import owlready2

    home = Path(owlready2.__file__).with_name("hermit")
    command = [_java(), "-cp", f"{home}{os.pathsep}{home / 'HermiT.jar'}", "org.semanticweb.HermiT.cli.CommandLine"]
    with TemporaryDirectory() as folder:
        (path := Path(folder, "whole.nt")).write_bytes(_merged(triples))
        done = subprocess.run([*command, "-k", path.as_uri()], capture_output=True, text=True, errors="replace")
    if "is satisfiable" in done.stdout:
        return True
    if "is not satisfiable" in done.stdout or "InconsistentOntology" in done.stderr:
        return False
    raise _unreadable(done.stderr + done.stdout)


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
    import owlready2

    owlready2.JAVA_EXE = _java()
    world = owlready2.World()
    merged = world.get_ontology(_WHOLE).load(fileobj=io.BytesIO(_merged(triples)), format="ntriples")
    try:
        with merged:
            owlready2.sync_reasoner_hermit(world, debug=0)
    except owlready2.OwlReadyInconsistentOntologyError:
        return Reasoned(False)
    except owlready2.OwlReadyJavaError as error:
        raise _unreadable(str(error)) from None
    empty = [IRI(kind.iri) for kind in world.inconsistent_classes() if kind is not owlready2.Nothing]
    classes = {
        each: {IRI(kind.iri) for kind in world[each].INDIRECT_is_a if isinstance(kind, owlready2.ThingClass)}
        for each in about
    }
    return Reasoned(True, sorted(empty), classes)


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
