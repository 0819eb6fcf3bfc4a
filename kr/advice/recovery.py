"""Ranks pipelines by how well they find a known response that is added to the study's own recordings."""

from dataclasses import replace
from typing import Any

import numpy as np

from kr.advice.suggestion import Suggestion
from kr.engine.execution import Context
from kr.engine.per_recording import RecordingJob
from kr.errors import Refusal
from kr.planning.plan import Plan, Stage
from kr.planning.study import RecordingEntry
from kr.steps.first_level.hrf import median_duration, response
from kr.steps.signal.beer_lambert import absorption
from kr.terms import KR
from kr.values.outcome import Outcome
from kr.values.packing import unpack
from kr.values.recording import Event, Recording

DRAWS = 24
_ADDED = "(added response)"
_ALPHA, _PPF, _SHORT_MM, _HBR_PER_HBO = 0.05, 6.0, 15.0, -1 / 3


def with_response(
    signal: Recording, amplitude: float, random: np.random.Generator
) -> tuple[Recording, dict[str, bool]]:
    """The signal with a response in half its long channels, and whether each long channel has it.

    The study's own trials stay in the model, as nuisance. The response's shape and delay are drawn, so that no
    pipeline wins by assuming the very shape that was added.
    """
    trials = [event for event in signal.events if event.role == "interest"]
    duration, length = median_duration(trials) if trials else 10.0, signal.samples / signal.sampling_rate
    free = length - 30
    if (count := int(free / (duration + 20))) < 2:
        raise Refusal(f"Its {length:.0f} s are too short for two added trials of {duration:g} s.")
    slot = duration + 5
    onsets = 10 + np.sort(random.uniform(0, free - count * slot, count)) + slot * np.arange(count)
    added = [
        Event(onset, duration, _ADDED, trial=len(signal.events) + n, condition=_ADDED)
        for n, onset in enumerate(onsets.tolist(), 1)
    ]
    shape = response(random.choice(["spm", "glover", "gamma"]), signal.times - random.uniform(-1, 1), added)
    change = amplitude * np.outer([1, _HBR_PER_HBO], shape)
    long, data = np.flatnonzero(~signal.is_short(_SHORT_MM)), signal.data.astype(float)
    active = random.permutation(long)[: (len(long) + random.integers(2)) // 2]
    for index in active:
        if signal.quantity == "haemoglobin":
            data[index] += change
        else:
            density = absorption(signal.channels[index].wavelengths) @ change * signal.distances_mm()[index] * _PPF
            data[index] = data[index] * np.exp(-density) if signal.quantity == "intensity" else data[index] + density
    others = [replace(event, role="nuisance") if event.role == "interest" else event for event in signal.events]
    events = tuple(sorted([*others, *added], key=lambda event: event.onset_s))
    return replace(signal, data=data, events=events), {signal.names[i]: bool(i in active) for i in long}


class _Altered(RecordingJob):
    """A job whose recording gains the response as it is read."""

    def __init__(self, context: Context, recording: RecordingEntry, amplitude: float, seed: list[int]) -> None:
        super().__init__(context, recording)
        self.amplitude, self.seed = amplitude, seed
        self.truth: dict[str, bool] = {}

    def _compute(self, stage: Stage) -> Outcome:
        outcome = super()._compute(stage)
        if not stage.inputs and "signal" in outcome.outputs and outcome.outputs["signal"].channels:
            random = np.random.default_rng(self.seed)
            outcome.outputs["signal"], self.truth = with_response(outcome.outputs["signal"], self.amplitude, random)
        return outcome


def candidates(plan: Plan) -> dict[Stage, str]:
    """Each universe's last first-level model, with the choices that lead to it. Universes that differ only later are one."""
    pipelines: dict[Stage, str] = {}
    for universe in plan.universes:
        if fits := [stage for stage in universe.stages if stage.step.type.inherited(KR.plannedBy)]:
            steps = [step for step in universe.steps if step.position <= fits[-1].step.position]
            pipelines.setdefault(
                fits[-1], ", ".join(f"{choice}={option}" for step in steps for choice, option in step.choices.items())
            )
    if len(pipelines) < 2:
        raise Refusal(
            f"{plan.analysis.name} has no pipelines to compare. Name an analysis with a `vary` at or before "
            "its first-level model, such as the ready one, multiverse."
        )
    return pipelines


def _draw(job: _Altered, stages: list[Stage]) -> np.ndarray:
    """Channel × (has the response, then t and p in each pipeline). They are NaN where a pipeline gives none."""
    executions, columns = job.run(), []
    for stage in stages:
        by_channel = {}
        main = stage.step.type.outputs[0].name
        if stage.id in executions and (product := executions[stage.id].products.get(main)):
            table = unpack(product.packed)
            added = (table["condition"] == _ADDED) & (table["chromophore"] == "hbo")
            t_and_p = zip(table["statistic"][added], table["p"][added], strict=True)
            by_channel = dict(zip(table["channel"][added], t_and_p, strict=True))
        columns.append([by_channel.get(name, (np.nan, np.nan)) for name in job.truth])
    figures = np.array(columns).reshape(len(stages), len(job.truth), 2).transpose(1, 0, 2)
    return np.column_stack([list(job.truth.values()), figures.reshape(len(job.truth), 2 * len(stages))])


def _pooled(values: np.ndarray, draws: np.ndarray) -> tuple[float, float]:
    """A mean over channels and its standard error, for which the channels of one draw count as dependent."""
    sums = np.bincount(draws, values - values.mean())[np.unique(draws)]
    return float(values.mean()), float(np.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)) / len(values))


def placements(with_it: np.ndarray, without: np.ndarray) -> np.ndarray:
    """For each score of a channel with the response, the share of the others below it. Their mean is the ROC area."""
    ordered = np.sort(without)
    return (np.searchsorted(ordered, with_it, "left") + np.searchsorted(ordered, with_it, "right")) / 2 / len(ordered)


def _ranked(names: list[str], drawn: list[np.ndarray]) -> list[dict[str, Any]]:
    rows, draws = np.vstack(drawn), np.repeat(np.arange(len(drawn)), [len(draw) for draw in drawn])
    active, ranking, places = rows[:, 0] == 1, [], []
    if active.all() or not active.any():
        raise Refusal("The recordings have too few long channels left to compare pipelines.")
    for name, t, p in zip(names, rows[:, 1::2].T, rows[:, 2::2].T, strict=True):
        # A dropped channel shows nothing, so dropping the hard ones gains no pipeline anything.
        score, tested = np.nan_to_num(t), ~active & ~np.isnan(p)
        places.append(placements(score[active], score[~active]))
        rate, error = _pooled(1.0 * (p[tested] <= _ALPHA), draws[tested]) if tested.any() else (np.nan, np.nan)
        gain, gain_error = _pooled(places[-1] - places[0], draws[active])
        ranking.append(
            {
                "pipeline": name,
                "roc_area": float(places[-1].mean()),
                "gain": gain,
                "gain_error": gain_error,
                "false_positive_rate": rate,
                "calibrated": bool(rate <= _ALPHA + min(2 * error, 2 * _ALPHA)),
                "sensitivity": float(((p <= _ALPHA) & (t > 0))[active].mean()),
                "channels_kept": float((~np.isnan(p)).mean()),
            }
        )
    return ranking


def best_pipeline(
    context: Context, recordings: list[RecordingEntry], amplitude: float, seed: int, run: str
) -> Suggestion:
    names = candidates(context.plan)
    needed = set(names)
    for stage in reversed(context.plan.stages):
        needed |= {source.stage for source in stage.inputs.values() if stage in needed}
    context = replace(context, plan=replace(context.plan, stages=[s for s in context.plan.stages if s in needed]))
    context.workers.prepare(stage.step.type for stage in needed)

    def draw(index: int) -> np.ndarray:
        return _draw(_Altered(context, recordings[index % len(recordings)], amplitude, [seed, index]), list(names))

    ranking = _ranked(list(names.values()), context.workers.map(draw, range(DRAWS), "Adding responses", forking=True))
    primary = ranking[0]
    ranking.sort(key=lambda row: (not row["calibrated"], -row["roc_area"]))
    best = ranking[0]
    if not best["calibrated"]:
        advice = f"No pipeline keeps false positives near 5%, so trust no channel's own p. {best['pipeline']} ranks channels best."
    elif primary["calibrated"] and best["gain"] <= 2 * best["gain_error"]:
        best, advice = (
            primary,
            f"Keep the primary pipeline ({primary['pipeline']}): no calibrated one is clearly better.",
        )
    else:
        advice = f"Use {best['pipeline']}."

    def scores(row: dict[str, Any]) -> str:
        return f"an ROC area of {row['roc_area']:.3f} and {row['false_positive_rate']:.1%} false positives"

    reason = (
        f"With {amplitude:g} µM added at random onsets, in {DRAWS} draws from {len(recordings)} recordings, it has "
        f"{scores(best)}. " + ("" if best is primary else f"The primary one has {scores(primary)}. ")
    ) + f"{len(ranking)} were compared, and the study's own results played no part."
    if ranking[0]["roc_area"] > 0.99 or ranking[0]["roc_area"] < 0.6:
        reason += " So near its limit, the area tells pipelines apart poorly: try another --amplitude."
    figures = {key: best[key] for key in ("roc_area", "false_positive_rate", "sensitivity")}
    return Suggestion("pipeline", best["pipeline"], advice, reason, run, figures, ranking)
