"""MNE's own files of continuous data."""

import gzip
from io import BytesIO
from itertools import count
from pathlib import Path

import mne
import numpy as np

from kr.errors import Refusal
from kr.readers.contents import Aux, Column, Contents, Optodes, Request
from kr.readers.fields import account_for
from kr.readers.formats import GZIP
from kr.readers.limits import MAX_FIF_BYTES, check_limit
from kr.values.mne_raw import filters_of
from kr.values.recording import Position, Recording


def _content(path: Path) -> BytesIO:
    """Given bytes, MNE asks nothing of the file's name, and cannot follow a pointer to another file."""
    content = BytesIO()
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP) else file
        while block := stream.read(1 << 24):
            content.write(block)
            check_limit(MAX_FIF_BYTES, content.tell(), "bytes")
    content.seek(0)
    return content


def personal_fields(path: Path) -> list[tuple[str, str]]:
    """The name and value of each field that describes a person."""
    info = _raw(path).info
    fields = {**(info["subject_info"] or {}), "experimenter": info["experimenter"]}
    return [(name, str(value)) for name, value in fields.items()]


def _raw(path: Path) -> mne.io.Raw:
    try:
        return mne.io.read_raw_fif(_content(path), preload=True, verbose="error")
    except ValueError as error:
        if "No raw data" in str(error):
            raise Refusal("It holds no continuous data, but perhaps epochs or an average. Save the Raw.") from None
        raise


def read_fif(request: Request) -> Contents:
    raw = _raw(request.files["signal"])
    contents = _contents(Recording.from_mne(raw))
    unfiltered = {"highpass", "lowpass"} - set(filters_of(raw))
    present = [name for name, value in raw.info.items() if name not in unfiltered and value]
    account_for("fif", present, contents, request.corrections)
    return contents


def _optodes(prefix: str, placed: dict[str, Position | None]) -> Optodes:
    return Optodes(prefix, np.array([position or (np.nan,) * 3 for position in placed.values()]), list(placed))


def _contents(recording: Recording) -> Contents:
    """As a file's contents, so that corrections and sidecars apply as they do to any other."""
    channels, times = recording.channels, recording.times
    sources = {channel.source: channel.source_position for channel in channels}
    detectors = {channel.detector: channel.detector_position for channel in channels}
    contents = Contents(
        recording.series.T,
        times,
        [],
        recording.quantity,
        _optodes("S", sources),
        _optodes("D", detectors),
        length_unit="mm",
        events=list(recording.events),
        haemoglobin_unit="uM",
        aux=[Aux(name, times, series) for name, series in zip(recording.aux_names, recording.aux, strict=True)],
        bad_spans=[span for span in recording.bad_spans if span.channel is None],
        landmarks=recording.montage.landmarks,
        coordinate_system=recording.montage.coordinate_system,
    )
    source_numbers, detector_numbers = (dict(zip(labels, count(1))) for labels in (sources, detectors))
    for channel in channels:
        pair = source_numbers[channel.source], detector_numbers[channel.detector]
        columns = [Column(*pair, component) for component in channel.nominal or channel.wavelengths or (0.0, 1.0)]
        contents.columns += columns
        contents.actual_wavelengths.update(zip(columns, channel.wavelengths, strict=False))
        contents.channel_spans[pair] = [span for span in recording.bad_spans if span.channel == channel.name]
        if (sources[channel.source], detectors[channel.detector]) != (
            channel.source_position,
            channel.detector_position,
        ):
            contents.distances_mm[pair] = channel.distance_mm or 0.0  # MNE lets each channel place its optodes
        if channel.name in recording.flagged:
            contents.flagged[pair] = recording.flagged[channel.name]
    return contents
