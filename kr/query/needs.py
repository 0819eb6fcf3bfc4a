"""Which columns of the result tables a query can match. With these in the index, it has the whole view's answer.

The index holds all other graphs whole, and so each row that these or the query name. Any other row is the object of
no triple, and the subject only of its own table's. So all that need be known of a variable is to which tables' rows it
can be bound, and that follows from the patterns that each solution must match. Whatever is in doubt is needed.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from kr.query.patterns import (
    SOME_LITERAL,
    Chain,
    Choice,
    Dependent,
    Group,
    Link,
    Part,
    Path,
    Repeat,
    Select,
    Term,
    Triple,
    Union,
    Unreadable,
    Values,
    Variable,
    inverse,
    read_patterns,
)
from kr.query.table_parts import Column


@dataclass(frozen=True)
class _Range:
    """What a variable can be in a solution that counts.

    Of the rows that nothing names, it can be only those of `tables`. It is one of `terms`, unless that is None. If it
    `is_matched`, a triple in the index has it.
    """

    tables: frozenset[str] = frozenset()
    terms: frozenset[str] | None = None
    is_matched: bool = False

    def __and__(self, other: "_Range") -> "_Range":
        # Not their intersection, as SOME_LITERAL stands for many.
        terms = min((terms for terms in (self.terms, other.terms) if terms is not None), key=len, default=None)
        return _Range(self.tables & other.tables, terms, self.is_matched or other.is_matched)

    def __or__(self, other: "_Range") -> "_Range":
        terms = None if self.terms is None or other.terms is None else self.terms | other.terms
        return _Range(self.tables | other.tables, terms, self.is_matched and other.is_matched)


_Ranges = dict[Variable, _Range]


def needs_of(query: str, columns: Collection[Column]) -> tuple[set[Column], set[str]]:
    """Those of the columns that the query needs, and its constants, among which are the rows that it names."""
    try:
        group, constants = read_patterns(query)
        return set(_Needs(columns).of_group(group, {})), constants
    except (Unreadable, RecursionError):
        return set(columns), set()


def _may_hold(column: Column, terms: Iterable[str] | None) -> bool:
    return terms is None or any(
        term.startswith(column.start) or (term == SOME_LITERAL and column.start.startswith(term)) for term in terms
    )


def _may_be_empty(path: Path) -> bool:
    match path:
        case Link():
            return False
        case Chain():
            return _may_be_empty(path.first) and _may_be_empty(path.second)
        case Choice():
            return any(map(_may_be_empty, path.paths))
        case Repeat():
            return path.may_be_empty or _may_be_empty(path.path)


def _only(ranges: _Ranges, variables: Collection[Variable]) -> _Ranges:
    return {variable: ranges[variable] for variable in variables if variable in ranges}


class _Needs:
    """`known` says which solutions count: those in which each variable that is bound is within its range."""

    def __init__(self, columns: Collection[Column]) -> None:
        self.columns = columns
        self.anything = _Range(frozenset(column.table for column in columns))
        self.by_predicate: dict[str, list[Column]] = {}
        for column in columns:
            self.by_predicate.setdefault(column.predicate, []).append(column)

    def of_group(
        self, group: Group, known: _Ranges, given: Collection[Variable] = (), outer: Collection[Variable] = ()
    ) -> Iterator[Column]:
        """EXISTS and LATERAL have `given` some variables their values. An OPTIONAL's filters also see `outer` ones.

        A part that needs no solution is narrowed only by variables that are bound before it. For any other variable,
        a match that does not count still keeps the solution from standing without it.
        """
        for variable, predicates in group.lacking.items():  # what rules these rows out must be in the index
            tables = self.range_of(variable, self.narrowed(replace(group, lacking={}), {})[0]).tables
            yield from (column for table, column in self.full_columns(predicates).items() if table in tables)
        known, _ = self.narrowed(group, known)
        bound: set[Variable] = set()
        for part in group.parts:
            match part:
                case Triple():
                    yield from self.of_triple(part, known)
                case Union():
                    for branch in part.groups:
                        yield from self.of_group(branch, known, given)
                case Select(is_plain=True):
                    yield from self.of_group(part.group, known if part.shown is None else _only(known, part.shown))
                case Select():
                    for inner in (part.group, *part.tests):
                        yield from self.of_group(inner, {})
                case Dependent(kind="minus"):
                    yield from self.of_group(part.group, _only(known, bound))
                case Dependent(kind="optional"):
                    yield from self.of_group(part.group, _only(known, {*bound, *given}), given, bound)
                case Dependent(kind="lateral"):
                    yield from self.of_group(part.group, _only(known, {*bound, *given}), {*bound, *given})
            bound |= self.ranges(part, known).keys()
        bound |= {*given, *outer}
        for test in group.tests:
            yield from self.of_group(test, _only(known, bound), bound)

    def narrowed(self, group: Group, known: _Ranges) -> tuple[_Ranges, set[Variable]]:
        """`known`, with what holds in each solution of the group; and the variables that each binds."""
        known, bound = dict(known), set()
        for variable, terms in group.filtered.items():
            known[variable] = self.range_of(variable, known) & _Range(terms=terms)
        for part in sorted(group.parts, key=lambda part: not isinstance(part, Values)):
            for variable, within in self.ranges(part, known).items():
                known[variable] = self.range_of(variable, known) & within
                bound.add(variable)
        for variable in bound & group.lacking.keys():
            tables = known[variable].tables.difference(self.full_columns(group.lacking[variable]))
            known[variable] = replace(known[variable], tables=tables)
        return known, bound

    def full_columns(self, predicates: frozenset[str]) -> dict[str, Column]:
        """For each table in which every row has one of these predicates, a column that shows it."""
        return {column.table: column for column in self.columns if column.is_full and column.predicate in predicates}

    def ranges(self, part: Part, known: _Ranges) -> _Ranges:
        """Of the variables that each solution of the part binds."""
        match part:
            case Triple(start, path, end):
                is_matched = not _may_be_empty(path)
                ends = {
                    start: _Range(self.beyond(inverse(path), self.range_of(end, known), known), None, is_matched),
                    end: _Range(self.beyond(path, self.range_of(start, known), known), None, is_matched),
                }
                return {term: within for term, within in ends.items() if isinstance(term, Variable)}
            case Values():
                return {variable: _Range(terms=terms) for variable, terms in part.terms.items()}
            case Union():
                ranges, *others = (_only(*self.narrowed(branch, known)) for branch in part.groups)
                for other in others:
                    ranges = {variable: ranges[variable] | other[variable] for variable in ranges.keys() & other}
                return ranges
            case Select():
                ranges = _only(*self.narrowed(part.group, {}))
                return ranges if part.shown is None else _only(ranges, part.shown)
        return {}

    def range_of(self, term: Term, known: _Ranges) -> _Range:
        return known.get(term, self.anything) if isinstance(term, Variable) else _Range(terms=frozenset([term]))

    def columns_of(self, link: Link, objects: _Range, known: _Ranges) -> Iterator[Column]:
        predicates = None if link.predicate is None else self.range_of(link.predicate, known).terms
        by_predicate = [self.columns] if predicates is None else (self.by_predicate.get(key, ()) for key in predicates)
        return (column for columns in by_predicate for column in columns if _may_hold(column, objects.terms))

    def beyond(self, path: Path, start: _Range, known: _Ranges) -> frozenset[str]:
        """The tables at whose rows the path can end."""
        match path:
            case Link():
                return frozenset(column.table for column in self.columns_of(path, start, known) if path.is_inverse)
            case Chain():
                return self.beyond(path.second, _Range(self.beyond(path.first, start, known)), known)
            case Choice():
                return frozenset().union(*(self.beyond(choice, start, known) for choice in path.paths))
            case Repeat():
                tables = self.beyond(path.path, _Range(start.tables), known)
                return tables | start.tables if path.may_be_empty else tables

    def of_triple(self, triple: Triple, known: _Ranges) -> Iterator[Column]:
        start, end = self.range_of(triple.subject, known), self.range_of(triple.object, known)
        either = start & end
        if _may_be_empty(triple.path) and not either.is_matched:  # it leads from each node of the view to itself
            yield from self.columns_of(Link(None), either, known)
        yield from self.of_path(triple.path, start, end, known)

    def of_path(self, path: Path, start: _Range, end: _Range, known: _Ranges) -> Iterator[Column]:
        match path:
            case Link():
                subjects, objects = (end, start) if path.is_inverse else (start, end)
                if subjects.tables:
                    yield from (col for col in self.columns_of(path, objects, known) if col.table in subjects.tables)
            case Chain(first, second):
                between = _Range(self.beyond(first, start, known) & self.beyond(inverse(second), end, known))
                yield from self.of_path(first, start, between, known)
                yield from self.of_path(second, between, end, known)
            case Choice():
                for choice in path.paths:
                    yield from self.of_path(choice, start, end, known)
            case Repeat():
                forward, back = (self.beyond(way, self.anything, known) for way in (path.path, inverse(path.path)))
                between = _Range(forward & back)
                yield from self.of_path(path.path, start | between, end | between, known)
