"""`gameable calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.parsing import parse_settings, split_outside, unquoted
from gameable.cli.terminal import output, print_list, print_table, printable, progress_bar
from gameable.core.errors import InputError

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
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="Names the same people in both tables.")]
Fit = Annotated[
    list[str] | None,
    Option("--fit", metavar="KEY=LOW:HIGH", help="A parameter to estimate; a bare KEY takes a usual range."),
]
Outcomes = Annotated[
    str | None, Option("--outcomes", metavar="COLUMN", help="The later outcomes, where known.")
]
Verified = Annotated[
    list[str] | None,
    Option("--verified", metavar="FEATURE=COLUMN", help="A feature's true values, where checked."),
]
Simulations = Annotated[
    int | None, Option("--simulations", metavar="N", help="Settings to try; otherwise 3,000.")
]


def command(
    scenario: Scenario,
    out: options.Out,
    later: Later = None,
    id: Id = None,
    fit: Fit = None,
    outcomes: Outcomes = None,
    verified: Verified = None,
    simulations: Simulations = None,
    settings: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Estimate how people behave from a later table of applications."""
    from gameable.batch.calibration.calibrate import calibrate
    from gameable.views.text import number

    with progress_bar("Simulating") as progress:
        result = calibrate(
            scenario,
            later,
            id=id,
            fit=_ranges(fit) if fit else None,
            outcomes=outcomes,
            verified=_verified(verified) if verified else None,
            simulations=simulations,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            out=out,
            progress=progress,
            **options.with_model(parse_settings(settings), model, trust_pickle),
        )
    if result.fits and result.moved:
        rows = [
            (
                str(name),
                number(row.value),
                f"{number(row.low)} to {number(row.high)}",
                "yes" if row.identified else "no",
            )
            for name, row in result.estimates.iterrows()
        ]
        print_table(("Parameter", "Estimate", "90% interval", "Identified"), rows)
    print_list("Findings", result.findings)
    print_list("Notes", result.notes)
    output.print(f"Results are in {printable(out)}", soft_wrap=True)


def _ranges(assignments: list[str]) -> dict[str, Any]:
    from gameable.data.scenarios import tidy_name

    ranges: dict[str, Any] = {}
    for assignment in assignments:
        key, *texts = split_outside(assignment, "=")
        name = tidy_name(".".join(map(unquoted, split_outside(key, "."))))
        if name in ranges:
            raise InputError(f"{name} is fitted twice. Give it one range.")
        try:
            ranges[name] = tuple(map(float, "=".join(texts).split(":"))) if texts else None
        except ValueError:
            raise InputError(
                f"Cannot read --fit {assignment!r:.80}. Write KEY=LOW:HIGH, as in --fit fake_cost=1:20."
            ) from None
    return ranges


def _verified(assignments: list[str]) -> dict[str, str]:
    pairs = [[unquoted(part.strip()) for part in split_outside(each, "=")] for each in assignments]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise InputError("Write --verified FEATURE=COLUMN, as in --verified income=checked_income.")
    return {pair[0]: pair[1] for pair in pairs}
