"""A browser for each module that needs one, and one server for them all."""

import pytest
from dashboard_driver import CHROMIUM, FLAGS, PATIENCE, Visitor, served
from playwright.sync_api import expect, sync_playwright

from gameable.dashboard import limits


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """A busy machine must not cut a replay short."""
    monkeypatch.setattr(limits, "REPLAY_SECONDS", float("inf"))


@pytest.fixture(scope="module")
def context():
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        browser.close()


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    command = ["gameable", "serve", "--seed", "3", "--allow-host", "Desk.invalid"]
    with served(command, tmp_path_factory.mktemp("server")) as address:
        yield address


@pytest.fixture
def visit(context):
    visitors = []

    def opened(address):
        visitors.append(Visitor(context, address))
        return visitors[-1]

    yield opened
    faults = [fault for each in visitors for fault in each.faults]
    for each in visitors:
        each.page.close()
    assert faults == []
