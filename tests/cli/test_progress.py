"""Progress, as a user sees it on a terminal."""

import os
import select
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kr import progress
from kr.progress import status
from kr.progress.status import Task, status_line

pty = pytest.importorskip("pty")

# kr's own command line, with one more command. Each of its stages lasts until the test sends a line.
COMMAND = """
import os, sys
from kr.cli import app, main
from kr.cli.app import say
from kr.cli.upkeep import _agreed
from kr.progress import counted, doing, status

status.DELAY, status._TICK = 0.02, 0.005

@app.command()
def slow():
    for name in counted(["a", "b"], "Reading files"):
        sys.stdin.readline()
        say(f"warning: {name}")
    with doing("Forking"):
        sys.stdin.readline()
        if not os.fork():
            print("from a worker", flush=True)
            os._exit(0)
        os.wait()
        if _agreed(False):
            print("result")
            sys.stdin.readline()
            raise OSError("the end")

main()
"""


def on_screen(written):
    """The lines that a terminal shows, where a carriage return goes back to overwrite."""
    lines = []
    for line in written.split("\n"):
        visible = ""
        for part in line.split("\r"):
            visible = part + visible[len(part) :]
        lines.append(visible.rstrip())
    return lines


class Terminal:
    def __init__(self):
        self.keyboard, device = pty.openpty()
        self.process = subprocess.Popen(
            [sys.executable, "-c", COMMAND, "slow"], stdin=subprocess.PIPE, stdout=device, stderr=device, bufsize=0
        )
        self.device, self.written = device, ""

    def read(self, seconds):
        if select.select([self.keyboard], [], [], seconds)[0]:
            self.written += os.read(self.keyboard, 4096).decode()

    def wait_for(self, text, line=-1):
        deadline = time.monotonic() + 60
        while not on_screen(self.written)[line].startswith(text):
            assert time.monotonic() < deadline, self.written
            self.read(0.1)

    def send(self, line=""):
        self.process.stdin.write(f"{line}\n".encode())


@pytest.fixture
def terminal():
    terminal = Terminal()
    with terminal.process:
        yield terminal
        terminal.process.kill()
    os.close(terminal.keyboard)
    os.close(terminal.device)


def test_a_terminal_shows_the_work_and_keeps_only_the_output(terminal):
    for expected in ("Reading files 0/2 [------------]", "Reading files 1/2 [######------]", "Forking"):
        terminal.wait_for(f"kr slow: {expected}")
        terminal.send()
    terminal.wait_for("Go on?")
    terminal.read(0.1)  # longer than the delay
    assert on_screen(terminal.written)[-1] == "Go on? [y/N]"
    os.write(terminal.device, b"y\n")  # as a terminal echoes it
    terminal.send("y")
    terminal.wait_for("kr slow: Forking")
    terminal.send()
    terminal.wait_for("error", line=-2)
    left = ["warning: a", "warning: b", "from a worker", "Go on? [y/N] y", "result", "error: the end", ""]
    assert on_screen(terminal.written) == left


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(status, "DELAY", 0)
    monkeypatch.setattr(status, "_TICK", 0.001)


@progress.shown_by_verbs("wanted")
class Library:
    def __init__(self, wanted, has_waited=lambda: True):
        self.wanted, self.has_waited = wanted, has_waited

    def work(self):
        with progress.doing("Working"):
            deadline = time.monotonic() + 30
            time.sleep(0.05)
            while not self.has_waited() and time.monotonic() < deadline:
                time.sleep(0.005)

    def each(self):
        yield self.work()


@pytest.mark.parametrize("wanted", [None, False])
def test_nothing_goes_into_a_pipe(impatient, capsys, wanted):
    Library(wanted).work()
    assert capsys.readouterr() == ("", "")


def test_output_to_a_file_does_not_hide_the_line(impatient, capsys, monkeypatch, tmp_path):
    errors = sys.stderr
    with monkeypatch.context() as patch, (tmp_path / "rows.csv").open("w") as file:
        patch.setattr(sys, "stdout", file)
        with progress.shown("kr results", True), progress.doing("Printing") as task:
            print("a,b")
            task.advance(7)
            deadline = time.monotonic() + 30
            while "Printing 7" not in errors.getvalue():
                assert time.monotonic() < deadline
                time.sleep(0.005)
    assert (tmp_path / "rows.csv").read_text() == "a,b\n"


def test_quick_work_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(status, "DELAY", 600)
    monkeypatch.setattr(status, "_TICK", 0.001)
    Library(True).work()
    assert capsys.readouterr() == ("", "")


def test_a_verb_that_yields_shows_progress_only_while_it_works(impatient, capsys):
    streams = sys.stdout, sys.stderr
    for _ in Library(True, lambda: "kr each: Working" in streams[1].getvalue()).each():
        assert (sys.stdout, sys.stderr) == streams
        written = capsys.readouterr().err
        assert "kr each: Working" in written and on_screen(written) == [""]


@pytest.mark.parametrize(("wanted", "is_shown"), [(None, True), (False, False)])
def test_a_notebook_gets_one_output_that_is_left_empty(impatient, monkeypatch, capsys, wanted, is_shown):
    created, texts = [], []
    handle = SimpleNamespace(
        display=lambda data, raw: (created.append(raw), texts.append(data["text/plain"])),
        update=lambda data, raw: texts.append(data["text/plain"]),
    )
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=True)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(DisplayHandle=lambda: handle))
    Library(wanted, lambda: not is_shown or any("Working" in text for text in texts)).work()
    assert (len(created), texts[-1:]) == ((1, [""]) if is_shown else (0, []))
    assert capsys.readouterr() == ("", "")


@given(
    st.lists(st.builds(Task, st.text("aµ \n\r\x1b", max_size=80), st.none() | st.integers(0, 10**6)), max_size=4),
    st.integers(1, 200),
)
def test_the_line_never_wraps_or_holds_a_control_code(tasks, width):
    line = status_line("kr run", tasks, 75, width)
    assert len(line) <= width and line.isprintable()
