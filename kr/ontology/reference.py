"""The steps, their parameters and the vocabulary, as tables to read."""

from kr.errors import Refusal, listing
from kr.ontology.catalogue import Catalogue, Port
from kr.ontology.checking import expected
from kr.ontology.graph import Graph
from kr.ontology.loaded import LoadedTerms
from kr.ontology.lookup import Glossary, folded
from kr.rows import Rows
from kr.terms import IRI, KR, SH, SKOS


def _kinds(catalogue: Catalogue, port: Port) -> str:
    return " or ".join(map(catalogue.label, port.kinds)) or "as its input"


def step_table(catalogue: Catalogue) -> Rows:
    rows = []
    for _, step in sorted(catalogue.steps.items()):
        takes = "".join(_kinds(catalogue, port) for port in step.inputs[:1])
        gives = "; ".join(f"{port.name} ({_kinds(catalogue, port)})" for port in step.outputs)
        rows.append([step.name, step.label, takes, gives, step.definition, step.citation])
    return Rows(["step", "label", "takes", "gives", "definition", "citation"], rows)


def parameter_table(catalogue: Catalogue, step: str) -> Rows:
    graph, rows = catalogue.graph, []
    for key, field in catalogue.step(step).fields.items():
        other_defaults = [
            f" With {graph.one(case, KR.key)}: {' or '.join(map(str, graph.all(case, SH.hasValue)))}, "
            f"the default is {graph.one(case, SH.defaultValue)}."
            for case in graph.all(field.node, KR.defaultWhen)
        ]
        description = field.description + "".join(other_defaults)
        rows.append([key, expected(field), field.default, field.required, field.unit, description])
    return Rows(["parameter", "takes", "default", "required", "unit", "description"], rows)


def glossaries(graph: Graph) -> dict[IRI, Glossary]:
    """One for each kind of term that a study file may name."""
    kinds = dict.fromkeys(graph.one(field, KR.valuesFrom) for field in graph.subjects(KR.linkedBy))
    return {kind: Glossary(graph, kind) for kind in kinds if kind != KR.RivalExplanation}


def term_table(catalogue: Catalogue, text: str | None = None, loaded: LoadedTerms | None = None) -> Rows:
    """The terms that a study file may name, or those whose label, synonym or kind holds `text`.

    Those of the `loaded` vocabularies are many, and are listed only if they fit a `text`.
    """
    graph, rows, loaded = catalogue.graph, [], loaded or LoadedTerms()
    by_kind, iri = glossaries(graph), loaded.iri(text or "")
    for kind, glossary in by_kind.items():
        named = glossary.with_iri(iri) if iri else glossary.find(text or "")
        for term in glossary.members:
            label, kind_label, synonyms = glossary.label(term), glossary.label(kind), graph.all(term, SKOS.altLabel)
            names = [label, kind_label, *synonyms]
            if not text or term == named or any(folded(text) in folded(name) for name in names):
                rows.append([label, kind_label, ", ".join(synonyms), graph.one(term, SKOS.definition), str(term)])
    if text:
        rows += _loaded_rows(loaded, text, iri)
    if not rows:
        near = next(filter(None, (source.nearest(text or "") for source in by_kind.values())), None)
        near = near or loaded.nearest(text or "")
        raise Refusal(f"No term is called '{text}'." + (f" Did you mean '{near}'?" if near else ""))
    return Rows(["term", "kind", "synonyms", "definition", "iri"], rows)


def _loaded_rows(loaded: LoadedTerms, text: str, iri: IRI | None) -> list[list[str | None]]:
    """The shortest labels first, as they fit best. A term's kind is its prefixed name."""
    wanted, rows = folded(text), {}
    for vocabulary in loaded.vocabularies:
        for its_iri, term in vocabulary.terms.items():
            fits = not term.obsolete and any(wanted in folded(name) for name in (term.label, *term.synonyms))
            if fits or its_iri == iri:
                rows[its_iri] = [
                    term.label,
                    vocabulary.short(its_iri),
                    listing(term.synonyms, 3),
                    term.definition,
                    its_iri,
                ]
    return sorted(rows.values(), key=lambda row: (len(row[0] or ""), row[0]))
