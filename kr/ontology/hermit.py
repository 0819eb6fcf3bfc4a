"""Full OWL 2 DL reasoning, by the HermiT that comes with owlready2. It needs Java, and never the network."""

import io
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field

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


def reason(triples: bytes, about: Iterable[IRI] = ()) -> Reasoned:
    """`triples` are N-Triples. They are merged into one ontology, and imports are not followed."""
    import owlready2

    if not shutil.which(owlready2.JAVA_EXE):
        raise Refusal("HermiT needs Java, and `java` was not found. Install it, or check without --reasoner.")
    headers = (f" <{OWL.imports}> ".encode(), f" <{RDF.type}> <{OWL.Ontology}> ".encode())
    kept = [line for line in triples.splitlines() if not any(header in line for header in headers)]
    world = owlready2.World()
    merged = world.get_ontology(_WHOLE).load(fileobj=io.BytesIO(b"\n".join([*kept, b""])), format="ntriples")
    try:
        with merged:
            owlready2.sync_reasoner_hermit(world, debug=0)
    except owlready2.OwlReadyInconsistentOntologyError:
        return Reasoned(False)
    except owlready2.OwlReadyJavaError as error:
        said = next((line for line in str(error).splitlines() if "Exception" in line), str(error))
        raise Refusal(f"HermiT could not read the ontology: {said[:300]}") from None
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
