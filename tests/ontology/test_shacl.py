"""kr and pySHACL judge the same values alike, and kr refuses the SHACL that it would not enforce."""

from pathlib import Path

import pyshacl
import pytest
import rdflib

from kr import Refusal
from kr.ontology.catalogue import catalogue
from kr.ontology.checking import check, check_fields, with_defaults
from kr.ontology.files import modules
from kr.ontology.graph import Graph
from kr.ontology.plugins import named
from kr.ontology.portable_shapes import portable_shapes
from kr.ontology.shape_vetting import vet_shapes
from kr.syntax.records import write_fields
from kr.terms import IRI, PREFIXES, SH
from kr.testing.examples import nested_shapes, valid_value, values_out_of_range

STEPS = [step for step in catalogue().steps.values() if step.fields]


def step_with(*properties):
    prefixes = "".join(f"@prefix {prefix}: <{base}> .\n" for prefix, base in PREFIXES.items())
    block = '<a:Own> a owl:Class, sh:NodeShape ; rdfs:subClassOf kr:SignalStep ; skos:notation "own" ;'
    keys = ", ".join(f"[ sh:path kr:{name} ; {stated} ]" for name, stated in zip("xy", properties, strict=False))
    Path("own.ttl").write_text(f'{prefixes}{block} kr:implementedBy "own:own" ; sh:property {keys} .')
    return catalogue([named("own.ttl")]).step("own")


def candidates(shape):
    """Values on both sides of each of the shape's limits. They are typed as kr would record them."""
    if shape.record or shape.options:
        return [value for inner in shape.options or [shape.record] for value in candidates(inner)]
    if shape.member:
        least, most = shape.lengths
        lengths = {max(least - 1, 0), least, *([most, most + 1] if most else [])}
        lists = [[valid_value(shape.member)] * length for length in lengths]
        return lists + [[*valid_value(shape)[1:], item] for item in candidates(shape.member)]
    if shape.entry:
        return [{"name": value} for value in candidates(shape.entry)]
    if shape.fields:
        return [valid_value(shape) | {key: v} for key, field in shape.fields.items() for v in candidates(field)]
    if shape.choices:
        return [*shape.choices, "no such choice"]
    if shape.datatype in (int, float):
        numbers = [valid_value(shape), *shape.bounds.values(), *values_out_of_range(shape)]
        return [*map(shape.datatype, numbers), "seven", *([2.5] if shape.datatype is int else [])]
    return [True, False, "perhaps"] if shape.datatype is bool else ["text"]


def kr_accepts(step, values):
    try:
        with_defaults(step, check_fields(step, values, ()), ())
    except Refusal:
        return False
    return True


def cases_of(steps):
    """Each step with its defaults, and each parameter with each candidate. One that steps share is varied once."""
    varied = set()
    for step in steps:
        required = {key: valid_value(field) for key, field in step.fields.items() if field.required}
        base = with_defaults(step, required, ())
        yield step, base
        for key in required:
            yield step, base | {key: None}
        for key, field in step.fields.items():
            if field.node not in varied:
                varied.add(field.node)
                yield from ((step, base | {key: value}) for value in candidates(field))


def rejected_by_pyshacl(cases, shapes, hierarchy=()):
    graph = Graph()
    for number, (step, values) in enumerate(cases):
        node = graph.describe(IRI(f"urn:case:{number}"), step.node)
        write_fields(graph, node, step, values)
    data = rdflib.Graph().parse(data=graph.ntriples(), format="nt")
    data += hierarchy
    report = pyshacl.validate(data, shacl_graph=shapes)[1]
    at_fault = (report.value(result, rdflib.SH.focusNode) for result in report.objects(None, rdflib.SH.result))
    return {int(node.removeprefix("urn:case:")) for node in at_fault}


def rejected_by_kr(cases):
    given = [(step, {key: value for key, value in values.items() if value is not None}) for step, values in cases]
    return {number for number, case in enumerate(given) if not kr_accepts(*case)}


def described(cases, numbers):
    return [(cases[number][0].name, cases[number][1]) for number in sorted(numbers)]


def test_pyshacl_judges_the_values_of_every_step_as_kr_does():
    cases = list(cases_of(STEPS))
    shapes = rdflib.Graph().parse(data=portable_shapes(STEPS), format="turtle")
    refused = rejected_by_kr(cases)
    assert described(cases, refused ^ rejected_by_pyshacl(cases, shapes)) == []
    assert 300 < len(refused) < len(cases) - 300


def test_the_blocks_as_they_stand_pass_what_kr_passes_and_hold_inherited_bounds():
    cases = list(cases_of(STEPS))
    refused = rejected_by_kr(cases)
    valid = [case for number, case in enumerate(cases) if number not in refused]
    assert any(values.get("correction") == "max_t" for _, values in valid)
    t_test = catalogue().step("one_sample_t")
    cases = [(t_test, {"alpha": 7.0}), (t_test, {"correction": "max_t"}), *valid]
    shapes = rdflib.Graph()
    for path in modules():
        shapes.parse(path)
    hierarchy = shapes.triples((None, rdflib.RDFS.subClassOf, None))
    assert described(cases, rejected_by_pyshacl(cases, shapes, hierarchy) ^ {0, 1}) == []


def test_a_real_run_conforms_until_an_inherited_parameter_is_out_of_range(tapping):
    data = rdflib.Graph().parse(tapping.export("run.ttl"))
    shapes = rdflib.Graph().parse(data=portable_shapes(STEPS), format="turtle")
    assert pyshacl.validate(data, shacl_graph=shapes)[0]
    alpha = rdflib.URIRef(PREFIXES["kr"] + "alpha")
    data.set((next(data.subjects(alpha)), alpha, rdflib.Literal(7.0)))
    assert not pyshacl.validate(data, shacl_graph=shapes)[0]


def test_the_blocks_of_kr_use_only_what_it_enforces():
    graph, stated = catalogue().graph, Graph()
    nodes = {shape.node for step in STEPS for shape in nested_shapes(step)}
    stated.facts = {node: graph.facts[node] for node in nodes}
    assert len(stated.subjects(SH.path)) > 200
    vet_shapes(stated, graph)


@pytest.mark.parametrize(
    ("stated", "good", "bad"),
    [
        ("sh:datatype xsd:decimal ; sh:minInclusive 0", 1e-7, -7.0),
        ("sh:datatype xsd:float ; sh:maxExclusive 1.5", 1.0, 1.5),
        ("sh:datatype xsd:double ; sh:maxInclusive 0.1", 0.1, 0.11),
        ("sh:datatype xsd:positiveInteger", 1, 0),
        ("sh:datatype xsd:nonNegativeInteger ; sh:minInclusive -5", 0, -1),
        ("sh:datatype xsd:int", -3, 2**31),
        ("sh:in ( 0.5 1.0 )", 0.5, 0.7),
        ('sh:or ( [ sh:in ( "auto" ) ] [ sh:datatype xsd:decimal ; sh:minExclusive 0 ] )', 0.25, 0.0),
        ("sh:datatype xsd:string ; sh:minLength 2 ; sh:maxLength 3", "ab", "abcd"),
        ('sh:datatype xsd:string ; sh:pattern "^s[0-9]+$" ; sh:flags "i"', "S12", "D1"),
        ("sh:memberShape [ sh:datatype xsd:integer ] ; sh:uniqueMembers true", [1, 2, 3], [1, 2, 1]),
    ],
)
def test_a_plugins_terms_mean_the_same_in_both(stated, good, bad):
    step = step_with(stated)
    assert repr(check(step.fields["x"], good if isinstance(good, list) else str(good), ())) == repr(good)
    cases = [(step, {"x": good}), (step, {"x": bad})]
    shapes = rdflib.Graph().parse(data=portable_shapes([step]), format="turtle")
    assert rejected_by_kr(cases) == rejected_by_pyshacl(cases, shapes) == {1}


def test_one_parameter_may_be_held_at_or_under_another():
    step = step_with("sh:datatype xsd:integer ; sh:lessThanOrEquals kr:y", "sh:datatype xsd:integer")
    assert kr_accepts(step, {"x": 2, "y": 2}) and not kr_accepts(step, {"x": 3, "y": 2})


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ("sh:datatype xsd:date", "datatype xsd:date. Use one of"),
        ("sh:datatype xsd:double ; sh:minInclusve 0", "Did you mean 'minInclusive'"),
        ("sh:minInclusive 0", "Give a numeric sh:datatype"),
        ('sh:datatype xsd:double ; sh:minInclusive "0"', "without quotes"),
        ("sh:memberShape kr:Number ; sh:minInclusive 0", "inside the shape of each item"),
        ("sh:memberShape [ sh:nodeKind sh:Literal ]", "sh:nodeKind"),
        ("sh:memberShape kr:Numbr", "not defined"),
        ("sh:node kr:Number ; sh:datatype xsd:integer", "cannot stand beside"),
        ("sh:datatype xsd:integer ; sh:maxCount 3", "use sh:memberShape"),
        ("sh:datatype xsd:integer ; sh:minListLength 2", "constrains a list"),
        ("sh:datatype xsd:integer ; sh:lessThan kr:absent", "another parameter"),
        ('sh:datatype xsd:string ; sh:pattern "("', "no regular expression"),
        ("sh:datatype xsd:double ; sh:in ( 1 2 )", "not of its sh:datatype"),
        ("sh:datatype xsd:integer ; sh:minInclusive 1 ; sh:defaultValue 0", "default does not fit"),
        *(
            (f"sh:{term} kr:Text", f"does not implement sh:{term}")
            for term in ("class", "not", "and", "xone", "hasValue", "equals", "disjoint", "closed", "languageIn")
        ),
        *(
            (f"sh:{term} true", f"does not implement sh:{term}")
            for term in ("uniqueLang", "qualifiedValueShape", "sparql", "deactivated", "severity", "targetNode")
        ),
    ],
)
def test_what_kr_would_not_enforce_is_refused(stated, message):
    with pytest.raises(Refusal, match=f"own.ttl: .*{message}"):
        step_with(stated)
