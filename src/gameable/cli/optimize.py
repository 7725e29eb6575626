"""`gameable optimize`."""

import shlex
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from gameable.cli import options
from gameable.cli.parsing import parse_axes, parse_settings
from gameable.cli.terminal import output, print_list, print_table, printable, progress_bar

if TYPE_CHECKING:
    from gameable.batch.policy.results import Optimization

Maximize = Annotated[
    str | None, Option("--maximize", metavar="METRIC", help="The goal; otherwise institution_utility.")
]
Minimize = Annotated[str | None, Option("--minimize", metavar="METRIC", help="A goal to make small instead.")]
Require = Annotated[
    list[str] | None,
    Option("--require", metavar="'METRIC<=VALUE'", help="A bound on a metric's mean. Repeat for more."),
]
Calibration = Annotated[
    Path | None, Option("--calibration", metavar="DIR", help="Judge across the draws of this calibration.")
]
AllowMisleading = Annotated[
    bool | None,
    Option(
        "--allow-misleading/--no-allow-misleading",
        help="Let the advice add noise to what applicants are told.",
        show_default=False,
    ),
]


def command(
    scenario: options.Scenario = None,
    *,
    vary: options.Vary = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    require: Require = None,
    calibration: Calibration = None,
    allow_misleading: AllowMisleading = None,
    assignments: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    replicates: options.Replicates = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    out: options.Out,
) -> None:
    """Find the best policy that meets your requirements, and confirm it on fresh seeds.

    Without --vary, it searches feedback_noise, detection and threshold_shift; or, where fields
    have a check_cost, their check rates and threshold_shift.
    """
    settings, axes = options.with_model(parse_settings(assignments), model, trust_pickle), parse_axes(vary)

    from gameable.batch.policy.optimize import optimize
    from gameable.core.errors import FailedRunsWarning

    warnings.simplefilter("ignore", FailedRunsWarning)  # they are in the notes
    with progress_bar("Searching") as progress:
        search = optimize(
            scenario,
            vary=axes or None,
            maximize=maximize,
            minimize=minimize,
            require=require or None,
            replicates=replicates,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            calibration=calibration,
            allow_misleading=allow_misleading,
            out=out,
            progress=progress,
            **settings,
        )
    _show(search, out)
    if len(search.failures):
        raise Exit(1)


def _show(search: "Optimization", out: Path) -> None:
    from gameable.batch.policy.results import WINNER, cautions, verdict, with_interval
    from gameable.views.text import number

    print_list("Verdict", verdict(search))
    if search.winner is not None:
        rows = (
            [
                row["metric"],
                number(row["current"]),
                number(row["winner"]),
                with_interval(search, row["metric"], "change"),
            ]
            for row in search.confirmation.to_dict("records")
        )
        print_table(
            [f"On {search.confirmations:,} fresh seeds", "Current", "Winner", "Change (95% interval)"], rows
        )
    print_list("Notes", [*cautions(search), *search.setup.dataset.notes])
    output.print(printable(f"Results are in {out}: front.png, front.csv, policies.csv"), soft_wrap=True)
    if search.winner is not None:
        output.print(
            printable(f"To run the winner: gameable run {shlex.quote(str(out / WINNER))}"), soft_wrap=True
        )
