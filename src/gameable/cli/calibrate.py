"""`gameable calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import gameable
from gameable.cli import options
from gameable.cli.terminal import print_list, print_table, progress_bar, say

Scenario = Annotated[
    str, Argument(metavar="SCENARIO", help="A scenario whose table is from before the response.")
]
Later = Annotated[
    Path | None,
    Argument(
        metavar="[LATER_TABLE]",
        help="Applications made since people could respond. A calibration's folder has its own.",
    ),
]
Id = Annotated[str | None, Option(metavar="COLUMN", help="Names the same people in both tables.")]
Fit = Annotated[
    list[str] | None,
    Option(metavar="KEY=LOW:HIGH", help="A parameter to estimate; a bare KEY takes a usual range."),
]
Outcomes = Annotated[str | None, Option(metavar="COLUMN", help="The later outcomes, where known.")]
Simulations = Annotated[int | None, Option(metavar="N", help="Settings to try; otherwise 3,000.")]


def command(
    scenario: Scenario,
    out: options.Out,
    later: Later = None,
    id: Id = None,
    fit: Fit = None,
    outcomes: Outcomes = None,
    verified: options.Verified = None,
    simulations: Simulations = None,
    assignments: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Estimate how people behave from a later table of applications."""
    from gameable.cli.parsing import parse_ranges, parse_verified
    from gameable.views.text import number

    with progress_bar("Simulating") as progress:
        result = gameable.calibrate(
            scenario,
            later,
            id=id,
            fit=parse_ranges(fit, "--fit", "fake_cost=1:20"),
            outcomes=outcomes,
            verified=parse_verified(verified),
            simulations=simulations,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            out=out,
            progress=progress,
            **options.settings(assignments, model, trust_pickle),
        )
    if result.fits and result.moved:
        rows = []
        for name, row in result.estimates.iterrows():
            interval = f"{number(row.low)} to {number(row.high)}"
            rows.append((str(name), number(row.value), interval, "yes" if row.identified else "no"))
        print_table(("Parameter", "Estimate", "90% interval", "Identified"), rows)
    print_list("Findings", result.findings)
    print_list("Notes", result.notes)
    say(f"Results are in {out}")
