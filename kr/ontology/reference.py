"""The steps, their parameters and the vocabulary, as tables to read."""

from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue, Port
from kr.ontology.checking import expected
from kr.ontology.lookup import Glossary, folded
from kr.rows import Rows
from kr.terms import KR, SH, SKOS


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


def term_table(catalogue: Catalogue, text: str | None = None) -> Rows:
    """The terms that a study file may name, or those whose label, synonym or kind holds `text`."""
    graph, rows = catalogue.graph, []
    kinds = dict.fromkeys(graph.one(field, KR.valuesFrom) for field in graph.subjects(KR.linkedBy))
    glossaries = {kind: Glossary(graph, kind) for kind in kinds if kind != KR.RivalExplanation}
    for kind, glossary in glossaries.items():
        for term in glossary.members:
            label, kind_label, synonyms = glossary.label(term), glossary.label(kind), graph.all(term, SKOS.altLabel)
            names = [label, kind_label, *synonyms]
            if not text or glossary.find(text) == term or any(folded(text) in folded(name) for name in names):
                rows.append([label, kind_label, ", ".join(synonyms), graph.one(term, SKOS.definition), str(term)])
    if not rows:
        near = next(filter(None, (glossary.nearest(text or "", 0.75) for glossary in glossaries.values())), None)
        raise Refusal(f"No term is called '{text}'." + (f" Did you mean '{near}'?" if near else ""))
    return Rows(["term", "kind", "synonyms", "definition", "iri"], rows)
