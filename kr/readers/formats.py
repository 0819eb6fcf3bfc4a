"""Which files are recordings, and which belong together. Nothing heavy is imported here."""

import os
import re
import zlib
from pathlib import Path

from kr.errors import Refusal, listing
from kr.values.design import natural

# In order of preference. A reader is imported when its format is met, as each brings a heavy library.
FORMATS = {
    "snirf": "SNIRF",
    "nirx": "NIRx",
    "homer": "Homer .nirs",
    "hitachi": "Hitachi CSV",
    "shimadzu": "Shimadzu text",
    "fnir_devices": "fNIR Devices .nir",
    "boxy": "ISS BOXY",
    "fif": "MNE's FIF",
}
GZIP = b"\x1f\x8b"
COBI_MARKER_ROLES = ("markers", "markers2", "markers3", "markers4", "markers5", "manual_markers")
_FIF = b"\x00\x00\x00\x64\x00\x00\x00\x1f"
_FIF_NAME = re.compile(r"(?<![-_](epo|ave|cov|eve|ica|fwd|inv))(?<![-_]trans)\.fif(\.gz)?$", re.IGNORECASE)  # of a Raw
_OPENINGS = {
    b"MATLAB": "homer",
    b"\x89HDF": "snirf",
    b"[GeneralInfo]": "nirx",
    b"Header": "hitachi",
    b"[File Information]": "shimadzu",
    b"BOXY.EXE": "boxy",
    _FIF: "fif",
}
_SUFFIXES = {".snirf": "snirf", ".nirs": "homer", ".nir": "fnir_devices"}


def format_of(path: Path) -> str | None:
    """Told by content first, as a file that is found again by its hash may have any name."""
    with path.open("rb") as file:
        start = file.read(2048).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(GZIP):
        return "fif" if _unpacked(start).startswith(_FIF) else None
    by_content = next((name for opening, name in _OPENINGS.items() if start.startswith(opening)), None)
    if by_content == "hitachi" and b"File Version" not in start:
        return None
    if start.startswith(b"MATLAB 7.3") and _has_nirs_group(path):
        return "snirf"
    if not by_content and b"Start Code:" in start and b"marker file" not in start.lower():
        return "fnir_devices"
    return by_content or _SUFFIXES.get(path.suffix.lower())


def _unpacked(start: bytes) -> bytes:
    try:
        return zlib.decompressobj(wbits=31).decompress(start, len(_FIF))
    except zlib.error:
        return b""


def _has_nirs_group(path: Path) -> bool:
    """MATLAB's own `save` can write SNIRF, as both are HDF5."""
    from kr.readers.hdf5 import open_unlocked

    try:
        with open_unlocked(path) as file:
            return bool({"nirs", "nirs1"} & set(file))
    except OSError:
        return False


def files_of(path: Path) -> list[tuple[str, Path]]:
    """The role and path of each file that makes up the recording at `path`, which may be a folder that holds one."""
    if path.is_dir():
        recordings = _recordings_among([child for child in path.iterdir() if child.is_file()])
        if len(recordings) != 1:
            names = listing(recording.name for recording in recordings) or "none"
            raise Refusal(f"A folder must hold one recording, and this one holds: {names}.", file=str(path))
        path = recordings[0]
    if path.suffix.lower() in (".hdr", ".wl1", ".wl2") and path.exists():
        return _nirx_files(path)
    return [("signal", path), *(_cobi_markers(path) if path.suffix.lower() == ".nir" else [])]


def _cobi_markers(path: Path) -> list[tuple[str, Path]]:
    """NAME.nir has NAME.mrk and NAME_C.mrk. In later versions, NAME_Dev1_P1.nir has NAME_Mark1.mrk to NAME_Mark5.mrk."""
    run = re.sub(r"(?i)_Dev\d+(_P\d+)?$", "", path.stem)
    names = [*(f"{run}_Mark{number}.mrk" for number in range(1, 6)), f"{run}_C.mrk"]
    offered = [*zip(COBI_MARKER_ROLES, map(path.with_name, names), strict=True), ("markers", path.with_suffix(".mrk"))]
    return list({role: file for role, file in offered if file.is_file()}.items())


def _run(path: Path) -> str:
    return re.sub(r"([-_]raw)?\.fif(\.gz)?$|(_config)?\.[^.]*$", "", path.name)


def _nirx_files(path: Path) -> list[tuple[str, Path]]:
    """The .inf file and the description, which name the participant, are not needed and so are no part of it."""
    beside = {file.name.lower(): file for file in path.parent.iterdir() if not file.name.startswith(".")}
    alone = sum(name.endswith(".hdr") for name in beside) == 1
    endings = {
        "signal": (".hdr", "_config.hdr"),
        "wl1": (".wl1",),
        "wl2": (".wl2",),
        "montage": ("_probeinfo.json", "_probeinfo.mat"),
        "markers": (".evt", "_lsl.tri", ".tri"),
    }
    files = []
    for role, ends in endings.items():
        expected = [_run(path).lower() + end for end in ends]
        named_alike = [beside[name] for name in expected if name in beside]
        renamed = [file for name, file in beside.items() if alone and name.endswith(ends)]
        if named_alike or len(renamed) == 1:
            files.append((role, (named_alike or renamed)[0]))
        elif role in ("signal", "wl1", "wl2"):
            raise Refusal(f"This NIRx recording lacks its {ends[0]} file.", file=str(path))
    return files


def _recordings_among(paths: list[Path]) -> list[Path]:
    suffixes = (*_SUFFIXES, ".hdr", ".csv", ".txt")
    likely = (path for path in sorted(paths) if path.suffix.lower() in suffixes or _FIF_NAME.search(path.name))
    formats = {path: format_of(path) for path in likely if not path.name.startswith(".")}
    by_run: dict[str, Path] = {}
    for name in FORMATS:
        for path in (path for path in formats if formats[path] == name):
            by_run.setdefault(_run(path), path)
    return list(by_run.values())


def recordings_in(folder: Path) -> list[Path]:
    """One file for each recording under `folder`. Of a run that is saved in several formats, the first of FORMATS."""
    recordings = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = [Path(parent, name) for name in names]
        recordings += _recordings_among([path for path in paths if path.is_file()])
    return sorted(recordings, key=natural)
