"""The line that says what is being done, and the thread that keeps it fresh."""

import _thread
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep

from kr.progress.screens import LOCK, Screen

DELAY = 1.0  # seconds without output, after which the line appears
_TICK = 0.2
_BAR = 12


class Task:
    """A piece of work. `done` of its `total` parts are finished; without a total, `done` is a plain count."""

    def __init__(self, label: str, total: int | None = None) -> None:
        self.label, self.total, self.done = label, total, 0

    def advance(self, parts: int = 1) -> None:
        self.done += parts

    def __str__(self) -> str:
        if self.total and self.total > 1:
            return f"{self.label} {self.done:,}/{self.total:,}"
        return f"{self.label} {self.done:,}" if self.done and self.total is None else self.label


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def status_line(title: str, tasks: list[Task], seconds: float, width: int) -> str:
    """As in `kr run: Analysing recordings 10/30 [####--------] 4 s`. If room is short, the outer parts go first."""
    ending = f" {_duration(seconds)}"
    if tasks and (total := tasks[-1].total) and total > 1:
        filled = min(_BAR, _BAR * tasks[-1].done // total)
        ending = f" [{'#' * filled:-<{_BAR}}]{ending}"
    parts = [title, *map(str, tasks)]
    while len(parts) > 1 and len(": ".join(parts) + ending) > width:
        del parts[0]
    line = ": ".join(parts) + ending
    return "".join(letter if letter.isprintable() else " " for letter in line[:width])  # a label may hold a user's text


class Status:
    """The tasks that are under way, outermost first, on a screen."""

    def __init__(self, title: str, screen: Screen) -> None:
        self.title, self.screen = title, screen
        self._tasks: list[Task] = []
        self._started, self._is_hidden, self._is_closed = monotonic(), False, False
        # `threading` does not count this thread, which is safe to fork beside. So a terminal changes nothing about
        # the work of code that forks only when it is alone.
        _thread.start_new_thread(self._refresh, ())

    @contextmanager
    def showing(self, task: Task) -> Iterator[None]:
        with LOCK:
            self._tasks.append(task)
            self.screen.is_lent = False
        try:
            yield
        finally:
            with LOCK:
                self._tasks.remove(task)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        with LOCK:
            was_hidden, self._is_hidden = self._is_hidden, True
            self.screen.erase()
        try:
            yield
        finally:
            with LOCK:
                self._started = self.screen.last_output = monotonic()
                self._is_hidden, self.screen.is_lent = was_hidden, False

    def close(self) -> None:
        with LOCK, suppress(OSError):
            self._is_closed = True
            self.screen.erase()

    def _refresh(self) -> None:
        with suppress(OSError, ValueError):  # the terminal has gone, or its stream was closed
            while not self._is_closed:
                sleep(_TICK)
                with LOCK:
                    is_due = monotonic() - self.screen.last_output >= DELAY
                    if is_due and not (self._is_closed or self._is_hidden or self.screen.is_lent):
                        seconds = monotonic() - self._started
                        self.screen.draw(status_line(self.title, self._tasks, seconds, self.screen.width()))
