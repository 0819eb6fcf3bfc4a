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
from kr.ontology.files import PACKAGE, ontology_digest
from kr.terms import KR

_COMPUTING = ("steps", "readers", "values", "planning", "hypotheses", "engine")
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
    return {name: each.version for name in names for each in islice(metadata.distributions(name=name), 1)}


def _digests(sources: dict[str, Path]) -> dict[str, str]:
    return {name: digest.of_sources([path])[:16] for name, path in sources.items()}


@cache
def _own() -> Environment:
    paths = sorted(
        path for layer in _COMPUTING for path in (PACKAGE / layer).rglob("*") if path.suffix in (".py", ".txt")
    )
    sources = _digests({path.relative_to(PACKAGE.parent).as_posix(): path for path in paths})
    packages = {"python": platform.python_version()} | _versions(_LIBRARIES)
    return Environment(sources, ontology_digest(), f"{platform.system()} {platform.machine()}", packages)


def environment(steps: Iterable[StepType] = ()) -> Environment:
    """kr's own, with the sources and libraries that these steps add to it."""
    steps = list(dict.fromkeys(steps))
    sources = {name: path for step in steps if step.plugin for name, path in step.plugin.sources.items()}
    libraries = sorted({name for step in steps for name in step.inherited(KR.requires)})
    if not sources and not libraries:
        return _own()
    return replace(_own(), sources=_own().sources | _digests(sources), packages=_own().packages | _versions(libraries))
