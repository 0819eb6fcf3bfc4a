"""A study's contrasts as weighted cells."""

from itertools import product
from math import prod

from kr.values.design import Contrast, Design


def cells(contrast: Contrast, design: Design) -> list[tuple[dict[str, str], float]]:
    """Each combination of values with its weight.

    A level of a factor that follows from the condition stands for the mean of the conditions at that level, so such
    factors come back as `condition`.
    """
    own = {"condition", *design.condition_factors}
    found = []
    for pairs in product(*(weights.items() for weights in contrast.values())):
        cell = dict(zip(contrast, (value for value, _ in pairs), strict=True))
        weight = prod(weight for _, weight in pairs)
        rest = {column: value for column, value in cell.items() if column not in own}
        conditions = design.conditions_at(cell) if own & set(cell) else []
        if weight and conditions:
            found += [(rest | {"condition": name}, weight / len(conditions)) for name in conditions]
        elif weight:
            found.append((cell, weight))
    return found
