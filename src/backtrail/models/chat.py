"""The one client for any OpenAI-compatible Chat Completions endpoint. Needs the `chat` extra.

    with ChatClient("qwen3@http://localhost:8000/v1") as client:
        print(client.complete([{"role": "user", "content": "Hello"}]).text)

No error quotes the server, whose words may differ between runs, or echo the key or the prompt.
"""

from __future__ import annotations

import asyncio
import json
import random
import re
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import count
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qsl
from weakref import WeakSet

from msgspec.structs import replace

from backtrail import lazy
from backtrail.errors import BacktrailError, ModelError, ModelTimeoutError, UsageError
from backtrail.extras import require
from backtrail.models.completion import CLOSED, TOO_LONG, Budget, Completion, Json
from backtrail.models.endpoint import endpoint_of
from backtrail.models.tool_text import tagged_calls
from backtrail.models.wire import read_response
from backtrail.text.surrogates import mended

if TYPE_CHECKING:
    import openai
else:
    openai = lazy.module("openai")

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60
_BYTES_A_TOKEN = 4
_NEEDED_HEADERS = ("accept", "authorization", "content-type", "user-agent")
_OVERFLOW = re.compile(
    r"context.(length|size|window)|prompt is too long|takes at most", re.IGNORECASE
)
_NO_MODEL = re.compile(r"model.not.found|(invalid|unknown|a valid) model|pinned to", re.IGNORECASE)
_NO_TOOLS = re.compile(r"not support tool|auto-tool-choice|--jinja", re.IGNORECASE)


def require_client() -> None:
    require("chat", "a chat endpoint")


class ChatClient:
    """Any number of threads may share one.

    A set-up that has never worked, a server that has gone, or a spent budget or quota is a
    `UsageError`. Any other failure is a `ModelError`. `timeout` is for each attempt, and an
    attempt that times out is not retried.
    """

    def __init__(
        self,
        target: str,
        *,
        timeout: float = 120,
        retries: int = 3,
        concurrency: int = 8,
        token_budget: int | None = None,
    ) -> None:
        require_client()
        if not (timeout > 0 and concurrency > 0 and retries >= 0):
            raise UsageError(
                "the timeout and the concurrency must be above 0, the retries 0 or more"
            )
        self.endpoint = endpoint = endpoint_of(target)
        self.budget = Budget(token_budget)
        self._timeout = timeout
        self._retries = retries
        self._slots = asyncio.Semaphore(concurrency)
        self._has_worked = False
        # Newer servers refuse this name and say so. Older ones would ignore the other in silence.
        self._limit_field = "max_tokens"
        key = endpoint.key() or "none"
        self._api = openai.AsyncOpenAI(
            base_url=endpoint.url._replace(query="").geturl(),
            api_key=key,
            default_headers=None if endpoint.is_default else {"Authorization": f"Bearer {key}"},
            default_query=dict(parse_qsl(endpoint.url.query)),
            timeout=openai.Timeout(None, connect=min(10, timeout / 2)),
            max_retries=0,
        )
        # The library adds headers from the environment, which were not meant for another server.
        self._headers: dict[str, Any] = {
            name: openai.Omit()
            for name in self._api.default_headers
            if not endpoint.is_default and name.lower() not in _NEEDED_HEADERS
        }
        # On an event loop a request can be cancelled, even while its answer trickles in.
        self._loop = asyncio.new_event_loop()
        self._requests = WeakSet[Any]()
        self._lock = Lock()
        self._thread = Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def complete(
        self,
        messages: Sequence[Json],
        tools: Sequence[Json] = (),
        *,
        reply_tokens: int = 1024,
        temperature: float | None = None,
    ) -> Completion:
        """One whole reply. It may be empty, but only if the model chose so."""
        body: Json = {"model": self.endpoint.model, "messages": list(messages)}
        if tools:
            body["tools"] = list(tools)
        if temperature is not None:
            body["temperature"] = temperature
        body = json.loads(mended(json.dumps(body, ensure_ascii=False)))
        with self._lock:
            if self._loop.is_closed():
                raise ModelError(CLOSED)
            future = asyncio.run_coroutine_threadsafe(self._ask(body, reply_tokens), self._loop)
        try:
            completion = future.result()
        except CancelledError:
            raise ModelError(CLOSED) from None
        if tools and not completion.calls:  # Not every server parses what its model writes.
            text, calls = tagged_calls(completion.text)
            return replace(completion, text=text, calls=calls)
        return completion

    def close(self) -> None:
        """Requests that are waiting fail at once."""
        with self._lock:
            if not self._loop.is_closed():
                asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._thread.join()
                self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _hang_up(self) -> None:
        # A cancellation can be lost while a connection opens, so it is repeated.
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in self._requests:  # Each winds down the tasks that it started.
                task.cancel()
            await asyncio.wait(tasks, timeout=0.1)
        await self._api.close()

    async def _ask(self, body: Json, limit: int) -> Completion:
        self._requests.add(asyncio.current_task())
        async with self._slots:
            self.budget.check()
            answer = await self._post_with_retries(body, limit)
            response = read_response(answer)
            self._has_worked = True
            tokens = response.tokens or (len(json.dumps(body)) + len(answer)) // _BYTES_A_TOKEN
            self.budget.charge(tokens, response.written)
            return replace(response.completion(limit), tokens=tokens)

    async def _post_with_retries(self, body: Json, limit: int) -> bytes:
        attempts = count()
        while True:
            request = body | {self._limit_field: limit}
            try:
                async with asyncio.timeout(self._timeout):
                    return await self._api.post(
                        "/chat/completions",
                        body=request,
                        cast_to=bytes,
                        options={"headers": self._headers},
                    )
            except TimeoutError:
                raise ModelTimeoutError(f"no reply within {self._timeout:g} seconds") from None
            except openai.APIError as error:
                if "max_tokens" in request and _wants_newer_limit(error):
                    self._limit_field = "max_completion_tokens"
                elif _may_pass(error) and (attempt := next(attempts)) < self._retries:
                    await asyncio.sleep(_pause(error, attempt))
                else:
                    raise self._failure(error, request) from None

    def _failure(self, error: openai.APIError, request: Json) -> BacktrailError:
        status, complaint = _status(error), _complaint(error)
        if status in (400, 413, 422, 500) and _OVERFLOW.search(complaint):
            return ModelError(TOO_LONG)
        if (not self._has_worked or _is_outage(error)) and (
            fault := self._fault(status, complaint)
        ):
            return UsageError(f"{self.endpoint.origin} {fault}")
        if not status:
            return ModelError("the connection to the server failed")
        blamed = [field for field in request if field != "model" and field in complaint]
        about = f", about {' and '.join(blamed)}" if blamed and status in (400, 422) else ""
        return ModelError(f"the server answered with status {status}{about}")

    def _fault(self, status: int, complaint: str) -> str | None:
        """What is wrong with the set-up, if that is the cause."""
        if not status:
            return "cannot be reached: check the URL, and that the server is running"
        if status in (401, 403):
            return f"refused access (status {status}): check {self.endpoint.key_variable}"
        if status == 402 or "insufficient_quota" in complaint:
            return "says that the account has no credit left"
        if status in (404, 405) or _NO_MODEL.search(complaint):
            return f"has no model {self.endpoint.model}, or no chat API at that path"
        if _NO_TOOLS.search(complaint):
            return "does not take tools for this model: turn them on there, or send them as text"
        return None


def _status(error: openai.APIError) -> int:
    """Zero, if no answer came."""
    return error.status_code if isinstance(error, openai.APIStatusError) else 0


def _complaint(error: openai.APIError) -> str:
    """The whole body, since servers disagree on which field holds the reason."""
    return error.response.text if isinstance(error, openai.APIStatusError) else ""


def _wants_newer_limit(error: openai.APIError) -> bool:
    complaint = _complaint(error)
    is_named = "max_completion_tokens" in complaint and not _OVERFLOW.search(complaint)
    return is_named and _status(error) in (400, 422)


def _is_outage(error: openai.APIError) -> bool:
    """Every later request would fail too, whatever it asked."""
    refused = type(error.__cause__).__name__ == "ConnectError"
    return refused or _status(error) in (401, 402) or "insufficient_quota" in _complaint(error)


def _may_pass(error: openai.APIError) -> bool:
    return _status(error) in (0, 408, 429) or _status(error) >= 500


def _pause(error: openai.APIError, attempt: int) -> float:
    """Seconds. The jitter keeps requests that failed together from coming back together."""
    pause = _FIRST_PAUSE * 2.0 ** min(attempt, 10) * random.uniform(0.75, 1)
    if isinstance(error, openai.APIStatusError):
        with suppress(ValueError):
            pause = max(pause, float(error.response.headers.get("Retry-After", 0)))
    return min(pause, _LONGEST_PAUSE)
