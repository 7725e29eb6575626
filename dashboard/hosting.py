"""Serving the page, with nothing sent to or fetched from another machine."""

import errno
import ipaddress
import os
import socket
import threading
import time
import warnings
from collections.abc import Callable, Collection
from typing import Any, NoReturn

from gameable.core.errors import InputError
from gameable.dashboard.own_page import guard
from gameable.dashboard.scenario import Scenario
from gameable.model.model import StrategicModel

# What every new tab opens with; None is the default preset.
opening: Scenario | None = None


def keep_to_this_machine(names: Collection[str] = ()) -> None:
    """Stop Solara's server and its page from calling out, and other pages from calling in.

    Call it before the start. The server answers to loopback and to `names`, or else to `solara run`'s host.
    """
    from solara.server import cdn_helper, settings
    from solara.server.starlette import app

    guard(app, names or [os.environ.get("SERVER_NAME", "localhost")])
    settings.telemetry.mixpanel_enable = False
    settings.main.mode = "production"  # the development page reports to solara.dev
    cdn_helper.fetch_from_cdn = _no_download
    settings.kernel.cull_timeout = "30m"  # frees the table of a tab that vanished without closing
    settings.theme.title, settings.theme.loader, settings.theme.show_banner = "gameable", "plain", False
    warnings.filterwarnings("ignore", message="Cookies with samesite=none")  # only an iframe needs them
    _accept_only_events()


def listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Choose another with --port; 0 takes a free one."
            ) from None
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Check --host and --port.") from None


def is_private(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def serve(
    scenario: Scenario, listener: socket.socket, announce: Callable[[str], None], names: Collection[str] = ()
) -> None:
    """Serve until interrupted. `announce` is given the page's address, which may also go by `names`."""
    global opening
    # A scenario that cannot be played is refused here, and not in every tab.
    StrategicModel(scenario.to_run(1), rng=scenario.seed).step()
    opening = scenario
    os.environ["SOLARA_APP"] = "gameable.dashboard.page"
    import uvicorn
    from solara.server.starlette import app

    host, port = listener.getsockname()[:2]
    keep_to_this_machine([host, *names])
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2))

    def announce_when_started() -> None:
        while not server.started:
            time.sleep(0.05)
        announce(url)

    threading.Thread(target=announce_when_started, daemon=True).start()
    server.run([listener])


def _no_download(url: str) -> NoReturn:
    raise FileNotFoundError(url)


def _accept_only_events() -> None:
    """ipyvue would import and call whatever a browser names. The page needs its own events only."""
    from ipyvue.VueTemplateWidget import Events

    def handle(widget: Any, _: Any, content: dict[str, Any], buffers: list[Any]) -> None:
        if "event" in content:
            getattr(widget, f"vue_{content['event']}")(content.get("data"), *([buffers] if buffers else []))

    Events._handle_event = handle
