"""On only the parts of the result tables that it is said to need, a query has the whole view's answer."""

import os
import random
from contextlib import suppress

import numpy as np
import pyoxigraph as ox
import pytest

from kr.ontology.entailment import with_superclasses
from kr.query.needs import needs_of
from kr.query.view_graphs import ViewGraph
from kr.store.commit import StoredGraph
from kr.store.row_table import Column, RowTable
from kr.terms import DATA, IRI, KR, PREFIXES, RDF
from tests.query.partial_views import PartialViews, quads_in

STUDY, ROWS = f"{DATA}/study/s", f"{DATA}/run/r/rows"
LEFT, RIGHT, FORMER = f"<{STUDY}/region/left>", f"<{STUDY}/region/right>", f"<{STUDY}/version/v/region/right>"
TABLES = {
    "betas": {"step": ['"betas"'] * 3, "region": [LEFT, LEFT, RIGHT], "estimate": [1.0, 2.0, np.nan]},
    "group": {"step": ['"group"'] * 3, "region": [LEFT, RIGHT, ""], "estimate": [1.0, 3.0, 4.0], "n": [1, 2, 2]},
    "old": {"step": ['"group"'] * 2, "region": [RIGHT, RIGHT], "term": ['"a\\tb"', '"a b"']},
}
REST = f"""kr:e kr:result <{ROWS}/group/t/0> ; kr:region {LEFT} ; kr:n 2 . <{ROWS}/betas/t/0> kr:term "noted" .
{LEFT} rdfs:label "left" ; kr:partOf {RIGHT} . kr:x a kr:Result ; kr:step "group" ; kr:result kr:e ."""


def table(name, cells):
    def column(predicate, values):
        if isinstance(values[0], str):
            return Column.of_terms(predicate, values, np.arange(len(values)))
        return Column.of_numbers(predicate, np.array(values))

    iri, count = IRI(f"{ROWS}/{name}/t"), len(cells["step"])
    columns = [column(RDF.type, [f"<{KR.Result}>"] * count), *(column(KR[key], cells[key]) for key in cells)]
    outdated = (STUDY, None, f"{STUDY}/version/v", ("region/right",), False, None, True) if name == "old" else ()
    return ViewGraph(StoredGraph(iri, "rows", "current", "", 0, rows=count), *outdated), RowTable(iri, count, columns)


@pytest.fixture(scope="module")
def views():
    tables, whole, rest = [table(*entry) for entry in TABLES.items()], ox.Store(), ox.Store()
    rest.update(f"INSERT DATA {{ {REST} }}", prefixes=PREFIXES)
    whole.extend(rest)
    whole.extend(quads_in(with_superclasses(graph.shown(b"".join(rows.triples()))) for graph, rows in tables))
    return PartialViews(whole, rest, tables)


OBJECTS = {
    "a": ["kr:Result", "prov:Entity"],
    "kr:step": ['"group"', '"betas"', '"group"^^xsd:string', "'''betas'''"],
    "kr:region": [LEFT, RIGHT, FORMER],
    "kr:estimate": ["1e0", '"3.00"^^xsd:double'],
    "kr:n": ["2", "01"],
    "kr:term": ['"a\\tb"', '"a\tb"', '"a b"', '"noted"'],
    "kr:outdated": ["true"],
    "kr:result": [f"<{ROWS}/group/t/0>", f"<{ROWS}/group/t/1>", f"<{ROWS}/old/t/1>"],
    "kr:partOf": [RIGHT],
    "rdfs:label": ['"left"'],
}
CONSTANTS = [term for terms in OBJECTS.values() for term in terms] + ["kr:step", "kr:region", "kr:e"]


class Queries:
    """Random queries, with so few variables that most patterns meet."""

    def __init__(self, seed):
        self.random, self.binds = random.Random(seed), 0

    def one(self, *choices):
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def variable(self):
        return self.one("?r", "?r", "?r", "?x", "?y")

    def constant(self):
        return self.one(*CONSTANTS)

    def path(self, depth=2):
        if not depth or self.random.random() < 0.3:
            return self.one(*OBJECTS, "kr:region", "kr:region", "^kr:region")
        form = self.one("{}/{}", "{}/{}", "({}|{})", "^({})", "({})*", "({})+", "({})?", "!(a|^kr:step)", "!kr:n")
        return f"({form.format(self.path(depth - 1), self.path(depth - 1))})"

    def statement(self, depth=1):
        predicate = self.one(*OBJECTS, "kr:step", "kr:region", "a")
        nested = [lambda: f"[ {self.statement(0)} ; {self.statement(0)} ]"] * depth
        value = self.one("?x", "?y", "?z", "[]", *[lambda: self.one(*OBJECTS[predicate])] * 2)
        return self.one(
            *[f"{predicate} {value}"] * 6,
            lambda: f"{predicate} {value}, {self.one(self.variable, *nested)}",
            lambda: f"{self.one('?y', '?z')} {value}",
            lambda: f"{self.path()} {self.one(self.variable, self.constant, *nested)}",
            lambda: f"{self.path()} ?x",
        )

    def triples(self):
        subject = self.one(*[self.variable] * 9, lambda: self.one(*OBJECTS["kr:result"], LEFT))
        return f"{subject} {' ; '.join(self.statement() for _ in range(self.one(1, 1, 1, 2)))} ."

    def condition(self, depth):
        def exists():
            return f"{self.one('', 'NOT ')}EXISTS {self.group(depth)}"

        return self.one(
            exists,
            exists,
            lambda: f"{self.variable()} {self.one('=', '=', '!=')} {self.constant()}",
            lambda: f"{self.variable()} {self.one('', 'NOT ')}IN ({self.constant()}, {self.constant()})",
            lambda: f"{self.one('!', '')}({self.condition(depth)} {self.one('&&', '||')} !BOUND({self.variable()}))",
            lambda: self.one("COALESCE(?none, %s)", "true IN (false, %s)", "xsd:boolean(%s)") % exists(),
        )

    def bind(self, depth):
        self.binds += 1
        name = f"?b{self.binds}"
        computed = self.one(self.variable, f'IRI("{ROWS}/betas/t/2")', lambda: self.condition(depth))
        return f"BIND({computed} AS {name}) {self.one('', lambda: f'{name} {self.statement()} .')}"

    def select(self, depth):
        variable, group = self.variable(), self.group(depth)
        return self.one(
            f"SELECT * {group}",
            f"SELECT DISTINCT {variable} {group}",
            f"SELECT {variable} {group} ORDER BY DESC(STR({variable})) LIMIT 2",
            f"SELECT {variable} (COUNT(*) AS ?z) {group} GROUP BY {variable}",
            f"SELECT (COUNT(*) AS ?z) {group}",
            lambda: f"SELECT ?r (EXISTS {{ {self.triples()} }} AS ?has) {{ SELECT ?r {group} }}",
        )

    def part(self, depth):
        def cell():
            return self.one(self.constant, self.constant, "UNDEF")

        return self.one(
            *[self.triples] * 2,
            *[lambda: f"OPTIONAL {self.group(depth)}"] * 2,
            lambda: f"{self.one('MINUS', 'MINUS', 'LATERAL', '')} {self.group(depth)}",
            lambda: f"{self.group(depth)} UNION {self.group(depth)}",
            *[lambda: f"FILTER({self.condition(depth)})"] * 2,
            lambda: self.bind(depth),
            lambda: f"{{ {self.select(depth)} }}",
            lambda: f"VALUES {self.one('?r', '?x', '?y')} {{ {cell()} {cell()} {cell()} }}",
            lambda: f"VALUES (?x ?y) {{ ({cell()} {cell()}) ({cell()} {cell()}) }}",
        )

    def group(self, depth):
        parts = [self.triples(), *(self.part(depth - 1) for _ in range(self.random.randint(0, depth)))]
        if self.random.random() < 0.4:
            self.random.shuffle(parts)
        return f"{{ {' '.join(parts)} }}"

    def query(self):
        form = self.one(*["SELECT *"] * 6, "ASK", "DESCRIBE ?r", "CONSTRUCT { ?r kr:n ?x }", "")
        return f"{form} {self.group(2)}" if form else self.select(2)


class Scopings(Queries):
    """Patterns that each find some rows, so that the answer turns on where a variable is bound."""

    def variable(self):
        return self.one("?r", "?x")

    def triples(self):
        statement = self.one('kr:step "group"', "kr:n []", "kr:term []", "kr:estimate []", "kr:region []", "a []")
        return f"{self.variable()} {statement} ."

    def part(self, depth):
        keyword = self.one("OPTIONAL", "OPTIONAL", "MINUS", "FILTER NOT EXISTS", "FILTER EXISTS", "LATERAL", "")
        if depth and self.random.random() < 0.2:
            return super().part(depth)
        return f"{keyword} {self.group(depth)}"

    def group(self, depth):
        return f"{{ {self.triples()} {self.part(depth - 1) if depth else ''} {self.one('', self.triples)} }}"


def test_generated_queries_have_the_same_answers(views):
    count, telling = int(os.environ.get("KR_TEST_QUERIES", "160")), 0
    for seed in range(count):
        extra = random.Random(seed).sample(views.columns, [0, 4, 9][seed % 3])  # as earlier queries leave them
        with suppress(SyntaxError):  # one in 700 binds a variable again within LATERAL
            answer, columns = views.compare((Scopings if seed % 2 else Queries)(seed).query(), extra)
            telling += bool(answer) and len(columns) < len(views.columns)
    assert telling > count / 5


@pytest.mark.parametrize(
    ("query", "needed"),
    [
        ('ASK { ?r kr:step "betas" ; kr:estimate ?x }', "betas.estimate betas.step"),
        ('ASK { ?r kr:step ?s ; kr:estimate ?x FILTER (?s = "betas" && ?x > 1) }', "betas.estimate betas.step"),
        ("ASK { ?r kr:n ?n OPTIONAL { ?r kr:region/rdfs:label ?name } }", "group.n group.region"),
        ("ASK { ?r kr:n ?n FILTER NOT EXISTS { OPTIONAL { ?r kr:term ?t } } }", "group.n"),
        ("ASK { ?r kr:n ?n LATERAL { OPTIONAL { ?r kr:step ?s } } }", "group.n group.step"),
        ("ASK { { SELECT ?r { ?r kr:n ?n } } ?r kr:step ?s }", "group.n group.step"),
        ("ASK { ?r kr:n ?n { SELECT DISTINCT ?r { ?r kr:step ?s } } }", "group.n group.step"),
        ("ASK { ?r kr:estimate ?x FILTER NOT EXISTS { ?r kr:region [] } }", "betas.region group.estimate group.region"),
        ("ASK { ?e kr:result ?r . ?r ?p ?o . ?o kr:partOf* ?whole }", ""),
        (f"DESCRIBE <{ROWS}/betas/t/2>", ""),
        (f"ASK {{ ?r ?p {FORMER} }}", "old.region"),
        ("CONSTRUCT WHERE { ?r kr:outdated true ; a kr:Result }", "old.outdated old.type"),
        ("PREFIX kr: <urn:other:> PREFIX : <" + KR[""] + "> ASK { ?r kr:step ?s # \r. ?q :n ?n \n }", "group.n"),
        # What may not be narrowed
        ("SELECT * { OPTIONAL { ?r kr:term ?t } ?r kr:n ?n }", "group.n old.term"),
        ("SELECT * { ?e kr:result [] OPTIONAL { ?r kr:term ?t } ?r kr:n ?n }", "group.n old.term"),
        ("SELECT * { ?r kr:n ?n { SELECT (COUNT(*) AS ?c) { ?r kr:term ?t } } }", "group.n old.term"),
        ("SELECT * { ?r kr:n ?n { ?e kr:result [] FILTER NOT EXISTS { ?r kr:term ?t } } }", "group.n old.term"),
        ("SELECT * { ?q kr:n 1 MINUS { ?q kr:n [] . ?r kr:term [] } ?r kr:n ?n }", "group.n old.term"),
        ("SELECT * { ?r kr:n ?n { SELECT ?t { ?r kr:term ?t } } }", "group.n old.term"),
        (f"SELECT * {{ {LEFT} (^kr:region|kr:n)+ 2 }}", "group.n group.region"),
        ("SELECT * { VALUES ?r { kr:x UNDEF } ?r kr:n ?n }", "group.n"),
        ('SELECT * { "betas" kr:partOf* ?x }', "betas.estimate betas.step group.estimate group.n old.outdated"),
    ],
)
def test_a_query_needs_no_more_than_it_can_match(views, query, needed):
    _, columns = views.compare(query)
    names = [f"{column.table.split('/')[-2]}.{column.predicate.partition('#')[2][:-1]}" for column in columns]
    assert " ".join(sorted(names)) == needed


@pytest.mark.parametrize(
    "query",
    [
        "ASK { ?a kr:partOf* ?b }",
        "DESCRIBE * { ?r kr:n 1 }",
        "ASK { ?r <\\u0078:> ?o }",
        "BASE <x:> ASK { ?r <n> ?o }",
        "ASK { ?r kr:n <<( ?s ?p ?o )>> }",
        "ASK " + "{" * 400 + "}" * 400,
    ],
    ids=range(6),
)
def test_what_is_in_doubt_needs_everything(views, query):
    assert needs_of(query, views.columns)[0] == set(views.columns)
