"""The steps that predict a class, and the one that applies a fitted model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from kr.errors import Refusal, listing
from kr.steps.kit.fitting import fit_groups
from kr.steps.learning.fitted import Model, read_model, through
from kr.steps.learning.libraries import recorded
from kr.steps.learning.observations import Layout, Observations, coordinates
from kr.steps.learning.pipelines import Pipeline, Search, candidates, preprocessing
from kr.steps.learning.scoring import balanced_accuracy, scores, unit_codes, unit_names, words
from kr.steps.learning.validation import Learner, exchangeable, held_out, labelled, permuted_scores, unlabelled
from kr.values.comparison import COMPARISON, Comparison
from kr.values.design import Design
from kr.values.outcome import Exclusion, Outcome

# Units sway each other's predictions, so a cross-validated score varies more than their spread shows. In simulations
# at chance, 95% intervals cover only 90 to 94% unless the variance is raised by this factor.
_SHARED_TRAINING = 1.5


@dataclass
class _Evaluation:
    """Cross-validates a learner on one group's observations, and fits it to them all."""

    layout: Layout
    by: list[str]
    folds: int
    permutations: int
    alpha: float
    seed: int

    def run(self, observed: Observations, learner: Learner) -> Outcome:
        (label,), unit, design = self.layout.labels, self.layout.unit, self.layout.design
        outcome = Outcome({})
        least = 3 if isinstance(learner, Search) else 2
        sample, classes, trials = labelled(observed, label, unit, design, least, self.folds)
        folds, has_label = sample.folds(self.folds, self.seed), sample.labels >= 0
        if "participant" in observed.rows and len(unit_names(observed, "participant")) > 1:
            spans = pd.Series(folds).groupby(observed.rows["participant"]).nunique().max() > 1
            outcome.warnings += [_split_participants(unit)] if spans else []
        with recorded(outcome.warnings), config_context(assume_finite=True, skip_parameter_validation=True):
            predicted = held_out(sample, learner, self.folds, self.seed)
            model = Model(learner(sample), observed.names, unit_names(observed, unit), self.by, [label], classes)
            tables = scores(sample.labels, predicted, sample.units, classes, self.alpha, _SHARED_TRAINING)
            if isinstance(learner, Search):
                names = [*map(str, range(1, len(learner.log))), "all"]
                tables["candidates"] = pd.concat(
                    [log.assign(fold=name) for log, name in zip(learner.log, names, strict=False)]
                )
            if self.permutations:
                shuffling = exchangeable(observed.rows, sample, unit, design, trials)
                null = permuted_scores(sample, shuffling, learner, self.folds, self.permutations, self.seed)
                reached = (null >= balanced_accuracy(sample.labels, predicted) - 1e-12).sum()
                tables["summary"].loc[0, "p"] = (reached + 1) / (len(null) + 1)
                above_chance = Comparison(label, null=1 / len(classes), looks=1)
                tables["summary"][COMPARISON] = [above_chance] + [None] * (len(tables["summary"]) - 1)
                tables["null"] = pd.DataFrame({"permutation": np.arange(1, len(null) + 1), "estimate": null})
                outcome.notes["labels_permuted_by"] = shuffling.level
        guesses = np.array(classes, dtype=object)[predicted[has_label]]
        tables["predictions"] = observed.rows[has_label].assign(
            predicted=guesses, fold=(folds[has_label] + 1).astype(str)
        )
        reason = f"It has no {label}, so it served only to learn features."
        outcome.exclusions += [
            Exclusion("row", row, "missing_value", reason)
            for row in unlabelled(observed, sample, [unit, *design.sources])
        ]
        outcome.exclusions += observed.exclusions
        outcome.notes |= {"folds": int(folds.max()) + 1, "features": len(observed.names)}
        outcome.outputs = {"model": model.table(), **tables}
        return outcome


def _split_participants(unit: str) -> str:
    return (
        f"Folds by {unit} split participants, so the score says nothing of new people, "
        "and is inflated if a label belongs to the person."
    )


def _seen_units(model: Model, observed: Observations, unit: str) -> list[str]:
    fitted_on = set(model.fitted_on)
    return [name for name in unit_names(observed, unit) if name in fitted_on]


def _check_unseen(model: Model, observed: Observations, unit: str, port: str) -> list[str]:
    """What a model has seen cannot test it. Returns the warnings."""
    if seen := _seen_units(model, observed, unit):
        whom = f"{unit} {listing(seen, 4)}"
        if model.tuned_on and not model.classes:
            cause = f"The encoder was fine-tuned on the labels of {whom}, so its features give them away. Leave those rows out."
            raise Refusal(cause, at=(port,))
        return [f"The {port} was fitted on {whom} too, so a score on these rows is optimistic."]
    return []


def classify(
    table: pd.DataFrame,
    *,
    model: str,
    preprocess: list[Any] | None,
    encoder: pd.DataFrame | None,
    penalty: float,
    kernel: str,
    trees: int,
    components: int,
    neighbours: int,
    keep: int,
    layers: list[int],
    pretraining: str,
    corruption: float,
    epochs: int,
    folds: int,
    permutations: int,
    features: Any,
    feature_value: str,
    standardize: bool,
    observation: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    """Predict the class `value` from `features` in folds of whole units, and test the score against shuffled labels."""
    settings = {"layers": layers, "pretraining": pretraining, "corruption": corruption, "epochs": epochs, "seed": seed}
    settings |= {"penalty": penalty, "kernel": kernel, "trees": trees}
    settings |= {"components": components, "neighbours": neighbours, "keep": keep}
    layout = Layout(features, feature_value, observation, unit_of_analysis, design, (value,))
    evaluation = _Evaluation(layout, by, folds, permutations, alpha, seed)

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        pretrained = None if encoder is None else read_model(encoder, keys, "encoder")
        observed = layout.read(rows, keys, pretrained.features if pretrained else None)
        pipeline = Pipeline(preprocessing(preprocess or [], standardize, settings), (model, settings))
        warnings = []
        if pretrained:
            if pretrained.classes:
                raise Refusal("This is a classifier. Give it to apply_model, or name an encoder here.", at=("encoder",))
            warnings = _check_unseen(pretrained, observed, unit_of_analysis, "encoder")
            if model == "network" and not preprocess and pretrained.stages[-1].kind == "hidden":
                pipeline = Pipeline([], (model, settings | {"encoder": pretrained.stages}))
            else:
                pipeline = replace(pipeline, frozen=pretrained.stages)
        outcome = evaluation.run(observed, pipeline)
        outcome.warnings[:0] = warnings
        return outcome

    return fit_groups(table, by, fit, sort=True)


def select_model(
    table: pd.DataFrame,
    *,
    model: list[str],
    preprocess: list[list[Any]],
    penalty: list[float],
    kernel: list[str],
    trees: list[int],
    components: list[int],
    neighbours: list[int],
    keep: list[int],
    layers: list[int],
    pretraining: str,
    corruption: float,
    epochs: int,
    folds: int,
    inner_folds: int,
    permutations: int,
    features: Any,
    feature_value: str,
    standardize: bool,
    observation: list[str] | None,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    seed: int,
) -> Outcome:
    """As `classify`, but the classifier, its preprocessing and its settings are chosen inside each fold."""
    fixed = {"layers": layers, "pretraining": pretraining, "corruption": corruption, "epochs": epochs, "seed": seed}
    grid: dict[str, list[Any]] = {"components": components, "neighbours": neighbours, "keep": keep}
    grid |= {"penalty": penalty, "kernel": kernel, "trees": trees}
    pipelines = candidates(preprocess, model, standardize, grid, fixed)
    layout = Layout(features, feature_value, observation, unit_of_analysis, design, (value,))
    evaluation = _Evaluation(layout, by, folds, permutations, alpha, seed)

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        return evaluation.run(layout.read(rows, keys), Search(pipelines, inner_folds, seed))

    outcome = fit_groups(table, by, fit, sort=True)
    outcome.notes["candidates"] = len(pipelines)
    return outcome


def apply_model(
    table: pd.DataFrame,
    *,
    model: pd.DataFrame,
    value: str | None,
    features: Any,
    feature_value: str,
    observation: list[str] | None,
    same_names: str,
    alpha: float,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """Give new rows to a fitted `model`: an encoder's coordinates or a classifier's classes, scored against `value`."""
    layout = Layout(features, feature_value, observation, unit_of_analysis, design, (value,) if value else ())

    def fit(keys: dict[str, Any], rows: pd.DataFrame) -> Outcome:
        fitted = read_model(model, keys, "model")
        observed = layout.read(rows, keys, fitted.features)
        is_scored = bool(fitted.classes and value and words(observed.rows[value]).notna().any())
        if same_names == "refused" and is_scored and (seen := _seen_units(fitted, observed, unit_of_analysis)):
            raise Refusal(
                f"The model was fitted on {unit_of_analysis} {listing(seen, 4)}, so it cannot be scored on them. Leave "
                "those rows out, or cross-validate with classify. If they only share names, give `same_names: others`.",
                at=("model",),
            )
        warnings = [] if same_names == "others" else _check_unseen(fitted, observed, unit_of_analysis, "model")
        with recorded(warnings):
            outputs = through(fitted.stages, observed.matrix)
        if not fitted.classes:
            return Outcome({"applied": coordinates(observed.rows, outputs)}, observed.exclusions, warnings)
        predicted, tables = outputs.argmax(axis=1), {}
        if is_scored:
            stated = words(observed.rows[value])
            if new := sorted(set(stated.dropna()) - set(fitted.classes)):
                cause = f"The model knows {listing(fitted.classes)}, and not {listing(new)}."
                raise Refusal(cause, at=("value",))
            labels = pd.Index(fitted.classes).get_indexer(stated)
            tables = scores(labels, predicted, unit_codes(observed.rows, unit_of_analysis), fitted.classes, alpha, 1.0)
        applied = observed.rows.assign(predicted=np.array(fitted.classes, dtype=object)[predicted])
        return Outcome({"applied": applied, **tables}, observed.exclusions, warnings)

    return fit_groups(table, by, fit, sort=True)
