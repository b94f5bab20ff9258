"""What a request must pass before any route sees it."""

import hmac
import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backtrail.serving.refusals import refusal

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d+)?", re.ASCII)
_TOKEN_HEADERS = (b"authorization", b"x-api-key", b"x-backtrail-token")


class _Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._admit if scope["type"] == "http" else self._app)(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        raise NotImplementedError


class BrowserGate(_Gate):
    """Keeps web pages out, whether they call across origins or rebind a name to this address."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str], origins: Iterable[str]) -> None:
        super().__init__(app)
        self._hosts = {"localhost", *map(str.lower, hosts)}
        self._origins = set(origins)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, answer = Headers(scope=scope), self._app
        if not self._is_ours(headers.get("host", "")):
            answer = refusal(403, "the Host is not one of this server's names; see --allow-host")
        elif not self._origins.issuperset(headers.getlist("origin")):
            answer = refusal(403, "this Origin may not call the server; see --allow-origin")
        await answer(scope, receive, send)

    def _is_ours(self, host: str) -> bool:
        if not (found := _HOST.fullmatch(host.lower())):
            return False
        try:
            ipaddress.ip_address(name := found[1] or found[2])
        except ValueError:
            return name in self._hosts
        return True  # Only a name can be rebound.


class TokenGate(_Gate):
    """Requires the token, and takes it out of the request, so that nothing can pass it on."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        super().__init__(app)
        self._token = token.encode()

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] != "/health" and not any(map(self._proves, scope["headers"])):
            how = "send the server's token as a Bearer token, x-api-key or X-Backtrail-Token"
            return await refusal(401, how, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        headers = [header for header in scope["headers"] if self._token not in header[1]]
        return await self._app({**scope, "headers": headers}, receive, send)

    def _proves(self, header: tuple[bytes, bytes]) -> bool:
        name, value = header
        if name == b"authorization":
            scheme, _, value = value.partition(b" ")
            value = value.strip() if scheme.lower() == b"bearer" else b""
        return name in _TOKEN_HEADERS and hmac.compare_digest(value, self._token)


class SizeGate(_Gate):
    """Counts the body as it comes, since a chunked one declares no length."""

    def __init__(self, app: ASGIApp, limit: int) -> None:
        super().__init__(app)
        self._limit = limit

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = int(Headers(scope=scope).get("content-length", 0))
        body, more = bytearray(), True
        while more and max(declared, len(body)) <= self._limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if max(declared, len(body)) > self._limit:
            why = f"the body is over the limit of {self._limit:,} bytes; see --max-body"
            return await refusal(413, why)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]
        body.clear()

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)
