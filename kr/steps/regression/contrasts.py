"""Average effects, as weights on a model's coefficients (Searle, Speed and Milliken 1980).

Other factors are averaged with equal weights over the levels that occur, and covariates stand at their means.
Every array has one entry on its first axis for each of a stack of fits.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from kr.steps.kit.model_matrix import Model
from kr.values.comparison import Comparison, Held, Predictor

MOST_LEVELS_FOR_PAIRS = 30

Term = tuple[str, ...]


def tested_terms(model: Model) -> list[Term]:
    """The model's terms with all those below them, whether or not they are written out."""
    terms = {frozenset(term): term for term in model.terms}
    for term in model.terms:
        for size in range(1, len(term)):
            for lower in combinations(term, size):
                terms.setdefault(frozenset(lower), lower)
    return sorted(terms.values(), key=len)


def signed_effects(model: Model, term: Term) -> list[tuple[Predictor, ...]]:
    """The effects of `term` that are one number: each pair of a factor's levels, a slope, or a 2 × 2 interaction."""
    levels = {column: model.factors[column].levels for column in term if column in model.factors}
    if len(term) == 1 and levels and 2 < len(levels[term[0]]) <= MOST_LEVELS_FOR_PAIRS:
        return [(Predictor(term[0], (later, earlier)),) for earlier, later in combinations(levels[term[0]], 2)]
    if any(len(names) != 2 for names in levels.values()):
        return []
    return [tuple(Predictor(column, tuple(levels.get(column, ())[::-1])) for column in term)]


def depends_on_reference(model: Model) -> bool:
    """Whether another reference level would give another fit, as in `age:site` + `age:group` without `age`.

    R's coding leaves out a level there although no other term stands for it.
    """
    spanned = [set(term) for term in [(), *model.terms]]
    for coefficient in model.coefficients:
        for part in coefficient.parts:
            rest = set(coefficient.columns) - {part.column}
            others = (term for term in spanned if part.column not in term)
            if part.is_contrast and not any(rest <= term and term - rest <= set(model.factors) for term in others):
                return True
    return False


@dataclass
class ReferenceGrid:
    """The levels and means over which effects are averaged. `rows` has each fit's rows of the model."""

    model: Model
    rows: np.ndarray

    @cached_property
    def present(self) -> dict[str, np.ndarray]:
        """For each factor, which levels occur in each fit."""
        present = {}
        for column, factor in self.model.factors.items():
            present[column] = np.zeros((len(self.rows), len(factor.levels)), dtype=bool)
            np.put_along_axis(present[column], factor.codes[self.rows], True, axis=1)
        return present

    @cached_property
    def means(self) -> dict[str, np.ndarray]:
        count = max(self.rows.shape[1], 1)
        return {column: values[self.rows].sum(axis=1) / count for column, values in self.model.covariates.items()}

    def _indicators(self, cells: list[dict[str, str]]) -> dict[str, np.ndarray]:
        """For each factor of the cells, 1 × cells × levels."""
        indicators = {}
        for column in cells[0]:
            levels = self.model.factors[column].levels
            indicators[column] = np.eye(len(levels))[[levels.index(cell[column]) for cell in cells]][None]
        return indicators

    def mean_weights(self, cells: list[dict[str, str]]) -> np.ndarray:
        """Fits × cells × coefficients, for the mean in each cell. All cells name the same factors."""
        return self._weights((), self._indicators(cells), len(cells))

    def effect_weights(self, effects: list[tuple[Predictor, ...]], at: dict[str, str] | None = None) -> np.ndarray:
        """Fits × effects × coefficients, for the `signed_effects` of one term, `at` some levels of other factors."""
        contrasts = self._indicators([at or {}])
        for position, column in enumerate(predictor.column for predictor in effects[0]):
            if column in self.model.factors:
                places = {level: place for place, level in enumerate(self.model.factors[column].levels)}
                pairs = np.array([[places[level] for level in effect[position].levels] for effect in effects])
                indicators = np.eye(len(places))
                contrasts[column] = (indicators[pairs[:, 0]] - indicators[pairs[:, 1]])[None]
        return self._weights(tuple(predictor.column for predictor in effects[0]), contrasts, len(effects))

    def term_weights(self, term: Term) -> np.ndarray:
        """Fits × contrasts × coefficients: orthonormal contrasts that are all zero if `term` has no average effect."""
        bases = {column: _helmert(self.present[column]) for column in term if column in self.model.factors}
        sizes = [basis.shape[1] for basis in bases.values()]
        count = int(np.prod(sizes))
        crossed = np.indices(sizes).reshape(len(sizes), count)
        contrasts = {column: basis[:, picks] for (column, basis), picks in zip(bases.items(), crossed, strict=True)}
        return self._weights(term, contrasts, count)

    def _weights(self, term: Term, contrasts: dict[str, np.ndarray], count: int) -> np.ndarray:
        """`contrasts` gives the weights on the levels of each factor that is not averaged, as fits × `count` × levels."""
        weights = np.zeros((len(self.rows), count, len(self.model.coefficients)))
        for index, coefficient in enumerate(self.model.coefficients):
            if not set(term) <= set(coefficient.columns):
                continue
            weight = np.ones((len(self.rows), 1))
            for part in coefficient.parts:
                if part.level is None:
                    weight = weight if part.column in term else weight * self.means[part.column][:, None]
                    continue
                present, place = self.present[part.column], self.model.factors[part.column].levels.index(part.level)
                if part.column in contrasts:
                    weight = weight * contrasts[part.column][..., place]
                else:
                    weight = weight * (present[:, place] / present.sum(axis=1).clip(1))[:, None]
                if part.is_contrast:
                    # A level that stands in as the reference has no coefficient.
                    weight = weight * present[:, :place].any(axis=1, keepdims=True)
            weights[..., index] = weight
        return weights

    def lacks_level(self, effect: tuple[Predictor, ...]) -> np.ndarray:
        """Which fits have no row at one of the levels that `effect` compares."""
        lacking = np.zeros(len(self.rows), dtype=bool)
        for predictor in effect:
            for level in predictor.levels:
                lacking |= ~self.present[predictor.column][:, self.model.factors[predictor.column].levels.index(level)]
        return lacking

    def comparisons(
        self,
        outcome: str,
        term: Term,
        effects: list[tuple[Predictor, ...]] | None = None,
        at: dict[str, str] | None = None,
    ) -> np.ndarray:
        """Fits × rows of Comparisons: for each of `effects`, or else for the one test of the whole `term`."""
        at = at or {}
        interacting = list(dict.fromkeys([*self.model.interacting_with(term), *at]))
        others = tuple(column for column in self.model.columns if column not in {*term, *interacting})
        # Most fits have the same levels and means, and share their comparisons.
        traits = [self.means[column] for column in interacting if column in self.means]
        traits += [self.present[column] for column in term if column in self.present and not effects]
        alike: dict[bytes, int] = {}
        examples = [
            alike.setdefault(fit_traits.tobytes(), fit)
            for fit, fit_traits in enumerate(np.column_stack([np.zeros(len(self.rows)), *traits]))
        ]
        comparisons = np.empty((len(self.rows), len(effects) if effects else 1), dtype=object)
        for fit in alike.values():
            held = tuple(
                Held(column, at[column]) if column in at else self._held(column, fit) for column in interacting
            )
            tested = effects or [tuple(Predictor(column, self._levels(column, fit)) for column in term)]
            signed_by = "estimate" if effects else None
            comparisons[fit] = [
                Comparison(outcome, predictors, signed_by=signed_by, held=held, adjusted_for=others)
                for predictors in tested
            ]
        return comparisons[examples]

    def _held(self, column: str, fit: int) -> Held:
        if column in self.model.factors or not self.rows.size:
            return Held(column)
        return Held(column, float(self.means[column][fit]), is_mean=True)

    def _levels(self, column: str, fit: int) -> tuple[str, ...]:
        """The levels that a fit compares. If it has fewer than two, those that it was to compare."""
        if column not in self.model.factors:
            return ()
        levels = self.model.factors[column].levels
        occurring = tuple(levels[place] for place in np.flatnonzero(self.present[column][fit]))
        return occurring if len(occurring) > 1 else tuple(levels)


def _helmert(present: np.ndarray) -> np.ndarray:
    """Fits × contrasts × levels: each level that occurs against those before it. Other contrasts are zero."""
    size = present.shape[1]
    before = np.tri(size, k=-1) * present[:, None, :]
    count = before.sum(axis=2, keepdims=True)
    contrasts = (count * np.eye(size) - before) * present[..., None] / np.sqrt((count * (count + 1)).clip(1))
    return contrasts[:, 1:] if size > 1 else np.zeros((len(present), 1, size))
