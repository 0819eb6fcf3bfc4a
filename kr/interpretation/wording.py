"""Looks up what the ontology says of a step, of a parameter's value or of a summary figure."""

from typing import Any

from kr.runs.facts import Fact, stated
from kr.runs.recorded import RecordedRun, Stage
from kr.runs.results import Result
from kr.terms import IRI, KR, RDFS, SKOS


def glossary_entry(run: RecordedRun, key: str, option: object) -> IRI | None:
    """The entry for one value of the parameter or column called `key`."""
    ontology = run.ontology
    for entry in ontology.all(KR.Glossary, KR.hasGloss):
        if ontology.one(entry, KR.key) == key and ontology.one(entry, KR.option) == option:
            return entry
    return None


def in_words(run: RecordedRun, key: str, option: str) -> str:
    """The glossary's words for a value, or the value itself if it has none."""
    entry = glossary_entry(run, key, option)
    return run.ontology.need(entry, KR.wording) if entry else option


def summary_entry(result: Result) -> IRI | None:
    """The glossary's entry for a row such as a model's R². A predictor that happens to have that name has none."""
    if result.comparison and result.comparison.term:
        return None
    return glossary_entry(result.stage.run, "term", result.cells.get("term"))


def annotation(result: Result, term: IRI) -> Any:
    """What the ontology states under `term` for a row: of its summary figure, its chosen test, or else its step."""
    run = result.stage.run
    entry = summary_entry(result)
    if entry and run.ontology.one(entry, term):
        return run.ontology.one(entry, term)
    if chosen := run.catalogue.steps.get(result.cells.get("chosen_test", "")):
        return next(iter(chosen.inherited(term)), None)
    return result.stage.inherited(term)


def upstream(stage: Stage, term: IRI) -> Stage | None:
    """The nearest step, of `stage` and those that it rests on, whose Turtle block states `term`."""
    return next((source for source in stage.chain if source.inherited(term)), None)


def step_stating(run: RecordedRun, term: IRI) -> str:
    """The name of an installed step whose Turtle block states `term`, for advice on which step to add."""
    return next(name for name, step in run.catalogue.steps.items() if step.inherited(term))


def definition(run: RecordedRun, term: IRI) -> Fact | None:
    """Of a term of kr's ontology, or of the lab's own."""
    graph = run.ontology if run.ontology.one(term, RDFS.label) else run.description
    return stated(graph, term, SKOS.definition)
