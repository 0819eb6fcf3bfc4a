"""The figure for a table whose kind has none of its own, chosen by its columns."""

from collections.abc import Iterator

from kr.report.figure import Figure
from kr.report.output import Output


def by_shape(output: Output) -> Iterator[Figure]:
    yield from ()
