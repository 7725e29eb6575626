"""Starting the dashboard and working it as a visitor would."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
PATIENCE = 120  # seconds; reached only when something is broken
METRICS = ("tp", "fp", "fn", "tn")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FLAGS += ["--disable-quic", "--no-first-run"]
# Should the page name another host, the request is recorded and goes nowhere.
FLAGS += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
IN_A_BROWSER = [
    pytest.mark.browser,
    pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH; on Debian: apt install chromium"),
]

# Any connection or look-up that the server attempts is written down, and stopped before it is made.
_WATCHMAN = """
import os, sys

def watch(event, arguments):
    looks_up = event in ("socket.getaddrinfo", "socket.gethostbyname")
    if event == "socket.connect" or (looks_up and arguments[0] not in ("localhost", "127.0.0.1")):
        with open(os.environ["CALLS"], "a") as calls:
            print(event, arguments, file=calls)
        raise OSError("The dashboard must not call out.")

sys.addaudithook(watch)
"""

# On a busy machine, the limits that go by the clock would decide what a test sees.
_UNHURRIED = """
from gameable.dashboard import limits

limits.REPLAY_SECONDS = limits.CALIBRATION_MINUTES = float("inf")
"""

# Holds back what the page sends, as a slow line or a busy server would, so that a race has one outcome.
_HOLD = """() => {
    const send = WebSocket.prototype.send;
    window.held = [];
    WebSocket.prototype.send = function (message) { held.push(() => send.call(this, message)); };
    window.release = () => { WebSocket.prototype.send = send; held.forEach((each) => each()); };
}"""

# Loses what the page sends, or else what it is sent, as a line does before its break is noticed.
_LOSE = {
    "requests": "() => { solara.debug.ws().send = () => {}; }",
    "answers": """() => {
        window.lost = "";
        solara.debug.ws().onmessage = ({ data }) =>
            (lost += typeof data === "string" ? data : new TextDecoder().decode(data));
    }""",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def served(arguments, folder, **environment):
    """Yields the address of a server, which must attempt no connection and log no traceback."""
    port, log, calls = free_port(), folder / "log.txt", folder / "calls.txt"
    (folder / "sitecustomize.py").write_text(_WATCHMAN + _UNHURRIED)
    calls.touch()
    # Solara would keep quiet under pytest, or with a home that it has used before.
    inherited = {key: value for key, value in os.environ.items() if not re.match("PYTEST|SOLARA|HOST$", key)}
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    own = {"PYTHONPATH": path, "CALLS": str(calls), "SOLARA_HOME": str(folder), **environment}
    command = [Path(sys.executable).with_name(arguments[0]), *arguments[1:], "--no-open", "--port", str(port)]
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=inherited | own, stdout=output, stderr=output)
    try:
        url = f"http://127.0.0.1:{port}"
        deadline = time.monotonic() + PATIENCE
        while status_of(f"{url}/readyz") != 200:
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield url
    finally:
        server.terminate()
        try:
            server.wait(PATIENCE)
        finally:
            server.kill()
    assert calls.read_text() == ""
    assert "Traceback" not in log.read_text(), log.read_text()


def status_of(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as response:
            return response.status
    except OSError as error:
        return getattr(error, "code", None)


class Visitor:
    """A browser tab. `faults` gathers JavaScript errors, failed requests and any request to another host."""

    def __init__(self, context, url):
        self.page, self.faults = context.new_page(), []
        page = self.page
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        own = (f"{url}/", f"blob:{url}/", "data:", url.replace("http", "ws"))
        for event in ("request", "websocket"):
            page.on(event, lambda request: request.url.startswith(own) or self.faults.append(request.url))
        page.goto(url)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def go(self, tab):
        self.page.get_by_role("tab", name=tab).click()
        self.sees_tab(tab)

    def sees_tab(self, tab):
        expect(self.page.get_by_role("tab", name=tab)).to_have_attribute("aria-selected", "true")

    def type(self, name, value):
        self.page.fill(f"#{name}", str(value))
        self.page.press(f"#{name}", "Enter")

    @contextmanager
    def on_a_slow_line(self):
        """The server hears nothing until the end of the block, and has answered everything after it."""
        self.page.evaluate(_HOLD)
        yield
        self.page.evaluate("release()")
        self.is_answered()

    @contextmanager
    def on_a_broken_line(self, loses):
        """The connection is dropped at the end of the block, and made again."""
        self.page.evaluate(_LOSE[loses])
        yield
        if loses == "answers":
            self.page.wait_for_function("/answered[^]*idle/.test(lost)")
        self.page.evaluate("solara.debug.dropConnection()")
        self.is_answered()

    def is_answered(self):
        expect(self.page.locator(".controls")).to_have_attribute("aria-busy", "false")

    def upload(self, path, content, what="a table"):
        path.write_bytes(content)
        self.page.get_by_label(f"Upload {what}").set_input_files(path)

    def download(self, kind, folder):
        with self.page.expect_download() as download:
            self.button(f"Download the {kind}").click()
        path = folder / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def sees(self, result):
        """The page shows the last round of `result`."""
        last = result.metrics.iloc[-1]
        expect(self.page.locator(".picture canvas")).to_have_attribute("data-round", f"{last['round']:.0f}")
        for name in METRICS:
            figure = self.page.locator(f"[data-metric={name}] > span")
            expect(figure).to_have_text(f"{last[f'{name}_before']:,.0f} → {last[name]:,.0f}")
        expect(self.page.locator("[data-metric=gamed] strong")).to_have_text(f"{last['gamed']:,.0f}")
        expect(self.page.locator("[data-metric=accuracy] strong")).to_have_text(f"{last['accuracy']:.1%}")

    def sees_legend(self, counts):
        entries = [f"{label} {count:,}" for label, count in counts.items() if count]
        expect(self.page.locator(".legend .entry")).to_have_text(entries)

    def is_told(self, words):
        expect(self.page.get_by_role("alert")).to_contain_text(words)

    def picture(self):
        return self.page.evaluate("document.querySelector('.picture canvas').toDataURL()")
