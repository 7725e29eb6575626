"""Only the dashboard's own page is answered. Foreign names are just headers: all requests go to loopback."""

import http.client
import socket
import uuid
from contextlib import closing

import pytest
from dashboard_driver import IN_A_BROWSER, PATIENCE, ROOT, served, status_of
from starlette.datastructures import Headers

import gameable
from gameable.dashboard.own_page import OwnPageOnly

UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
UPGRADE["Sec-WebSocket-Key"] = "A" * 22 + "=="


def statuses(port, headers):
    """Of the page, and of its socket."""
    channel = f"/jupyter/api/kernels/{uuid.uuid4()}/channels?session_id=a"
    for path, more in (("/", {}), (channel, UPGRADE)):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
            connection.request("GET", path, headers=headers | more)
            yield connection.getresponse().status


@pytest.fixture(scope="module")
def solara_url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as stand_in:
        cdn = f"http://127.0.0.1:{stand_in.getsockname()[1]}/"
        command = ["solara", "run", str(ROOT / "server.py"), "--no-check-version"]
        with served(command, tmp_path_factory.mktemp("solara"), SOLARA_ASSETS_CDN=cdn) as address:
            yield address


@pytest.mark.parametrize(("server", "name"), [("url", "desk.invalid"), ("solara_url", "localhost")])
def test_a_foreign_host_or_origin_is_refused_however_the_server_is_started(server, name, request):
    url = request.getfixturevalue(server)
    port = int(url.rpartition(":")[2])
    for own in ({}, {"Origin": url}, {"Host": f"{name}:{port}", "Origin": f"http://{name}:{port}"}):
        assert list(statuses(port, own)) == [200, 101], own
    for foreign in (
        {"Host": "other.invalid"},
        {"Host": f"other.invalid:{port}", "Origin": f"http://other.invalid:{port}"},
        {"Origin": "https://other.invalid"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ):
        assert list(statuses(port, foreign)) == [403, 403], foreign


class TestSolaraRun:
    pytestmark = IN_A_BROWSER

    def test_it_opens_the_same_page_and_fetches_nothing(self, visit, solara_url):
        visitor = visit(solara_url)
        visitor.sees(gameable.run("transparency"))
        visitor.button("Step").click()
        visitor.sees(gameable.run("transparency", rounds=2))
        assert status_of(f"{solara_url}/_solara/cdn/absent@1.0.0/index.js") == 404


@pytest.mark.parametrize(
    ("listening", "host", "admitted"),
    [
        ("127.0.0.1", "[::1]:9000", True),  # through a tunnel
        ("127.0.0.1", "192.0.2.7:8765", False),
        ("127.0.0.1", "127.0.0.1.other.invalid", False),
        ("127.0.0.1", "[", False),
        ("127.0.0.1", "", False),
        ("192.0.2.7", "192.0.2.7:8765", True),
        ("2001:db8::7", "[2001:DB8::7]:8765", True),
        ("desk.invalid", "desk.invalid:8765", True),
        ("0.0.0.0", "192.0.2.7:8765", True),
        ("0.0.0.0", "machine:8765", True),
        ("0.0.0.0", "other.invalid:8765", False),
    ],
)
def test_the_names_that_go_with_the_address_listened_on(listening, host, admitted, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "Machine")
    headers = Headers({"host": host, "origin": f"http://{host}"})
    assert OwnPageOnly(None, frozenset([listening])).admits(headers) is admitted
