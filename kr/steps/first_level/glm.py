"""The general linear model of one recording. Estimates are in µM."""

from functools import partial
from itertools import product

import numpy as np

from kr.errors import Refusal, listing
from kr.steps.first_level.band_regression import band_edge_hz
from kr.steps.first_level.channel_fits import Method, fit_channels, keeps_to_band
from kr.steps.first_level.design import Effect, Regressors, aux_regressors, design_preview, trial_regressors
from kr.steps.first_level.gaps import filled
from kr.steps.first_level.glm_tables import (
    KEY_COLUMNS,
    Estimand,
    curve_lags,
    curve_table,
    effect_table,
    error_table,
    with_total,
)
from kr.steps.first_level.hrf import FREE_SHAPES, Basis
from kr.steps.kit.weights import cells
from kr.steps.signal.drift import cosines, polynomials
from kr.steps.signal.intake import why_no_trials
from kr.steps.signal.short_channels import scalp_groups
from kr.values.design import Contrast, Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import MICROMOLAR, Recording

_DERIVATIVES = ("none", "time", "time_and_width")
# How many times an effect's variance may exceed that of the same trials, each alone.
_DOUBTFUL_INFLATION, _HOPELESS_INFLATION = 30, 1000


def glm(
    signal: Recording,
    *,
    noise: str,
    band: str,
    hrf: str,
    derivatives: str,
    basis_step_s: float,
    basis_tail_s: float,
    window_s: list[float] | None,
    modulators: list[str] | None,
    short_channels: str,
    short_mm: float,
    short_variance: float,
    aux: list[str] | None,
    drift: str,
    drift_hz: float,
    drift_order: int,
    ar_max_s: float,
    hbt: bool,
    contrasts: dict[str, Contrast],
    design: Design,
) -> Outcome:
    """Regress each long channel on the expected response to each condition.

    `band_regression` fits in the band of the response, and `serial_regression` in the full band (Barker et al. 2013).

    Takes haemoglobin in µM. An estimate is the peak change after one trial, in µM; under a free shape of `hrf`, it is
    the mean change within `window_s`. The outputs have a row for each long channel and chromophore:

    `estimates` for each condition and `contrasts` for each of the study's contrasts, in µM; `modulation`, if there are
    `modulators`, in µM for each of their units; and `curves`, the fitted response under a free shape. The output
    `design` is the design matrix, thinned for drawing, and `errors` has what the error of a mean over channels needs.
    """
    short, rate, outcome = signal.is_short(short_mm), signal.sampling_rate, Outcome({})
    _check_shape(hrf, derivatives, window_s, basis_step_s * rate)
    if short.all() or not signal.conditions:
        reason = "It has no long channel left." if short.all() else why_no_trials(signal)
        outcome.exclusions.append(Exclusion("recording", {}, "nothing_to_estimate", reason))
        return outcome
    if short_channels == "auto":
        short_channels = _automatic_scalp_method(signal, short_mm, outcome)
    outcome.notes["short_channels"] = short_channels
    signal, usable = filled(signal, short)
    groups = scalp_groups(signal, short_mm, short_channels, short_variance, mixed=not keeps_to_band(noise, band))

    modulators = list(dict.fromkeys(modulators or []))
    basis = partial(Basis, hrf, derivatives=_DERIVATIVES.index(derivatives), step_s=basis_step_s, tail_s=basis_tail_s)
    shared = trial_regressors(signal, basis, window_s, modulators, outcome)
    _add_nuisance(shared, signal, drift, drift_hz, drift_order, aux or [])
    count = len(shared.rows) + len(groups[0].names)

    conditions = design.levels("condition", signal.conditions)
    estimands = _estimands(shared, conditions, _testable(contrasts, design, conditions, outcome), modulators)
    curves = {name: shared.effects[name, None] for name in conditions if hrf in FREE_SHAPES}
    weights = _weights(estimands, list(curves.values()), count)
    rows = np.array(shared.rows)
    if noise == "ols":
        method = Method(noise, None, 0)
    elif band == "full":
        method = Method(noise, None, max(1, round(ar_max_s * rate)))
    else:
        method = Method(noise, band_edge_hz(rows, weights, rate), 0, hbr_apart=True)
        outcome.notes["band_edge_hz"] = round(method.edge_hz or 0, 3)
    if signal.samples < method.least_samples(count):
        raise Refusal(f"Its {signal.samples} samples are too few for {count} regressors and this noise model.")
    with_parts = len(weights) if hbt else len(estimands)
    statistics, variance, directions = fit_channels(signal, usable, rows, groups, weights, method, with_parts)
    _screen_collinear(statistics, variance, estimands, outcome)

    names, statistics = np.array(signal.names, dtype=object)[~short], statistics[:, ~short]
    parts = directions[~short] * statistics[1, ..., :with_parts, None]
    if hbt:
        statistics, parts = with_total(statistics, parts)
    for output in KEY_COLUMNS:
        if output != "modulation" or modulators:
            outcome.outputs[output] = effect_table(names, statistics, estimands, output)
    if curves:
        outcome.outputs["curves"] = curve_table(names, statistics[..., len(estimands) :], curves)
    outcome.outputs["design"] = design_preview(
        [*shared.names, *(name for group in groups for name in group.names)],
        [*shared.rows, *(row for group in groups for row in group.series)],
        rate,
    )
    outcome.outputs["errors"] = error_table(names, parts, estimands)
    return outcome


def _automatic_scalp_method(signal: Recording, short_mm: float, outcome: Outcome) -> str:
    """What `short_channels: auto` means for this recording: the mean of its short channels, if any are left."""
    if signal.is_short(short_mm).any():
        return "mean"
    if any((distance or np.inf) < short_mm - 1e-4 for distance in signal.excluded_mm):
        outcome.warnings.append(
            "All its short channels were excluded, so its estimates still hold the scalp's signal. "
            "To treat all recordings alike, exclude it or use `short_channels: none`."
        )
    return "none"


def _add_nuisance(
    regressors: Regressors, signal: Recording, drift: str, drift_hz: float, drift_order: int, aux: list[str]
) -> None:
    """Add the intercept, the drift terms without their constant, and the aux signals."""
    regressors.add("intercept", np.ones((1, signal.samples)))
    if drift == "cosine":
        regressors.add("drift", cosines(signal.samples, signal.sampling_rate, drift_hz)[1:])
    elif drift != "none":
        regressors.add("drift", polynomials(signal.samples, drift_order)[1:])
    for name, row in aux_regressors(signal, aux).items():
        regressors.add(name, row[None])


def _estimands(
    regressors: Regressors, conditions: list[str], contrasts: dict[str, dict[str, float]], modulators: list[str]
) -> list[Estimand]:
    """Each condition's effect, then each contrast, then each modulator's slope within each condition."""
    effects = regressors.effects
    estimands = [Estimand("estimates", (name,), [(effects[name, None], 1.0)]) for name in conditions]
    for name, weights in contrasts.items():
        parts = [(effects[condition, None], weight) for condition, weight in weights.items()]
        estimands.append(Estimand("contrasts", (name,), parts))
    for condition, name in product(conditions, modulators):
        slope = [(effects[condition, name], 1.0)]
        estimands.append(Estimand("modulation", (condition, name), slope, f"{MICROMOLAR}/{name}"))
    return estimands


def _check_shape(hrf: str, derivatives: str, window_s: list[float] | None, samples_per_step: float) -> None:
    if hrf not in FREE_SHAPES:
        if window_s:
            raise Refusal(f"With hrf {hrf}, the estimate is a peak. A window needs gaussian or fir.", at=("window_s",))
    elif derivatives != "none":
        raise Refusal(f"The shape of hrf {hrf} is already free, so it takes no derivatives.", at=("derivatives",))
    elif samples_per_step < 1 - 1e-6:
        raise Refusal("The basis functions must be at least one sample apart.", at=("basis_step_s",))


def _weights(estimands: list[Estimand], curves: list[Effect], regressors: int) -> np.ndarray:
    """Weights on the coefficients: one row for each estimand, then one for each lag of each curve."""
    blocks = [np.zeros((len(estimands), regressors))]
    for row, estimand in zip(blocks[0], estimands, strict=True):
        for effect, weight in estimand.parts:
            row[effect.columns] += weight * effect.weights
    for effect in curves:
        lags = curve_lags(effect.basis)
        block = np.zeros((len(lags), regressors))
        block[:, effect.columns] = effect.basis.at(lags, effect.basis.duration_s).T
        blocks.append(block)
    return np.vstack(blocks)


def _screen_collinear(
    statistics: np.ndarray, variance: np.ndarray, estimands: list[Estimand], outcome: Outcome
) -> None:
    """Warn of an estimand whose variance is inflated by collinearity, and set it to NaN in place if hopelessly so.

    Its standard error would show the problem, but a mean over recordings does not look at standard errors.
    """
    for index, estimand in enumerate(estimands):
        inflation = variance[:, index] / (estimand.best_variance or 1)
        statistics[:, inflation > _HOPELESS_INFLATION, :, index] = np.nan
        if inflation.max() > _DOUBTFUL_INFLATION:
            outcome.warnings.append(
                f"The regressor of {' × '.join(estimand.keys)} is hard to tell from the others: "
                f"its variance is {inflation.max():.3g} times that of the same trials alone."
            )


def _testable(
    contrasts: dict[str, Contrast], design: Design, present: list[str], outcome: Outcome
) -> dict[str, dict[str, float]]:
    """The weights on conditions of each contrast that lies within this recording."""
    testable: dict[str, dict[str, float]] = {}
    for name, contrast in contrasts.items():
        weighted = cells(contrast, design)
        if any(set(cell) != {"condition"} for cell, _ in weighted):
            continue
        if missing := [cell["condition"] for cell, _ in weighted if cell["condition"] not in present]:
            reason = f"The recording has no trial of {listing(missing)}."
            outcome.exclusions.append(Exclusion("row", {"contrast": name}, "missing_cell", reason))
        else:
            testable[name] = {cell["condition"]: weight for cell, weight in weighted}
    return testable
