"""A model server on the loopback address that answers from a script.

with ScriptedModel([calls(("read", {"path": "a.txt"})), says("Done.")]) as model:
    client = OpenAI(base_url=f"{model.url}/v1", api_key="none")
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread
from typing import Self
from urllib.parse import urlsplit

from guard.scripted_wire import PROTOCOLS, Json, Turn

HOSTS = ("claude", "codex", "openclaw")


def says(text: str) -> Turn:
    return Turn(text)


def calls(*tools: tuple[str, Json | str], text: str = "") -> Turn:
    """Call each `(name, arguments)` at once.

    Arguments given as a string are sent as they are. In the Responses API that makes a custom
    tool call, such as `apply_patch`, and a name may be `namespace.name`.
    """
    return Turn(text, tools)


def fails(status: int) -> Turn:
    return Turn("The script says to fail.", status=status)


def is_side_request(body: Json, headers: Message) -> bool:
    """Whether a host wants a title or a summary, for which it offers the model no tools."""
    client = headers.get("User-Agent", "").lower()
    # Codex lists the tools of its newer models in an item of the input.
    parts = [body, *(item for item in body.get("input", ()) if isinstance(item, dict))]
    return any(host in client for host in HOSTS) and not any(part.get("tools") for part in parts)


class ScriptedModel:
    """Answers with `turns`: a list, or a function from the request's body to a turn.

    `requests` holds the body of each request that took a turn, and `headers` its headers. A
    request past the end of a list gets status 400, which no client retries.
    """

    def __init__(
        self,
        turns: Iterable[Turn] | Callable[[Json], Turn],
        is_side: Callable[[Json, Message], bool] = is_side_request,
    ) -> None:
        self.requests: list[Json] = []
        self.headers: list[Message] = []
        self.side_requests: list[Json] = []
        self._turns = turns if callable(turns) else iter(turns)
        self._is_side = is_side
        self._lock = Lock()

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, body: Json, headers: Message) -> Turn:
        if self._is_side(body, headers):
            self.side_requests.append(body)
            return says("A scripted run")
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            if not callable(self._turns):
                return next(self._turns, Turn("The script has no more turns.", status=400))
        return self._turns(body)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if urlsplit(self.path).path != "/v1/models":
            return self._fail(404, "No such path.")
        model = {"id": "scripted", "object": "model", "created": 1, "owned_by": "tests"}
        return self._send(200, {"object": "list", "data": [model]})

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not (protocol := PROTOCOLS.get(urlsplit(self.path).path)):
            return self._fail(404, "No such path.")
        (whole, events), body = protocol, json.loads(content)
        turn = self.server.model.answer(body, self.headers)
        if turn.status != 200:
            return self._fail(turn.status, turn.text)
        if body.get("stream"):
            return self._stream(events(whole(turn, body), body))
        return self._send(200, whole(turn, body))

    def _fail(self, status: int, message: str) -> None:
        self._send(status, {"type": "error", "error": {"type": "api_error", "message": message}})

    def _send(self, status: int, body: Json) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, events: Iterable[Json | str]) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            if isinstance(event, str):
                self.wfile.write(f"data: {event}\n\n".encode())
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may hang up at any time.
            super().handle()

    def log_message(self, *_: object) -> None:
        """Keep the tests' output clean."""
