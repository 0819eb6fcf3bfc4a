"""Temporal derivative distribution repair (Fishburn et al. 2019)."""

from functools import lru_cache

import numpy as np

from kr.steps.kit.robust import bisquare_root, robust_scale
from kr.steps.signal.bad_spans import around_bad_spans
from kr.steps.signal.batches import in_batches
from kr.values.recording import Recording

_SPLIT_HZ = 0.5
_TOLERANCE = 1e-9  # of the changes' scale
_BLOCK = 32


@around_bad_spans()
def tddr(signal: Recording) -> Recording:
    """Correct motion by shrinking outlying changes from one sample to the next (Fishburn et al. 2019).

    Takes optical density or haemoglobin in µM, and gives the same. Only what lies below 0.5 Hz is repaired.
    """

    def repaired(series: np.ndarray) -> np.ndarray:
        slow, out = series, np.empty_like(series)
        if signal.sampling_rate > 2 * _SPLIT_HZ:
            slow = _low_pass(_low_pass(series, signal.sampling_rate)[:, ::-1], signal.sampling_rate)[:, ::-1]
        out[:, 0] = 0
        np.cumsum(_shrunk(np.diff(slow)), axis=1, out=out[:, 1:])
        out += (series.mean(axis=1) - out.mean(axis=1))[:, None]
        out += series
        out -= slow
        return out

    return signal.with_data(in_batches(repaired, signal.series))


def _shrunk(changes: np.ndarray) -> np.ndarray:
    """Changes about their robust mean, each times its bisquare weight.

    The paper reweights until the mean settles. Secant steps reach the same point in a third of the passes.
    """
    mean = changes.mean(axis=1)
    moved = last = np.zeros_like(mean)
    for _ in range(50):
        deviations = changes - mean[:, None]
        scale = robust_scale(deviations)
        root = bisquare_root(deviations, scale)
        deviations *= root
        total = np.vecdot(root, root)
        step = np.vecdot(root, deviations) / np.where(total > 0, total, 1)
        step[np.abs(step) <= _TOLERANCE * scale] = 0
        if not step.any():
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            gain = moved / (last - step)
        moved, last = step * np.where((gain > 0.5) & (gain < 4), gain, 1), step
        mean = mean + moved
    return np.multiply(root, deviations, out=root)


@lru_cache(maxsize=8)
def _butterworth(rate: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The third-order filter on one block: inputs to states, inputs and states to outputs, and the states' decay."""
    analogue = np.tan(np.pi * _SPLIT_HZ / rate) * np.exp(1j * np.pi * np.array([2, 3, 4]) / 3)
    poles = (1 + analogue) / (1 - analogue)
    gain = np.prod(1 - poles).real / 8
    residues = gain * (poles + 1) ** 3 / (poles[:, None] - poles + np.eye(3)).prod(axis=1)
    powers = poles ** np.arange(_BLOCK)[:, None]
    impulse = np.concatenate([[gain], (powers @ residues).real])
    direct = np.triu(impulse[np.abs(np.subtract.outer(np.arange(_BLOCK), np.arange(_BLOCK)))])
    return powers[::-1].copy().view(float), np.vstack([direct, (powers * residues).conj().view(float).T]), poles**_BLOCK


def _low_pass(rows: np.ndarray, rate: float) -> np.ndarray:
    """One pass, from rest at the first sample. Importing scipy.signal would take longer than a whole study's TDDR."""
    to_states, to_outputs, decay = _butterworth(rate)
    samples = rows.shape[1]
    blocks = np.zeros((len(rows), samples - samples % -_BLOCK))
    np.subtract(rows, rows[:, :1], out=blocks[:, :samples])
    blocks = blocks.reshape(len(rows), -1, _BLOCK)
    states = (blocks @ to_states).view(complex)
    reach = 1
    while reach < states.shape[1] and np.abs(decay).max() > 1e-17:
        states[:, reach:] += decay * states[:, :-reach]
        reach, decay = 2 * reach, decay**2
    filtered = blocks @ to_outputs[:_BLOCK]
    filtered[:, 1:] += states.view(float)[:, :-1] @ to_outputs[_BLOCK:]
    filtered += rows[:, :1, None]
    return filtered.reshape(len(rows), -1)[:, :samples]
