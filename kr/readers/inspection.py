"""Looks into one recording's file, outside any study."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from kr.ontology.catalogue import Catalogue
from kr.ontology.checking import check
from kr.readers.recordings import read_file
from kr.terms import KR
from kr.values.design import natural
from kr.values.recording import Recording


def read_corrected(path: Path, corrections: dict[str, Any] | None, catalogue: Catalogue) -> Recording:
    """`corrections` are checked as a study file's are."""
    if corrections:
        corrections = check(catalogue.shape(KR.Study).fields["corrections"], corrections, ("study", "corrections"))
    return read_file(path, corrections or {})


def inspection(recording: Recording) -> dict[str, Any]:
    """What was read, each repair that was made, and each doubt that would stop a step, as plain data."""
    markers = Counter(event.marker for event in recording.events)
    return {
        "quantity": recording.quantity,
        "channels": recording.names,
        "wavelengths": [wavelength for wavelength in recording.wavelengths if wavelength],
        "sampling_rate": recording.sampling_rate,
        "samples": recording.samples,
        "duration_s": recording.samples / recording.sampling_rate,
        "missing_samples": sum(int(np.isnan(series).sum()) for series in recording.series),
        "events": {marker: markers[marker] for marker in sorted(markers, key=natural)},
        "event_list": [
            {
                "onset": event.onset_s,
                "duration": event.duration_s if event.has_duration else None,
                "marker": event.marker,
                "amplitude": event.amplitude,
                "rejected": event.rejected,
            }
            for event in recording.events
        ],
        "distances_mm": [channel.distance_mm for channel in recording.channels],
        "aux": list(recording.aux_names),
        "flagged": recording.flagged,
        "bad_spans": [
            {"from_s": span.start_s, "to_s": span.stop_s, "channel": span.channel, "reason": span.reason}
            for span in recording.bad_spans
        ],
        "coordinate_system": recording.montage.coordinate_system,
        "landmarks": list(recording.montage.landmarks),
        "repairs": list(recording.repairs),
        "doubts": [str(doubt) for doubt in recording.doubts.values()],
    }
