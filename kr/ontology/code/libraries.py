"""Tells installed libraries, which are known by their versions, from a lab's own code, which is known by its text."""

import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from kr.ontology.files import PACKAGE


@cache
def is_library_file(file: str) -> bool:
    """Whether a file is part of Python, of kr, or of a package that was installed by copying it."""
    path = Path(file).resolve()
    homes = [PACKAGE, Path(sysconfig.get_path("stdlib")), Path(site.getusersitepackages())]
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or any(path.is_relative_to(home.resolve()) for home in homes)


def is_library(name: str | None) -> bool:
    """The same of a module's name. A script, a notebook and a module that is not loaded are no libraries."""
    module = sys.modules.get(name or "")
    if name == "__main__" or module is None:
        return False
    file = getattr(module, "__file__", None)
    if file:
        return is_library_file(file)
    return all(map(is_library_file, getattr(module, "__path__", ())))


@cache
def _providers() -> Mapping[str, list[str]]:
    from importlib.metadata import packages_distributions

    return packages_distributions()


def distributions(modules: Iterable[str], known: Iterable[str]) -> set[str]:
    """The names under which pip installs `modules`. `known` are top-level modules that need no looking up."""
    wanted = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - set(known)
    return {distribution for name in wanted for distribution in _providers().get(name, [])}
