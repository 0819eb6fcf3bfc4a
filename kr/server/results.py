"""A run's tables: listed, filtered, sorted, paged and downloaded."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

import pandas as pd
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from kr.errors import Refusal, unknown
from kr.query.outdated import Currency
from kr.report.output import as_frame
from kr.report.tables import Table
from kr.runs.listing import notices
from kr.runs.recorded import RecordedRun
from kr.runs.tables import key_columns, outputs_called, result_columns
from kr.server.lists import runs_of
from kr.server.responses import page, served, spreadsheet
from kr.server.served import Served
from kr.values.design import natural

PAGE_ROWS = 100
_RUNS_LISTED = 10
_MOST_CHOICES = 500
_LONGEST_FILE_NAME = 180
_TESTS = ("is", "min", "max")


@dataclass(frozen=True)
class TableLink:
    name: str
    rows: int
    method: str


def run_named(project: Served, name: str) -> RecordedRun:
    try:
        return project.run(name)
    except Refusal as refusal:
        raise HTTPException(404, str(refusal)) from None


def tables_of(project: Served, run: RecordedRun) -> list[TableLink]:
    """Those of the primary universe. The study's own tables are data, not results."""

    def links() -> list[TableLink]:
        outputs = [output for stage in run.primary if not stage.is_source for output in stage.outputs.values()]
        return [TableLink(output.full_address, output.row_count, output.stage.label) for output in outputs]

    return [] if run.failure else project.kept("tables", links, run)


def page_number(given: Mapping[str, str], pages: int) -> int:
    text = given.get("page", "1")
    if not (text.isdecimal() and len(text) < 10):
        raise Refusal(f"'{text}' is not a page number.")
    return min(max(int(text), 1), pages)


def index(request: Request) -> Response:
    project, given = served(request), dict(request.query_params)
    if run := given.get("run"):
        runs = [listed for listed in runs_of(project) if listed["run"] == run_named(project, run).id]
    else:
        runs = [listed for listed in runs_of(project) if listed["current"]]
    pages = math.ceil(len(runs) / _RUNS_LISTED) or 1
    number = page_number(given, pages)
    runs = [
        listed | {"tables": tables_of(project, project.run(listed["run"]))}
        for listed in runs[(number - 1) * _RUNS_LISTED :][:_RUNS_LISTED]
    ]
    return page("tables", runs=runs, given=given, number=number, pages=pages)


def _loaded(run: RecordedRun, name: str, all_universes: bool) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The table with each row's IRI as its index, and the values of each column that a menu can offer."""
    try:
        outputs = outputs_called(run, name, all_universes).values()
    except Refusal as refusal:
        raise HTTPException(404, str(refusal)) from None
    frame = as_frame(result_columns(run, name, all_universes))
    iris = [f"{output.rows_iri}/{row}" for output in outputs for row in range(output.row_count)]
    frame.index = pd.Index(iris, dtype=object)
    values = {column: frame[column].dropna().unique() for column in frame if frame[column].dtype == object}
    return frame, {
        key: sorted(map(str, distinct), key=natural)
        for key, distinct in values.items()
        if 1 < len(distinct) <= _MOST_CHOICES
    }


def _number(column: str, text: str) -> float:
    """As people type it, or copy it from a page: with a decimal comma or a true minus sign."""
    plain = text.strip().replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain):
        raise Refusal(f"'{text}' could be {plain.replace(',', '.')} or {plain.replace(',', '')}. Write one of these.")
    try:
        return float(plain.replace(",", "."))
    except ValueError:
        raise Refusal(f"{column} needs a number, such as 0.05, and '{text}' is not one.") from None


def _file_name(run: RecordedRun, table: str, given: Mapping[str, str]) -> str:
    """Such as `tapping_activation_group_chromophore-hbo_p-max-0.05`."""
    parts = [run.study, run.analysis, table, *(["all-universes"] if given.get("universes") == "all" else [])]
    for key, text in given.items():
        test, _, column = key.partition(".")
        if text and test in _TESTS:
            parts.append(f"{column}-{text}" if test == "is" else f"{column}-{test}-{text.replace(',', '.')}")
    return "_".join(parts)[:_LONGEST_FILE_NAME]


def _filtered(frame: pd.DataFrame, given: Mapping[str, str]) -> pd.DataFrame:
    """By `is.COLUMN`, `min.COLUMN` and `max.COLUMN`, then in the order of `sort=COLUMN` or `sort=-COLUMN`."""

    def column(name: str) -> pd.Series:
        if name not in frame:
            raise unknown("column", name, frame.columns)
        return frame[name]

    for key, text in given.items():
        test, dot, name = key.partition(".")
        if not (text and dot and test in _TESTS):
            continue
        cells = column(name)
        if cells.dtype.kind not in "fiu":
            if test != "is":
                raise Refusal(f"The column {name} does not hold numbers.")
            frame = frame[cells.isin([cell for cell in cells.unique() if str(cell) == text])]
            continue
        frame = frame[{"is": cells.eq, "min": cells.ge, "max": cells.le}[test](_number(name, text))]
    if order := given.get("sort"):
        cells = column(name := order.removeprefix("-"))
        ranks = cells.dtype == object and {
            cell: n for n, cell in enumerate(sorted(cells.dropna().unique(), key=natural))
        }
        by_rank = (lambda unsorted: unsorted.map(ranks)) if ranks else None
        frame = frame.sort_values(name, ascending=order == name, kind="stable", key=by_rank)
    return frame


def table(request: Request) -> Response:
    project, given, name = served(request), dict(request.query_params), request.path_params["name"]
    run = run_named(project, request.path_params["run"])
    every = given.get("universes") == "all"
    if not every:  # the form that leads here from all universes still names one
        given = {key: text for key, text in given.items() if key != "is.universe"}
        if given.get("sort", "").removeprefix("-") == "universe":
            del given["sort"]
    whole, choices = project.kept(("table", name, every), lambda: _loaded(run, name, every), run)
    frame = _filtered(whole, given)
    if "download" in given:
        if Currency(project.store).has_changed_inputs(run.record.commit):  # the file has no notice above it
            frame = frame.assign(outdated=True)
        rows = ((*row[1:], row[0]) for row in frame.itertuples(name=None))
        return spreadsheet(chain([[*frame, "iri"]], rows), _file_name(run, name, given))
    pages = math.ceil(len(frame) / PAGE_ROWS) or 1
    number = page_number(given, pages)
    part = frame.iloc[(number - 1) * PAGE_ROWS : number * PAGE_ROWS]
    # Beside a participant, a recording's name only repeats its keys.
    if "participant" in part and "recording" in part:
        part, choices = part.drop(columns="recording"), {k: v for k, v in choices.items() if k != "recording"}
    shown = Table.of(part.to_dict("records"), list(part.index), total=len(frame))
    return page(
        "table",
        name=name,
        run=run,
        notices=notices(run.record.commit, project.store),
        shown=shown.condensed() if pages == 1 else shown,
        unfiltered=len(whole),
        choices=choices,
        keys=key_columns(shown.columns, shown.numeric, project.catalogue),
        p=next((column for column in ("p_adjusted", "p") if column in whole), None),
        given=given,
        number=number,
        pages=pages,
    )
