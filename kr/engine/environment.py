"""The code, libraries and platform that compute."""

import platform
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import metadata
from itertools import islice
from pathlib import Path

from kr import digest
from kr.ontology.catalogue import StepType
from kr.ontology.code.libraries import distributions
from kr.ontology.files import ANALYSES, ONTOLOGIES, PACKAGE, ontology_digest
from kr.terms import KR

# The parts of kr that only describe, start or read runs. All else counts in the cache key, so a new module does too.
NOT_COMPUTING = (
    *(
        "__main__.py",
        "cli",
        "server",
        "project.py",
        "stored_runs.py",
        "demo.py",
        "run.py",
        "launching.py",
        "rerunning.py",
        "report",
    ),
    *(
        "testing",
        "notes",
        "annotation",
        "simulation",
        "interpretation",
        "advice",
        "runs",
        "exchange",
        "reproduction",
        "query",
    ),
)
_MODULES = ("kr", "numpy", "scipy", "pandas", "h5py", "sklearn", "openpyxl", "mne", "pywt")  # those of _LIBRARIES
_LIBRARIES = ("fnirs-kr", "numpy", "scipy", "pandas", "h5py", "scikit-learn", "openpyxl", "mne", "PyWavelets")


@dataclass(frozen=True)
class Environment:
    """It names no user, host or path."""

    sources: dict[str, str]
    ontology: str
    platform: str
    packages: dict[str, str]

    @cached_property
    def code(self) -> str:
        return digest.of_data(self.sources)

    @cached_property
    def key(self) -> str:
        return digest.of_data(self)


def _versions(names: Iterable[str]) -> dict[str, str]:
    return {name: installed.version for name in names for installed in islice(metadata.distributions(name=name), 1)}


def computing_files() -> list[Path]:
    """The code and the data files of kr that can shape a result. The ontology has a digest of its own."""
    parts = [part for part in PACKAGE.iterdir() if part.name not in (*NOT_COMPUTING, ONTOLOGIES.name, ANALYSES.name)]
    paths = (path for part in parts for path in (part, *part.rglob("*")) if path.is_file())
    return sorted(path for path in paths if path.suffix != ".pyc" and not path.name.startswith("."))


@cache
def _own() -> Environment:
    sources = {
        path.relative_to(PACKAGE.parent).as_posix(): digest.of_sources([path])[:16] for path in computing_files()
    }
    packages = {"python": platform.python_version()} | _versions(_LIBRARIES)
    return Environment(sources, ontology_digest(), f"{platform.system()} {platform.machine()}", packages)


def environment(steps: Iterable[StepType] = ()) -> Environment:
    """kr's own, with the sources and libraries that these steps add to it."""
    steps = list(dict.fromkeys(steps))
    codes = [step.plugin.code for step in steps if step.plugin]
    sources = {name: hashed for code in codes for name, hashed in code.digests.items()}
    libraries = {name for step in steps for name in step.inherited(KR.requires)}
    libraries |= distributions((module for code in codes for module in code.modules), known=_MODULES)
    if not sources and not libraries:
        return _own()
    return replace(_own(), sources=_own().sources | sources, packages=_own().packages | _versions(sorted(libraries)))
