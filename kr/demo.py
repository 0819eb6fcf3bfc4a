"""The demo: a simulated study, taken through a run, a query, a reproduction and a report."""

from dataclasses import dataclass
from pathlib import Path

from kr.errors import Refusal
from kr.launching import Launch
from kr.ontology.catalogue import Catalogue
from kr.query.asking import answer
from kr.reproduction.reproduce import Reproduction
from kr.rows import Rows
from kr.run import Run
from kr.simulation.demo import write_demo
from kr.store.log import Store

QUESTION = """SELECT ?analysis ?region ?condition ?estimate ?p {
  ?r kr:step "group" ; kr:chromophore kr:HbO ; kr:region/rdfs:label ?region ;
     kr:condition/rdfs:label ?condition ; kr:estimate ?estimate ; kr:adjustedPValue ?p ;
     kr:run/kr:analysis ?analysis }
ORDER BY ?analysis ?region ?condition"""


@dataclass
class Demo:
    folder: Path
    run: Run
    answer: Rows
    reproduction: Reproduction
    report: Path


def run_demo(store: Store, catalogue: Catalogue, progress: bool | None, folder: Path) -> Demo:
    report = folder / "report.html"
    if report.exists() and not (folder / "truth.csv").exists():
        raise Refusal("The demo would overwrite this file. Name another folder.", file=str(report))
    study, analysis = write_demo(folder)
    run = Run(Launch(store, catalogue, analysis, study).run(None), catalogue, store, progress)
    effects = answer(store, QUESTION.replace("?r kr:step", f"?r kr:run <{run.iri}> ; kr:step"))
    assert isinstance(effects, Rows)
    return Demo(folder, run, effects, run.reproduce(), run.report(report))
