"""`gameable serve`."""

import webbrowser
from typing import Annotated

from typer import Option

from gameable.cli import options
from gameable.cli.terminal import messages, output


def command(
    scenario: options.Scenario = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port; 0 takes a free one.")] = 8765,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    browser: Annotated[bool, Option("--open/--no-open", help="Open a browser, from a terminal.")] = True,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A further name that the page is reached by; repeatable."),
    ] = None,
) -> None:
    """Open the dashboard: watch people respond, and change the policy live."""
    from gameable.dashboard import hosting
    from gameable.dashboard.scenario import opening_scenario

    opening = opening_scenario(scenario, options.settings(assignments), seed)

    def announce(url: str) -> None:
        output.print(f"The dashboard is at {url}  (Ctrl+C stops it)")
        if browser and output.is_terminal:
            webbrowser.open(url)

    with hosting.listening(host, port) as listener:
        if not hosting.is_private(listener):
            messages.print(
                "Warning: there is no login. Anyone who reaches this address can use the dashboard."
            )
        hosting.serve(opening, listener, announce, [host, *(allow_host or [])])
