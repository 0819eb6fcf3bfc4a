"""The `kr` command: a thin layer over `kr.Project`. Every module in this folder may add commands."""

import atexit
import gc
import os
import pkgutil
import sys
import warnings
from importlib import import_module

from kr.cli.app import app, say
from kr.errors import Refusal, StepFailure

for _module in pkgutil.iter_modules(__path__):
    import_module(f"kr.cli.{_module.name}")


def _show_warning(message: Warning | str, *_place: object, **_options: object) -> None:
    say(f"warning: {message}")


def main() -> None:
    # Set before numpy loads, this saves starting threads that the engine would only park.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A command is short, and mostly imports: looking for cycles among those is a tenth of its time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning
    try:
        app(prog_name="kr")
    except SystemExit as ending:
        if ending.code == 130:  # Ctrl-C: a normal exit would wait for the recordings that threads have begun
            say("Interrupted.")
            os._exit(130)
        raise
    except (Refusal, StepFailure) as error:
        say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(2)
    except Exception as error:
        if os.environ.get("KR_DEBUG"):
            raise
        say(f"error: kr met something unexpected ({type(error).__name__}: {error}). KR_DEBUG=1 shows where.")
        sys.exit(2)
