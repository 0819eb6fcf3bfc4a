"""The page that compares two runs."""

from dataclasses import dataclass
from itertools import chain
from math import ceil
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from kr.query.outdated import why_outdated
from kr.report.tables import heading
from kr.reproduction.changes import changes
from kr.runs.listing import notices
from kr.runs.qualifiers import Qualifiers, qualifiers_of
from kr.runs.recorded import Evidence, RecordedRun
from kr.runs.side_by_side import SideBySide, final_tables, shared_tables, table_called
from kr.server.lists import runs_of
from kr.server.responses import page, served, spreadsheet
from kr.server.results import PAGE_ROWS, page_number, run_named
from kr.server.served import Served

_SETTINGS = ("parameter", "study", "input")


@dataclass
class ShownTable:
    """One page of a table. Each of `rows` has its cells, and each cell the IRI of its result if it has one."""

    table: SideBySide
    columns: list[str]
    rows: list[tuple[list[Any], list[str | None]]]
    number: int
    pages: int

    @property
    def values(self) -> list[str]:
        return [heading(name) for name in self.table.main_values]


def _shown(table: SideBySide, given: dict[str, str]) -> ShownTable:
    pages = ceil(len(table.pairs) / PAGE_ROWS) or 1
    number = page_number(given, pages)
    pairs = table.pairs[(number - 1) * PAGE_ROWS :][:PAGE_ROWS]
    cells, rows = table.rows(pairs, table.main_values), []
    for pair, row in zip(pairs, cells.rows, strict=True):
        results = [
            None if index is None else str(output.result(index).iri)
            for output, index in zip(table.outputs, pair, strict=True)
        ]
        rows.append((row, [*[None] * len(table.keys), *results * len(table.main_values), None]))
    return ShownTable(table, cells.columns, rows, number, pages)


def _verdicts(project: Served, runs: list[RecordedRun]) -> dict[str, list[list[tuple[Evidence, Qualifiers]]]]:
    """By hypothesis, its tests in each run."""
    by_name: dict[str, list[list[tuple[Evidence, Qualifiers]]]] = {}
    for side, run in enumerate(runs):
        is_outdated = bool(why_outdated(project.store, run.record.commit))
        for evidence in [] if run.failure else run.primary_evidence:
            by_name.setdefault(evidence.name, [[], []])[side].append((evidence, qualifiers_of(evidence, is_outdated)))
    return by_name


def _default_pair(listed: list[dict[str, Any]], given: dict[str, str]) -> list[str]:
    """B is the newest run. A is the run before B, of its analysis and study if there is one."""
    second = given.get("b") or listed[0]["run"]
    own = next((run for run in listed if run["run"] == second), listed[0])

    def nearness(run: dict[str, Any]) -> tuple[bool, ...]:
        return run["study"] == own["study"], run["analysis"] == own["analysis"], listed.index(run) > listed.index(own)

    return [given.get("a") or max((run for run in listed if run is not own), key=nearness)["run"], second]


def compare(request: Request) -> Response:
    project, given = served(request), dict(request.query_params)
    listed = runs_of(project)
    if len(listed) < 2:
        return page("compare", listed=listed, runs=None)
    first, second = runs = [run_named(project, name) for name in _default_pair(listed, given)]
    given |= {"a": first.id, "b": second.id}
    tables = project.kept(("side by side", first.id, second.id), lambda: shared_tables(first, second))
    chosen = [table_called(tables, given["table"])] if given.get("table") else final_tables(tables)
    if "download" in given and given.get("table"):
        whole = chosen[0].whole()
        return spreadsheet(chain([whole.columns], whole.rows), f"{chosen[0].name}_{first.id}_{second.id}")
    changed = changes(first.record, second.record, project.catalogue)
    return page(
        "compare",
        listed=listed,
        runs=runs,
        given=given,
        notices=[[*notices(run.record.commit, project.store), *filter(None, [run.failure])] for run in runs],
        settings=[change for kind in _SETTINGS for change in changed if change.kind == kind],
        software=[change for change in changed if change.kind not in _SETTINGS],
        verdicts=_verdicts(project, runs),
        tables=tables,
        shown=[_shown(table, given) for table in chosen],
    )
