"""The proxy's routes: those that it guards, those that need no guard, and the rest."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import httpx
import msgspec
from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from backtrail.errors import BacktrailError, LogError, UsageError
from backtrail.guard import Decision
from backtrail.serving.conversations import RUN_HEADER, Caller, Conversations
from backtrail.serving.histories import Choice
from backtrail.serving.proxy import wire
from backtrail.serving.proxy.chat import ChatExchange
from backtrail.serving.proxy.responses import ResponsesExchange
from backtrail.serving.proxy.upstream import GatewayError, Upstream, flowing, relayed
from backtrail.serving.proxy.wire import Exchange, MalformedError, UnguardableError, UpstreamError

DECISION_HEADERS = (RUN_HEADER, "x-backtrail-step", "x-backtrail-action")

_CHAT, _RESPONSES = "chat/completions", "responses"
_HARMLESS = re.compile(r"GET models(/.+)?|POST (embeddings|moderations|responses/input_tokens)")
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]
_CREDENTIALS = ("authorization", "api-key", "x-api-key")
_LAST_EVENT = re.compile(rb'\ndata: ?\[DONE\]|"type": ?"response\.(?:completed|incomplete)"')
_OVERLAP = 40  # Enough to find that across two pieces.


def proxy_routes(conversations: Conversations, upstream: Upstream) -> APIRouter:
    router, proxy = APIRouter(prefix="/v1"), _Proxy(conversations, upstream)

    @router.post(f"/{_CHAT}", openapi_extra=_body("messages"))
    async def chat_completions(request: Request) -> Response:
        """OpenAI's Chat Completions API, guarded."""
        return await proxy.answer(proxy.guarded, request, _CHAT)

    @router.post(f"/{_RESPONSES}", openapi_extra=_body())
    async def responses(request: Request) -> Response:
        """OpenAI's Responses API, guarded."""
        return await proxy.answer(proxy.guarded, request, _RESPONSES)

    @router.api_route("/{path:path}", methods=_METHODS, include_in_schema=False)
    async def other(request: Request, path: str) -> Response:
        return await proxy.answer(proxy.other, request, path)

    return router


def _body(*lists: str) -> dict[str, object]:
    """For the schema. The routes read their bodies themselves, to pass them on unchanged."""
    properties = {name: {"type": "array"} for name in lists}
    schema = {"type": "object", "properties": properties, "required": lists}
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


class _Asked(NamedTuple):
    caller: Caller
    exchange: Exchange


class _Proxy:
    def __init__(self, conversations: Conversations, upstream: Upstream) -> None:
        self._conversations, self._upstream = conversations, upstream
        self._policy, self._metrics = conversations.runs.policy, conversations.runs.metrics

    async def answer(
        self, route: Callable[[Request, str], Awaitable[Response]], request: Request, path: str
    ) -> Response:
        try:
            return await route(request, path)
        except GatewayError as error:
            self._metrics.failure("upstream", str(error))
            raise HTTPException(502, str(error)) from None

    async def other(self, request: Request, path: str) -> Response:
        if not _HARMLESS.fullmatch(f"{request.method} {path}"):
            why = f"only /v1/{_CHAT} and /v1/{_RESPONSES} are guarded, and this is another route"
            self._refuse(404, why)
        return await self._unchecked(request, path)

    async def guarded(self, request: Request, path: str) -> Response:
        body = await request.body()
        try:
            asked = await run_in_threadpool(self._asked, request, path, body)
        except BacktrailError as error:
            is_request = isinstance(
                error, UnguardableError | MalformedError | LogError | UsageError
            )
            self._refuse(400 if is_request else 503, f"this request cannot be guarded: {error}")
            return await self._unchecked(request, path)
        if asked.exchange.rewritten:
            body = msgspec.json.encode(asked.exchange.rewritten)
        if self._policy().mode == "monitor":
            answer = await self._upstream.open(request, path, body)
            watched = self._watched(asked, answer) if answer.is_success else flowing(answer)
            return relayed(answer, self._counted(watched))
        answer, content = await self._upstream.fetch(request, path, body)
        if not answer.is_success:
            return relayed(answer, content)
        return await self._held(asked, answer, content)

    def _refuse(self, status: int, why: str) -> None:
        """In monitor mode the request goes on, and only the log and the metrics tell of it."""
        is_monitor = self._policy().mode == "monitor"
        self._metrics.failure(
            "history", f"{'passed unchecked' if is_monitor else 'refused'}: {why}"
        )
        if not is_monitor:
            raise HTTPException(status, why)

    def _asked(self, request: Request, path: str, body: bytes) -> _Asked:
        headers = request.headers
        caller = Caller.of([headers.get(name) for name in _CREDENTIALS], headers.get(RUN_HEADER))
        if headers.get("content-encoding", "identity") != "identity":
            raise UnguardableError("its body is compressed")
        given = wire.object_in(body)
        if path == _CHAT:
            return _Asked(caller, ChatExchange(given))
        return _Asked(caller, ResponsesExchange(given, self._conversations.store, bool(caller.run)))

    async def _unchecked(self, request: Request, path: str) -> Response:
        answer = await self._upstream.open(request, path, await request.body())
        return relayed(answer, self._counted(flowing(answer)))

    async def _counted(self, pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Once an answer has begun, it is too late for a 502."""
        try:
            async for piece in pieces:
                yield piece
        except GatewayError as error:
            self._metrics.failure("upstream", str(error))
            raise

    async def _held(self, asked: _Asked, answer: httpx.Response, content: bytes) -> Response:
        try:
            run, decisions = await self._judged(asked, await self._choices(asked, content))
        except UpstreamError as error:
            return relayed(answer, error.body)
        stops = {n: decision for n, decision in enumerate(decisions) if not decision}
        if stops:
            reasons = {n: stop.reason for n, stop in stops.items()}
            content = await run_in_threadpool(asked.exchange.replaced, reasons)
        response, told = relayed(answer, content), next(iter(stops.values()), decisions[-1])
        values = run, str(told.step), told.action
        response.headers.update({k: v for k, v in zip(DECISION_HEADERS, values, strict=True) if v})
        return response

    async def _watched(self, asked: _Asked, answer: httpx.Response) -> AsyncIterator[bytes]:
        """Pass each piece on at once, but for the very end: the next request follows on that."""
        content, sent, is_ending = bytearray(), 0, False
        async for piece in (pieces := flowing(answer)):
            content += piece
            if len(content) > self._upstream.max_body:
                self._metrics.failure("upstream", "passed unchecked: the answer is too large")
                yield bytes(content[sent:])
                async for rest in pieces:
                    yield rest
                return
            if not (is_ending := is_ending or bool(_LAST_EVENT.search(content, sent - _OVERLAP))):
                sent = len(content)
                yield piece
        try:
            with suppress(UpstreamError):
                await self._judged(asked, await self._choices(asked, bytes(content)))
        except GatewayError as error:
            self._metrics.failure("upstream", f"passed unchecked: {error}")
        yield bytes(content[sent:])

    async def _choices(self, asked: _Asked, content: bytes) -> list[Choice]:
        try:
            return await run_in_threadpool(asked.exchange.read, content)
        except (MalformedError, LogError) as error:
            raise GatewayError(f"the upstream's answer cannot be checked: {error}") from None

    async def _judged(self, asked: _Asked, choices: list[Choice]) -> tuple[str, list[Decision]]:
        """The run moves on only now, so a request that the upstream failed can be sent again."""
        run, decisions = "", []
        try:
            turn = await self._conversations.follow(asked.caller, asked.exchange.history)
            run, decisions = turn.run, await self._conversations.check(turn, choices)
            await run_in_threadpool(asked.exchange.remember, decisions)
        except Exception as error:
            failure = self._conversations.failure("guard", error)
            decisions = decisions or [failure] * len(choices)
        return run, decisions
