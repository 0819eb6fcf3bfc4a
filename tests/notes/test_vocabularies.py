"""Other people's vocabularies, held against what other readers count in their files."""

import re
import warnings
from itertools import zip_longest
from pathlib import Path

import pytest
import rdflib

from kr import Project, Refusal
from kr.ontology.vocabulary_files import read_vocabulary
from kr.query.index import open_view
from kr.store.vocabularies import loaded_terms
from kr.terms import KR, OBO, PREFIXES, RDFS
from tests.store.labs import REGIONAL, Lab

CONCEPTS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix cog: <https://example.org/cog/> .
cog:all a skos:ConceptScheme .
cog:memory a skos:Concept ; skos:prefLabel "Gedächtnis"@de, "memory"@en ; skos:narrower cog:wm, cog:ltm .
cog:wm a skos:Concept ; skos:prefLabel "working memory" ; skos:altLabel "WM", "store" .
cog:ltm a skos:Concept ; skos:prefLabel "long-term memory" ; skos:altLabel "store" .
cog:span a skos:Concept ; skos:prefLabel "digit span" ; skos:broader cog:wm .
cog:attention a skos:Concept ; skos:prefLabel "attention" ."""


def column(project, question, name, **bind):
    return sorted(row[name] for row in project.answer(question, bind=bind).records())


@pytest.fixture
def concepts(project):
    Path("cog.ttl").write_text(CONCEPTS, "utf-8")
    assert project.load_terms("cog.ttl").terms == 5


def test_a_study_names_loaded_terms_and_carries_only_those_with_their_ancestors(project, concepts):
    run = project.run(REGIONAL, Lab(0, more={"task": "Digit-Span"}).write())
    carried = {term.leaf for term in run.description.facts if "example.org" in term}
    assert carried == {"span", "wm", "memory"}
    project.annotate("rise", term="WM")
    other = Project("other")  # which has loaded nothing
    other.import_(run.export("run.ttl"))
    assert column(other, "studies-by-term", "names", term="memory") == ["digit span"]
    assert column(other, "annotated-with", "target", term="memory") == ["rise"]
    assert column(project, "studies-by-term", "names", term="cog:attention") == []
    assert column(project, "annotated-with", "target", term="attention") == []
    with pytest.raises(Refusal, match="names 2 terms"):
        project.annotate("rise", term="store")
    with pytest.raises(Refusal, match="prefix cgo: is not known"):
        project.annotate("rise", term="cgo:wm")


def test_a_diagnosis_is_found_under_a_loaded_term(project, concepts):
    study = Lab(0).write()
    study.with_name("people.csv").write_text(
        "participant,diagnosis\n" + "".join(f"{who},digit span\n" for who in Lab(0).people)
    )
    project.add(study)
    assert column(project, "studies-by-term", "as", term="memory") == ["diagnosis"]


def test_a_later_release_takes_the_place_of_the_earlier(project, concepts):
    assert not project.load_terms("cog.ttl").replaced
    Path("cog.ttl").write_text(CONCEPTS.replace("digit span", "number span"), "utf-8")
    assert project.load_terms("cog.ttl").replaced
    assert list(project.terms("r span").kind) == ["cog:span"] and len(project.store.listed("vocabularies")) == 1
    Path("bad.owl").write_text("Prefix(:=<urn:x>) Ontology()")
    with pytest.raises(Refusal, match="not RDF/XML"):
        project.load_terms("bad.owl")


def test_an_iri_stays_the_iri_that_it_is(project):
    task = "https://example.org/tasks/tsk_4a57"
    regions = {"motor": {"channels": ["S1_D1"], "anatomy": "left obo:UBERON_0001384"}}
    added = project.add(Lab(0, more={"task": [task, "kr:FingerTapping"], "regions": regions}).write())
    assert any("No vocabulary" in warning for warning in added.warnings)
    used = "SELECT ?t { ?s kr:study? ?x . ?x a kr:Study . ?s kr:usesParadigm|kr:brainArea ?t }"
    assert set(column(project, used, "t")) == {task, KR.FingerTapping, KR.PrimaryMotorCortex}
    with pytest.raises(Refusal, match="is no paradigm"):
        project.add(Lab(0, more={"task": "kr:Run"}).write())


@pytest.mark.parametrize(
    ("typed", "near"), [("BA99", None), ("kidney", None), ("prefrontal kortex", "prefrontal cortex")]
)
def test_only_a_near_term_is_suggested(project, typed, near):
    with pytest.raises(Refusal) as refusal:
        project.add(Lab(0, more={"regions": {"motor": {"channels": ["S1_D1"], "anatomy": typed}}}).write())
    assert re.findall("Did you mean '(.*?)'", str(refusal.value)) == ([near] if near else [])


def test_annotated_with_finds_all_that_uberon_puts_below_a_term(project, shared):
    path = shared / "data/vocabularies/uberon-nervous-minimal.obo"
    above, current = {}, None
    for words in map(str.split, path.read_text("utf-8").splitlines()):
        if words[:1] == ["id:"]:
            current = above.setdefault(words[1], set())
        elif (words[:1] == ["is_a:"] or words[:2] == ["relationship:", "part_of"]) and "gci_" not in "".join(words):
            current.add(words[1 if words[0] == "is_a:" else 2])

    def is_below(term, upper):
        return term == upper or any(is_below(parent, upper) for parent in above.get(term, ()))

    project.load_terms(path)
    project.add(Lab(0, more={"regions": {"motor": {"channels": ["S1_D1"], "anatomy": "dentate gyrus"}}}).write())
    chosen = [term for term in above if term.startswith("UBERON:")][::40]
    Path("terms.csv").write_text("target,term\n" + "".join(f"motor,{term}\n" for term in chosen))
    ids = dict(zip(chosen, (made.id for made in project.annotate(from_="terms.csv")), strict=True))
    for name, upper in [("brain", "UBERON:0000955"), ("telencephalon", "UBERON:0001893"), ("nerve", "UBERON:0001021")]:
        expected = sorted(ids[term] for term in chosen if is_below(term, upper))
        assert 0 < len(expected) < len(chosen)
        assert column(project, "annotated-with", "id", term=name) == expected
    assert column(project, "studies-by-brain-area", "region", area="cerebral cortex") == ["motor"]


def test_tests_are_found_by_their_stato_class_and_by_those_above(project, shared):
    steps = REGIONAL["steps"] | {"ranks": {"use": "wilcoxon", "from": "regions"}}
    project.run({"analysis": "two", "steps": steps}, Lab(0).write())
    for name in ("STATO:0000302", "one sample t-test"):
        assert column(project, "tests-by-class", "step", **{"class": name}) == ["group"]
    path = shared / "data/vocabularies/stato-2025-02-23.owl"
    project.load_terms(path)
    stato, mapped = rdflib.Graph().parse(path), {"group": OBO.STATO_0000302, "ranks": OBO.STATO_0000092}
    expected = {}
    for step, term in mapped.items():
        for upper in stato.transitive_objects(rdflib.URIRef(term), rdflib.RDFS.subClassOf):
            if isinstance(upper, rdflib.URIRef) and upper.startswith(OBO[""]):
                expected.setdefault(str(upper), set()).add(step)
    view = open_view(project.store, "current")
    question = next(question for question in project.questions() if question.name == "tests-by-class")
    for upper, its_steps in expected.items():
        rows = view.query(question.text.replace("?class .", f"<{upper}> ."), prefixes=PREFIXES)
        assert {row["step"].value for row in rows} == its_steps, upper
    assert len(expected) > 6
    assert column(project, "tests-by-class", "step", **{"class": "within subject comparison statistical test"}) == [
        "ranks"
    ]
    assert loaded_terms(project.store).label(OBO.STATO_0000302) == str(
        stato.value(rdflib.URIRef(mapped["group"]), rdflib.URIRef(RDFS.label))
    )


def test_expo_is_read_whole(shared):
    path = shared / "data/vocabularies/EXPO.owl"
    classes = rdflib.Graph().parse(path).subjects(rdflib.RDF.type, rdflib.OWL.Class)
    assert set(read_vocabulary(path).terms) == {str(term) for term in classes if isinstance(term, rdflib.URIRef)}


@pytest.mark.parametrize(
    ("query", "hint"),
    [
        ('SELECT * { ?r kr:region "Motor" }', 'Write kr:region/rdfs:label "motor"'),
        ("SELECT (COUNT(*) AS ?n) { ?r kr:region ?x FILTER (?x = 'x') }", "Compare their labels"),
        ('ASK { VALUES ?k { "run" } ?r a ?k }', "Write a kr:Run"),
        ('SELECT * { ?r kr:step "nothing" ; kr:region ?x FILTER (STR(?x) = "x") }', None),
    ],
)
def test_text_where_a_thing_belongs_gets_a_hint(project, query, hint):
    project.run(REGIONAL, Lab(0).write())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        project.answer(query)
    assert [hint in str(warning.message) for warning in caught] == ([True] if hint else [])


def diagnosed(*first):
    study = Lab(0).write()
    rows = (f"{who},{name}\n" for who, name in zip_longest(Lab(0).people, first, fillvalue="healthy"))
    study.with_name("people.csv").write_text("participant,diagnosis\n" + "".join(rows))
    return study


def test_a_diagnosis_and_those_above_it_go_with_its_column_or_its_last_person(project, concepts):
    run = project.run(REGIONAL, diagnosed("digit span", "long-term memory", "zebra fever"))
    exported = run.export("run.ttl").read_text("utf-8")
    assert "example.org/cog" not in exported and "zebra" not in exported
    project.forget("sub-01")
    project.forget("sub-03")
    left = project.query('SELECT DISTINCT ?s { ?s ?p ?o FILTER REGEX(STR(?s), "example.org/cog|zebra") }')
    assert sorted(term.rpartition("/")[2] for term in left.s) == ["ltm", "memory"]


def test_a_part_of_the_brain_is_no_diagnosis_and_a_disease_no_brain_area(project):
    Path("mixed.obo").write_text(
        '[Term]\nid: UBERON:1\nname: medial septum\nsynonym: "MS" EXACT []\n\n'
        '[Term]\nid: MONDO:1\nname: multiple sclerosis\nsynonym: "MS" EXACT []\n'
    )
    project.load_terms("mixed.obo")
    project.add(diagnosed("MS"))
    assert column(project, "studies-by-term", "names", term="multiple sclerosis") == ["multiple sclerosis"]
    for name in ("multiple sclerosis", "MONDO:1"):
        regions = {"motor": {"channels": ["S1_D1"], "anatomy": name}}
        with pytest.raises(Refusal, match="is no brain area"):
            project.add(Lab(0, more={"regions": regions}).write())


def test_a_context_that_is_not_in_the_file_is_named_as_the_cause(project):
    Path("terms.jsonld").write_text('{"@context": "context.jsonld", "@id": "https://example.org/a"}')
    with pytest.raises(Refusal, match="kr fetches nothing"):
        project.load_terms("terms.jsonld")
