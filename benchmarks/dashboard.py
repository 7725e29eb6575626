"""From a click on Step to the new picture on the screen, against Mesa's stock matplotlib component.

Run `python benchmarks/dashboard.py`, with Chromium on PATH. The pages take turns, so they share any noise.
Half of the people are new in each round, so that there are always moves to draw.
"""

import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

STEPS, WARM_UPS, TARGET = 15, 2, 2.0
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FLAGS += ["--disable-quic", "--no-first-run"]
OURS, STOCK = (".picture canvas[data-round]", "data-round"), ("img[src^='blob:'], img[src^='data:']", "src")

# Both are timed in the page, until the frame after the new picture has been painted.
TIMED_STEP = """async ([selector, attribute]) => {
    const picture = () => document.querySelector(selector), old = picture().getAttribute(attribute);
    const changed = new Promise((done) => {
        const observer = new MutationObserver(() => {
            if (picture() && picture().getAttribute(attribute) !== old) done(observer.disconnect());
        });
        observer.observe(document.body, { subtree: true, childList: true, attributeFilter: [attribute] });
    });
    const step = [...document.querySelectorAll("button")].find((each) => each.textContent.trim() === "Step");
    const began = performance.now();
    step.click();
    await changed;
    await picture().decode?.();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - began;
}"""


@contextmanager
def served(program: str, *arguments: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [str(Path(sys.executable).with_name(program)), *arguments]
    command += ["--no-open", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            yield port
        finally:
            server.terminate()


def visit(page: Page, port: int, picture: str) -> Page:
    for _ in range(1200):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            break
        time.sleep(0.1)
    page.set_default_timeout(120_000)
    page.goto(f"http://127.0.0.1:{port}")
    page.wait_for_selector(picture)
    return page


def medians(pages: list[tuple[Page, tuple[str, str]]]) -> list[float]:
    times: list[list[float]] = [[] for _ in pages]
    for _ in range(WARM_UPS + STEPS):
        for taken, (page, picture) in zip(times, pages, strict=True):
            taken.append(page.evaluate(TIMED_STEP, picture))
            time.sleep(0.15)  # lets the rest of the page settle
    return [statistics.median(taken[WARM_UPS:]) for taken in times]


def main() -> None:
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        sys.exit("This benchmark needs Chromium on PATH.")
    baseline = str(Path(__file__).with_name("dashboard_baseline.py"))
    with ExitStack() as stack:
        ours = stack.enter_context(
            served("gameable", "serve", "--set", "n_people=1000", "--set", "turnover=0.5")
        )
        stock = stack.enter_context(served("solara", "run", baseline, "--production", "--no-check-version"))
        browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=chromium, args=FLAGS)
        page, stock_page = (
            visit(browser.new_page(), ours, OURS[0]),
            visit(browser.new_page(), stock, STOCK[0]),
        )
        small, mesa = medians([(page, OURS), (stock_page, STOCK)])
        page.fill("#n_people", "100000")
        page.press("#n_people", "Enter")
        page.get_by_text("of 100,000 people").wait_for()
        (large,) = medians([(page, OURS)])
    print(f"Step to new picture, median of {STEPS}")
    print(f"  Mesa's matplotlib component,  1,000 people {mesa:7.0f} ms")
    print(f"  the whole dashboard,          1,000 people {small:7.0f} ms  {mesa / small:.1f}x as fast")
    print(f"  the whole dashboard,        100,000 people {large:7.0f} ms  {mesa / large:.1f}x")
    if mesa / small < TARGET:
        sys.exit(f"The target of {TARGET:g}x was missed.")


if __name__ == "__main__":
    main()
