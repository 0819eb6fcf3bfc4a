"""A more efficient timing for the study's own trials, under its own noise."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve_toeplitz

from kr.advice.efficiency import Efficiency, improve, rests
from kr.advice.suggestion import Suggestion
from kr.engine.execution import Context
from kr.engine.per_recording import RecordingJob
from kr.errors import Refusal
from kr.planning.plan import Stage
from kr.planning.study import RecordingEntry, Study
from kr.steps.first_level.hrf import FREE_SHAPES, response
from kr.steps.kit.weights import cells
from kr.steps.signal.drift import cosines, polynomials
from kr.values.recording import Event, Recording

RECORDINGS = 4
_ORDER = 6
_WORTHWHILE = 1.05


def _seconds(signal: Recording) -> np.ndarray:
    """The middle of each whole second. The response has nothing faster, and the means lose most of the pulse."""
    return np.arange(int(signal.samples / signal.sampling_rate)) + 0.5


def _drift(given: dict[str, Any], seconds: int) -> np.ndarray:
    if given["drift"] == "cosine":
        return cosines(seconds, 1.0, given["drift_hz"])
    return polynomials(seconds, 0 if given["drift"] == "none" else given["drift_order"])


def _autocorrelation(signal: Recording, hrf: str, given: dict[str, Any]) -> np.ndarray:
    """Of what trials, drift and scalp leave of the long channels' HbO, at lags of whole seconds."""
    times, short = _seconds(signal), signal.is_short(given["short_mm"])
    edges = (np.arange(len(times) + 1) * signal.sampling_rate).astype(int)
    means = np.add.reduceat(signal.data[:, 0, : edges[-1]], edges[:-1], axis=1) / np.maximum(np.diff(edges), 1)
    modelled = [event for event in signal.events if event.role != "ignored"]
    names = dict.fromkeys(event.condition for event in modelled)
    known = [*(response(hrf, times, [e for e in modelled if e.condition == name]) for name in names)]
    known += list(_drift(given, len(times)))
    if short.any() and given["short_channels"] != "none":
        known.append(means[short].mean(axis=0))
    design = np.array(known).T
    left = means[~short].T - design @ np.linalg.lstsq(design, means[~short].T, rcond=None)[0]
    left = left / np.linalg.norm(left, axis=0).clip(1e-300)
    return np.array([(left[lag:] * left[: len(left) - lag]).sum(axis=0).mean() for lag in range(_ORDER + 1)])


def _trials(signal: Recording) -> list[Event]:
    """As they were presented, so with those that the analysis excluded."""
    events = (replace(each, condition=each.condition.removesuffix(" (excluded)")) for each in signal.events)
    end = signal.samples / signal.sampling_rate
    own = (each for each in events if each.condition in signal.conditions and 0 <= each.onset_s < end)
    return sorted(own, key=lambda each: each.onset_s)


def _contrasts(study: Study, present: list[str]) -> dict[str, dict[str, float]]:
    """Each condition against rest, and each of the study's contrasts as it weighs conditions in one place."""
    found = {name: {name: 1.0} for name in present}
    for name, contrast in study.declared.get("contrasts", {}).items():
        weighted = cells(contrast, study.design)
        if weighted and all(cell.get("condition") in present for cell, _ in weighted):
            place = weighted[0][0] | {"condition": ""}
            found[name] = {cell["condition"]: w for cell, w in weighted if cell | {"condition": ""} == place}
    return found


def timing(context: Context, glm: Stage, recordings: list[RecordingEntry], seed: int) -> Suggestion:
    """The noise is that of all `recordings`, and the trials those of the first."""
    given, study = glm.step.parameters, context.plan.study
    hrf = "spm" if given["hrf"] in FREE_SHAPES else given["hrf"]
    usable = [
        (recording, found[2])
        for recording in recordings
        if (found := RecordingJob(context, recording).signal(glm.inputs["signal"]))
        and len(_trials(found[2])) > 2
        and not found[2].is_short(given["short_mm"]).all()
    ]
    if not usable:
        raise Refusal("None of the recordings that were read has three trials and a long channel.")
    recording, signal = usable[0]
    trials, times = _trials(signal), _seconds(signal)
    if rests(trials).min() < -1e-6:
        raise Refusal(f"The trials of {recording.name} overlap, so they cannot be rearranged.")
    correlation = np.mean([_autocorrelation(each, hrf, given) for _, each in usable], axis=0)
    ar = solve_toeplitz(correlation[:-1], correlation[1:])
    model = Efficiency(hrf, times, _drift(given, len(times)), ar, _contrasts(study, signal.conditions))
    better = improve(model, trials, np.random.default_rng(seed))
    gains = dict(zip(model.contrasts, (model.variances(trials) / model.variances(better)).tolist(), strict=True))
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
            {"onset": each.onset_s, "duration": each.duration_s, "marker": each.marker, "condition": each.condition}
            for each in better
        ],
    )
