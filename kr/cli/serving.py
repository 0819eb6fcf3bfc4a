"""`serve`."""

import gc
import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from kr.cli.app import StoreOption, app, project, say


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Any but this computer's loopback needs KR_SERVE_TOKEN.")] = "127.0.0.1",
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="When to stop a query.")] = 30,
    browse: Annotated[bool, typer.Option("--open", help="Open the site in a browser.")] = False,
    edit: Annotated[bool, typer.Option("--edit", help="Let the viewer write to a study's table of marks.")] = False,
    store: StoreOption = None,
) -> None:
    """Browse and query the store, and look at the signals, on a local site."""
    opened, token = project(context, store), os.environ.get("KR_SERVE_TOKEN") or None
    gc.set_threshold(2000)  # near Python's default: a server runs for days, and must free its cycles
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        opened.serve(port=port, host=host, token=token, timeout=timeout, edit=edit) as server,
        suppress(KeyboardInterrupt),
    ):
        print(server.url, flush=True)
        say(f"Serving {opened.store.root}, with SPARQL at {server.url}/sparql. Ctrl-C stops it.")
        server.wait_until_ready()
        if browse:
            import webbrowser

            webbrowser.open(server.url)
        server.wait()
