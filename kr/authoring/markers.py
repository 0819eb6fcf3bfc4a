"""What `typing.Annotated` can add to the type of a step's parameter."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Range:
    """Bounds on a number, or on each number of a list: `Annotated[float, kr.Range(at_least=0, below=0.5)]`."""

    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Unit:
    """The unit in which a parameter is given: `Annotated[float, kr.Unit("Hz")]`."""

    symbol: str


@dataclass(frozen=True)
class Column:
    """Says that text names a column: `Annotated[str, kr.Column()]`. kr joins it in from the study's covariates."""
