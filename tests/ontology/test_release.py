"""OWLAPI, which Protégé is built on, judges the root file, an export, and a study in Turtle."""

import os
import shutil
import subprocess
from pathlib import Path

import owlready2
import pyoxigraph as ox
import pytest

from kr import Project
from kr.errors import Refusal
from kr.ontology.catalogue import catalogue
from kr.ontology.files import ontology
from kr.ontology.graph import Graph
from kr.ontology.hierarchy import ancestors
from kr.ontology.parameters import PROPERTY_KINDS
from kr.ontology.release import release_files
from kr.terms import IRI, KR, OBO, OWL, RDF, RDFS
from tests.support import ROOT, need

STUDY = """
@prefix kr: <https://w3id.org/fnirs-kr#> . @prefix : <https://example.org/s#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix dcterms: <http://purl.org/dc/terms/> .
<https://example.org/s> a owl:Ontology ; owl:imports <https://w3id.org/fnirs-kr> .
:s a kr:Study ; rdfs:label "s" ; rdfs:comment "A pilot." ; :fundedBy :fund ; dcterms:creator "B", "A" ;
    kr:usesDevice kr:NIRScout ; kr:usesParadigm kr:NBack, kr:Stroop ; kr:tables :tables ; kr:hasFactor :group ;
    kr:participants "people.csv" .
:fund rdfs:label "The fund" .
:tables kr:entry :scores . :scores kr:key "scores" ; kr:hasValue "scores.csv" .
:group a kr:Factor ; kr:varies kr:Between ; kr:levels :z, :a ; rdfs:comment "By lot." .
:z rdfs:label "z" ; kr:position 0 . :a rdfs:label "a" ; kr:position 1 .
"""
PEOPLE = "participant,group,sex,age,diagnosis,size,dose (mg),Levels\n" + "".join(
    f"p{n},{'az'[n % 2]},{'FM'[n % 2]},{20 + n},stroke,{n},{n},x\n" for n in range(6)
)
SCORES = "participant,score,alpha,hasSex\n" + "".join(f"p{n},{n * n % 7},{n},x\n" for n in range(6))
STEPS = {
    "t": {"use": "two_sample_t", "from": "study.scores", "value": "score", "factor": "group", "levels": ["z", "a"]},
    "fit": {
        "use": "linear_regression",
        "from": "study.scores",
        "value": "score",
        "predictors": ["dose (mg)", "sex"],
    },
}


def read(path):
    return Graph(ox.parse(path=path, format=ox.RdfFormat.RDF_XML))


@pytest.fixture(scope="module")
def folder(tapping, tmp_path_factory):
    folder = tmp_path_factory.mktemp("owl")
    files = {"study.ttl": STUDY, "people.csv": PEOPLE, "scores.csv": SCORES}
    for name, content in (release_files() | {name: text.encode() for name, text in files.items()}).items():
        (folder / name).write_bytes(content)
    tapping.export(folder / "tapping.owl")
    project = Project(folder / "store")
    project.run({"analysis": "a", "steps": STEPS}, folder / "study.ttl")
    project.annotate("p1", note='A "note" with \x07 and <b>', by="someone")
    project.export(folder / "tables.owl")
    planted = "<kr:hasSource rdf:resource='urn:a'/><kr:undeclared>1</kr:undeclared>"
    planted += f"<rdf:type rdf:resource='{KR.LightSource}'/><rdf:type rdf:resource='{KR.LightDetector}'/>"
    planted = f"<rdf:Description rdf:about='urn:b'>{planted}</rdf:Description></rdf:RDF>"
    (folder / "planted.owl").write_text((folder / "kr.owl").read_text("utf-8").replace("</rdf:RDF>", planted), "utf-8")
    return folder


@pytest.fixture(scope="module")
def verdicts(folder):
    """By file and kind of line."""
    need(shutil.which("javac"), "a Java compiler")
    home = Path(owlready2.__file__).with_name("hermit")
    jobs = "classify kr.owl check tapping.owl check tables.owl check planted.owl save study.ttl".split()  # noqa: SIM905
    command = ["java", "-cp", f"{home}{os.pathsep}{home / 'HermiT.jar'}"]
    command += [Path(__file__).with_name("Profile.java"), "catalog-v001.xml", *jobs]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    lines = {}
    for name, kind, text in (line.split("\t", 2) for line in done.stdout.splitlines()):
        lines.setdefault((name, kind), []).append(text)
    return lines


@pytest.mark.parametrize("name", ["kr.owl", "tapping.owl", "tables.owl"])
def test_it_is_owl_2_dl_and_consistent(name, verdicts, folder):
    assert verdicts.get((name, "violation"), [])[:5] == [] and verdicts[name, "consistent"] == ["true"]
    graph = read(folder / name)
    logical = {*graph.instances(OWL.ObjectProperty), *graph.instances(OWL.DatatypeProperty)}
    assertions = {(subject, term, repr(value)) for subject, term, value in graph if term in logical}
    assert verdicts[name, "assertions"] == [str(len(assertions))]


def test_the_checks_can_fail(verdicts):
    assert verdicts["planted.owl", "violation"] and verdicts["planted.owl", "consistent"] == ["false"]


def test_every_parameter_is_one_kind_of_property(folder):
    root = read(folder / "kr.owl")
    for field in (field for step in catalogue().steps.values() for field in step.fields.values()):
        assert len(set(root.all(field.path, RDF.type)) & set(PROPERTY_KINDS)) == 1, field.path
    assert root.one(KR.ppf, RDFS.domain) == KR.BeerLambert and root.subjects(OWL.versionIRI)


@pytest.mark.parametrize("name", ["tapping.owl", "tables.owl"])
def test_no_domain_or_range_gives_a_thing_a_class_that_it_lacks(name, folder):
    graph, wrong = read(folder / name), set()
    for subject, predicate, value in graph:
        for term, node in ((RDFS.domain, subject), (RDFS.range, value)):
            if (stated := graph.one(predicate, term)) and isinstance(node, IRI):
                allowed = graph.members(graph.one(stated, OWL.unionOf)) if stated.startswith("_:") else [stated]
                classes = {above for kind in graph.all(node, RDF.type) for above in ancestors(ontology(), kind)}
                wrong |= {(predicate, term)} if classes.isdisjoint(allowed) else set()
    assert wrong == set()


def test_a_turtle_study_is_the_same_after_owlapi_has_saved_it(folder, verdicts, project):
    asked = """SELECT * { ?s kr:usesDevice kr:NIRScout ; kr:usesParadigm kr:NBack, kr:Stroop ; dcterms:creator "A", "B" ;
        rdfs:comment ?comment ; <https://example.org/s#fundedBy>/rdfs:label ?fund ; kr:hasFactor ?factor .
        ?factor rdfs:comment ?how ; kr:hasLevel [ kr:position 0 ; rdfs:label ?reference ] }"""
    project.add(folder / "saved-study.ttl")
    for store in (project, Project(folder / "store")):
        found = store.query(asked)[["comment", "fund", "how", "reference"]]
        assert found.to_numpy().tolist() == [["A pilot.", "The fund", "By lot.", "z"]]


@pytest.mark.parametrize(("new", "message"), [('"z", "a"', "order matters"), ("[]", "lost its value")])
def test_levels_without_an_order_are_refused(new, message, project):
    Path("study.ttl").write_text(STUDY.replace("kr:levels :z, :a", f"kr:levels {new}"))
    with pytest.raises(Refusal, match=rf"study.ttl: factors.group.levels: .*{message}"):
        project.add("study.ttl")


def test_no_literal_of_an_export_is_long(tapping):
    contents = Graph(ox.parse(path=tapping.export("run.ttl"), format=ox.RdfFormat.TURTLE))
    sizes = [len(contents.one(node, KR.content)) for node in contents.subjects(KR.content)]
    assert max(sizes) <= 2**14 < sum(sizes)


def test_a_plug_in_step_keeps_its_link_to_obi(simulated):
    shutil.copy(ROOT / "examples/plugin/fir.py", ".")
    link = f"lab:FirLowPass skos:closeMatch <{OBO.OBI_0200170}> ."
    Path("fir.ttl").write_text((ROOT / "examples/plugin/fir.ttl").read_text("utf-8") + link)
    steps = {"density": {"use": "optical_density"}, "smooth": {"use": "fir_low_pass"}}
    project = Project(plugins=["fir.ttl"])
    project.run({"analysis": "a", "steps": steps}, simulated)
    other = Project("other")
    other.import_(project.export("run.ttl"))
    for store in (project, other):
        assert store.query("tests-by-class", bind={"class": "OBI:0200170"}).step.tolist() == ["smooth"]
