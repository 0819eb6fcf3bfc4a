"""What the channels of a whole study see, and which of them make up an area."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kr.anatomy import template
from kr.anatomy.sensitivity import Coverage, is_same_probe
from kr.progress import counted
from kr.values.anatomy import Anatomy, Placement, Point

_TWO_PROBES = "Their recordings use one channel name for different places. Make each probe a study of its own."


def _all_worn(anatomy: Anatomy) -> Counter[int]:
    """How many recordings have each placement."""
    return Counter(index for indices in anatomy.worn.values() for index in indices)


def _agreeing(anatomy: Anatomy, worn: Counter[int]) -> Counter[int]:
    """Those that are of the same probe as the commonest."""
    commonest = anatomy.placements[worn.most_common(1)[0][0]]
    return Counter(
        {index: count for index, count in worn.items() if is_same_probe(commonest, anatomy.placements[index])}
    )


def typical_placement(anatomy: Anatomy) -> Placement:
    """Each optode's mean position, over the recordings of the commonest probe."""
    placements = [anatomy.placements[index] for index in _agreeing(anatomy, _all_worn(anatomy)).elements()]

    def mean(optodes: list[dict[str, Point]]) -> dict[str, Point]:
        labels = dict.fromkeys(label for placed in optodes for label in placed)
        means = [np.mean([placed[label] for placed in optodes if label in placed], axis=0) for label in labels]
        return {label: (x, y, z) for label, (x, y, z) in zip(labels, template.onto_scalp(np.array(means)), strict=True)}

    return Placement(mean([placed.sources for placed in placements]), mean([placed.detectors for placed in placements]))


class Survey:
    """The shares of each placement's channels in `areas`, which are sets of the template's vertices."""

    def __init__(self, anatomy: Anatomy, areas: Sequence[np.ndarray]) -> None:
        self.anatomy = anatomy
        placements = counted(anatomy.placements, "Finding the cortex under each probe")
        self._coverages = [Coverage.of(placement, anatomy.pairs, areas) for placement in placements]

    def _mean(self, worn: Counter[int]) -> Coverage:
        return Coverage.mean([self._coverages[index] for index in worn], list(worn.values()))

    @cached_property
    def _of_commonest_probe(self) -> Counter[int]:
        return _agreeing(self.anatomy, _all_worn(self.anatomy))

    @cached_property
    def typical(self) -> Coverage:
        """The mean over the recordings of the commonest probe."""
        return self._mean(self._of_commonest_probe)

    @property
    def other_probes(self) -> int:
        """How many recordings are of another probe than the commonest."""
        return (_all_worn(self.anatomy) - self._of_commonest_probe).total()

    @cached_property
    def unplaced(self) -> dict[str, str]:
        """The participants whose channels have no one place, each with the reason."""
        worn = {participant: Counter(indices) for participant, indices in self.anatomy.worn.items()}
        mixed = [participant for participant, counts in worn.items() if _agreeing(self.anatomy, counts) != counts]
        return dict.fromkeys(mixed, _TWO_PROBES) | self.anatomy.unplaced

    def by_participant(self) -> dict[str | None, Coverage]:
        """One entry, for None, if all share one placement. Otherwise one for each participant who is placed."""
        if len(self._coverages) == 1 and not self.unplaced:
            return {None: self._coverages[0]}
        placed = {name: indices for name, indices in self.anatomy.worn.items() if name not in self.unplaced}
        return {name: self._mean(Counter(indices)) for name, indices in placed.items()}
