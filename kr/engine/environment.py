"""The code, libraries and platform that compute."""

import platform
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata

from kr import digest
from kr.ontology.files import PACKAGE, ontology_digest

_COMPUTING = ("steps", "readers", "values", "planning", "engine")
_LIBRARIES = ("fnirs-kr", "numpy", "scipy", "pandas", "h5py", "scikit-learn", "statsmodels", "mne", "PyWavelets")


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


@cache
def environment() -> Environment:
    sources = [path for layer in _COMPUTING for path in (PACKAGE / layer).rglob("*") if path.suffix in (".py", ".txt")]
    installed = {name: each.version for name in _LIBRARIES for each in list(metadata.distributions(name=name))[:1]}
    system = f"{platform.system()} {platform.machine()}"
    return Environment(
        {path.relative_to(PACKAGE.parent).as_posix(): digest.of_sources([path])[:16] for path in sorted(sources)},
        ontology_digest(),
        system,
        {"python": platform.python_version()} | installed,
    )
