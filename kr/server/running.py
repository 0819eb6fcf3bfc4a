"""Listens, and stops."""

import os
import socket
import threading
from contextlib import suppress

import uvicorn

from kr.errors import Refusal
from kr.ontology.catalogue import Catalogue
from kr.progress import doing, paused
from kr.server.app import application
from kr.server.guard import check_exposure, is_loopback
from kr.server.protocol import MAX_REQUEST_BYTES
from kr.server.served import Served
from kr.store.log import Store


def _join(thread: threading.Thread) -> None:
    while thread.is_alive():
        thread.join(0.5)  # on Windows, Ctrl-C does not break a wait without an end


class Server:
    """Serves from another thread until `stop`, or the end of a `with` block."""

    def __init__(
        self,
        store: Store,
        catalogue: Catalogue,
        host: str,
        port: int,
        token: str | None,
        timeout: float,
        edit: bool = False,
    ) -> None:
        if edit and not is_loopback(host):
            raise Refusal(
                f"Other computers could reach '{host}', so kr will not edit there. Leave out --host or --edit."
            )
        check_exposure(host, token)
        self._project = Served(store, catalogue, timeout)
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            cause = os.strerror(number) if (number := getattr(error, "errno", None) or 0) > 0 else error
            raise Refusal(
                f"kr cannot listen on {host}, port {port}: {cause}. With --port 0 it takes a free one."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each kept-alive answer waits 40 ms
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            application(self._project, token, edit),
            http="h11",
            h11_max_incomplete_event_size=MAX_REQUEST_BYTES,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning" if os.environ.get("KR_DEBUG") else "critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self._warming = threading.Thread(target=self._warm_up, daemon=True)
        self._warming.start()

    def _warm_up(self) -> None:
        with suppress(Refusal):  # the first page will say it
            self._project.asked("ASK {}")

    @doing("Building the index")
    def wait_until_ready(self) -> None:
        """Pages that are asked for sooner wait for the same."""
        _join(self._warming)

    @paused()
    def wait(self) -> None:
        _join(self._thread)

    def stop(self) -> None:
        self._server.should_exit = True
        self._project.workers.close()
        self._thread.join()
        self._project.workers.close()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<kr server at {self.url}>"
