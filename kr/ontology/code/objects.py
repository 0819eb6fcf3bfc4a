"""Identifies code that is already in memory, such as a notebook's, where no file says what would run."""

import dis
import hashlib
import inspect
import os
import pickle
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module, util
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from kr.ontology.code.libraries import is_library, is_library_file

_sources: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


def source_of(definition: Any) -> str:
    """The text of a function or a class, as it was when kr first asked."""
    if definition not in _sources:
        try:
            _sources[definition] = inspect.getsource(definition)
        except (OSError, TypeError):
            _sources[definition] = f"# Python kept no source of {definition.__qualname__}.\n"
    return _sources[definition]


class Reach:
    """All that some objects can reach: their code, and the helpers and values that it names. Libraries end the walk.

    `digest` changes with any of that. Where a value cannot be told from another, it is random and `is_exact` is
    false, so that nothing stale comes from the cache. `sources` are the texts of the functions and the values of the
    numbers that were met, and `libraries` the modules at which the walk ended.
    """

    def __init__(self, objects: Iterable[Any]) -> None:
        self.sources: list[str] = []
        self.libraries: set[str] = set()
        self.is_exact = True
        self._state = hashlib.sha256()
        self._visited: dict[int, tuple[int, Any]] = {}
        try:
            self._visit(list(objects))
        except RecursionError:
            self._give_up()
        self.digest = self._state.hexdigest()

    def _give_up(self) -> None:
        self.is_exact = False
        self._state.update(os.urandom(16))

    def _note(self, *facts: object) -> None:
        self._state.update(repr(facts).encode())

    def _visit(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            self._note(type(value).__name__, value)
        elif type(value) is tuple:
            self._note("tuple", len(value))
            for member in value:
                self._visit(member)
        elif isinstance(value, set | frozenset):
            self._visit(tuple(sorted(value, key=repr)))
        elif id(value) in self._visited:
            self._note("again", self._visited[id(value)][0])
        else:
            self._visited[id(value)] = len(self._visited), value  # held, so that its id is not used again
            self._visit_new(value)

    def _visit_new(self, value: Any) -> None:
        if isinstance(value, ModuleType):
            self._visit_definition(value, value.__name__, self._visit_namespace)
        elif isinstance(value, type):
            self._visit_definition(value, value.__module__, self._visit_class)
        elif isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, CodeType):
            self._visit((value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable, value.co_consts))
        elif type(value) in (list, dict):
            self._visit((type(value), *(value.items() if isinstance(value, dict) else value)))
        elif isinstance(value, partial):
            self._visit((value.func, value.args, value.keywords))
        elif isinstance(value, MethodType):
            self._visit((value.__func__, value.__self__))
        elif isinstance(value, property):
            self._visit((value.fget, value.fset))
        elif isinstance(value, cached_property):
            self._visit(value.func)
        elif isinstance(value, staticmethod | classmethod):
            self._visit(value.__func__)
        elif callable(value) and hasattr(value, "__wrapped__"):  # functools.cache, numba.njit
            self._visit(value.__wrapped__)
        else:
            self._visit_instance(value)

    def _visit_definition(self, definition: Any, module: str, visit_own: Callable[[Any], None]) -> None:
        if is_library(module):
            self.libraries.add(module)
            self._note(module, definition.__name__)
        else:
            visit_own(definition)

    def _visit_namespace(self, holder: Any) -> None:
        for name, value in list(vars(holder).items()):
            is_bookkeeping = name.startswith(("__", "_abc_")) and not isinstance(value, FunctionType)
            if not is_bookkeeping and not inspect.ismemberdescriptor(value):
                self._visit((name, value))

    def _visit_class(self, kind: type) -> None:
        self._visit(kind.__bases__)
        self._visit_namespace(kind)

    def _visit_function(self, function: FunctionType) -> None:
        module = function.__globals__.get("__name__")
        if is_library(module):
            self.libraries.add(str(module))
            self._visit((module, function.__qualname__, getattr(function, "__wrapped__", None)))
            return
        closure = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                closure[name] = cell.cell_contents
        named = closure | _named_by(function.__code__, function.__globals__)
        self._visit((function.__code__, function.__defaults__, function.__kwdefaults__, *named.items()))
        self.sources += [f"{name} = {value!r}\n" for name, value in named.items() if isinstance(value, int | float)]
        self.sources.append(source_of(function))

    def _visit_instance(self, value: Any) -> None:
        """By its class and its state. The pickle is only hashed: it is never kept, and never loaded."""
        self._visit(type(value))
        try:
            if is_library(type(value).__module__):
                self._state.update(pickle.dumps(value))
            else:
                self._visit(value.__getstate__() or repr(value))
        except Exception:
            self._give_up()


def _named_by(code: CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
    """The globals that the code reads and the modules that it imports, those of its inner functions too."""
    named = {}
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in namespace:
            named[name] = namespace[name]
        elif instruction.opname == "IMPORT_NAME":
            package = namespace.get("__package__")
            for candidate in filter(None, (name, package and f"{package}.{name}".rstrip("."))):
                with suppress(ImportError, ValueError):
                    named[f"import {candidate}"] = _imported(candidate)
        elif isinstance(name, CodeType):
            named |= _named_by(name, namespace)
    return named


def _imported(name: str) -> ModuleType:
    """The module, or only the package around it if that is a library."""
    package = name.partition(".")[0]
    spec = util.find_spec(package)
    return import_module(package if spec and spec.origin and is_library_file(spec.origin) else name)
