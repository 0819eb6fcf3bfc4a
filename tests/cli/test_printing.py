import csv
import io
import json
import math

import numpy as np
import pytest

from kr.cli import output
from kr.cli.app import Format
from kr.rows import Rows

COLUMNS = {
    "100% text": np.array(['a,"b"\nc', None, "=1+1", "µ"], dtype=object),
    "x": np.array([0.1 + 0.2, math.nan, -math.inf, 12345.678]),
    "n": np.array([1, 2**62, 1, 0]),
    "ok": np.array([True, False, True, True]),
}


@pytest.fixture
def printed(capsys, monkeypatch):
    """In two blocks, and alike from columns and from rows."""
    monkeypatch.setattr(output, "_ROWS_AT_ONCE", 3)

    def text_of(columns, form):
        output.show_columns(columns, form)
        text = capsys.readouterr().out
        output.show(Rows.from_columns(columns), form)
        assert capsys.readouterr().out == text
        return text

    return text_of


def test_a_table_is_aligned_over_all_its_blocks(printed):
    assert printed(COLUMNS, Format.table).splitlines() == [
        "100% text      x                    n  ok",
        'a,"b" c      0.3                    1  True',
        "                  4611686018427387904  False",
        "=1+1        -inf                    1  True",
        "µ          12346                    0  True",
    ]


def test_csv_and_json_keep_every_digit_and_every_row(printed):
    assert list(csv.reader(io.StringIO(printed(COLUMNS, Format.csv)))) == [
        list(COLUMNS),
        ['a,"b"\nc', "0.30000000000000004", "1", "True"],
        ["", "", str(2**62), "False"],
        ["'=1+1", "-inf", "1", "True"],
        ["µ", "12345.678", "0", "True"],
    ]
    assert printed({"x": np.array([math.nan])}, Format.csv) == 'x\n""\n'
    rows = [
        ['a,"b"\nc', 0.1 + 0.2, 1, True],
        [None, None, 2**62, False],
        ["=1+1", "-Infinity", 1, True],
        ["µ", 12345.678, 0, True],
    ]
    records = [dict(zip(COLUMNS, row, strict=True)) for row in rows]
    assert printed(COLUMNS, Format.json) == json.dumps(records, ensure_ascii=False) + "\n"
    assert printed({"x": np.array([])}, Format.json) == "[]\n"
