"""`gameable optimize`."""

import shlex
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gameable.cli import options
from gameable.cli.parsing import parse_axes, parse_settings
from gameable.cli.terminal import messages, output, progress_bar

if TYPE_CHECKING:
    from gameable.batch.policy import PolicySearch

Maximize = Annotated[
    str | None, Option("--maximize", metavar="METRIC", help="The goal; otherwise institution_utility.")
]
Minimize = Annotated[str | None, Option("--minimize", metavar="METRIC", help="A goal to make small instead.")]
Require = Annotated[
    list[str] | None,
    Option("--require", metavar="'METRIC<=VALUE'", help="A bound on a metric's mean. Repeat for more."),
]


def command(
    scenario: options.Scenario = None,
    *,
    vary: options.Vary = None,
    maximize: Maximize = None,
    minimize: Minimize = None,
    require: Require = None,
    assignments: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    replicates: options.Replicates = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    out: options.Out,
) -> None:
    """Find the best policy that meets your requirements, and confirm it on fresh seeds.

    Without --vary, it searches feedback_noise, detection and threshold_shift.
    """
    settings, axes = options.with_model(parse_settings(assignments), model, trust_pickle), parse_axes(vary)

    from gameable.api.optimizing import optimize
    from gameable.views.policy_files import WINNER
    from gameable.views.policy_text import cautions, verdict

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
            out=out,
            progress=progress,
            **settings,
        )
    for note in search.setup.origin.notes:
        messages.print(f"Note: {note}")
    output.print("\n".join(verdict(search)))
    if search.winner is not None:
        _print_confirmation(search)
    for caution in cautions(search):
        output.print(f"Note: {caution}")
    output.print(f"\nThe trade-off front is in {out / 'front.png'} and front.csv.", soft_wrap=True)
    if search.winner is not None:
        output.print(f"To run the winner: gameable run {shlex.quote(str(out / WINNER))}", soft_wrap=True)


def _print_confirmation(search: "PolicySearch") -> None:
    from rich.box import SIMPLE
    from rich.table import Column, Table

    from gameable.views.names import number
    from gameable.views.policy_text import ranged

    headers = (Column(title, justify="right") for title in ("Current", "Winner", "Change (95% interval)"))
    table = Table(f"On {search.confirmations:,} fresh seeds", *headers, box=SIMPLE, pad_edge=False)
    for row in search.confirmation.to_dict("records"):
        change = ranged(search, row["metric"], "change")
        table.add_row(row["metric"], number(row["current"]), number(row["winner"]), change)
    output.print(table)
