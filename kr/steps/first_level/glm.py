"""The general linear model of one recording. Estimates are in µM."""

from functools import partial

import numpy as np

from kr.errors import Refusal, listing
from kr.steps.first_level.block_average import curve_rows
from kr.steps.first_level.design import Effect, Regressors, aux_regressors, thinned, trial_regressors
from kr.steps.first_level.hrf import FREE_SHAPES, Basis
from kr.steps.first_level.serial_regression import Model
from kr.steps.kit.inference import t_statistics
from kr.steps.kit.weights import cells
from kr.steps.signal.drift import cosines, polynomials
from kr.steps.signal.intake import why_no_trials
from kr.steps.signal.short_channels import Scalp, scalp_groups
from kr.values.design import Contrast, Design
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import Columns, stacked
from kr.values.recording import CHROMOPHORES, MICROMOLAR, Recording

Sum = list[tuple[Effect, float]]
_DERIVATIVES = ("none", "time", "time_and_width")
_BATCH_BYTES = 16_000_000
# How many times an effect's variance may exceed that of the same trials, each alone.
_DOUBTFUL_INFLATION, _HOPELESS_INFLATION = 30, 1000
_NOT_ESTIMABLE = (
    "Its regressor cannot be told from the others: it is constant, all but coincides with them, "
    "or lies outside the recording."
)


def glm(
    signal: Recording,
    *,
    noise: str,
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
    contrasts: dict[str, Contrast],
    design: Design,
) -> Outcome:
    short, rate, outcome = signal.is_short(short_mm), signal.sampling_rate, Outcome({})
    _check_shape(hrf, derivatives, window_s, basis_step_s * rate)
    if short.all() or not signal.conditions:
        reason = "It has no long channel left." if short.all() else why_no_trials(signal)
        outcome.exclusions.append(Exclusion("recording", {}, "nothing_to_estimate", reason))
        return outcome
    if short_channels == "auto":
        short_channels = "mean" if short.any() else "none"
        if not short.any() and (signal.shortest_excluded_mm or np.inf) < short_mm - 1e-4:
            outcome.warnings.append(
                "All its short channels were excluded, so its estimates still hold the scalp's signal. "
                "To treat all recordings alike, exclude it or use `short_channels: none`."
            )
    outcome.notes["short_channels"] = short_channels
    groups = scalp_groups(signal, short_mm, short_channels, short_variance)

    modulators = list(dict.fromkeys(modulators or []))
    basis = partial(Basis, hrf, derivatives=_DERIVATIVES.index(derivatives), step_s=basis_step_s, tail_s=basis_tail_s)
    shared = trial_regressors(signal, basis, window_s, modulators, outcome)
    shared.add("intercept", np.ones((1, signal.samples)))
    if drift != "none":
        slow = (
            cosines(signal.samples, rate, drift_hz) if drift == "cosine" else polynomials(signal.samples, drift_order)
        )
        shared.add("drift", slow[1:])
    for name, row in aux_regressors(signal, aux or []).items():
        shared.add(name, row[None])
    max_order = 0 if noise == "ols" else max(1, round(ar_max_s * rate))
    count = len(shared.rows) + len(groups[0].names)
    if signal.samples < 3 * max_order + count + 10:
        raise Refusal(f"Its {signal.samples} samples are too few for {count} regressors and this noise model.")

    reported = design.levels("condition", signal.conditions)
    effects = {name: shared.effects[name, None] for name in reported}
    testable = _testable(contrasts, design, reported, outcome)
    sums: dict[tuple[str, ...], Sum] = {
        **{("estimates", name): [(effect, 1.0)] for name, effect in effects.items()},
        **{
            ("contrasts", name): [(effects[condition], weight) for condition, weight in by_condition.items()]
            for name, by_condition in testable.items()
        },
        **{
            ("modulation", condition, name): [(shared.effects[condition, name], 1.0)]
            for condition in reported
            for name in modulators
        },
    }
    lags = {name: _curve_lags(effect.basis) for name, effect in effects.items() if hrf in FREE_SHAPES}
    weights = _weights(list(sums.values()), [(effects[name], times) for name, times in lags.items()], count)
    statistics, variance = _fit(signal, shared, groups, weights, noise, max_order)
    _screen(statistics, variance, sums, outcome)

    names, statistics = np.array(signal.names, dtype=object)[~short], statistics[:, ~short]
    for output, *columns in [
        ("estimates", "condition"),
        ("contrasts", "contrast"),
        ("modulation", "condition", "term"),
    ]:
        if output != "modulation" or modulators:
            outcome.outputs[output] = _table(names, statistics, sums, output, columns)
    if lags:
        parts = np.split(
            statistics[:2, ..., len(sums) :], np.cumsum([len(times) for times in lags.values()])[:-1], axis=3
        )
        outcome.outputs["curves"] = stacked(
            [
                curve_rows(names, condition, lags[condition], part[0], part[1], effects[condition].trials)
                for condition, part in zip(lags, parts, strict=True)
            ]
        )
    outcome.outputs["design"] = thinned(
        [*shared.names, *(name for group in groups for name in group.names)],
        [*shared.rows, *(row for group in groups for row in group.series)],
        rate,
    )
    return outcome


def _check_shape(hrf: str, derivatives: str, window_s: list[float] | None, samples_per_step: float) -> None:
    if hrf not in FREE_SHAPES:
        if window_s:
            raise Refusal(f"With hrf {hrf}, the estimate is a peak. A window needs gaussian or fir.", at=("window_s",))
    elif derivatives != "none":
        raise Refusal(f"The shape of hrf {hrf} is already free, so it takes no derivatives.", at=("derivatives",))
    elif samples_per_step < 1 - 1e-6:
        raise Refusal("The basis functions must be at least one sample apart.", at=("basis_step_s",))


def _curve_lags(basis: Basis) -> np.ndarray:
    return np.arange(2 * len(basis.knots) + 3) * basis.step_s / 2


def _weights(sums: list[Sum], curves: list[tuple[Effect, np.ndarray]], regressors: int) -> np.ndarray:
    """One row for each sum, then one for each lag of each curve."""
    blocks = [np.zeros((len(sums), regressors))]
    for row, parts in zip(blocks[0], sums, strict=True):
        for effect, weight in parts:
            row[effect.columns] += weight * effect.weights
    for effect, lags in curves:
        blocks.append(np.zeros((len(lags), regressors)))
        blocks[-1][:, effect.columns] = effect.basis.at(lags, effect.basis.duration_s).T
    return np.vstack(blocks)


def _fit(
    signal: Recording, shared: Regressors, groups: list[Scalp], weights: np.ndarray, noise: str, max_order: int
) -> tuple[np.ndarray, np.ndarray]:
    """(Estimate, error, df) × channel × chromophore × row of `weights`, and channel × row: the variance in white noise."""
    statistics = np.full((3, *signal.data.shape[:2], len(weights)), np.nan)
    variance = np.zeros((len(signal.channels), len(weights)))
    slow_bytes = 16 * sum(weights.shape) * signal.samples // max(1, int(signal.sampling_rate))
    size = max(1, _BATCH_BYTES // (signal.data[0].nbytes + slow_bytes))
    for group in groups:
        model = Model(np.vstack([*shared.rows, *group.series]), noise, max_order, signal.sampling_rate)
        variance[group.channels] = model.white_variance(weights)
        for batch in (group.channels[start : start + size] for start in range(0, len(group.channels), size)):
            fitted = model.fit(signal.data[batch].reshape(-1, signal.samples)).contrasts(weights)
            statistics[:, batch] = fitted.reshape(3, len(batch), -1, len(weights))
    return statistics, variance


def _screen(statistics: np.ndarray, variance: np.ndarray, sums: dict[tuple[str, ...], Sum], outcome: Outcome) -> None:
    """Blank what the design can barely tell. Its error would show that, but a mean over recordings never sees errors."""
    for index, (key, parts) in enumerate(sums.items()):
        inflation = variance[:, index] / (sum(weight**2 * effect.best_variance for effect, weight in parts) or 1)
        statistics[:, inflation > _HOPELESS_INFLATION, :, index] = np.nan
        if inflation.max() > _DOUBTFUL_INFLATION:
            outcome.warnings.append(
                f"The regressor of {' × '.join(key[1:])} is hard to tell from the others: "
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


def _table(
    names: np.ndarray, statistics: np.ndarray, sums: dict[tuple[str, ...], Sum], output: str, columns: list[str]
) -> Columns:
    """One row for each long channel, sum of this `output`, and chromophore. `columns` head the rest of a sum's key."""
    places = {key: index for index, key in enumerate(sums) if key[0] == output}
    reported = statistics[..., list(places.values())].swapaxes(2, 3)
    channel, effect, chromophore = np.indices(reported.shape[1:]).reshape(3, -1)
    estimate, error, df = reported.reshape(3, -1)
    units = [f"{MICROMOLAR}/{key[2]}" if output == "modulation" else MICROMOLAR for key in places]
    table = {
        "channel": names[channel],
        **{name: np.array([key[at] for key in places], dtype=object)[effect] for at, name in enumerate(columns, 1)},
        "chromophore": np.array(CHROMOPHORES, dtype=object)[chromophore],
        **t_statistics(estimate, error, df, "two_sided", 0.05),
        "n": np.array([sum(part.trials for part, _ in sums[key]) for key in places], dtype=int)[effect],
        "unit": np.array(units, dtype=object)[effect],
    }
    if np.isnan(estimate).any():
        table["not_estimable"] = np.array([None, _NOT_ESTIMABLE], dtype=object)[np.isnan(estimate).astype(int)]
    return table
