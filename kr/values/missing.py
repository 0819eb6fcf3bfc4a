"""What counts as a missing cell of a table."""

from math import isnan


def is_missing(cell: object) -> bool:
    """Whether a cell is None, as in a column of text, or NaN, as in a column of numbers."""
    return cell is None or (isinstance(cell, float) and isnan(cell))
