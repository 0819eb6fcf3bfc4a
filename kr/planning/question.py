"""What a hypothesis asks, in the terms of its study's design. ontologies/rules/designs.ttl lists the facts.

They come from the keys of the study file alone, so a model can be chosen and registered before any data exist.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from kr.errors import Refusal, listing, unknown
from kr.planning.hypothesis import Hypothesis
from kr.planning.study import IDENTIFYING_KEYS, Study
from kr.terms import KR
from kr.values.predictors import columns_in
from kr.values.selection import Where, matches

_RESPONSE, _BASELINE = "estimate", "baseline_estimate"


def _yes_or_no(holds: Any) -> str:
    return "yes" if holds else "no"


@dataclass
class Question:
    hypothesis: Hypothesis
    study: Study
    family_size: int

    def facts(self) -> dict[str, Any]:
        self._require_unpooled()
        hypothesis, baseline = self.hypothesis, self._baseline()
        covariates = [*self.covariates, *([_BASELINE] if baseline else [])]
        crossed = [*self.compared, *self.open_factors]
        terms = [":".join(term) for size in range(len(crossed)) for term in combinations(crossed, size + 1)]
        scales = {name: variable.get("scale") for name, variable in self.study.declared.get("variables", {}).items()}
        is_within = any(self._varies(column) == "within" for column in (*crossed, *self.covariates))
        return {
            "about": self.about,
            "place": self._place(),
            "asks": self._asks(),
            "individual": _yes_or_no(self._is_about_one_person()),
            "chromophore": "hbt" if "hbt" in self._named("chromophore") else "measured",
            "contrasts_recordings": _yes_or_no(set(self.weights) <= set(self.study.design.sources)),
            "repeated": _yes_or_no(is_within),
            "has_open": _yes_or_no(self.open_factors),
            "adjusted": _yes_or_no(covariates),
            "has_baseline": _yes_or_no(baseline),
            "contrasted": _yes_or_no(self.contrast),
            "ordinal": _yes_or_no("ordinal" in (scales.get(hypothesis.value), scales.get(hypothesis.against))),
            "value": hypothesis.value,
            "score": None if self.about == "response" else hypothesis.value,
            "where": self._selection(),
            "factor": hypothesis.factor,
            "levels": self.levels,
            "against": hypothesis.against,
            "compared": self.compared,
            "open": self.open_factors,
            "covariates": covariates,
            "terms": [*terms, *covariates],
            "contrast": [self.contrast] if self.contrast else None,
            "carried": self._carried(),
            "baseline": baseline,
            "cells": self._cells(),
            "family_size": self.family_size,
        }

    @cached_property
    def stated(self) -> dict[str, Any]:
        return self.study.declared["hypotheses"][self.hypothesis.name]

    @cached_property
    def factors(self) -> dict[str, dict[str, Any]]:
        return self.study.declared.get("factors", {})

    @cached_property
    def table(self) -> str | None:
        """The study's table that it is about: the one that it names, or the only data that there are."""
        declared, at = self.study.declared, (*self.hypothesis.at, "table")
        tables = [*declared.get("tables", {}), *declared.get("queries", {})]
        if name := self.stated.get("table"):
            if name not in tables:
                raise unknown("study table", name, tables, at)
            return name
        if has_recordings(declared):
            return None
        if len(tables) != 1:
            raise Refusal(f"Say with `table` which of {listing(tables)} this hypothesis is about.", at=at[:-1])
        return tables[0]

    @cached_property
    def about(self) -> str:
        hypothesis = self.hypothesis
        if self.table:
            return "table"
        return "response" if _RESPONSE in (hypothesis.value or _RESPONSE, hypothesis.against) else "score"

    @cached_property
    def contrast(self) -> str | None:
        clause, at = self.hypothesis.where.get("contrast"), (*self.hypothesis.at, "where", "contrast")
        if clause is None:
            return None
        if not isinstance(clause, list) or len(clause) > 1:
            raise Refusal("A hypothesis is about one contrast.", at=at)
        if clause[0] not in self.study.declared.get("contrasts", {}):
            raise unknown("contrast", clause[0], self.study.declared.get("contrasts", {}), at)
        return clause[0]

    @cached_property
    def weights(self) -> dict[str, dict[str, float]]:
        return self.study.declared["contrasts"][self.contrast] if self.contrast else {}

    @cached_property
    def interaction(self) -> list[str]:
        """The columns of a `term` such as group:session. Any other term only selects rows."""
        clause = self.hypothesis.where.get("term")
        columns = columns_in(clause, self.factors) if isinstance(clause, list) and len(clause) == 1 else []
        return list(columns) if len(columns) > 1 and set(columns) & set(self.factors) else []

    @cached_property
    def compared(self) -> list[str]:
        predictor = self.hypothesis.predictor
        return self.interaction or ([predictor] if predictor else [])

    @cached_property
    def levels(self) -> list[str]:
        """As stated, or else the second and the first of a factor that has just two."""
        declared = self.factors.get(self.hypothesis.factor or "", {}).get("levels", [])
        return list(self.hypothesis.levels) or (declared[::-1] if len(declared) == 2 else [])

    def _require_unpooled(self) -> None:
        """Sessions and runs that the study does not tell apart are averaged, so no hypothesis can name one."""
        design = self.study.design
        for key in (*self.hypothesis.where, *self.compared):
            is_pooled = key in design.sources and key not in (*IDENTIFYING_KEYS, *self.factors, *design.occasions)
            if is_pooled and self.about == "response":
                cause = f"Each participant's recordings are averaged over {key}, unless it is a factor."
                advice = f"Declare it under `factors`, as `{key}: {{varies: within}}`."
                raise Refusal(f"{cause} {advice}", at=self.hypothesis.at)

    def _named(self, column: str) -> list[Any]:
        """The values of a column that the hypothesis selects, contrasts or compares."""
        clause, hypothesis = self.hypothesis.where.get(column), self.hypothesis
        selected = clause if isinstance(clause, list) else []
        return [*selected, *self.weights.get(column, ()), *(hypothesis.levels if hypothesis.factor == column else ())]

    def _is_about_one_person(self) -> bool:
        return self.about == "response" and len(self._named("participant")) == 1

    def _asks(self) -> str:
        hypothesis = self.hypothesis
        if self.interaction:
            return "interaction"
        if hypothesis.factor:
            return "difference" if len(self.levels) == 2 else "any difference"
        return "slope" if hypothesis.against else "mean"

    def _varies(self, column: str) -> str:
        """A quantity has one value for each participant, unless the study says otherwise or a contrast has made it so."""
        factor, design = self.factors.get(column, {}), self.study.design
        is_quantity = "scale" in factor or column == self.hypothesis.against
        if is_quantity and self.contrast:
            return "between"
        if "varies" in factor:
            return factor["varies"]
        if column in (*design.condition_factors, *self.study.catalogue.columns_with(KR.Source, KR.Measured)):
            return "within"
        if column == self.hypothesis.factor or (column in self.interaction and factor and not is_quantity):
            cause = f"The model depends on whether {column} changes within a participant."
            advice = f"Declare it under `factors`, as `{column}: {{varies: between}}` or `within`."
            raise Refusal(f"{cause} {advice}", at=self.hypothesis.at)
        return "between"

    def _has_several_levels(self, factor: str) -> bool:
        """Whether the rows that the hypothesis selects still hold several of a factor's levels."""
        where, design = self.hypothesis.where, self.study.design
        if factor in design.condition_factors:
            keys = {"condition", *design.condition_factors}
            if keys & set(self.weights) or "condition" in self.compared or self.about == "score":
                return False
            chosen = {column: clause for column, clause in where.items() if column in keys}
            rows = [dict.fromkeys(keys) | levels | {"condition": name} for name, levels in design.conditions.items()]
            rows = [row for row in rows if matches(chosen, row) and row[factor] is not None]
            compared = [column for column in self.compared if column in keys]
            cells = {tuple(row[column] for column in compared) for row in rows}
            return len({tuple(row[column] for column in (*compared, factor)) for row in rows}) > len(cells)
        clause = where.get(factor)
        if levels := design.factors[factor].levels:
            return sum(clause is None or matches({factor: clause}, {factor: level}) for level in levels) > 1
        return not isinstance(clause, list) or len(clause) > 1

    @cached_property
    def open_factors(self) -> list[str]:
        """The within factors that the hypothesis neither compares nor fixes."""
        return [
            name
            for name in self.study.design.factors
            if name not in (*self.compared, *self.weights)
            and self._varies(name) == "within"
            and self._has_several_levels(name)
        ]

    @cached_property
    def covariates(self) -> list[str]:
        """What the model adjusts for. A trait of a participant cannot bias a mean, or a difference within participants."""
        named = self.stated.get("adjust_for")
        if named is None:
            named = [name for name, factor in self.factors.items() if factor.get("role") == "nuisance"]
            if self.hypothesis.against:
                # Groups that differ in both variables would make them correlate.
                named += [name for name in self.study.design.factors if self._varies(name) == "between"]
        compares_people = any(self._varies(column) == "between" for column in self.compared)
        taken = {*self.compared, *self.open_factors, *self.weights, self.hypothesis.value}
        columns = [
            name
            for name in dict.fromkeys(named)
            if name not in taken
            and (name not in self.study.design.factors or self._has_several_levels(name))
            and (compares_people or (self.compared and self._varies(name) == "within"))
        ]
        for name in columns:
            if self.factors.get(name, {}).get("role") == "nuisance" and not {"scale", "levels"} & set(
                self.factors[name]
            ):
                cause = "A model needs to know whether this nuisance is a quantity or has categories."
                raise Refusal(f"{cause} Add `scale: ratio`, or list its `levels`.", at=("study", "factors", name))
        return columns

    def _baseline(self) -> dict[str, str] | None:
        """The level from which a change began, if randomised groups are compared in that change."""
        groups = self.factors.get(self.hypothesis.factor or "", {})
        by_default = groups.get("role") == "manipulated" and self.study.declared.get("randomised")
        if not groups.get("randomised", by_default) or groups.get("varies") != "between":
            return None
        for column, weights in self.weights.items():
            level = self.factors.get(column, {}).get("baseline")
            if level in weights and len(weights) > 1:
                return {column: level}
        return None

    def _place(self) -> str:
        named = {*self.hypothesis.where, *self.weights, *self.compared} & set(self.study.design.measured)
        return "area" if named & {"area", "hemisphere"} else "region" if "region" in named else "channel"

    def _selection(self) -> Where:
        where = dict(self.hypothesis.where)
        if self.interaction:
            del where["term"]
        if self.hypothesis.factor and len(self.levels) > 2:
            where[self.hypothesis.factor] = self.levels
        return where

    def _carried(self) -> list[str]:
        """The numbers that may change between a contrast's cells."""
        changing = [name for name in self.covariates if self.factors.get(name, {}).get("varies") == "within"]
        named = (self.hypothesis.value, self.hypothesis.against, *changing)
        return [name for name in named if name and name != _RESPONSE]

    def _cells(self) -> list[str]:
        """The keys and factors that must still tell a participant's scores apart."""
        design = self.study.design
        named = [*self.hypothesis.where, *self.weights, *self.compared, *self.open_factors, *self.covariates]
        keys = {*design.factors, *design.sources, *design.measured} - {"contrast", "term"}
        return ["participant", *(name for name in dict.fromkeys(named) if name in keys - {"participant"})]


def has_recordings(declared: dict[str, Any]) -> bool:
    return "recordings" in declared or "bids" in declared
