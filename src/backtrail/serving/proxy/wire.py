"""What the proxy needs to know of an API, and the server-sent events that both APIs stream in."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import msgspec

from backtrail.errors import BacktrailError, LogError
from backtrail.formats.values import Object, decode, plain
from backtrail.guard import Decision
from backtrail.serving.histories import Choice, History

DONE = b"data: [DONE]\n\n"

_LINE_END = re.compile(rb"\r\n?")
_JSON = re.compile(rb"\s*\{")


class UnguardableError(BacktrailError):
    """A request whose history or answer the guard would not see."""


class MalformedError(BacktrailError):
    """An answer that is cut short, or that clients could read in more than one way."""


class UpstreamError(BacktrailError):
    """An error that came with status 200. `body` tells of it, and holds none of the answer."""

    def __init__(self, body: bytes) -> None:
        self.body = body


class Exchange(Protocol):
    """One request and its answer. It is made from the request's body."""

    history: History
    rewritten: Object | None
    """The request to send, if it is not the client's own."""

    def read(self, answer: bytes) -> list[Choice]: ...

    def replaced(self, reasons: Mapping[int, str]) -> bytes:
        """The answer, with a plain message in place of the choices at these positions."""

    def remember(self, decisions: Sequence[Decision]) -> None:
        """Keep what a later request may refer to."""


def is_stream(body: bytes) -> bool:
    """By its content, since some servers give a stream the wrong type, or none."""
    return not _JSON.match(body)


def object_in(data: bytes) -> Object:
    try:
        value = plain(decode(data))
    except LogError as error:
        raise MalformedError(str(error)) from None
    if not isinstance(value, dict):
        raise MalformedError("not a JSON object")
    return value


def events_in(stream: bytes) -> list[Object]:
    """All of them, even past `[DONE]` or with no blank line after: some client may read those."""
    events = []
    for block in _LINE_END.sub(b"\n", stream.removeprefix(b"\xef\xbb\xbf")).split(b"\n\n"):
        lines = [line[5:] for line in block.split(b"\n") if line.startswith(b"data:")]
        if (data := b"\n".join(lines).strip()) not in (b"", b"[DONE]"):
            events.append(object_in(data))
    return events


def stream_of(events: Iterable[Object], *, named: bool = False) -> bytes:
    return b"".join(
        (f"event: {event['type']}\n".encode() if named else b"")
        + b"data: %b\n\n" % msgspec.json.encode(event)
        for event in events
    )
