"""The world's side: `reply` blocks until the client makes a call."""

import asyncio
import os
import socket
import sys
import threading
from concurrent.futures import Future

from backtrail.errors import ModelError, UsageError
from backtrail.extras import require
from backtrail.worlds.agents.mcp.seat import CLOSED, Seat
from backtrail.worlds.agents.protocol import Options, Prompt, Reply


class McpAgent:
    """`target` is a port, or empty for any free one. Each seat has its address in `urls`."""

    concurrent = True

    def __init__(self, target: str, options: Options, seats: list[str]) -> None:
        require("mcp", "an MCP agent")
        from backtrail.worlds.agents.mcp.server import SeatServer

        self._seats = {name: Seat(options.timeout) for name in seats}
        self._server = SeatServer(_listening(target), self._seats)
        self.urls = self._server.urls
        self._lock = threading.Lock()
        self._closed = False
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=self._server.run, args=(started,), daemon=True)
        self._thread.start()
        self._loop = started.result()
        for name, url in self.urls.items():
            print(f"{name} waits for an MCP client at {url}", file=sys.stderr, flush=True)

    def reply(self, prompt: Prompt) -> Reply:
        with self._lock:  # Nothing may be given to a loop that is stopping.
            if self._closed:
                raise ModelError(CLOSED)
            asked = self._seats[prompt.seat].ask(prompt)
            answer = asyncio.run_coroutine_threadsafe(asked, self._loop)
        return answer.result()

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._loop.call_soon_threadsafe(self._server.stop)
        self._thread.join()


def _listening(target: str) -> socket.socket:
    port = target or "0"
    if not (port.isdecimal() and len(port) <= 5 and int(port) < 1 << 16):
        raise UsageError(f"give mcp, or mcp:PORT with a port up to 65535, not mcp:{target}")
    # Only where the protocol is named does asyncio turn off Nagle's 40 ms delay.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", int(port)))
        listener.listen()
    except OSError as error:
        listener.close()
        raise UsageError(
            f"cannot listen on port {port}: {error.strerror}; plain `mcp` takes any free port"
        ) from None
    return listener
