"""A lab's own steps: Turtle blocks and Python functions that are installed, or named by the user.

Nothing in a study, an analysis or an export can lead here.
"""

import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import util
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal, listing
from kr.ontology.code.libraries import is_library, is_library_file
from kr.ontology.code.objects import Reach
from kr.ontology.code.snapshot import Snapshot
from kr.ontology.datatypes import DATATYPES, typed
from kr.ontology.graph import Graph, native
from kr.terms import KR, PREFIXES

ENTRY_POINT_GROUP = "kr.steps"
# The attribute in which `@kr.step` leaves a function's Turtle block.
BLOCK = "kr_block"
_PREFIXES = {prefix: PREFIXES[prefix] for prefix in ("kr", "dcterms", "owl", "rdfs", "sh", "skos", "xsd")}
_PREFIXES["plugin"] = "https://w3id.org/fnirs-kr/plugin#"


@dataclass(frozen=True)
class PluginFile:
    """A Turtle or Python file. One that is installed has the `package` (a folder or a file) and `module` that it is in."""

    path: Path
    package: Path | None = None
    module: str | None = None


Origin = PluginFile | FunctionType


@dataclass(frozen=True)
class Code:
    """What a plug-in runs. Names hold no path of this machine.

    `digests` cover all that may shape its results, `texts` are for a reader, and `modules` are the libraries it uses.
    """

    digests: dict[str, str]
    texts: dict[str, str]
    modules: frozenset[str]
    is_exact: bool


class Plugin:
    """The steps of one file or function, as they were when it was read."""

    file: str
    turtle: str

    @cached_property
    def code(self) -> Code:
        return self._identify()

    def _identify(self) -> Code:
        raise NotImplementedError

    def function(self, link: str) -> Callable[..., Any]:
        """The function that a block names with kr:implementedBy."""
        raise NotImplementedError

    @property
    def sources(self) -> dict[str, str]:
        return self.code.digests

    def graph(self) -> Graph:
        """Its triples. A number keeps its datatype, by which SHACL tells the values of a sh:in apart."""
        graph = Graph()
        try:
            for subject, predicate, term, _ in ox.parse(self.turtle, ox.RdfFormat.TURTLE, rename_blank_nodes=True):
                value = native(term)
                if type(value) in (int, float) and native(term.datatype) in DATATYPES:
                    value = typed(value, native(term.datatype))
                graph.add(native(subject), native(predicate), value)
        except SyntaxError as error:
            raise Refusal(f"This is not valid Turtle: {error.msg}", file=self.file, line=error.lineno) from None
        return graph

    def _require_same(self, there: Code) -> None:
        """On a cluster's worker, `code` is what the machine that planned the run has hashed."""
        here = self.code
        if differing := [name for name in here.digests if there.digests.get(name) != here.digests[name]]:
            raise Refusal(f"A worker of the cluster has another version of {listing(differing)}.", file=self.file)


class _FromFile(Plugin):
    def __init__(self, origin: PluginFile) -> None:
        self.origin, self.file = origin, str(origin.path)
        self.is_turtle = origin.path.suffix == ".ttl"
        self._snapshots: dict[Path, Snapshot] = {}
        self._home = self._snapshot(origin.package)
        text = self._home.read(origin.path)
        self.turtle = text.decode("utf-8-sig", "replace") if self.is_turtle else _turtle_of(self._steps.values())

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker reads the files for itself."""
        return _OnWorker, (self.origin, self.file, self.turtle, vars(self).get("code"))

    def is_stale(self) -> bool:
        is_edited = any(snapshot.is_stale() for snapshot in self._snapshots.values())
        return is_edited or ("code" in vars(self) and self.code != self._identify())

    def _snapshot(self, package: Path | None) -> Snapshot:
        root = package or self.origin.path.parent
        return self._snapshots.setdefault(root, Snapshot(root, is_package=package is not None))

    def _module(self, name: str) -> ModuleType:
        package = name.partition(".")[0]
        place = self._home.base / package
        is_beside = name == self.origin.path.stem or any(place.rglob("*.py")) or place.with_suffix(".py").is_file()
        elsewhere = None if is_beside else _location(package)
        snapshot = self._home
        if elsewhere and is_library_file(str(elsewhere)):
            snapshot.imported_names.add(name)
        elif elsewhere:
            snapshot = self._snapshot(elsewhere)
        try:
            return snapshot.load(name)
        except Refusal:
            raise
        except Exception as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if snapshot.holds(frame.filename)]
            file, line = (frames[-1].filename, frames[-1].lineno) if frames else (self.file, None)
            cause = f"The module {name} cannot be loaded: {type(error).__name__}: {error}"
            raise Refusal(cause, file=file, line=line) from error

    @cached_property
    def _steps(self) -> dict[str, FunctionType]:
        module = self._module(self.origin.module or self.origin.path.stem)
        steps = {value.__name__: value for value in vars(module).values() if _is_step(value)}
        if not steps and not self.origin.package:
            raise Refusal("It has no steps. Put @kr.step above each function that is one.", file=self.file)
        return steps

    def function(self, link: str) -> Callable[..., Any]:
        module, _, name = link.partition(":")
        if not self.is_turtle:
            return self._steps[name]
        if not hasattr(self._module(module), name):
            raise Refusal(f"The function {link} cannot be loaded: {module} has no '{name}'.", file=self.file)
        return getattr(self._module(module), name)

    @cached_property
    def _all_loaded(self) -> list[Snapshot]:
        if self.is_turtle:
            graph = self.graph()
            for node in graph.subjects(KR.implementedBy):
                self._module(graph.one(node, KR.implementedBy).partition(":")[0])
            for path in self.origin.path.parent.glob("**/*.py" if self.origin.package else "*.py"):
                self._home.read(path)
        for snapshot in self._snapshots.values():
            snapshot.follow_imports()
        return list(self._snapshots.values())

    def _identify(self) -> Code:
        stem = self.origin.module or self.origin.path.stem
        digests, texts = {}, {}
        modules: set[str] = set()
        outside = []
        for snapshot in self._all_loaded:
            for path, content in sorted(snapshot.files.items()):
                is_beside_block = self.is_turtle and path.is_relative_to(self.origin.path.parent)
                relative = path.relative_to(self.origin.path.parent if is_beside_block else snapshot.base).as_posix()
                digests[f"{stem}/{relative}"] = _digest(content)
                if path in snapshot.used:
                    texts[relative] = util.decode_source(content)
            modules |= snapshot.imported_names
            outside += _from_outside(snapshot)
        texts[self.origin.path.name if self.is_turtle else f"{stem}.ttl"] = self.turtle
        reach = Reach(outside)
        if outside:
            digests[f"{stem}/(imported from elsewhere)"] = reach.digest[:16]
            texts[f"{stem}.imported.py"] = "\n\n".join(dict.fromkeys(reach.sources))
        if not self.is_turtle:
            digests[f"{stem}/(block)"] = _digest(self.turtle.encode())
        return Code(digests, texts, frozenset(modules | reach.libraries), reach.is_exact)


class _OnWorker(Plugin):
    def __init__(self, origin: PluginFile, file: str, turtle: str, code: Code | None) -> None:
        self.origin, self.file, self.turtle = origin, file, turtle
        if code:
            self.code = code

    def _identify(self) -> Code:
        return read(self.origin).code

    def function(self, link: str) -> Callable[..., Any]:
        plugin = read(self.origin)
        if self.code.is_exact:
            self._require_same(plugin.code)
        return plugin.function(link)


class _FromFunction(Plugin):
    def __init__(self, function: FunctionType) -> None:
        self._function, self.file, self.turtle = function, function.__code__.co_filename, _turtle_of([function])
        self._was_sent = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _was_sent=True)

    def function(self, link: str) -> Callable[..., Any]:
        # A notebook's function is sent whole to a cluster's worker. That of a module is sent by its name.
        was_imported = self._function.__module__ != "__main__" and "<locals>" not in self._function.__qualname__
        if self._was_sent and was_imported and self.code.is_exact:
            self._require_same(self._identify())
        return self._function

    def _identify(self) -> Code:
        name, reach = self._function.__name__, Reach([self._function])
        digests = {f"{name}/(function)": reach.digest[:16], f"{name}/(block)": _digest(self.turtle.encode())}
        texts = {f"{name}.py": "\n\n".join(dict.fromkeys(reach.sources)), f"{name}.ttl": self.turtle}
        return Code(digests, texts, frozenset(reach.libraries), reach.is_exact)


def _digest(content: bytes) -> str:
    return digest.of_data([digest.of_bytes(content.replace(b"\r\n", b"\n"))])[:16]


def _is_step(value: object) -> bool:
    return isinstance(value, FunctionType) and BLOCK in vars(value)


def _turtle_of(functions: Iterable[FunctionType]) -> str:
    prefixes = "".join(f"@prefix {prefix}: <{base}> .\n" for prefix, base in _PREFIXES.items())
    return "\n".join([prefixes, *(getattr(function, BLOCK) for function in functions)])


def _from_outside(snapshot: Snapshot) -> list[ModuleType]:
    """The modules that the snapshot's files import, and that are neither among them nor installed libraries."""
    names = {
        ".".join(parts[:length])
        for parts in (name.split(".") for name in snapshot.imported_names)
        for length in range(1, len(parts) + 1)
    }
    loose = sorted(name for name in names - set(snapshot.modules) if name in sys.modules and not is_library(name))
    return [sys.modules[name] for name in loose if name != "__main__"]


def _location(package: str) -> Path | None:
    """The folder or the file of a top-level module, which is not imported for it."""
    spec = util.find_spec(package) if package.isidentifier() else None
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


def named(plugin: str | Path | Callable[..., Any]) -> Origin:
    """What a user gives as a plug-in: a Python file, a Turtle file, or a function under `@kr.step`."""
    if callable(plugin):
        if not isinstance(plugin, FunctionType) or not _is_step(plugin):
            raise Refusal(f"{getattr(plugin, '__name__', plugin)} is not a step. Put @kr.step above it.")
        return plugin
    if not Path(plugin).is_file() or Path(plugin).suffix not in (".py", ".ttl"):
        raise Refusal("A plug-in is named by its Python or Turtle file, and this is not one.", file=str(plugin))
    return PluginFile(Path(plugin).resolve())


_latest: dict[PluginFile, _FromFile] = {}


def read(origin: Origin) -> Plugin:
    """The plug-in as it is now. Its files are run again only if one of them has changed."""
    if not isinstance(origin, PluginFile):
        return _FromFunction(origin)
    if origin not in _latest or _latest[origin].is_stale():
        named(origin.path)  # it may be gone
        _latest[origin] = _FromFile(origin)
    return _latest[origin]


@cache
def installed() -> list[PluginFile]:
    """What the entry points of the group `kr.steps` name: a package's Turtle files or, if it has none, the module."""
    from importlib.metadata import entry_points

    files = []
    for module in sorted({entry.module for entry in entry_points(group=ENTRY_POINT_GROUP)}):
        package = _location(module.partition(".")[0])
        if package is None:
            continue
        place = package.joinpath(*module.split(".")[1:])
        source = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
        turtles = sorted(source.parent.glob("*.ttl"))
        files += [PluginFile(path, package if package.is_dir() else None) for path in turtles]
        if source.is_file() and not turtles:
            files.append(PluginFile(source, package, module))
    return list(dict.fromkeys(files))
