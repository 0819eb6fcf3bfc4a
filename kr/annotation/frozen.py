"""Answers a study's queries, and freezes each answer as a table. No two of its rows count the same people twice."""

import csv
import io
import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

from kr.annotation.inventory import Inventory
from kr.errors import Refusal, listing, located
from kr.ontology.graph import native
from kr.planning.study import SourceFile
from kr.query.binding import Ask, bound, select
from kr.query.hints import left_out
from kr.query.index import open_view
from kr.query.individuals import tells_of_one_person
from kr.query.isolation import ask
from kr.query.outdated import Currency
from kr.query.questions import read_question, saved_question
from kr.reproduction.locate import restore_frozen
from kr.store.commit import Commit
from kr.store.identities import study_names
from kr.store.log import Store
from kr.store.vocabularies import loaded_terms
from kr.terms import DATA, IRI

Row = dict[str, Any]
_BATCH = 300  # of IRIs in one query, whose length is limited

_SINGLE = "It gives rows of single participants, whom `kr forget` could not erase from the frozen copy."
_PERSONAL = re.compile(re.escape(DATA) + "/study/[^/]+/(participant|recording|visit)/")

_ORIGINS = """SELECT ?result ?study ?run ?person ?outdated { ?result kr:run ?run ; kr:study/rdfs:label ?study .
  OPTIONAL { ?result kr:participant ?person } OPTIONAL { ?result kr:outdated ?outdated } }"""
_SCALES = """SELECT DISTINCT ?result ?part {
  { ?result kr:unit ?part }
  UNION { ?result kr:unit ?unit ; prov:wasGeneratedBy/kr:executes/kr:levels/rdf:first ?level
          BIND (CONCAT(?level, " first") AS ?part) }
  UNION {
    { SELECT DISTINCT ?result ?node {
        ?result kr:unit ?unit ; prov:wasGeneratedBy/(prov:used/prov:wasGeneratedBy)*/kr:executes ?node } }
    { ?kind kr:setsScale true . ?node a ?kind ; a/skos:notation ?part }
    UNION { ?kind kr:setsScale ?setting . ?setting kr:key? ?name .
            ?node a ?kind ; kr:hasParameter [ kr:name ?name ; kr:property ?property ] ; ?property ?stated .
            ?stated (rdf:first|rdf:rest)* ?value .
            FILTER (isLiteral(?value) && (isLiteral(?setting) || EXISTS { ?setting sh:hasValue ?value }))
            BIND (CONCAT(?name, "=", STR(?value)) AS ?part) } } }"""


@dataclass
class _Origin:
    """Where a row comes from: its study's name, its run, its participant if it has one, and whether it is outdated."""

    study: str | None
    run: str | None
    participant: IRI | None = None
    outdated: bool | None = None


def freeze_answers(inventory: Inventory, store: Store) -> None:
    """Run each of the study's `queries` on the store, and add its answer to the study as a table that no longer changes."""
    study = inventory.study
    for name, query in study.declared.get("queries", {}).items():
        with located("study", "queries", name):
            if name in study.tables:
                raise Refusal("The study has a table of this name too.")
            rows, results, notes = _answer(query, store, study.iri)
            inventory.flaws += notes
            file = restore_frozen(
                SourceFile(study.iri, f"{name}.csv", "", 0, "query", frozen=_as_csv(rows)), inventory.sources
            )
            columns = inventory.sources.table(file, study)
        iri = study.iri.child("file", file.role, file.path, file.sha256[:16])
        file = replace(file, iri=iri, columns=tuple(sorted(columns)))
        study.tables[name] = [file]
        inventory.tables[file], inventory.read_results[file] = columns, results


def _as_csv(rows: list[Row]) -> str:
    """The rows without ?result, which is recorded as provenance, so that no step can take it for a unit of analysis."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    names = [name for name in rows[0] if name != "result"]
    writer.writerow(names)
    writer.writerows([_cell(row[name]) for name in names] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    return value.leaf if isinstance(value, IRI) and value.startswith(DATA) else value


def _about(asking: Ask, query: str, results: list[IRI]) -> list[list[Any]]:
    batches = (results[start : start + _BATCH] for start in range(0, len(results), _BATCH))
    return [row for batch in batches for row in select(asking, query, result=batch)]


def _answer(query: dict[str, Any], store: Store, this_study: IRI) -> tuple[list[Row], list[IRI], list[str]]:
    """The query's rows but those of this study's runs, the results and studies behind them, and what it leaves out."""
    if ("question" in query) == ("sparql" in query):
        raise Refusal("A query needs either `question` or `sparql`.")
    question = saved_question(query["question"]) if "question" in query else read_question(query["sparql"])
    asking = partial(ask, store, scope=question.scope or "current")
    # A question that leaves outdated runs out must show them here, or a study would drop out of a pooling unseen.
    shown = {parameter.name: "yes" for parameter in question.parameters if parameter.name == "with_outdated"}
    text = bound(question, shown | query.get("bind", {}), asking, loaded_terms(store))
    notes = left_out(question, query.get("bind", {}), asking, loaded_terms(store))
    solutions = asking(text).parsed()
    names = [variable.value for variable in getattr(solutions, "variables", ())]
    if not {"result", "study"} & set(names) or names == ["result"]:
        raise Refusal(
            "It must SELECT its figures with ?result or ?study, which say whose participants each row rests on."
        )
    labels = study_names(store.commits())
    rows = [
        {name: labels.get(cell, cell) for name, cell in zip(names, map(native, row), strict=True)} for row in solutions
    ]
    origins = {result: _Origin(*origin) for result, *origin in _about(asking, _ORIGINS, _results(rows))}
    outdated = Currency(store).outdated()
    kept: list[Row] = []
    runs: dict[str, set[Any]] = {}
    for row in rows:
        origin = _origin_of(row, origins)
        if origin.study == labels.get(this_study):
            continue
        if origin.outdated or (row.get("result") not in origins and _may_rest_on(origin, outdated)):
            raise Refusal(f"The results of {origin.study} are outdated. Run them again with `kr run --outdated`.")
        kept.append(row)
        runs.setdefault(str(origin.study), set()).add(_cell(origin.run))
    if not kept:
        advice = " ".join(notes) or "Run or import the studies first, and try it with `kr query`."
        raise Refusal(f"It has no answer in this store. {advice}")
    sources = sorted(iri for iri, label in labels.items() if label in runs)
    # A saved question takes its cells from each row's result, and _origin_of has seen whose that is.
    is_known = "question" in query and all(row.get("result") in origins for row in kept)
    if not is_known and tells_of_one_person(open_view(store, question.scope or "current"), text, this_study):
        raise Refusal(_SINGLE)
    _require_separate(runs, asking)
    if not query.get("mixed_scales"):
        _require_one_scale(_results(kept), origins, asking)
    if "ORDER BY" not in question.text.upper():
        kept.sort(key=repr)
    return kept, [*_results(kept), *sources], notes


def _may_rest_on(origin: _Origin, runs: list[Commit]) -> bool:
    """For a row that names its study and no result."""
    return any(run.study_name == origin.study and origin.run in (None, run.analysis, _cell(run.run)) for run in runs)


def _origin_of(row: Row, origins: dict[IRI, _Origin]) -> _Origin:
    """That of the row's result, or else what the row itself says. Refuses a row of no study, or of one participant."""
    if row.get("result") in origins:
        origin = origins[row["result"]]
    else:
        origin = _Origin(_cell(row.get("study")), _cell(row.get("run") or row.get("analysis")))
    if origin.study is None:
        raise Refusal("Each row needs a result's IRI as ?result, or a study as ?study.")
    names_a_person = any(isinstance(cell, IRI) and _PERSONAL.match(cell) for cell in row.values())
    if origin.participant or names_a_person:
        raise Refusal(_SINGLE)
    return origin


def _results(rows: list[Row]) -> list[IRI]:
    return sorted({row["result"] for row in rows if isinstance(row.get("result"), IRI)})


def _require_separate(runs: dict[str, set[str]], asking: Ask) -> None:
    fix = "The same participants would count twice. Narrow the query to one of them."
    for study, analyses in runs.items():
        if len(analyses) > 1:
            raise Refusal(
                f"It gives {len(analyses)} analyses of {study}: {listing(sorted(map(str, analyses)), 4)}. {fix}"
            )
    sharing = {(first, second) for first, second, _ in select(asking, saved_question("studies-sharing-data").text)}
    for pair in combinations(sorted(runs), 2):
        if pair in sharing:
            raise Refusal(f"The studies {' and '.join(pair)} hold the same raw files. {fix}")


def _require_one_scale(results: list[IRI], origins: dict[IRI, _Origin], asking: Ask) -> None:
    parts: dict[IRI, list[str]] = {}
    for result, part in sorted(_about(asking, _SCALES, results)):
        parts.setdefault(result, []).append(part)
    scales = {", ".join(scale_parts): origins[result].study for result, scale_parts in parts.items()}
    if len(scales) > 1:
        seen = "; ".join(sorted(f"{study} has {scale}" for scale, study in scales.items())[:4])
        raise Refusal(
            f"Its estimates are on different scales: {seen}. Run one analysis on every study, and bind `analysis`. "
            "If the query makes them comparable, say `mixed_scales: true`."
        )
