"""Registering hypotheses and a plan before the results are known."""

from dataclasses import dataclass
from pathlib import Path

from kr.errors import Refusal, unknown
from kr.terms import KR, PROV
from kr.verbs.base import Verbs


@dataclass
class Registration:
    """`variants_tried` counts the pipelines that had tested this study's hypotheses in this store by then."""

    sha256: str
    time: str
    study: str
    analysis: str
    hypotheses: list[str]
    variants_tried: int


class Registering(Verbs):
    def register(self, analysis: str | Path, study: str | Path) -> Registration:
        """Freeze a study's hypotheses and an analysis by hash. The recordings need not exist yet."""
        from kr.hypotheses.registration import register
        from kr.syntax.files import open_analysis, open_study

        catalogue = self.catalogue
        with open_analysis(analysis, catalogue) as opened, open_study(Path(study), catalogue) as declared:
            hypotheses = list(declared.get("hypotheses", {}))
            if not hypotheses or not any(step.tests for step in opened.steps):
                raise Refusal("There is nothing to register: the study needs `hypotheses`, and a step `tests`.")
            for step in opened.steps:
                for name in (name for name in step.tests if name not in ("all", *hypotheses)):
                    raise unknown("hypothesis", name, hypotheses, (*step.at, "tests"))
            iri, graph = register(self.store, opened, declared)
        time = graph.need(iri, PROV.generatedAtTime).isoformat(timespec="seconds")
        return Registration(
            graph.need(iri, KR.digest),
            time,
            declared["study"],
            opened.name,
            hypotheses,
            graph.need(iri, KR.variantsTried),
        )
