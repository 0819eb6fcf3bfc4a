"""Small summaries for Jupyter, which styles them itself."""

from collections.abc import Iterable, Sequence
from html import escape

_LEFT = ' style="text-align:left"'


def summary_html(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], notes: Iterable[str]) -> str:
    """A heading, a table if it has rows, and a list of notes. All of it is text."""

    def line(tag: str, cells: Sequence[object]) -> str:
        texts = ("" if cell is None else escape(str(cell)) for cell in cells)
        return f"<tr>{''.join(f'<{tag}{_LEFT}>{text}</{tag}>' for text in texts)}</tr>"

    body = "".join(line("td", row) for row in rows)
    table = f"<table><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>" if body else ""
    listed = "".join(f"<li>{escape(note)}</li>" for note in notes)
    # The classes keep MathJax off a user's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>{table}<ul>{listed}</ul></div>'
