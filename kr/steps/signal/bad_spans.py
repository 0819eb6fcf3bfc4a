"""Keeps what lies in a recording's bad spans from spoiling the rest.

As a recording comes in, its samples there give way to a straight line, so no filter can spread them. A step that learns
from the samples, such as how large their usual change is, works on the recording with its bad spans cut out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any

import numpy as np

from kr.values.outcome import Outcome
from kr.values.recording import Recording

Step = Callable[..., Any]


def bridged(signal: Recording) -> Recording:
    """With a straight line through each bad span, in the aux signals too."""
    if not signal.bad_spans:
        return signal
    data, aux = signal.data.copy(), signal.aux.copy()
    for channel, usable in zip(data, signal.usable(), strict=True):
        _bridge(channel, usable)
    _bridge(aux, _usable_in_any(signal))
    return replace(signal, data=data, aux=aux)


def _usable_in_any(signal: Recording) -> np.ndarray:
    """For each sample, whether it lies outside the spans that spoil every channel."""
    shared = (span.covers(signal.times) for span in signal.bad_spans if span.channel is None)
    return ~np.any([np.zeros(signal.samples, dtype=bool), *shared], axis=0)


def _bridge(rows: np.ndarray, usable: np.ndarray) -> None:
    for series in rows:
        anchors = np.flatnonzero(usable & np.isfinite(series))
        series[~usable] = np.interp(np.flatnonzero(~usable), anchors, series[anchors]) if anchors.size else np.nan


@dataclass
class UsablePart:
    """The channels that have the same bad spans, by index, and a `signal` of only their `usable` samples."""

    channels: list[int]
    usable: np.ndarray
    signal: Recording


def usable_parts(signal: Recording, together: bool = False) -> Iterator[UsablePart]:
    """The pieces on each side of a cut are brought level. If `together`, only spans of all channels are cut out."""
    masks = [_usable_in_any(signal)] * len(signal.channels) if together else signal.usable()
    alike: dict[bytes, list[int]] = {}
    for index, usable in enumerate(masks):
        alike.setdefault(usable.tobytes(), []).append(index)
    for channels in alike.values():
        usable = masks[channels[0]]
        if np.count_nonzero(usable) < 2:  # as after a crop; there is nothing to learn from, and nothing to spoil
            usable = np.ones_like(usable)
        data = signal.data[channels][..., usable]
        for cut in np.flatnonzero(np.diff(np.flatnonzero(usable)) > 1) + 1:
            data[..., cut:] -= data[..., cut : cut + 1] - data[..., cut - 1 : cut]
        kept = tuple(signal.channels[index] for index in channels)
        closed = replace(signal, data=data, channels=kept, events=(), aux=np.empty((0, 0)), aux_names=(), bad_spans=())
        yield UsablePart(channels, usable, closed)


def around_bad_spans(together: bool = False) -> Callable[[Step], Step]:
    """For a step that corrects motion or judges quality, and needs no events: run it with the bad spans cut out.

    What it changed is then added to the whole signal. A step that looks at all channels `together` says so.
    """

    def decorate(step: Step) -> Step:
        @wraps(step)
        def on_usable_samples(signal: Recording, **parameters: Any) -> Any:
            if not signal.bad_spans:
                return step(signal, **parameters)
            parts = list(usable_parts(signal, together))
            results = [step(part.signal, **parameters) for part in parts]
            if isinstance(results[0], Recording):
                return _put_back(signal, parts, results)
            return _merged(_put_back(signal, parts, [result.outputs["signal"] for result in results]), results)

        return on_usable_samples

    return decorate


def _put_back(signal: Recording, parts: list[UsablePart], results: list[Recording]) -> Recording:
    data, excluded = signal.data.copy(), set()
    for part, result in zip(parts, results, strict=True):
        corrected = dict(zip(result.names, result.data, strict=True))
        for index, name, before in zip(part.channels, part.signal.names, part.signal.data, strict=True):
            if name in corrected:
                data[index][:, part.usable] += corrected[name] - before
                _bridge(data[index], part.usable)
            else:
                excluded.add(name)
    return signal.with_data(data).without(excluded)


def _merged(signal: Recording, outcomes: list[Outcome]) -> Outcome:
    """One outcome from those of each part. Tables are joined; the notes are those of the part with the most channels."""
    largest = max(outcomes, key=lambda outcome: len(outcome.outputs["signal"].channels))
    tables = {
        name: {column: np.concatenate([outcome.outputs[name][column] for outcome in outcomes]) for column in table}
        for name, table in largest.outputs.items()
        if name != "signal"
    }
    return Outcome(
        {"signal": signal, **tables},
        [exclusion for outcome in outcomes for exclusion in outcome.exclusions],
        list(dict.fromkeys(warning for outcome in outcomes for warning in outcome.warnings)),
        [repair for outcome in outcomes for repair in outcome.repairs],
        largest.notes,
    )
