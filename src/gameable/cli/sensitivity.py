"""`gameable sensitivity`."""

from typing import Annotated, Any

from typer import Option

import gameable
from gameable.cli import options
from gameable.cli.terminal import output, print_table, printable, progress_bar, say

Ranges = Annotated[
    list[str] | None,
    Option(metavar="KEY=LOW:HIGH", help="An uncertain parameter; a bare KEY takes its usual range."),
]
Metric = Annotated[
    str | None, Option("--metric", metavar="METRIC", help="The result to explain; otherwise delta_fp.")
]
Samples = Annotated[
    int | None, Option(metavar="N", help="Base samples, raised to a power of 2; otherwise 512.")
]


def command(
    scenario: options.Scenario = None,
    vary: Ranges = None,
    metric: Metric = None,
    samples: Samples = None,
    replicates: options.Replicates = None,
    assignments: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    out: options.OptionalOut = None,
) -> None:
    """Find which assumption drives a result, by Sobol indices."""
    from gameable.cli.parsing import parse_ranges

    with progress_bar("Running") as progress:
        result = gameable.sensitivity(
            scenario,
            parse_ranges(vary, "--vary", "detection=0.2:1"),
            metric=metric,
            samples=samples,
            replicates=replicates,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            out=out,
            progress=progress,
            **options.settings(assignments, model, trust_pickle),
        )
    rows = [
        (
            row["parameter"],
            f"{row['low']:g} to {row['high']:g}",
            _index(row, "first_order"),
            _index(row, "total"),
        )
        for row in result.indices.to_dict("records")
    ]
    print_table(("Parameter", "Range", "Alone (95%)", "In total (95%)"), rows)
    output.print(printable(result.summary))
    if out is not None:
        say(f"\nResults are in {out}")


def _index(row: dict[str, Any], name: str) -> str:
    return f"{row[name]:z.2f} ± {row[f'{name}_high'] - row[name]:.2f}"
