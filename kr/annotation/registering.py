"""Registers the hypotheses of a study file with the plan of an analysis file."""

from contextlib import nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

from kr.annotation.adding import newcomer, place_of
from kr.annotation.finding import find_data
from kr.annotation.gathering import take_inventory
from kr.annotation.marks import marks_path
from kr.annotation.recognising import recognise
from kr.annotation.study_id import settle_id
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, unknown
from kr.hypotheses.frozen import with_marks_made
from kr.hypotheses.registration import register
from kr.ontology.catalogue import Catalogue
from kr.planning.from_design import fitted_to_study
from kr.readers.marks import read_marks
from kr.store.cache import Cache
from kr.store.log import Store
from kr.store.places import note_place
from kr.syntax.files import Given, open_analysis, open_study
from kr.terms import KR, PROV


@dataclass
class Registration:
    """`variants_tried` counts the pipelines that had tested this study's hypotheses in this store by then."""

    sha256: str
    time: str
    study: str
    analysis: str
    hypotheses: list[str]
    variants_tried: int


def register_files(
    store: Store, catalogue: Catalogue, analysis: Given, study: Given, continues: str | None = None
) -> Registration:
    with open_analysis(analysis, catalogue) as opened, open_study(study, catalogue) as declared:
        hypotheses = list(declared.get("hypotheses", {}))
        fitted = fitted_to_study(opened, declared, catalogue)
        if not hypotheses or not any(step.tests for step in fitted.steps):
            raise Refusal("There is nothing to register: the study needs `hypotheses`, and a step `tests`.")
        for step in opened.steps:
            for name in step.tests:
                if name not in ("all", *hypotheses):
                    raise unknown("hypothesis", name, hypotheses, (*step.at, "tests"))
        place, inventory = place_of(study, None), None
        settle_id(declared, place.data)
        marks = marks_path(place.data, declared["marks"]) if "marks" in declared else None
        has_marks = marks and marks.is_file() and read_marks(marks, ())
        # Its data need not exist yet, unless they have been marked.
        with nullcontext() if has_marks else suppress(Refusal), Workers() as workers:
            take = partial(take_inventory, lenient=True) if has_marks else find_data
            inventory = take(deepcopy(declared), place.data, catalogue, Sources(Cache(None)), workers)
        study_iri = recognise(store, newcomer(declared, place, inventory), continues)
        recordings = inventory.study.recordings if inventory else []
        iri, graph = register(store, study_iri, fitted, with_marks_made(declared, recordings), catalogue)
    commits = [commit for commit in store.commits() if commit.study == study_iri]
    if not any(commit.descriptions for commit in commits):
        note_place(store, commits[-1], place)
    return Registration(
        sha256=graph.need(iri, KR.digest),
        time=graph.need(iri, PROV.generatedAtTime).isoformat(timespec="seconds"),
        study=commits[-1].study_name,
        analysis=opened.name,
        hypotheses=hypotheses,
        variants_tried=graph.need(iri, KR.variantsTried),
    )
