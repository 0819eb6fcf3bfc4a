"""What `@kr.step` reads from a function, and what it refuses."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
import pytest

import kr
from kr.authoring.docstrings import read_docstring
from kr.ontology.catalogue import catalogue
from kr.ontology.checking import check_fields, expected, with_defaults
from kr.terms import KR


def declared(function):
    return catalogue([function]).step(function.__name__)


@kr.step(kind="temporal filter", takes=["optical density", "haemoglobin"], citation="Nobody 2020")
def everything(
    recording: kr.Recording,
    order: Annotated[int, kr.Range(at_least=1, at_most=9)],
    *,
    width_s: Annotated[float, kr.Range(above=0), kr.Unit("s")] = 1e-3,
    shape: Literal["flat", 'say "hann"'] = "flat",
    weights: Annotated[list[float], kr.Range(at_least=0)] = (1, 2.5),
    limit: float | None = None,
    lags: Literal["auto"] | int = "auto",
    centred: bool = False,
    seed: int,
) -> kr.Recording:
    """Does "everything",
    over two lines.

    Not part of the definition.

    Args:
        order: The order.
        width_s (float): The width:
            of the window.
        shape: The shape.
        weights: The weights.
        limit: The limit.
        lags: The lags.
        centred: Whether centred.

    Returns:
        order: Not a parameter.
    """
    return recording


def test_types_defaults_bounds_units_and_descriptions_reach_the_block():
    step = declared(everything)
    assert (step.definition, step.citation) == ('Does "everything", over two lines.', "Nobody 2020")
    assert KR.TemporalFilter in step.lineage and step.facts == ["seed"]
    assert step.inputs[0].kinds == (KR.OpticalDensity, KR.Haemoglobin)
    assert {key: expected(field) for key, field in step.fields.items()} == {
        "order": "a whole number at least 1 and at most 9",
        "width_s": "a number above 0",
        "shape": 'flat | say "hann"',
        "weights": "a list, each a number at least 0",
        "limit": "a number",
        "lags": "auto, or a whole number",
        "centred": "true or false",
    }
    assert (step.fields["width_s"].unit, step.fields["width_s"].description) == ("s", "The width: of the window.")
    assert step.fields["order"].description == "The order."
    values = with_defaults(step, check_fields(step, {"order": "2", "lags": "4"}, ()), ())
    assert list(values.values()) == [2, 0.001, "flat", [1.0, 2.5], None, 4, False]
    with pytest.raises(kr.Refusal, match="'order' is required"):
        check_fields(step, {}, ())


@pytest.mark.parametrize(
    "text",
    [
        "Sums.\n\nParameters\n----------\na : float\n    The first\n    one.\nb\n    The second.\n\nReturns\n-------\na\n    No.",
        "Sums.\n\n:param float a: The first\n    one.\n:param b: The second.\n:returns: No.",
        "Sums.\n\nArgs:\n  a:\n    The first one.\n\n  b: The second.",
    ],
)
def test_each_style_of_docstring(text):
    docstring = read_docstring(text)
    assert (docstring.summary, docstring.parameters) == ("Sums.", {"a": "The first one.", "b": "The second."})


def test_a_test_offers_only_the_settings_that_it_reads():
    @kr.step
    def plain(values: np.ndarray) -> kr.TestResult:
        """Tests."""

    assert {"correction", "alpha", "factor", "value"} <= set(declared(plain).fields)
    assert not {"mu", "alternative"} & set(declared(plain).fields)


@pytest.mark.parametrize(
    ("signature", "message"),
    [
        ("(table) -> pd.DataFrame", "first argument must be annotated"),
        ("(table: pd.DataFrame)", "Annotate what it returns"),
        ("(values: np.ndarray) -> float", "as kr.TestResult"),
        ("(table: pd.DataFrame, x=1) -> pd.DataFrame", "`x`: it needs a type"),
        ("(table: pd.DataFrame, y: int) -> pd.DataFrame", "`y`: describe it in the docstring"),
        ("(table: pd.DataFrame, x: dict[str, int]) -> pd.DataFrame", "cannot read the type dict"),
        ("(table: pd.DataFrame, x: list) -> pd.DataFrame", "cannot read the type list"),
        ("(table: pd.DataFrame, x: 'Absent') -> pd.DataFrame", "'Absent' is not defined"),
        ("(table: pd.DataFrame, x: Annotated[int, 'Hz']) -> pd.DataFrame", "cannot read 'Hz'"),
        ("(table: pd.DataFrame, x: Annotated[str, kr.Range(above=0)]) -> pd.DataFrame", "an int or a float to bound"),
        ("(table: pd.DataFrame, x: Annotated[int, kr.Range(above=0)] = 0) -> pd.DataFrame", "default does not fit"),
        ("(table: pd.DataFrame, x: float = np.inf) -> pd.DataFrame", "finite number"),
        ("(table: pd.DataFrame, x: int | None = 3) -> pd.DataFrame", "only be None by default"),
        ("(table: pd.DataFrame, **x: int) -> pd.DataFrame", "kwargs"),
        ("(table: pd.DataFrame, seed: int = 1) -> pd.DataFrame", "kr supplies"),
        ("(table: pd.DataFrame, name: str) -> pd.DataFrame", "Rename that parameter"),
        ("(values: np.ndarray, alternative: str = 'two-sided') -> kr.TestResult", "default 'two_sided'"),
        ("(table: pd.DataFrame, x: Annotated[str, kr.Column()]) -> kr.TestResult", "Call it `factor`"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(signature, message, tmp_path):
    imports = "from typing import Annotated\nimport kr, numpy as np, pandas as pd\n"
    body = '    """Does.\n\n    Args:\n        x: It.\n        name: It.\n    """'
    (tmp_path / "own.py").write_text(f"{imports}@kr.step\ndef own{signature}:\n{body}")
    with pytest.raises(kr.Refusal, match=rf"own\.py(:3)?: .*{message}"):
        kr.Project(plugins=["own.py"]).steps()


def test_a_function_or_a_file_without_the_decorator_is_refused(tmp_path):
    with pytest.raises(kr.Refusal, match=r"Put @kr\.step above it"):
        kr.Project(plugins=[pd.concat])
    (tmp_path / "empty.py").touch()
    with pytest.raises(kr.Refusal, match="It has no steps"):
        kr.Project(plugins=["empty.py"]).steps()
