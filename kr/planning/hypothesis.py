"""A study's hypothesis, as its file states it."""

from dataclasses import dataclass, field

from kr.errors import Place, listing
from kr.values.selection import Where

# A hypothesis is about an edge only if it names the edge's far end.
FAR_ENDS = ("channel_2", "region_2")
_DIRECTIONS = {"positive": 1, "negative": -1, "different": 0}


@dataclass(frozen=True)
class Hypothesis:
    """A claim about one effect: a mean, a difference between the `levels` of a `factor`, or a slope `against` a column.

    `value` is the column that it is about, and `where` selects the channel, region or condition.
    """

    name: str
    expect: str
    where: Where = field(default_factory=dict)
    value: str | None = None
    factor: str | None = None
    levels: tuple[str, ...] = ()
    against: str | None = None
    claim: str | None = None

    @property
    def direction(self) -> int:
        """1 for an effect above the null value, -1 for one below it, and 0 for either."""
        return _DIRECTIONS[self.expect]

    @property
    def predictor(self) -> str | None:
        """The column whose effect it is about. None for one mean, or for a term that `where` names."""
        return self.factor or self.against

    @property
    def is_about_edge(self) -> bool:
        return any(end in self.where for end in FAR_ENDS)

    @property
    def at(self) -> Place:
        return ("study", "hypotheses", self.name)

    def comparison_in_words(self) -> str:
        """For messages."""
        stated = {"value": self.value, "factor": self.factor, "levels": list(self.levels), "against": self.against}
        return listing(f"{key}: {given}" for key, given in stated.items() if given) or "one effect against zero"
