"""Looking into a recording's file."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kr.terms import KR
from kr.verbs.base import Verbs

if TYPE_CHECKING:
    from kr.values.recording import Recording


class Inspecting(Verbs):
    def read(self, path: str | Path, corrections: dict[str, Any] | None = None) -> "Recording":
        """The recording in a file or a NIRx folder. `corrections` are those of a study file."""
        from kr.ontology.checking import check
        from kr.readers.recordings import read_file

        if corrections:
            shape = self.catalogue.shape(KR.Study).fields["corrections"]
            corrections = check(shape, corrections, ("study", "corrections"))
        return read_file(Path(path), corrections or {})

    def inspect(self, path: str | Path, corrections: dict[str, Any] | None = None) -> dict[str, Any]:
        """What kr reads in a recording, each repair that it made, and each doubt that would stop a step."""
        import numpy as np

        from kr.values.design import natural

        recording = self.read(path, corrections)
        markers = Counter(event.marker for event in recording.events)
        return {
            "quantity": recording.quantity,
            "channels": recording.names,
            "wavelengths": [each for each in recording.wavelengths if each],
            "sampling_rate": recording.sampling_rate,
            "samples": recording.samples,
            "duration_s": recording.samples / recording.sampling_rate,
            "missing_samples": sum(int(np.isnan(series).sum()) for series in recording.series),
            "events": {marker: markers[marker] for marker in sorted(markers, key=natural)},
            "distances_mm": [channel.distance_mm for channel in recording.channels],
            "aux": list(recording.aux_names),
            "flagged": recording.flagged,
            "repairs": list(recording.repairs),
            "doubts": list(recording.doubts.values()),
        }
