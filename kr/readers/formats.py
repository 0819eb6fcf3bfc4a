"""Which files are recordings, and which belong together. Nothing heavy is imported here."""

from pathlib import Path

from kr.values.design import natural

# A reader is imported when its format is met, as each brings a heavy library.
READERS = {".snirf": ("kr.readers.snirf", "read_snirf"), ".nirs": ("kr.readers.homer", "read_homer")}


def files_of(path: Path) -> list[tuple[str, Path]]:
    """The role and path of each file that makes up the recording at `path`."""
    return [("signal", path)]


def recordings_in(folder: Path) -> list[Path]:
    """One path for each recording under `folder`. Of a run that is saved in several formats, the first of READERS."""
    found: dict[Path, Path] = {}
    for suffix in READERS:
        for path in folder.rglob(f"[!.]*{suffix}"):
            found.setdefault(path.with_suffix(""), path)
    return sorted(found.values(), key=natural)
