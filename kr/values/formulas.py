"""The apostrophe that keeps a spreadsheet from running a cell's text."""

import re

_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\w.]*$))")  # also one that looks guarded, so that this can be undone


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """The text that `guarded` was given."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
