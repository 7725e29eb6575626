"""`gameable optimize`."""

import shlex
import warnings
from typing import Annotated

from typer import Exit, Option

import gameable
from gameable.cli import options
from gameable.cli.terminal import print_list, print_table, progress_bar, say
from gameable.core.errors import FailedRunsWarning

Maximize = Annotated[str | None, Option(metavar="METRIC", help="The goal; otherwise institution_utility.")]
Minimize = Annotated[str | None, Option(metavar="METRIC", help="A goal to make small instead.")]
Require = Annotated[
    list[str] | None, Option(metavar="'METRIC<=VALUE'", help="A bound on a metric's mean. Repeat for more.")
]


def command(
    scenario: options.Scenario = None,
    *,
    vary: options.Vary = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    require: Require = None,
    calibration: options.Calibration = None,
    allow_misleading: options.AllowMisleading = None,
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
    from gameable.batch.policy.results import WINNER, cautions, verdict, with_interval
    from gameable.cli.parsing import parse_axes
    from gameable.views.text import number

    warnings.simplefilter("ignore", FailedRunsWarning)  # they are in the notes
    with progress_bar("Searching") as progress:
        search = gameable.optimize(
            scenario,
            vary=parse_axes(vary) or None,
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
            **options.settings(assignments, model, trust_pickle),
        )
    print_list("Verdict", verdict(search))
    if search.winner is not None:
        headings = [f"On {search.confirmations:,} fresh seeds", "Current", "Winner", "Change (95% interval)"]
        rows = [
            (metric, number(current), number(winner), with_interval(search, metric, "change"))
            for metric, current, winner in search.confirmation[["metric", "current", "winner"]].to_numpy()
        ]
        print_table(headings, rows)
    print_list("Notes", [*cautions(search), *search.setup.dataset.notes])
    say(f"Results are in {out}: front.png, front.csv, policies.csv")
    if search.winner is not None:
        say(f"To run the winner: gameable run {shlex.quote(str(out / WINNER))}")
    if len(search.failures):
        raise Exit(1)
