"""Cortical signals that channels, or people, share."""

import numpy as np

from kr.simulation.physiology import HBR_PER_HBO, PPF
from kr.steps.signal.beer_lambert import absorption
from kr.values.recording import Recording


def slow_wave(recording: Recording, random: np.random.Generator) -> np.ndarray:
    """Noise of unit variance between 0.01 and 0.1 Hz, on the recording's clock."""
    frequencies = np.fft.rfftfreq(recording.samples, 1 / recording.sampling_rate)
    spectrum = np.fft.rfft(random.standard_normal(recording.samples)) * ((frequencies >= 0.01) & (frequencies <= 0.1))
    wave = np.fft.irfft(spectrum, recording.samples)
    return wave / wave.std()


def with_cortical_signal(recording: Recording, channels: list[str], hbo_um: np.ndarray) -> Recording:
    """Raw intensity in which the HbO of `channels` also follows `hbo_um`, and their HbR falls by a third as much."""
    intensity = recording.data.copy()
    for index in map(recording.names.index, channels):
        channel = recording.channels[index]
        density = absorption(channel.wavelengths) @ np.outer([1, HBR_PER_HBO], hbo_um)
        intensity[index] *= np.exp(-density * recording.distances_mm()[index] * PPF)
    return recording.with_data(intensity)
