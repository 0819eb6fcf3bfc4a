"""Steps that change a recording's clock: its rate, or its ends. Events, bad spans and aux signals follow."""

from dataclasses import replace

import numpy as np
from scipy.special import i0

from kr.errors import Refusal
from kr.values.outcome import Exclusion, Outcome
from kr.values.recording import BadSpan, Recording

_LOBES = 12  # of the sinc, on each side
_KAISER = 8.0  # 80 dB
_BLOCK = 64


def resample(signal: Recording, *, rate_hz: float) -> Recording:
    """Lower the sampling rate to `rate_hz`, with a Kaiser-windowed sinc that prevents aliasing.

    Takes optical density or haemoglobin in µM, and gives the same. Aux signals are resampled too; onsets stay in
    seconds.
    """
    step = signal.sampling_rate / rate_hz
    if abs(step - 1) < 1e-9:
        return signal
    if step < 0.99:
        cause = f"It was sampled at {signal.sampling_rate:.4g} Hz, and a higher rate would only invent samples."
        raise Refusal(cause, at=("rate_hz",))
    count = int((signal.samples - 1) / step + 1e-9) + 1
    if count < 2:
        raise Refusal(f"At {rate_hz:g} Hz, one sample of it would be left.", at=("rate_hz",))
    sources = [signal.series, *([signal.aux] if signal.aux_names else [])]
    results = [np.empty((len(rows), count)) for rows in sources]
    grid = np.linspace(0, _LOBES, 4096 * _LOBES + 1)
    kernel = np.sinc(grid) * i0(_KAISER * np.sqrt(1 - (grid / _LOBES) ** 2))
    kernel[-1], last = 0, signal.samples - 1
    for start in range(0, count, _BLOCK):
        places = np.arange(start, min(count, start + _BLOCK)) * step
        near = np.arange(int(places[0] - _LOBES * step), int(places[-1] + _LOBES * step) + 1)
        weights = kernel.take((np.abs(near[:, None] - places) * (4096 / step) + 0.5).astype(int), mode="clip")
        weights /= weights.sum(axis=0)
        inside = near[0] >= 0 and near[-1] <= last
        mirrored = slice(near[0], near[-1] + 1) if inside else last - np.abs(near % (2 * last) - last)
        for rows, result in zip(sources, results, strict=True):
            result[:, start : start + _BLOCK] = rows[:, mirrored] @ weights
    aux = results[1] if signal.aux_names else signal.aux
    spans = tuple(_on_clock(span, rate_hz, count) for span in signal.bad_spans)
    return replace(signal.with_data(results[0]), sampling_rate=rate_hz, aux=aux, bad_spans=spans)


def _on_clock(span: BadSpan, rate_hz: float, samples: int) -> BadSpan:
    """Widened to the new samples that are nearest to its ends, so that it cannot fall between two."""
    start_s, stop_s = (min(round(time * rate_hz), samples - 1) / rate_hz for time in (span.start_s, span.stop_s))
    return replace(span, start_s=min(span.start_s, start_s), stop_s=max(span.stop_s, stop_s))


def crop(signal: Recording, *, start_s: float, end_s: float | None, around_trials_s: float | None) -> Outcome:
    """Keep a recording from `start_s` to `end_s`, and at most `around_trials_s` before its first trial and after its
    last.

    Quantity and unit stay. Onsets then count from the first sample that is kept; a trial that starts outside is
    excluded.
    """
    rate, end_s = signal.sampling_rate, np.inf if end_s is None else end_s
    if around_trials_s is not None:
        trials = [event for event in signal.events if event.role == "interest"]
        if not trials:
            return Outcome({}, [Exclusion("recording", {}, "cropped", "It has no trial to crop around.")])
        start_s = max(start_s, min(event.onset_s for event in trials) - around_trials_s)
        end_s = min(end_s, max(event.onset_s + event.duration_s for event in trials) + around_trials_s)
    first, stop = int(start_s * rate + 1e-6), int(min(end_s * rate + 1 + 1e-6, signal.samples))
    if stop - first < 2:
        raise Refusal(f"Nothing of it is left: it lasts {signal.duration_s:.4g} s.", at=("start_s",))
    outcome = Outcome({}, notes={"first_s": first / rate, "last_s": (stop - 1) / rate})
    events = []
    for event in signal.events:
        # A trial before the cut still evokes a response after it, so it stays, as nuisance.
        if event.role == "interest" and not first - 1e-6 <= event.onset_s * rate < stop:
            keys = event.keys
            outcome.exclusions.append(Exclusion("trial", keys, "cropped", "It starts outside the part that is kept."))
            event = event.excluded()
        events.append(replace(event, onset_s=event.onset_s - first / rate))
    data, aux = (np.ascontiguousarray(samples[..., first:stop]) for samples in (signal.data, signal.aux))
    moved = (span.within(first / rate, (stop - 1) / rate) for span in signal.bad_spans)
    spans = tuple(span for span in moved if span)
    outcome.outputs["signal"] = replace(signal, data=data, aux=aux, events=tuple(events), bad_spans=spans)
    return outcome
