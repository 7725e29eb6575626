"""Answering the dashboard's own page only, so that a site open in the same browser cannot read the table.

Such a site can connect directly, and then gives its `Origin`. Or it can point its own name at this machine,
and then gives that name as the `Host`.
"""

import ipaddress
import socket
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_EVERY_ADDRESS = {"", "0.0.0.0", "::"}
_REFUSAL = (
    "The dashboard answers only its own page, at the address that it was started with. "
    "To reach it by another name, start it with: gameable serve --allow-host NAME"
)


def guard(app: Starlette, names: Collection[str]) -> None:
    """`names` are the address listened on and any further names. The app may be starting already."""
    stack = app.middleware_stack or app.build_middleware_stack()
    inner = stack.app if isinstance(stack, OwnPageOnly) else stack
    app.middleware_stack = OwnPageOnly(inner, frozenset(name.lower().strip("[]") for name in names))


@dataclass(frozen=True)
class OwnPageOnly:
    """Middleware for both HTTP and WebSocket requests."""

    app: ASGIApp
    names: frozenset[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self.admits(Headers(scope=scope)):
            await self.app(scope, receive, send)
        else:
            refusal = PlainTextResponse(_REFUSAL, 403) if scope["type"] == "http" else WebSocketClose()
            await refusal(scope, receive, send)

    def admits(self, headers: Headers) -> bool:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            return False
        own_origin = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        return own_origin and name is not None and self._is_own(name)

    def _is_own(self, name: str) -> bool:
        everywhere = not self.names.isdisjoint(_EVERY_ADDRESS)
        if name in (*self.names, "localhost") or (everywhere and name == socket.gethostname().lower()):
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or everywhere  # no site can re-point a number
        except ValueError:
            return False
