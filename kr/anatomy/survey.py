"""What the channels of a whole study see, and which of them make up an area."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kr.anatomy.sensitivity import Coverage, is_same_probe
from kr.values.anatomy import Anatomy

_TWO_PROBES = "Their recordings use one channel name for different places. Make each probe a study of its own."


class Survey:
    """The shares of each placement's channels in `areas`, which are sets of the template's vertices."""

    def __init__(self, anatomy: Anatomy, areas: Sequence[np.ndarray]) -> None:
        self.anatomy = anatomy
        self._coverages = [Coverage.of(placement, anatomy.pairs, areas) for placement in anatomy.placements]

    def _mean(self, worn: Counter[int]) -> Coverage:
        return Coverage.mean([self._coverages[index] for index in worn], list(worn.values()))

    def _agreeing(self, worn: Counter[int]) -> Counter[int]:
        """Those that are of the same probe as the commonest."""
        placements, (commonest, _) = self.anatomy.placements, worn.most_common(1)[0]
        return Counter(
            {index: n for index, n in worn.items() if is_same_probe(placements[commonest], placements[index])}
        )

    @cached_property
    def _all_worn(self) -> Counter[int]:
        return Counter(index for indices in self.anatomy.worn.values() for index in indices)

    @cached_property
    def typical(self) -> Coverage:
        """The mean over the recordings of the commonest probe."""
        return self._mean(self._agreeing(self._all_worn))

    @property
    def other_probes(self) -> int:
        """How many recordings are of another probe than the commonest."""
        return (self._all_worn - self._agreeing(self._all_worn)).total()

    @cached_property
    def unplaced(self) -> dict[str, str]:
        """The participants whose channels have no one place, each with the reason."""
        worn = {participant: Counter(indices) for participant, indices in self.anatomy.worn.items()}
        mixed = [participant for participant, counts in worn.items() if self._agreeing(counts) != counts]
        return dict.fromkeys(mixed, _TWO_PROBES) | self.anatomy.unplaced

    def by_participant(self) -> dict[str | None, Coverage]:
        """One entry, for None, if all share one placement. Otherwise one for each participant who is placed."""
        if len(self._coverages) == 1 and not self.unplaced:
            return {None: self._coverages[0]}
        placed = {name: indices for name, indices in self.anatomy.worn.items() if name not in self.unplaced}
        return {name: self._mean(Counter(indices)) for name, indices in placed.items()}
