"""Seats over streamable HTTP. It keeps no sessions, so a client can come and go."""

import asyncio
import socket
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import quote

import uvicorn
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from backtrail.worlds.agents.mcp.seat import Seat
from backtrail.worlds.agents.mcp.wording import INSTRUCTIONS

_GRACE_SECONDS = 2
_IDLE_SECONDS = 75  # Longer than clients keep a connection, so that none is closed under them.
_LOOPBACK = TransportSecuritySettings(
    allowed_hosts=["127.0.0.1:*", "localhost:*"],
    allowed_origins=["http://127.0.0.1:*", "http://localhost:*"],
)


class SeatServer:
    def __init__(self, listener: socket.socket, seats: dict[str, Seat]) -> None:
        host, port = listener.getsockname()
        self.urls = {name: f"http://{host}:{port}/{quote(name)}/mcp" for name in seats}
        self._listener = listener
        self._endpoints = [_Endpoint(seat) for seat in seats.values()]
        self._paths = {f"/{name}/mcp": it for name, it in zip(seats, self._endpoints, strict=True)}
        if len(seats) == 1:
            self._paths["/mcp"] = self._endpoints[0]
        self._stopping = asyncio.Event()

    def run(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        try:
            with self._listener:
                asyncio.run(self._serve(started))
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    def stop(self) -> None:
        """Call it on the server's loop."""
        self._stopping.set()

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        config = uvicorn.Config(
            self._route,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        config.load()
        http = uvicorn.Server(config)
        async with AsyncExitStack() as stack:
            for endpoint in self._endpoints:
                await stack.enter_async_context(endpoint.manager.run())
            serving = asyncio.create_task(http.serve([self._listener]))
            started.set_result(asyncio.get_running_loop())
            await self._stopping.wait()
            await asyncio.gather(*(endpoint.close() for endpoint in self._endpoints))
            http.should_exit = True
            await serving

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if endpoint := self._paths.get(scope["path"].rstrip("/")):
            await endpoint.manager.handle_request(scope, receive, send)
        else:
            await PlainTextResponse("Each seat is at /NAME/mcp.", 404)(scope, receive, send)


class _Announcing(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        """Over HTTP there is no other way to promise `list_changed` in the handshake."""
        return super().create_initialization_options(NotificationOptions(tools_changed=True))


class _Endpoint:
    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._bus = InMemorySubscriptionBus()
        self._listeners = ListenHandler(self._bus)
        server = _Announcing(
            "backtrail",
            instructions=INSTRUCTIONS,
            get_tool_input_schema=lambda _: None,  # Or a call would count as a listing.
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=self._listeners,
        )
        self.manager = StreamableHTTPSessionManager(
            server, stateless=True, security_settings=_LOOPBACK
        )

    async def close(self) -> None:
        await self._seat.close(_GRACE_SECONDS)
        self._listeners.close()

    async def _list(self, *_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=it["name"],
                description=it.get("description"),
                input_schema=it.get("parameters", {}) | {"type": "object"},
            )
            for it in (tool["function"] for tool in await self._seat.tools())
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        answer = await self._seat.call(call.name, call.arguments or {})
        texts = [answer.text]
        if answer.tool_changes:
            texts.append(answer.tool_changes)
            await self._announce(context)
        content: list[types.ContentBlock] = [types.TextContent(text=text) for text in texts]
        return types.CallToolResult(content=content, is_error=answer.failed)

    async def _announce(self, context: ServerRequestContext[Any]) -> None:
        await self._bus.publish(ToolsListChanged())
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:  # These cannot subscribe.
            changed = types.ToolListChangedNotification()
            await context.session.send_notification(changed, context.request_id)
