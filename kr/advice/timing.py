"""A more efficient timing for the study's own trials, under its own noise."""

from dataclasses import dataclass, replace
from functools import partial
from pkgutil import resolve_name

import numpy as np
from scipy.linalg import solve_toeplitz

from kr.advice.efficiency import Efficiency, improve, rests
from kr.advice.suggestion import Suggestion
from kr.engine.execution import Context
from kr.engine.per_recording import RecordingJob
from kr.errors import Refusal
from kr.planning.plan import Stage
from kr.planning.study import RecordingEntry, Study
from kr.steps.first_level.hrf import response
from kr.steps.first_level.planning import PlanningModel
from kr.steps.kit.weights import cells
from kr.terms import KR
from kr.values.recording import Event, Recording

RECORDINGS = 4
_ORDER = 6
_WORTHWHILE = 1.05


def _seconds(signal: Recording) -> np.ndarray:
    """The middle of each whole second. The response has nothing faster, and the means lose most of the pulse."""
    return np.arange(int(signal.samples / signal.sampling_rate)) + 0.5


def _autocorrelation(signal: Recording, model: PlanningModel) -> np.ndarray:
    """The mean autocorrelation of the long channels' HbO residuals, at lags of whole seconds."""
    times, short = _seconds(signal), signal.is_short(model.short_mm)
    edges = (np.arange(len(times) + 1) * signal.sampling_rate).astype(int)
    means = np.add.reduceat(signal.data[:, 0, : edges[-1]], edges[:-1], axis=1) / np.maximum(np.diff(edges), 1)
    modelled = [event for event in signal.events if event.role != "ignored"]
    names = dict.fromkeys(event.condition for event in modelled)
    regressors = [
        response(model.response_shape, times, [event for event in modelled if event.condition == name])
        for name in names
    ]
    regressors += list(model.drift(len(times)))
    if short.any() and model.regresses_short_channels:
        regressors.append(means[short].mean(axis=0))
    design = np.array(regressors).T
    residuals = means[~short].T - design @ np.linalg.lstsq(design, means[~short].T, rcond=None)[0]
    residuals = residuals / np.linalg.norm(residuals, axis=0).clip(1e-300)
    return np.array(
        [(residuals[lag:] * residuals[: len(residuals) - lag]).sum(axis=0).mean() for lag in range(_ORDER + 1)]
    )


def _trials(signal: Recording) -> list[Event]:
    """The trials as they were presented, in order, with those that the analysis excluded."""
    named = (Event(0, 0, name, condition=name) for name in signal.conditions)
    original = {event.excluded().condition: event.condition for event in named}
    events = (replace(event, condition=original.get(event.condition, event.condition)) for event in signal.events)
    end = signal.samples / signal.sampling_rate
    trials = (event for event in events if event.condition in signal.conditions and 0 <= event.onset_s < end)
    return sorted(trials, key=lambda trial: trial.onset_s)


def _contrasts(study: Study, present: list[str]) -> dict[str, dict[str, float]]:
    """Each condition against rest, and each of the study's contrasts as it weighs conditions in one place."""
    contrasts = {name: {name: 1.0} for name in present}
    for name, contrast in study.declared.get("contrasts", {}).items():
        weighted = cells(contrast, study.design)
        if weighted and all(cell.get("condition") in present for cell, _ in weighted):
            place = weighted[0][0] | {"condition": ""}
            contrasts[name] = {cell["condition"]: w for cell, w in weighted if cell | {"condition": ""} == place}
    return contrasts


@dataclass
class _Measured:
    recording: str
    trials: list[Event]
    conditions: list[str]
    times: np.ndarray
    autocorrelation: np.ndarray


def _measured(context: Context, stage: Stage, model: PlanningModel, recording: RecordingEntry) -> _Measured | None:
    """None for a recording that was left out, or lacks three trials or a long channel."""
    processed = RecordingJob(context, recording).signal(stage.inputs["signal"])
    if not processed:
        return None
    signal = processed[2]
    if len(_trials(signal)) <= 2 or signal.is_short(model.short_mm).all():
        return None
    return _Measured(
        recording.name, _trials(signal), signal.conditions, _seconds(signal), _autocorrelation(signal, model)
    )


def timing(context: Context, stage: Stage, recordings: list[RecordingEntry], seed: int) -> Suggestion:
    """A better schedule for the first recording's trials, under the first-level model of `stage` and the noise of all."""
    study = context.plan.study
    model: PlanningModel = resolve_name(stage.step.type.inherited(KR.plannedBy)[0])(stage.step.parameters)
    measure = partial(_measured, context, stage, model)
    context.workers.prepare(earlier.step.type for earlier in context.plan.stages if earlier.per_recording)
    usable = list(filter(None, context.workers.map(measure, recordings, "Measuring the noise", forking=True)))
    if not usable:
        raise Refusal("None of the recordings that were read has three trials and a long channel.")
    recording = next(recording for recording in recordings if recording.name == usable[0].recording)
    trials, times = usable[0].trials, usable[0].times
    if rests(trials).min() < -1e-6:
        raise Refusal(f"The trials of {recording.name} overlap, so they cannot be rearranged.")
    correlation = np.mean([measured.autocorrelation for measured in usable], axis=0)
    ar = solve_toeplitz(correlation[:-1], correlation[1:])
    efficiency = Efficiency(
        model.response_shape, times, model.drift(len(times)), ar, _contrasts(study, usable[0].conditions)
    ).within(model.band, trials)
    better = improve(efficiency, trials, np.random.default_rng(seed))
    gains = dict(
        zip(efficiency.contrasts, (efficiency.variances(trials) / efficiency.variances(better)).tolist(), strict=True)
    )
    basis = f"the {len(trials)} trials of {recording.name}, in the noise of {len(usable)} of the study's recordings"
    if max(gains.values()) < _WORTHWHILE:
        reason = f"No order or spacing was found that gains 5% in efficiency for {basis}."
        return Suggestion("timing", recording.name, "Keep the timing.", reason, recording.iri, gains)
    gaps, listed = rests(better), ", ".join(f"{name} {gain:.2f}" for name, gain in gains.items())
    return Suggestion(
        "timing",
        recording.name,
        f"Present the same trials in the same time, with rests of {gaps.min():.1f} to {gaps.max():.1f} s, as the draft lists them.",
        f"Efficiency over today's: {listed}, for {basis}. This lowers the error within a recording, "
        "not the spread between participants.",
        recording.iri,
        gains,
        [
            {"onset": trial.onset_s, "duration": trial.duration_s, "marker": trial.marker, "condition": trial.condition}
            for trial in better
        ],
    )
