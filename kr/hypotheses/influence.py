"""How far one choice moves a result, between universes that differ in nothing else."""

from collections import defaultdict
from statistics import fmean

import numpy as np

# A universe's answer to each question, and its z.
Scored = tuple[dict[str, str], float]


def matched_means(question: str, universes: list[Scored]) -> dict[str, float]:
    """Each option's mean z, as if all options had met the same other choices. In a complete multiverse they have.

    In a sample they have not, and a plain mean would credit this choice with the effects of the others. So only
    universes that agree on all else are compared. An option that no such match links to the rest has no mean.
    """
    asked = [(choices, z) for choices, z in universes if question in choices]
    options = list(dict.fromkeys(choices[question] for choices, _ in asked))
    if len(options) < 2:
        return {option: fmean(z for _, z in asked) for option in options}
    # A question that arises under only some of the options is part of those options.
    arises_under = defaultdict(set)
    for choices, _ in asked:
        for other in choices:
            arises_under[other].add(choices[question])
    others = [other for other, under in arises_under.items() if other != question and len(under) > 1]
    alike: dict[tuple, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for choices, z in asked:
        alike[tuple(choices.get(other) for other in others)][choices[question]].append(z)
    matches = [{option: fmean(z) for option, z in match.items()} for match in alike.values() if len(match) > 1]
    linked = sorted(_largest_linked_set(matches, options), key=options.index)
    if not linked:
        return {}

    # Least squares for an effect of each option, beside one of each match.
    normal, totals = np.zeros((len(linked), len(linked))), np.zeros(len(linked))
    for match in (match for match in matches if match.keys() <= set(linked)):
        places, scores = [linked.index(option) for option in match], np.array(list(match.values()))
        gaps = scores - scores[0]  # exact zeros where the choice changes nothing
        normal[np.ix_(places, places)] += np.eye(len(gaps)) - 1 / len(gaps)
        totals[places] += gaps - gaps.mean()
    effects = dict(zip(linked, np.linalg.lstsq(normal, totals)[0].tolist(), strict=True))
    level = fmean(z - effects[choices[question]] for choices, z in asked if choices[question] in effects)
    return {option: level + effect for option, effect in effects.items()}


def _largest_linked_set(matches: list[dict[str, float]], options: list[str]) -> set[str]:
    linked = {option: {option} for option in options}
    for match in matches:
        joined = set().union(*(linked[option] for option in match))
        linked |= dict.fromkeys(joined, joined)
    largest = max(linked.values(), key=len)
    return largest if len(largest) > 1 else set()
