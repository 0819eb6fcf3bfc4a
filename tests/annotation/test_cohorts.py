import json
from pathlib import Path

import pytest

from kr.annotation.adding import describe, place_of
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal
from kr.exchange.withholding import _Description, add_participant_columns
from kr.ontology.catalogue import catalogue
from kr.store.cache import Cache
from kr.store.log import Store
from kr.store.rows import Vocabulary
from kr.syntax.files import open_study
from kr.terms import DCTERMS, IRI, KR, RDFS

F, M = KR.Female, KR.Male


def described(columns, dictionary=None, **keys):
    """A study of three people, whose table has these columns."""
    rows = zip(["participant", "a", "b", "c"], *([name, *cells] for name, cells in columns.items()), strict=True)
    Path("people.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), "utf-8")
    Path("scores.csv").write_text("participant,score\na,1\nb,2\nc,4\n")
    if dictionary:
        Path("people.json").write_text(json.dumps(dictionary))
    study = {"study": "s", "participants": "people.tsv", "tables": {"scores": "scores.csv"}, **keys}
    with open_study(study, catalogue()) as declared, Workers(1) as workers:
        sources = Sources(Cache(None))
        return describe(declared, place_of(study, None), catalogue(), sources, workers, Store(Path("store")))


def values(study, term):
    return [study.graph.one(study.study.iri.child("participant", name), term) for name in "abc"]


def neurobagel(about, **more):
    return {"Annotations": {"IsAbout": {"TermURL": about}, **more}}


SNOMED = {"1": {"TermURL": "snomed:248153007"}, "2": {"TermURL": "snomed:248152002"}}


@pytest.mark.parametrize(
    ("columns", "dictionary", "variables", "expected"),
    [
        ({"sex": ["F", "m", "n/a"]}, None, {}, [F, M, None]),
        ({"Gender": ["Woman", "MALE", "non-binary"]}, None, {}, [F, M, KR.OtherSex]),
        ({"gender": ["M", "M", "M"], "sex": ["F", "M", "U"]}, None, {}, [F, M, None]),
        ({"sex": [1, 2, 1]}, None, {}, [None] * 3),
        ({"sex": ["M", "H", "M"]}, None, {}, [None] * 3),
        ({"sex": ["M", "H", "M"]}, {"sex": {"Levels": {"M": "mujer", "H": "hombre"}}}, {}, [F, M, F]),
        ({"sex": [1, 2, 1]}, {"sex": {"Levels": {"1": "female participant", "2": "male"}}}, {}, [F, M, F]),
        ({"x": [1, 2, 9]}, {"x": neurobagel("nb:Sex", Levels=SNOMED, MissingValues=["9"])}, {}, [M, F, None]),
        ({"x": [1, 2, 1]}, None, {"x": {"about": "sex", "codes": {1: "male", 2: "female"}}}, [M, F, M]),
    ],
)
def test_sex(columns, dictionary, variables, expected):
    study = described(columns, dictionary, variables=variables)
    assert values(study, KR.hasSex) == expected
    assert any("does not guess" in warning for warning in study.warnings) == (expected == [None] * 3)


@pytest.mark.parametrize(
    ("columns", "dictionary", "variables", "typed"),
    [
        ({"Age": [0.5, 2, 30]}, None, {}, None),
        ({"age": [6, 24, 360]}, None, {"age": {"unit": "months"}}, "ageInMonths"),
        ({"age": [6, 24, 360]}, {"age": {"Units": "months"}}, {}, "ageInMonths"),
        ({"age_months": [6, 24, 360]}, None, {}, "ageMonths"),
        ({"alter": [6, 24, 360]}, None, {"alter": {"about": "age", "unit": "months"}}, "alter"),
        ({"x": ["P6M", "P2Y", "30+"]}, {"x": neurobagel("nb:Age")}, {}, None),
    ],
)
def test_ages_are_years_for_queries_and_for_steps(columns, dictionary, variables, typed):
    study = described(columns, dictionary, variables=variables)
    assert values(study, KR.age) == [0.5, 2, 30]
    row = study.sources.covariates(study.study).of_row({"participant": "b"})
    assert {name.casefold(): cell for name, cell in row.items()}["age"] == 2
    assert not typed or values(study, KR[typed]) == [6, 24, 360]


def test_what_is_no_age_in_years_is_no_age():
    study = described({"age": ["20-25", "old", "20-25"]})
    assert values(study, KR.age) == [None] * 3 and values(study, KR.ageLabel)[1] == "old"
    assert values(described({"age": [999, 0, 25]}), KR.age) == [None, None, 25]


def test_handedness_is_no_score_and_no_assigned_hand():
    assert values(described({"hand": "RLA"}), KR.hasHandedness) == [KR.RightHanded, KR.LeftHanded, KR.Ambidextrous]
    assert values(described({"handedness": [10, -10, 9]}), KR.hasHandedness) == [None] * 3
    assigned = described({"hand": "RLR"}, factors={"hand": {"role": "manipulated"}})
    assert values(assigned, KR.hasHandedness) == [None] * 3


def test_diagnoses_and_that_they_stay_behind_with_their_column():
    levels = {"PAT": {"TermURL": "snomed:406506008", "Label": "ADHD"}, "C": {"TermURL": "ncit:C94342"}}
    study = described({"group": ["PAT", "C", "C"]}, {"group": neurobagel("nb:Diagnosis", Levels=levels)})
    adhd = IRI("http://purl.bioontology.org/ontology/SNOMEDCT/406506008")
    assert values(study, KR.hasDiagnosis) == [adhd, KR.HealthyControl, KR.HealthyControl]
    outgoing = _Description(study.graph, study.study.iri)
    outgoing.withhold({"group"})
    assert not outgoing.graph.subjects(KR.hasDiagnosis) and adhd not in outgoing.graph.facts
    assert add_participant_columns(outgoing.graph, study.graph, study.study.iri)
    assert len(outgoing.graph.subjects(KR.hasDiagnosis)) == 3 and outgoing.graph.one(adhd, RDFS.label) == "ADHD"


def test_a_column_does_not_take_one_of_krs_properties():
    study = described({"size": [1, 2, 3], "status": "xyz"})
    assert values(study, KR.size) == values(study, KR.status) == [None] * 3
    vocabulary = Vocabulary.of(study.graph, study.study.iri, catalogue())
    assert values(study, vocabulary.property("size")) == values(study, KR.sizeLabel) == [1, 2, 3]


@pytest.mark.parametrize(
    ("stated", "licence"),
    [
        ("CC BY 4.0", "https://creativecommons.org/licenses/by/4.0/"),
        ("http://creativecommons.org/licenses/by-nd/4.0/legalcode", "https://creativecommons.org/licenses/by-nd/4.0/"),
        ("cc-by", KR.CCBY),
        ("Ask us", "Ask us"),
    ],
)
def test_credit(stated, licence):
    study = described({}, license=stated, doi="https://doi.org/10.5281/zenodo.7", source="doi:10.5281/zenodo.6")
    facts = study.graph.facts[study.study.iri]
    assert facts[DCTERMS.license] == [licence] and facts[DCTERMS.identifier] == ["10.5281/zenodo.7"]
    assert facts[DCTERMS.source] == ["https://doi.org/10.5281/zenodo.6"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"doi": "soon"}, "not a DOI"),
        ({"variables": {"x": {"codes": {1: "male"}}}}, "`about`"),
        ({"variables": {"x": {"about": "sex", "codes": {1: "mal"}}}}, "Did you mean 'male'"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(Refusal, match=message):
        described({"x": [1, 2, 1]}, **keys)
