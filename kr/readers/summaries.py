"""Finds the rows of a table that are not data: means, totals and notes, in any wording."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from kr.errors import Refusal, listing
from kr.values.packing import Columns
from kr.values.people import people_column

_SUMMARY = re.compile(
    r"(grand |group |sub-?)?(totals?|sum|means?|average|avg|median|overall|std\.? ?dev|standard (deviation|error)"
    r"|mittelwert|durchschnitt|summe|gesamt|moyenne|écart[- ]type|promedio|média|totale|gemiddelde|totaal"
    r"|平均[值値]?|合[计計]|평균|среднее|итого)\b",
    re.IGNORECASE,
)
# These are also initials and names, so they count only among codes such as P01.
_SHORT_SUMMARY = re.compile(
    r"(m|mw|md|mdn|sd|std|se|sem|n|count|min(imum)?|max(imum)?|range|all|media)\b", re.IGNORECASE
)
_MOST_ROWS = 12
_COINCIDENCE = 1e-4

Written = Mapping[str, Sequence[str]]


def refuse_summaries(table: Columns, written: Written, lines: Sequence[int]) -> None:
    """Refuse a row that sums up the others or remarks on them. `written` has the cells of `table` as text.

    Such a row is known by its label, or by numbers that are the mean, median, sum or spread of the other rows.
    """
    people = people_column(table)
    column = people or next((name for name, cells in table.items() if cells.dtype == object), None)
    if column is None or len(lines) < 3:
        return
    labels = written[column]
    numbers = {name: cells for name, cells in table.items() if cells.dtype != object and name != column}
    suspects = _unlike_the_rest(labels)

    def refuse(row: int, what: str) -> Refusal:
        named = f"The row '{labels[row]}'" if labels[row] else f"This row has no {column}. It"
        others = [repr(labels[other]) for other in suspects if other != row and labels[other]]
        also = f", and look at {listing(others, 4)} too" if others else ""
        cause = f"{named} {what}, and would be read as data. Remove it{also}."
        return Refusal(f"{cause} If it is data, give it a {column} like the others'.", line=lines[row])

    if people:
        for label in filter(_SUMMARY.match, dict.fromkeys(labels)):
            if " " in label or not _is_code(label):
                raise refuse(labels.index(label), "sums up the others")
    data = np.ones(len(lines), dtype=bool)
    data[suspects] = False
    for row in suspects:
        if people and (_SUMMARY.search(labels[row]) or _SHORT_SUMMARY.match(labels[row])):
            raise refuse(row, "sums up the others")
        if " " in labels[row] and len(written) > 1 and sum(bool(cells[row]) for cells in written.values()) == 1:
            raise refuse(row, "is a note")
        for rows in _groups(table, column, data):
            for statistic, _ in _statistics_in(row, rows, numbers, written):
                raise refuse(row, f"holds the {statistic} of other rows")
    # Where labels are words, only the label's meaning or an unlikely agreement sets a last row apart.
    for row in range(len(lines) - 1, max(len(lines) - _MOST_ROWS, 2), -1):
        if _is_code(labels[row]) or labels.index(labels[row]) < row:
            break
        for statistic, chance in _statistics_in(row, np.arange(len(lines)) < row, numbers, written):
            if chance < _COINCIDENCE or _SUMMARY.match(labels[row]):
                raise refuse(row, f"holds the {statistic} of the rows above it")


def _is_code(label: str) -> bool:
    return bool(re.fullmatch(r"[^(=%:]*\d[^(=%:]*", label)) and label.count(" ") < 2


def _unlike_the_rest(labels: Sequence[str]) -> list[int]:
    """The few rows whose labels are not codes such as P01, if most are; or else the last ones, if they have no label."""
    words = {label for label in set(labels) if not _is_code(label)}
    rows = [row for row, label in enumerate(labels) if label in words] if words else []
    if len(labels) - len(rows) >= 2 and len(rows) <= max(_MOST_ROWS, len(labels) / 2):
        return rows[-_MOST_ROWS * 4 :]
    last_labelled = next((row for row in reversed(range(len(labels))) if labels[row]), len(labels))
    return list(range(last_labelled + 1, len(labels)))[:_MOST_ROWS]


def _groups(table: Columns, label_column: str, data: np.ndarray) -> Iterator[np.ndarray]:
    """The rows that a summary may be of: all the data, and each level of a column that has a few."""
    yield data
    for name, cells in table.items():
        levels = set(cells[data].tolist()) if cells.dtype == object and name != label_column else ()
        if 1 < len(levels) <= 4:
            yield from (data & (cells == level) for level in levels if np.sum(data & (cells == level)) > 2)


def _statistics_in(row: int, of: np.ndarray, numbers: Columns, written: Written) -> Iterator[tuple[str, float]]:
    """Each statistic of the rows `of` that all the numbers in `row` are, with the chance that data would agree so well."""
    chances: dict[str, float] | None = None
    for name, cells in numbers.items():
        values = cells[of & ~np.isnan(cells)]
        if np.isnan(cells[row]) or len(values) < 2 or not np.ptp(values):
            continue
        decimals = re.search(r"[.,](\d+)$", written[name][row])
        resolution = max(10.0 ** -len(decimals[1]) if decimals else 1.0, 1e-9 * abs(cells[row]))
        if "e" in written[name][row].lower():
            resolution = 1e-3 * abs(cells[row])
        spread = values.std(ddof=1)
        statistics = {"mean": values.mean(), "sum": values.sum(), "median": np.median(values)}
        statistics |= {"standard deviation": spread, "standard error": spread / np.sqrt(len(values))}
        chances = {
            statistic: (chances or {}).get(statistic, 1.0)
            * (1.0 if statistic == "median" else min(1.0, resolution / spread))
            for statistic, value in statistics.items()
            if abs(value - cells[row]) <= 0.501 * resolution and (chances is None or statistic in chances)
        }
    yield from (chances or {}).items()
