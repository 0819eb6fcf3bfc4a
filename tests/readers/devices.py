"""Writes small files as each device does. Channels are 30 mm long, and HbO rises by 1 µM after each trial of 5 s."""

from pathlib import Path

import h5py
import numpy as np
from scipy.io import savemat

ONSETS = [20.0, 60.0, 100.0, 140.0, 180.0]
RATE = 2
TIMES = np.arange(220 * RATE) / RATE
PAIRS = [(1, 1), (1, 2), (2, 1), (2, 2)]
SOURCES, DETECTORS = np.array([[0.0, 0, 0], [30, 30, 0]]), np.array([[30.0, 0, 0], [0, 30, 0]])
HBO_EXTINCTION = {695: 283, 730: 390, 760: 586, 780: 710, 805: 840, 830: 974, 850: 1058}  # Prahl's, 1/(cm M)


def hbo(onsets=ONSETS):
    """A bump that peaks at 1, 8 s after each onset."""
    return sum(np.exp(-(((TIMES - onset - 8) / 4) ** 2)) for onset in onsets)


def light(wavelengths, micromolar=None):
    """Time × wavelength, with a path-length factor of 6."""
    molar = (hbo() if micromolar is None else micromolar) * 1e-6
    return 10 ** -np.outer(molar * 3 * 6, [HBO_EXTINCTION[nm] for nm in wavelengths])


def marks(onsets=ONSETS, codes=1):
    line = np.zeros(len(TIMES), dtype=int)
    line[(np.array(onsets) * RATE).astype(int)] = codes
    return line


def text(name, header, rows=(), separator="\t"):
    Path(name).write_text("\n".join([*header, *(separator.join(map(str, row)) for row in rows)]) + "\n")
    return Path(name)


def snirf(changes=None, unit=None, values=None, name="a.snirf"):
    """Intensity or, with a `unit`, haemoglobin."""
    tree = {
        "metaDataTags/LengthUnit": "mm",
        "metaDataTags/TimeUnit": "s",
        "data1/time": TIMES,
        "data1/dataTimeSeries": np.tile(light([760, 850]) if values is None else values, 4),
        "data1/measurementLists/sourceIndex": np.repeat([source for source, _ in PAIRS], 2),
        "data1/measurementLists/detectorIndex": np.repeat([detector for _, detector in PAIRS], 2),
        "data1/measurementLists/wavelengthIndex": [1, 2] * 4,
        "data1/measurementLists/dataType": [99999 if unit else 1] * 8,
        "probe/wavelengths": [760.0, 850.0],
        "probe/sourcePos3D": SOURCES,
        "probe/detectorPos3D": DETECTORS,
        "stim1/name": "tap",
        "stim1/data": [[onset, 5, 1] for onset in ONSETS],
    }
    if unit:
        tree |= {"data1/measurementLists/dataTypeLabel": ["HbO", "HbR"] * 4, "data1/measurementLists/dataUnit": unit}
    with h5py.File(name, "w") as file:
        for path, value in (tree | (changes or {})).items():
            file[f"nirs/{path}"] = value
    return Path(name)


def homer(probe=None, **variables):
    measurements = [[*pair, 1, wavelength] for pair in PAIRS for wavelength in (1, 2)]
    usual = {"Lambda": [760, 850], "SrcPos": SOURCES, "DetPos": DETECTORS, "MeasList": measurements}
    file = {"t": TIMES, "d": np.tile(light([760, 850]), 4), "s": marks()[:, None]}
    savemat("a.nirs", file | {"SD": usual | {"SpatialUnit": "mm"} | (probe or {})} | variables, appendmat=False)
    return Path("a.nirs")


def shimadzu(tasks, micromolar=None, settings=()):
    header = [
        " [File Information]\t\t [Data Line]\t7",
        "[Text Info.]",
        *settings,
        "(1,1)",
        "\t\t\t\t ch- 1\t ch- 1\t ch- 1",
        "Time(sec)\tTask\tMark\tCount\t Abs780nm\t Abs805nm\t Abs830nm",
    ]
    absorbance = 0.8 - np.log10(light([780, 805, 830], micromolar))
    rows = zip(TIMES, marks(codes=tasks), marks(), marks().cumsum(), *absorbance.T, strict=True)
    return text("run.txt", header, rows)


def hitachi(onsets=ONSETS, mode="EVENT", excepted=0, removed=None, separator=","):
    names = ",".join(f"CH{number}({nm}.0)" for number in range(1, 23) for nm in (695, 830))
    header = ["Header", "File Version,1.25", "Analyze Information", "Mode,3x5", "Wave[nm],695,830"]
    header += [f"Wave Length,{names}", "Sampling Period[s],0.5", f"StimType,{mode}", "Stim Time[s]", "A,15"]
    header += ["Exception Ch," + ",".join(str(int(number == excepted)) for number in range(1, 23)), "Data"]
    header += [f"Probe1,{names},Mark,Time,BodyMovement,RemovalMark,PreScan"]
    removed = np.zeros(len(TIMES), dtype=int) if removed is None else removed.astype(int)
    rows = zip(np.tile(light([695, 830], hbo(onsets[:1])), 22).round(6), marks(onsets), removed, strict=True)
    cells = ([number, *row, mark, "10:00:00.00", 0, gone, 0] for number, (row, mark, gone) in enumerate(rows, 1))
    return text("run.csv", [line.replace(",", separator) for line in header], cells, separator)


def cobi(name, channels=16, counter=False):
    lights = np.tile(np.insert(3000 * light([730, 850]), 1, 80, axis=1), channels).round().astype(int)
    rows = ([f"{time:.3f}", *row, *[int(time * 1000)] * counter] for time, row in zip(TIMES, lights, strict=True))
    return text(name, ["fnirUSB.dll log file", "Start Code:\t100.000000\t100000", "-2\tBaseline Started"], rows)


def nirx():
    """Two short detectors are in the header alone."""
    keys = ",".join(f"{s}-{d}:{4 * s + d - 4}" for s in (1, 2) for d in (1, 2, 3, 4))
    for number, series in enumerate(light([760, 850]).T, 1):
        np.savetxt(f"r.wl{number}", np.outer(series, np.arange(1, 9)))
    probes = {"index_c": PAIRS, "coords_s3": SOURCES / 10, "coords_d3": DETECTORS / 10}
    probes |= {"labels_s": np.array(["C3", "FC1"], dtype=object)}
    savemat("r_probeInfo.mat", {"probeInfo": {"probes": probes, "headmodel": "ICBM152"}})
    header = ["[GeneralInfo]", "Detectors=4", "ShortDetectors=2", 'Wavelengths="760\t850"', f"SamplingRate={RATE}"]
    return text("r.hdr", [*header, f'S-D-Key="{keys},"', 'S-D-Mask="#', "1\t1\t1\t0", "1\t1\t0\t1", '#"'])
