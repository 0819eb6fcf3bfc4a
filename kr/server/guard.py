"""Who may ask, and the headers that keep a browser from giving the answers to another site."""

import ipaddress
import re
from base64 import b64decode
from contextlib import suppress
from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kr.errors import Refusal

_SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",  # a forgotten participant must not live on in a browser's cache
}


def is_loopback(host: str) -> bool:
    """Decided from the text: a name other than localhost can be made to point anywhere."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    make = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
    if token is None and not is_loopback(host):
        raise Refusal(f"Other computers could reach '{host}', so it needs a token in KR_SERVE_TOKEN. {make}")
    if token is not None and not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", token):
        raise Refusal(f"A token needs at least {_SHORTEST_TOKEN} ASCII characters, and no spaces. {make}")


def _offered(authorization: str) -> bytes:
    """A bearer token, or the password of any user name: browsers ask for that, and every SPARQL client can send it."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2]
    return value.strip().encode() if scheme.lower() == "bearer" else b""


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self.token:
            if not compare_digest(_offered(headers.get("authorization", "")), self.token.encode()):
                text = "This server needs its token, as a bearer token or as the password.\n"
                return PlainTextResponse(text, 401, {"WWW-Authenticate": 'Basic realm="kr"'})
        # A page whose own name has been pointed at this computer still sends that name.
        elif not is_loopback(re.sub(r":\d*$", "", headers.get("host", "")).removeprefix("[").removesuffix("]")):
            return PlainTextResponse("Without a token, this server answers only as localhost or 127.0.0.1.\n", 400)
        # Another site could not read an answer, but it could time one. Its links may still be followed.
        followed = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed:
            return PlainTextResponse("Other sites' pages may not use this server.\n", 403)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, with_headers)
