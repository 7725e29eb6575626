"""`gameable monitor`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.terminal import print_list, say

Scenario = Annotated[
    str,
    Argument(
        metavar="SCENARIO",
        help="A scenario file, a result folder or a preset, from before people could respond.",
    ),
]
Later = Annotated[
    Path | None,
    Argument(
        metavar="LATER_TABLE", help="Later applications. They need no label. A monitor's folder has its own."
    ),
]
Id = Annotated[str | None, Option(metavar="COLUMN", help="Names people, so that each counts once.")]


def command(
    scenario: Scenario,
    out: options.Out,
    later: Later = None,
    id: Id = None,
    verified: options.Verified = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    assignments: options.Set = None,
    seed: options.Seed = None,
) -> None:
    """Test whether later applications show that people are responding to the rule."""
    from gameable.batch.monitoring.monitor import REPORT_FILE, SUMMARY_FILE, monitor
    from gameable.cli.parsing import parse_verified

    settings = options.settings(assignments, model, trust_pickle)
    seen = monitor(
        scenario, later=later, id=id, verified=parse_verified(verified), seed=seed, out=out, **settings
    )
    print_list("Notes", seen.notes)
    print_list("Findings", seen.findings)
    say(f"The report is {out / REPORT_FILE}, and the summary {out / SUMMARY_FILE}")
