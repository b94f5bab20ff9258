"""Talking to the model's own server on a client's behalf."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from urllib.parse import quote

import httpx
from fastapi import HTTPException, Request
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse
from starlette.types import Send

from backtrail.errors import BacktrailError

# Each of these is about one connection, or about an encoding that the proxy undoes.
_NOT_PASSED_ON = {
    *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
    *(b"proxy-authenticate", b"proxy-authorization", b"host", b"expect", b"content-length"),
    *(b"accept-encoding", b"date", b"alt-svc"),
}
_OWN = (b"x-backtrail-", b"access-control-")
_TIMEOUT = httpx.Timeout(600, connect=10)


class GatewayError(BacktrailError):
    """The upstream gave no whole answer. The message holds no address, which may hold a key."""


class Upstream:
    def __init__(self, base: str, max_body: int) -> None:
        self._base, self.max_body = httpx.URL(base), max_body
        self._client = httpx.AsyncClient(limits=httpx.Limits(max_connections=None))

    async def close(self) -> None:
        await self._client.aclose()

    async def open(self, request: Request, path: str, body: bytes) -> httpx.Response:
        """The answer, with its body still to be read. The caller closes it."""
        if not {".", ".."}.isdisjoint(path.split("/")):
            raise HTTPException(404, "there is no such route")
        query = b"&".join(filter(None, (self._base.query, request.scope["query_string"])))
        place = quote(f"{self._base.path.rstrip('/')}/{path}", safe="/:@")
        try:
            address = self._base.copy_with(path=place, query=query or None)
        except httpx.InvalidURL:
            raise HTTPException(400, "the path or the query is too long, or not valid") from None
        # Not built by the client, whose cookie jar would carry one caller's cookies to the next.
        outgoing = httpx.Request(
            request.method,
            address,
            headers=[*_passed_on(request.headers.raw), (b"accept-encoding", b"identity")],
            content=body,
            extensions={"timeout": _TIMEOUT.as_dict()},
        )
        try:
            answer = await self._client.send(outgoing, stream=True)
        except httpx.HTTPError as error:
            raise GatewayError(f"the upstream did not answer ({type(error).__name__})") from None
        if answer.has_redirect_location:  # A client would follow it, and so leave the guard.
            await answer.aclose()
            raise GatewayError("the upstream redirects; give --upstream its final address")
        return answer

    async def fetch(self, request: Request, path: str, body: bytes) -> tuple[httpx.Response, bytes]:
        """The whole answer. It is given up if the client leaves, since tokens cost money."""
        fetching = asyncio.ensure_future(self._fetch(request, path, body))
        leaving = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait((fetching, leaving), return_when=asyncio.FIRST_COMPLETED)
            if not fetching.done():
                raise HTTPException(499, "the client has left")
            return fetching.result()
        finally:
            fetching.cancel()
            leaving.cancel()

    async def _fetch(
        self, request: Request, path: str, body: bytes
    ) -> tuple[httpx.Response, bytes]:
        answer, content = await self.open(request, path, body), bytearray()
        try:
            async for piece in flowing(answer):
                content += piece
                if len(content) > self.max_body:
                    raise GatewayError("the upstream's answer is too large; see --max-body")
        finally:
            await answer.aclose()
        return answer, bytes(content)


class _Relay(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        """An answer that broke off is left unfinished, so that the client sees it break too."""
        with suppress(GatewayError):
            await super().stream_response(send)


def relayed(answer: httpx.Response, content: bytes | AsyncIterator[bytes]) -> Response:
    """This content, under the answer's status and headers."""
    if isinstance(content, bytes):
        response = Response(content, answer.status_code)
    else:
        closing = BackgroundTask(answer.aclose)  # For a client that leaves before the first piece.
        response = _Relay(content, answer.status_code, background=closing)
    headers = _passed_on(answer.headers.raw)
    response.raw_headers += [header for header in headers if header[0] != b"content-encoding"]
    return response


async def flowing(answer: httpx.Response) -> AsyncIterator[bytes]:
    try:
        async for piece in answer.aiter_bytes():
            yield piece
    except httpx.HTTPError as error:
        raise GatewayError(f"the upstream's answer broke off ({type(error).__name__})") from None
    finally:
        await answer.aclose()


def _passed_on(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    lowered = ((name.lower(), value) for name, value in headers)
    return [it for it in lowered if it[0] not in _NOT_PASSED_ON and not it[0].startswith(_OWN)]
