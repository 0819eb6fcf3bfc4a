"""The one reading of a predictor's text: a column's name, or several joined by colons for an interaction."""

from collections.abc import Collection, Iterable

from kr.errors import Refusal


def predictor_columns(text: str, columns: Collection[str]) -> tuple[str, ...]:
    """The columns that `text` names, given the table's `columns`.

    A column's whole name wins over the colon: with a column `T1:T2`, the text `T1:T2:age` is its interaction with
    `age`. A piece that is no column is returned as it stands, for the caller to refuse.
    """
    pieces = text.split(":")

    def cost(reading: tuple[str, ...]) -> tuple[int, int]:
        return sum(name not in columns for name in reading), len(reading)

    # best[k] has the best two readings of the first k pieces.
    best: list[list[tuple[str, ...]]] = [[()]]
    for end in range(1, len(pieces) + 1):
        readings: list[tuple[str, ...]] = []
        for start in range(end):
            name = ":".join(pieces[start:end])
            if name in columns or start == end - 1:
                readings += [(*before, name) for before in best[start]]
        best.append(sorted(readings, key=cost)[:2])
    chosen, *others = best[-1]
    if others and cost(others[0]) == cost(chosen) == (0, len(chosen)):
        raise Refusal(f"'{text}' could be {' by '.join(chosen)}, or {' by '.join(others[0])}. Rename a column.")
    return tuple(dict.fromkeys(chosen))


def columns_in(predictors: Iterable[str], columns: Collection[str]) -> list[str]:
    """Every column that one of `predictors` names, once, in order of appearance."""
    return list(dict.fromkeys(name for text in predictors for name in predictor_columns(text, columns)))
