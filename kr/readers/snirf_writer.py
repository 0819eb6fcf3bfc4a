"""Writes a recording of intensity, optical density or haemoglobin as SNIRF 1.1."""

from pathlib import Path

from kr.values.recording import Recording


def write_snirf(recording: Recording, path: str | Path, participant: str) -> None:
    """The same as `recording.save(path, participant)`."""
    recording.save(path, participant)
