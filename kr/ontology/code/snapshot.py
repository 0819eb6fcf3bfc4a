"""Runs a plug-in's Python files from the very bytes that are hashed.

Python's own import would not: it keeps a module for the life of the process, and trusts bytecode whose file has the
same size and was changed in the same second.
"""

import ast
import builtins
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches, util
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from kr.ontology.code.libraries import is_library, is_library_file

_importing = threading.RLock()


class Snapshot:
    """The Python files under `root`, each read once, and private copies of the modules that they make.

    `root` is a folder from which to import or, with `is_package`, an installed package or module. `files` has the
    bytes of all that can shape a result; `used` are those of them that the code is known to import.
    """

    def __init__(self, root: Path, is_package: bool = False) -> None:
        self.root, self.is_package = root, is_package
        self.base = root.parent if is_package else root
        self.files: dict[Path, bytes] = {}
        self.used: set[Path] = set()
        self.modules: dict[str, ModuleType] = {}
        self.imported_names: set[str] = set()

    def read(self, path: Path) -> bytes:
        if path not in self.files:
            self.files[path] = path.read_bytes()
        return self.files[path]

    def is_stale(self) -> bool:
        return any(not path.is_file() or path.read_bytes() != text for path, text in self.files.items())

    def holds(self, file: str | None) -> bool:
        if not file or not file.endswith(".py") or not Path(file).is_relative_to(self.root):
            return False
        # A project's folder may have its virtual environment, or a checkout of kr, inside it.
        return self.is_package or is_library_file(str(self.root)) or not is_library_file(file)

    def load(self, name: str) -> ModuleType:
        """The module of that dotted name. A file in the root folder is meant, even if a library has its name."""
        path = self.base / f"{name}.py"
        invalidate_caches()
        with self._active():
            if self.is_package or not path.is_file():
                return import_module(name)
            if is_library(name) or name in sys.stdlib_module_names or not name.isidentifier():
                name = f"kr_plugin_{name.replace('.', '_')}"
            if name not in self.modules:
                spec = util.spec_from_file_location(name, path, loader=_Loader(name, str(path), self))
                assert spec is not None
                sys.modules[name] = util.module_from_spec(spec)
                try:
                    _Loader(name, str(path), self).exec_module(sys.modules[name])
                except BaseException:
                    del sys.modules[name]
                    raise
            return self.modules[name]

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """Python asks this of everything in `sys.meta_path`."""
        if name.partition(".")[0] in sys.stdlib_module_names:
            return None
        spec = PathFinder.find_spec(name, [str(self.base)] if path is None and self._provides(name) else path)
        if spec is None or not self.holds(spec.origin):
            return None
        spec.loader = _Loader(name, str(spec.origin), self)
        return spec

    def _provides(self, name: str) -> bool:
        """Whether a top-level module of this name lies here."""
        candidates = (self.base / f"{name}.py", self.base / name / "__init__.py")
        return any(self.holds(str(path)) and path.is_file() for path in candidates)

    def _shadowed(self) -> list[str]:
        """The loaded modules that stand in the way of ours: older copies, and namesakes from another folder."""
        packages = set()
        for name, module in list(sys.modules.items()):
            if "." in name or name in sys.stdlib_module_names or name in ("__main__", "__mp_main__", "kr"):
                continue
            file = getattr(module, "__dict__", {}).get("__file__")
            is_plain_folder = not file and not self.is_package and (self.base / name).is_dir()
            if self.holds(file) or (not is_library(name) and (is_plain_folder or self._provides(name))):
                packages.add(name)
        return [name for name in list(sys.modules) if name.partition(".")[0] in packages and not _is_compiled(name)]

    @contextmanager
    def _active(self) -> Iterator[None]:
        """Imports find this snapshot's modules meanwhile. Afterwards, the process has its own again."""
        with _importing:
            if self in sys.meta_path:
                yield
                return
            theirs = {name: sys.modules.pop(name) for name in self._shadowed()}
            sys.modules.update(self.modules)
            sys.meta_path.insert(0, self)
            if not self.is_package:
                sys.path.insert(0, str(self.base))
            try:
                yield
                self.modules |= {name: sys.modules[name] for name in self._shadowed()}
            finally:
                sys.meta_path.remove(self)
                if not self.is_package:
                    sys.path.remove(str(self.base))
                for name, module in theirs.items():
                    if name not in sys.modules or not isinstance(getattr(module, "__loader__", None), _Loader):
                        sys.modules[name] = module

    def import_(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """`__import__` for our modules, so that an import inside a function is also served from the snapshot."""
        package = name.partition(".")[0]
        if not level and (package in sys.stdlib_module_names or (is_library(package) and not self._provides(package))):
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self._active():
            return builtins.__import__(name, globals, locals, fromlist, level)

    def follow_imports(self) -> None:
        """Read, without running them, the files that the loaded ones may import later."""
        folders = [self.base, *(Path(entry) for entry in sys.path if self.holds(str(Path(entry, "any.py"))))]
        waiting = sorted(self.used)
        for path in waiting:
            for name, level in _imports(self.read(path)):
                homes = path.parents[level - 1 : level] if level else folders
                files = [file for file in _files_of(name, homes) if self.holds(str(file))]
                if not files and not level:
                    self.imported_names.add(name)
                waiting += [file for file in files if file not in waiting]
        self.used.update(waiting)
        # A package may pick among its modules by a name that it computes.
        for folder in {path.parent for path in waiting} - {self.base}:
            for path in folder.rglob("*.py"):
                if self.holds(str(path)):
                    self.read(path)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, snapshot: Snapshot) -> None:
        super().__init__(name, path)
        self.snapshot = snapshot

    def get_code(self, fullname: str) -> CodeType:
        self.snapshot.used.add(Path(self.path))
        return self.source_to_code(self.snapshot.read(Path(self.path)), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.snapshot.import_}
        super().exec_module(module)
        self.snapshot.modules[self.name] = module


def _is_compiled(name: str) -> bool:
    """An extension module cannot be loaded twice."""
    return not (getattr(sys.modules[name], "__file__", None) or ".py").endswith(".py")


def _imports(text: bytes) -> Iterator[tuple[str, int]]:
    """Each dotted name that the code imports anywhere, with its number of leading dots."""
    with suppress(SyntaxError):  # it is reported if the file is ever imported
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from ((alias.name, 0) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((f"{node.module or ''}.{alias.name}".lstrip("."), node.level) for alias in node.names)


def _files_of(name: str, folders: Iterable[Path]) -> Iterator[Path]:
    """The files that importing a dotted name would run."""
    for place in folders:
        for part in name.split("."):
            place = place / part
            yield from filter(Path.is_file, (place / "__init__.py", place.with_name(f"{part}.py")))
