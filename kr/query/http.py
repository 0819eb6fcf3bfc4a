"""Requests to one server: with its credentials and no other's, within limits of time and size, and whole."""

import os
import re
import time
from base64 import b64encode
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import (
    HTTPDigestAuthHandler,
    HTTPPasswordMgrWithDefaultRealm,
    HTTPRedirectHandler,
    Request,
    build_opener,
    parse_http_list,
    parse_keqv_list,
)

from kr.errors import Refusal
from kr.query.isolation import MAX_BYTES


@dataclass(frozen=True)
class Response:
    content: bytes
    headers: Message


class _NoRedirects(HTTPRedirectHandler):
    """urllib would send the credentials on to wherever a redirect points."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def _authorization() -> str | None:
    token, user, password = (os.environ.get(f"KR_ENDPOINT_{name}", "") for name in ("TOKEN", "USER", "PASSWORD"))
    token = token.strip()
    if token:
        if not re.fullmatch("[!-~]+", token):
            raise Refusal("KR_ENDPOINT_TOKEN has spaces or other characters that no token has.")
        return f"Bearer {token}"
    return f"Basic {b64encode(os.fsencode(f'{user}:{password}')).decode()}" if user else None


class Client:
    """`product` is what the server called itself in its last answer."""

    def __init__(self, timeout_s: float) -> None:
        self._authorization, self.timeout_s, self.product = _authorization(), timeout_s, ""
        self._opener = build_opener(_NoRedirects)

    def checked(self, url: str) -> str:
        """The address, if requests may go to it."""
        url = url.strip()
        if "@" in url.partition("?")[0]:
            raise Refusal("Give credentials in KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, not in the address.")
        if not re.fullmatch(r"(?i)https?://(\[[\da-f:]+\]|[\w.-]+)(:\d{1,5})?([/?][!-~]*)?", url, re.ASCII):
            raise Refusal("A server's address looks like https://example.org/dataset/query.")
        parts = urlsplit(url)
        is_safe = parts.scheme == "https" or re.fullmatch(r"localhost|::1|127(\.\d+){3}", parts.hostname or "")
        if self._authorization and not is_safe:
            raise Refusal("Credentials are sent only over https, or to this machine.")
        return url

    def refusal(self, request: Request, cause: str) -> Refusal:
        secrets = [os.environ.get("KR_ENDPOINT_PASSWORD"), (self._authorization or "").partition(" ")[2]]
        for secret in filter(None, secrets):  # a server may echo what it was sent
            cause = cause.replace(secret, "***")
        return Refusal(re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", cause)[:400], file=request.full_url.partition("?")[0])

    def _digest_answer(self, request: Request) -> str | None:
        """The Authorization header for this request, if its address asks for Digest.

        The challenge is got by a request of its own: Virtuoso states it only to one without credentials, and hangs up
        on a large upload that lacks the answer.
        """
        try:
            self._opener.open(Request(request.full_url, method="HEAD"), timeout=self.timeout_s).close()
        except HTTPError as error:
            with error:
                offers = error.headers.get_all("WWW-Authenticate", []) if error.code == 401 else []
            for scheme, _, challenge in (offer.partition(" ") for offer in offers):
                if scheme.lower() == "digest":
                    passwords = HTTPPasswordMgrWithDefaultRealm()
                    user, password = os.environ["KR_ENDPOINT_USER"], os.environ.get("KR_ENDPOINT_PASSWORD", "")
                    passwords.add_password(None, request.full_url, user, password)
                    fields = parse_keqv_list(list(filter(None, parse_http_list(challenge))))
                    return f"Digest {HTTPDigestAuthHandler(passwords).get_authorization(request, fields)}"
        return None

    def _authorized(self, request: Request) -> Any:
        """A token or Basic authentication goes with the request, unless the server wants Digest."""

        def attempt(authorization: str | None) -> Any:
            if authorization:
                request.add_unredirected_header("Authorization", authorization)
            return self._opener.open(request, timeout=self.timeout_s)

        if not (self._authorization and self._authorization.startswith("Basic")):
            return attempt(self._authorization)
        if request.get_method() == "PUT":
            return attempt(self._digest_answer(request) or self._authorization)
        try:
            return attempt(self._authorization)
        except HTTPError as error:
            answer = self._digest_answer(request) if error.code == 401 else None
            if not answer:
                raise
            error.close()
        return attempt(answer)

    def _open(self, request: Request) -> Any:
        try:
            return self._authorized(request)
        except HTTPError as error:
            with error:
                raise self.refusal(request, _explained(error)) from None
        except ValueError:
            raise self.refusal(request, "The server asks for other authentication than Basic or Digest.") from None

    def send(self, request: Request) -> Response:
        deadline, body = time.monotonic() + self.timeout_s, bytearray()
        request.add_header("User-Agent", "kr")
        try:
            with self._open(request) as response:
                self.product = response.headers.get("Server", "")
                while chunk := response.read1(2**20):
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise self.refusal(request, f"The answer is larger than the limit of {MAX_BYTES >> 20} MB.")
                    if time.monotonic() > deadline:
                        raise TimeoutError
                if response.length:
                    raise ConnectionError("the answer was cut short")
                return Response(bytes(body), response.headers)
        except (OSError, HTTPException, OverflowError) as error:
            reason = getattr(error, "reason", error)
            late = f"The server did not answer within {self.timeout_s:g} s."
            cause = late if isinstance(reason, TimeoutError) else f"The server cannot be reached: {reason}"
            raise self.refusal(request, cause) from None


def _explained(error: HTTPError) -> str:
    if 300 <= error.code < 400:
        target = error.headers.get("Location", "").partition("?")[0]
        return f"The server redirects to {target}. kr follows no redirect: give that address if you trust it."
    if error.code in (401, 403):
        return f"Access is refused ({error.code}). Set KR_ENDPOINT_USER and KR_ENDPOINT_PASSWORD, or KR_ENDPOINT_TOKEN."
    hint = " If graphs have another address, set KR_ENDPOINT_GRAPH_STORE." if error.code in (404, 405) else ""
    return f"The server answers {error.code}.{hint} {error.read1(2**16).decode(errors='replace')}"
