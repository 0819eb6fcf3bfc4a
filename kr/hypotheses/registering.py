"""Registers the hypotheses of a study file with the plan of an analysis file."""

from dataclasses import dataclass

from kr.errors import Refusal, unknown
from kr.hypotheses.registration import register
from kr.ontology.catalogue import Catalogue
from kr.store.log import Store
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


def register_files(store: Store, catalogue: Catalogue, analysis: Given, study: Given) -> Registration:
    with open_analysis(analysis, catalogue) as opened, open_study(study, catalogue) as declared:
        hypotheses = list(declared.get("hypotheses", {}))
        if not hypotheses or not any(step.tests for step in opened.steps):
            raise Refusal("There is nothing to register: the study needs `hypotheses`, and a step `tests`.")
        for step in opened.steps:
            for name in step.tests:
                if name not in ("all", *hypotheses):
                    raise unknown("hypothesis", name, hypotheses, (*step.at, "tests"))
        iri, graph = register(store, opened, declared, catalogue)
    return Registration(
        sha256=graph.need(iri, KR.digest),
        time=graph.need(iri, PROV.generatedAtTime).isoformat(timespec="seconds"),
        study=declared["study"],
        analysis=opened.name,
        hypotheses=hypotheses,
        variants_tried=graph.need(iri, KR.variantsTried),
    )
