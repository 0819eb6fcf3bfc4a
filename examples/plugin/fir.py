"""The function of the step that fir.ttl describes. Its default and its bounds are stated there."""

from mne.filter import filter_data

from kr import Recording


def fir_low_pass(signal: Recording, *, high_hz: float) -> Recording:
    return signal.with_data(filter_data(signal.data.copy(), signal.sampling_rate, None, high_hz, verbose="error"))
