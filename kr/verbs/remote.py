"""Working with a SPARQL server."""

from typing import TYPE_CHECKING

from kr.verbs.base import Verbs

if TYPE_CHECKING:
    from kr.exchange.remote import Pushed


class Remote(Verbs):
    def push(self, url: str, *, timeout: float | None = None) -> "Pushed":
        """Send every run, and the current view, to a SPARQL 1.1 server. `timeout` is in seconds for each request.

        Credentials come from KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, or KR_ENDPOINT_TOKEN.
        """
        from kr.exchange.remote import push

        return push(self.store, url, timeout)
