"""`gameable sensitivity`."""

from typing import Annotated, Any

from typer import Option

from gameable.cli import options
from gameable.cli.parsing import parse_axes, parse_settings
from gameable.cli.terminal import output, print_table, printable, progress_bar
from gameable.core.errors import InputError

Ranges = Annotated[
    list[str] | None,
    Option(
        "--vary", metavar="KEY=LOW:HIGH", help="An uncertain parameter; a bare KEY takes its usual range."
    ),
]
Metric = Annotated[
    str | None, Option("--metric", metavar="METRIC", help="The result to explain; otherwise delta_fp.")
]
Samples = Annotated[
    int | None, Option("--samples", metavar="N", help="Base samples, raised to a power of 2; otherwise 512.")
]


def command(
    scenario: options.Scenario = None,
    vary: Ranges = None,
    metric: Metric = None,
    samples: Samples = None,
    replicates: options.Replicates = None,
    settings: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    out: options.OptionalOut = None,
) -> None:
    """Find which assumption drives a result, by Sobol indices."""
    from gameable.batch.sensitivity.indices import sensitivity

    with progress_bar("Running") as progress:
        result = sensitivity(
            scenario,
            _ranges(vary) if vary else None,
            metric=metric,
            samples=samples,
            replicates=replicates,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            out=out,
            progress=progress,
            **options.with_model(parse_settings(settings), model, trust_pickle),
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
        output.print(f"\nResults are in {printable(out)}", soft_wrap=True)


def _index(row: dict[str, Any], name: str) -> str:
    return f"{row[name]:z.2f} ± {row[f'{name}_high'] - row[name]:.2f}"


def _ranges(assignments: list[str]) -> dict[str, Any]:
    from gameable.data.scenarios import tidy_name

    ranges: dict[str, Any] = {}
    for assignment in assignments:
        key, has_range, text = assignment.rpartition("=")
        ends = text.split(":")
        if has_range and (len(ends) != 2 or "," in text or ends[0] == ends[1] or not all(ends)):
            raise InputError(
                f"Cannot read --vary {assignment!r:.80}. Write KEY=LOW:HIGH, as in --vary detection=0.2:1."
            )
        parsed = parse_axes([f"{key}={','.join(ends)}"]) if has_range else {tidy_name(text): None}
        if twice := ranges.keys() & parsed.keys():
            raise InputError(f"{twice.pop()} is varied twice. Give it one range.")
        ranges.update(parsed)
    return ranges
