"""A query as the graph patterns that it reads, from rdflib's parser. Only a large store pays for importing that.

A constant is its N-Triples text if it is an IRI or a plain word, and `SOME_LITERAL` otherwise: numbers, dates and
escapes have several spellings, which only the query engine may compare.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from kr.query.syntax import tokens_of
from kr.terms import PREFIXES

SOME_LITERAL = '"'


class Unreadable(Exception):
    """The query is invalid, or has syntax that rdflib lacks or may read otherwise than the query engine."""


@dataclass(frozen=True)
class Variable:
    """A blank node in a pattern is one too."""

    name: Any


Term = Variable | str
Terms = dict[Variable, frozenset[str]]


@dataclass(frozen=True)
class Link:
    """One triple of a path, with this predicate or, for None, with any."""

    predicate: Term | None
    is_inverse: bool = False


@dataclass(frozen=True)
class Chain:
    first: "Path"
    second: "Path"


@dataclass(frozen=True)
class Choice:
    paths: list["Path"]


@dataclass(frozen=True)
class Repeat:
    path: "Path"
    may_be_empty: bool


Path = Link | Chain | Choice | Repeat


@dataclass(frozen=True)
class Triple:
    subject: Term
    path: Path
    object: Term


@dataclass(frozen=True)
class Values:
    """Those variables of a VALUES block that every row binds."""

    terms: Terms


@dataclass(frozen=True)
class Union:
    """Also a group in braces, as a union of one."""

    groups: list["Group"]


@dataclass(frozen=True)
class Select:
    """`shown` are the group's variables that come out unchanged, or None for all. `tests` are its clauses' EXISTS.

    If it `is_plain`, each solution comes out whatever the others are: it has no aggregate, LIMIT or OFFSET.
    """

    group: "Group"
    shown: set[Variable] | None
    tests: list["Group"]
    is_plain: bool


@dataclass(frozen=True)
class Dependent:
    """A group that needs no solution, and is matched against the patterns before it. So is an EXISTS in a BIND."""

    group: "Group"
    kind: Literal["optional", "minus", "lateral"]


Part = Triple | Values | Union | Select | Dependent


@dataclass(frozen=True)
class Group:
    """`tests` are the EXISTS of its filters, and `filtered` the terms to which these hold a variable by = or IN.

    `lacking` are the predicates of which `FILTER NOT EXISTS { ?variable predicate [] }` allows a variable no value.
    """

    parts: list[Part] = field(default_factory=list)
    tests: list["Group"] = field(default_factory=list)
    filtered: Terms = field(default_factory=dict)
    lacking: Terms = field(default_factory=dict)
    is_filtered: bool = False


def inverse(path: Path) -> Path:
    match path:
        case Link():
            return Link(path.predicate, not path.is_inverse)
        case Chain():
            return Chain(inverse(path.second), inverse(path.first))
        case Choice():
            return Choice([*map(inverse, path.paths)])
        case Repeat():
            return Repeat(inverse(path.path), path.may_be_empty)


def read_patterns(query: str) -> tuple[Group, set[str]]:
    """All that a query reads, and the constants in it."""
    from rdflib.plugins.sparql.parser import parseQuery

    if re.search(r"\\[uU]", query):  # rdflib decodes these before it parses, and the engine after
        raise Unreadable
    try:
        prologue, form = parseQuery(_for_rdflib(query))
    except Exception as error:  # its parse actions raise errors of many kinds
        raise Unreadable from error
    reader = _Reader(prologue)
    return reader.form(form), reader.constants


def _for_rdflib(query: str) -> str:
    """rdflib lacks LATERAL. It is read as GRAPH, which finds nothing in a view, and so may be taken for anything."""
    for token in reversed(list(tokens_of(query))):
        if token[0].upper() == "LATERAL":
            query = f"{query[: token.start()]}GRAPH ?lateral {query[token.end() :]}"
    return query.replace("\r", "\n")  # either ends a comment


def _kind(node: Any) -> str:
    """The grammar rule of a node of rdflib's tree, or the class of a term."""
    return str(node.name if isinstance(node, dict) else type(node).__name__)  # type: ignore[attr-defined]


def _bare(expression: Any) -> Any:
    """An expression without the levels of precedence that hold nothing else."""
    while _kind(expression).endswith("Expression") and list(expression) == ["expr"]:
        expression = expression.expr
    return expression


def _sought(test: Group) -> Terms:
    """If all that a group asks is whether a variable has any value of some predicates, those."""
    match test:
        case Group([Triple(Variable() as subject, Choice(paths), Variable(name))], is_filtered=False):
            if _kind(name) == "BNode" and name != subject.name:
                links = (path.predicate for path in paths if isinstance(path, Link) and not path.is_inverse)
                return {subject: frozenset(predicate for predicate in links if isinstance(predicate, str))}
    return {}


class _Reader:
    def __init__(self, prologue: Any) -> None:
        if any(_kind(declaration) != "PrefixDecl" for declaration in prologue):
            raise Unreadable
        self.prefixes = PREFIXES | {declaration.prefix or "": str(declaration.iri) for declaration in prologue}
        self.constants: set[str] = set()

    def form(self, form: Any) -> Group:
        if _kind(form) != "DescribeQuery":
            return Group([self.select(form)])
        if not form.var:
            raise Unreadable
        facts = [Triple(self.term(described), Link(None), Variable(None)) for described in form.var]
        return Group([self.select(form), *(Dependent(Group([triple]), "lateral") for triple in facts)])

    def select(self, node: Any) -> Select:
        shown = {Variable(column.var) for column in node.projection if column.var} if node.projection else None
        if node.groupby and any(_kind(key) != "Variable" for key in node.groupby.condition):
            shown = set()
        tests = self.tests([node.projection, node.groupby, node.having, node.orderby])
        is_plain = set(node) <= {"modifier", "projection", "where"} and all(col.var for col in node.projection or ())
        return Select(self.group(node.where) if node.where else Group(), shown, list(tests), is_plain)

    def group(self, node: Any) -> Group:
        if _kind(node) == "SubSelect":
            return Group([self.select(node)])
        group = Group(is_filtered=any(_kind(part) == "Filter" for part in node.part or ()))
        for part in node.part or ():
            if _kind(part) == "Filter":
                group.tests.extend(self.tests(part.expr))
                group.filtered.update(self.filtered(part.expr))
                if _kind(_bare(part.expr)) == "Builtin_NOTEXISTS":
                    group.lacking.update(_sought(group.tests[-1]))
            else:
                group.parts.extend(self.parts(part))
        return group

    def parts(self, node: Any) -> list[Part]:
        match _kind(node):
            case "TriplesBlock":
                terms = [term for triples in node.triples for term in triples]
                triples = zip(terms[::3], terms[1::3], terms[2::3], strict=True)
                return [Triple(self.term(start), self.path(path), self.term(end)) for start, path, end in triples]
            case "InlineData":
                return [self.values(node)]
            case "GroupOrUnionGraphPattern":
                return [Union([*map(self.group, node.graph)])]
            case "OptionalGraphPattern":
                return [Dependent(self.group(node.graph), "optional")]
            case "MinusGraphPattern":
                return [Dependent(self.group(node.graph), "minus")]
            case "GraphGraphPattern":
                return [Dependent(self.group(node.graph), "lateral")]
            case "Bind":
                return [Dependent(test, "lateral") for test in self.tests(node.expr)]
        raise Unreadable

    def values(self, node: Any) -> Values:
        rows = [[row] if isinstance(row, str | dict) else list(row) for row in node.value or ()]
        terms = {}
        for place, name in enumerate(node.var or ()):
            cells = [row[place] if len(row) == len(node.var) else "UNDEF" for row in rows]
            if not any(type(cell) is str for cell in cells):
                terms[Variable(name)] = frozenset(map(self.constant, cells))
        return Values(terms)

    def tests(self, expression: Any) -> Iterator[Group]:
        """The group of each EXISTS and NOT EXISTS in an expression."""
        if _kind(expression) in ("Builtin_EXISTS", "Builtin_NOTEXISTS"):
            yield self.group(expression.graph)
        elif expression is not None and not isinstance(expression, str):
            for operand in expression.values() if isinstance(expression, dict) else expression:
                yield from self.tests(operand)

    def filtered(self, expression: Any) -> Iterator[tuple[Variable, frozenset[str]]]:
        expression = _bare(expression)
        if _kind(expression) == "ConditionalAndExpression":
            for condition in (expression.expr, *expression.other):
                yield from self.filtered(condition)
        elif _kind(expression) == "RelationalExpression" and expression.op in ("=", "IN"):
            left, right = _bare(expression.expr), expression.other
            allowed = [*map(_bare, right if _kind(right) in ("list", "ParseResults") else [right])]
            if _kind(left) == "Variable" and all(_kind(term) in ("URIRef", "pname", "literal") for term in allowed):
                yield Variable(left), frozenset(map(self.constant, allowed))

    def path(self, node: Any) -> Path:
        match _kind(node):
            case "PathAlternative":
                return Choice([*map(self.path, node.part)])
            case "PathSequence":
                path, *following = map(self.path, node.part)
                for later in following:
                    path = Chain(path, later)
                return path
            case "PathEltOrInverse":
                return inverse(self.path(node.part))
            case "PathElt":
                return Repeat(self.path(node.part), node.mod != "+") if node.mod else self.path(node.part)
            case "PathNegatedPropertySet":
                return Choice([Link(None), Link(None, is_inverse=True)])
        return Link(self.term(node))

    def term(self, node: Any) -> Term:
        return Variable(node) if _kind(node) in ("Variable", "BNode") else self.constant(node)

    def constant(self, node: Any) -> str:
        match _kind(node):
            case "URIRef":
                constant = f"<{node}>"
            case "pname" if (node.prefix or "") in self.prefixes and "\\" not in (node.localname or ""):
                constant = f"<{self.prefixes[node.prefix or '']}{node.localname or ''}>"
            case "literal" if list(node) == ["string"] and re.fullmatch(r"[\w.-]*", node.string):
                constant = f'"{node.string}"'
            case "literal" | "Literal":
                constant = SOME_LITERAL
            case _:
                raise Unreadable
        self.constants.add(constant)
        return constant
