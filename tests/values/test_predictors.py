import pytest

from kr import Refusal
from kr.values.predictors import predictor_columns


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a:c", ("a", "c")), ("a:b", ("a:b",)), ("c:a:b", ("c", "a:b")), ("a:typo", ("a", "typo")), ("a:a", ("a",))],
)
def test_a_whole_column_name_wins_over_the_colon(text, expected):
    assert predictor_columns(text, ["a", "b", "c", "a:b"]) == expected


def test_two_equally_good_readings_are_refused():
    with pytest.raises(Refusal, match="Rename a column"):
        predictor_columns("a:b:c", ["a", "c", "a:b", "b:c"])
