"""Listening on an address."""

import errno
import ipaddress
import logging
import os
import socket
from contextlib import ExitStack, suppress

import uvicorn

from backtrail.errors import UsageError
from backtrail.files import state_folder
from backtrail.serving.app import create_app
from backtrail.serving.settings import Settings

_BACKLOG = 2048
_IDLE_SECONDS = 75  # Longer than clients keep a connection, so that none is closed under them.
_GRACE_SECONDS = 10


class Server:
    """It has its port as soon as it is made, so that what is wrong is said before it runs."""

    def __init__(self, settings: Settings) -> None:
        with ExitStack() as on_error:
            self._socket = on_error.enter_context(_listening(settings))
            app = create_app(settings)
            on_error.pop_all()
        host, port, *_ = self._socket.getsockname()
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self.state = state_folder(settings.state)
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            access_log=False,  # A path or a query may hold a secret.
            server_header=False,
            proxy_headers=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until `stop` or a signal."""
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def log_to_stderr() -> None:
    """A line for each stop and each failure."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("backtrail").setLevel(logging.INFO)


def _listening(settings: Settings) -> socket.socket:
    host, port = settings.host, settings.port
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
    except (OSError, UnicodeError):
        raise UsageError(f"--host {host!r} is not an address, or a name that has one") from None
    family, kind, protocol, _, address = min(found)
    if not (settings.token or ipaddress.ip_address(address[0]).is_loopback):
        raise UsageError(
            f"other computers can reach {host}, so it needs a token: "
            "set BACKTRAIL_TOKEN, or give --token-file"
        )
    with ExitStack() as on_error:
        try:
            # Only where the protocol is named does asyncio turn off Nagle's 40 ms delay.
            listener = on_error.enter_context(socket.socket(family, kind, protocol))
            if os.name == "posix":
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            listener.listen(_BACKLOG)
        except OSError as error:
            hint = "; choose another with --port" if error.errno == errno.EADDRINUSE else ""
            why = f"cannot listen on port {port} of {host}: {error.strerror}{hint}"
            raise UsageError(why) from None
        on_error.pop_all()
    return listener
