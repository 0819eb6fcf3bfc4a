"""Where the line of progress goes: the last line of a terminal, or an output of a notebook's cell."""

import os
import stat
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from time import monotonic
from typing import Any, TextIO, cast

LOCK = threading.RLock()  # held for any change to the line or its tasks
_WIDTH = 100


class Screen(ABC):
    """It `is_lent` while a prompt or a pager may be using it, and `is_inherited` in a forked worker."""

    def __init__(self) -> None:
        self.last_output, self.is_lent, self.is_inherited = monotonic(), False, False

    def width(self) -> int:
        return _WIDTH

    @abstractmethod
    def draw(self, line: str) -> None: ...

    @abstractmethod
    def erase(self) -> None: ...


class Terminal(Screen):
    """It uses no escape codes, so any console that knows a carriage return will do."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__()
        self._stream, self._line = stream, ""

    def width(self) -> int:
        """The last column stays free, because some terminals wrap on reaching it."""
        try:
            return (os.get_terminal_size(self._stream.fileno()).columns or _WIDTH) - 1
        except (OSError, ValueError):
            return _WIDTH

    def _is_in_background(self) -> bool:
        try:
            return os.tcgetpgrp(self._stream.fileno()) not in (0, os.getpgrp())
        except (AttributeError, OSError, ValueError):  # Windows, or not this process's own terminal
            return False

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()

    def draw(self, line: str) -> None:
        if line != self._line and not self._is_in_background():
            self._write(f"\r{line:<{min(len(self._line), self.width())}}")
            self._line = line

    def erase(self) -> None:
        if self._line:
            self._write(f"\r{'':<{min(len(self._line), self.width())}}\r")
            self._line = ""

    def make_way(self, ends_line: bool) -> None:
        """Before other output. Unless that leaves the cursor on a fresh line, progress waits for the next task."""
        if self.is_inherited and not self.is_lent:
            self._line = " " * self.width()  # whatever the parent has drawn since
        self.erase()
        self.last_output, self.is_lent = monotonic(), not ends_line


class _Guarded:
    """A standard stream that clears the terminal's line of progress before anything is written to it."""

    def __init__(self, stream: TextIO, terminal: Terminal) -> None:
        self._stream, self._terminal = stream, terminal
        self._is_piped = not stream.isatty()  # perhaps into a pager, which then owns the terminal

    def write(self, text: str) -> int:
        if text:
            with LOCK:
                self._terminal.make_way(ends_line=text.endswith("\n") and not self._is_piped)
        return self._stream.write(text)

    def writelines(self, lines: Iterator[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # bytes are about to be written past this guard
            with LOCK:
                self._terminal.make_way(ends_line=False)
        return getattr(self._stream, name)


class Notebook(Screen):
    """One output that is updated in place, and left empty. Standard error would show there as a red box."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        super().__init__()
        self._output = DisplayHandle()
        self._line: str | None = None

    def draw(self, line: str) -> None:
        if line != self._line:
            send = self._output.display if self._line is None else self._output.update
            send({"text/plain": line}, raw=True)
            self._line = line

    def erase(self) -> None:
        if self._line:
            self.draw("")


def _is_file(stream: TextIO) -> bool:
    """What goes into a file cannot meet the line."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except (OSError, ValueError):
        return False


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


@contextmanager
def open_screen(forced: bool) -> Iterator[Screen | None]:
    """None if nobody is watching. If `forced`, standard error is taken for a terminal."""
    if _in_notebook():
        yield Notebook()
    elif sys.stdout and sys.stderr and (forced or sys.stderr.isatty()):
        terminal = Terminal(sys.stderr)
        output = sys.stdout if _is_file(sys.stdout) else cast(TextIO, _Guarded(sys.stdout, terminal))
        errors = cast(TextIO, _Guarded(sys.stderr, terminal))
        with redirect_stdout(output), redirect_stderr(errors):
            yield terminal
    else:
        yield None
