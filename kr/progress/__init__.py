"""Tells a user who waits what kr is doing.

Any layer says what it does, by `doing` or `counted`. That costs nothing unless a command or a verb of the Python
interface has asked, by `shown`, for it to be displayed. Only the main thread is heard, and no forked worker.
"""

import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import wraps
from types import FunctionType, GeneratorType
from typing import Any, TypeVar

from kr.progress.screens import LOCK, open_screen
from kr.progress.status import Status, Task

Item = TypeVar("Item")
Class = TypeVar("Class", bound=type)

_status: Status | None = None


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


@contextmanager
def doing(label: str, total: int | None = None) -> Iterator[Task]:
    """Name a piece of work, as in "Writing the index". With a `total`, call the task's `advance`. Also a decorator."""
    task = Task(label, total)
    if _status is None or not _is_main_thread():
        yield task
        return
    with _status.showing(task):
        yield task


def counted(items: Collection[Item], label: str) -> Iterator[Item]:
    """The items, each counted as done when the next is asked for."""
    with doing(label, len(items)) as task:
        for item in items:
            yield item
            task.advance()


@contextmanager
def paused() -> Iterator[None]:
    """For the time in which it is kr that waits: for an answer, or for requests."""
    if _status is None or not _is_main_thread():
        yield
        return
    with _status.hidden():
        yield


@contextmanager
def shown(title: str, wanted: bool | None = None) -> Iterator[None]:
    """Display the work within, once it takes long: by default on a terminal and in a notebook, and nowhere else."""
    global _status
    if wanted is False or _status is not None or not _is_main_thread():
        yield
        return
    with open_screen(forced=bool(wanted)) as screen:
        _status = Status(title, screen) if screen else None
        try:
            yield
        finally:
            if _status:
                _status.close()
            _status = None


def shown_by_verbs(setting: str) -> Callable[[Class], Class]:
    """Put each public method of a class under `shown`. `setting` names the attribute that says whether it is wanted."""

    def decorate(cls: Class) -> Class:
        for name, method in list(vars(cls).items()):
            if isinstance(method, FunctionType) and not name.startswith("_"):
                setattr(cls, name, _shown_verb(method, setting))
        return cls

    return decorate


def _shown_verb(method: Callable[..., Any], setting: str) -> Callable[..., Any]:
    title = f"kr {method.__name__.strip('_')}"

    @wraps(method)
    def verb(self: object, *arguments: Any, **options: Any) -> Any:
        wanted = getattr(self, setting)
        with shown(title, wanted):
            answer = method(self, *arguments, **options)
        return _shown_for_each(answer, title, wanted) if isinstance(answer, GeneratorType) else answer

    return verb


def _shown_for_each(items: Iterator[Item], title: str, wanted: bool | None) -> Iterator[Item]:
    """The time between two items is the caller's."""
    while True:
        with shown(title, wanted):
            try:
                item = next(items)
            except StopIteration:
                return
        yield item


def _leave_to_parent() -> None:
    global _status
    if _status:
        _status.screen.is_inherited = True
    _status = None
    LOCK.release()


if hasattr(os, "register_at_fork"):  # The lock is held over a fork, so that no child inherits a half-written line.
    os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=_leave_to_parent)
