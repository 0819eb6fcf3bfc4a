"""Writes one recording as SNIRF in any dialect, with h5py alone."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from kr.simulation.physiology import Scenario, simulate

RECORDING = simulate(
    Scenario({"a": 1, "b": 0.2}, long_channels=11, short_channels=1, duration_s=120, sampling_rate=5), 3
)


@dataclass
class Dialect:
    length_unit: str = "mm"
    time_unit: str = "s"
    origin_s: float = 0.0
    start_and_step: bool = False
    order: tuple[int, ...] = tuple(range(24))
    lists: bool = False
    offset: bool = False
    root: str = "nirs"
    scalars: str = "scalar"
    fixed_strings: bool = False
    float_indices: bool = False
    repeated_stimuli: bool = False
    reversed_wavelengths: bool = False
    transposed_positions: bool = False
    transposed_data: bool = False
    compressed: bool = False


def write(dialect=None, path="one.snirf", changes=None):
    """`changes` replace or, if None, remove datasets, by their path below the root."""
    dialect, recording = dialect or Dialect(), RECORDING
    per_second = 1000 if dialect.time_unit == "ms" else 1
    times = (recording.times + dialect.origin_s) * per_second
    values = recording.series[list(dialect.order)].T
    tree = {
        "metaDataTags/LengthUnit": dialect.length_unit,
        "metaDataTags/TimeUnit": dialect.time_unit,
        "data1/time": [times[0], per_second / recording.sampling_rate] if dialect.start_and_step else times,
        "probe/wavelengths": recording.wavelengths[:: -1 if dialect.reversed_wavelengths else 1],
        "aux1/name": "ramp",
        "aux1/time": (np.arange(-20, 2500) / 20 + dialect.origin_s) * per_second,
        "aux1/dataTimeSeries": np.arange(-20, 2500) / 20,
    }
    if dialect.offset:
        tree["data1/dataOffset"], values = values[0], values - values[0]
    tree["data1/dataTimeSeries"] = values.T if dialect.transposed_data else values
    number = float if dialect.float_indices else int
    fields = {"dataType": [number(1)] * 24}
    fields["wavelengthIndex"] = [
        number(2 - i % 2 if dialect.reversed_wavelengths else 1 + i % 2) for i in dialect.order
    ]
    for kind in ("source", "detector"):
        placed = {int(getattr(c, kind)[1:]): getattr(c, f"{kind}_position") for c in recording.channels}
        places = np.array([placed[n] for n in sorted(placed)]) / {"mm": 1, "cm": 10, "m": 1000}[dialect.length_unit]
        tree[f"probe/{kind}Pos3D"] = places.T if dialect.transposed_positions else places
        fields[f"{kind}Index"] = [number(getattr(recording.channels[i // 2], kind)[1:]) for i in dialect.order]
    for name, cells in fields.items():
        if dialect.lists:
            tree[f"data1/measurementLists/{name}"] = cells
        else:
            tree |= {f"data1/measurementList{n}/{name}": cell for n, cell in enumerate(cells, 1)}
    for n, marker in enumerate("ab", 1):
        rows = [[e.onset_s + dialect.origin_s, e.duration_s, 1] for e in recording.events if e.marker == marker]
        for group in [f"stim{n}", f"stim0{n}"][: 1 + dialect.repeated_stimuli]:
            tree |= {f"{group}/name": marker, f"{group}/data": rows}
    with h5py.File(path, "w") as file:
        for name, value in (tree | (changes or {})).items():
            if isinstance(value, str):
                value = np.array(value.encode()) if dialect.fixed_strings else np.array(value, h5py.string_dtype())
            if value is not None:
                if not np.ndim(value):
                    value = np.reshape(value, {"scalar": (), "vector": (1,), "matrix": (1, 1)}[dialect.scalars])
                packed = "gzip" if dialect.compressed and np.size(value) > 99 else None
                file.create_dataset(f"{dialect.root}/{name}", data=value, compression=packed)
    return Path(path)
