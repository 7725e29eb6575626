"""`gameable monitor`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.parsing import parse_settings, parse_verified
from gameable.cli.terminal import output, print_list, printable

_Scenario = Annotated[
    str,
    Argument(
        metavar="SCENARIO",
        help="A scenario file, a result folder or a preset, from before people could respond.",
        show_default=False,
    ),
]
_Later = Annotated[
    Path | None,
    Argument(
        metavar="LATER_TABLE",
        help="Later applications. They need no label. A monitor's folder has its own.",
        show_default=False,
    ),
]
_Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="Names people, so that each counts once.")]
_Verified = Annotated[
    list[str] | None,
    Option("--verified", metavar="FEATURE=COLUMN", help="A feature's true values, where checked."),
]


def command(
    scenario: _Scenario,
    out: options.Out,
    later: _Later = None,
    id: _Id = None,
    verified: _Verified = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    assignments: options.Set = None,
    seed: options.Seed = None,
) -> None:
    """Test whether later applications show that people are responding to the rule."""
    settings = options.with_model(parse_settings(assignments), model, trust_pickle)

    from gameable.batch.monitoring.monitor import REPORT_FILE, SUMMARY_FILE, monitor

    seen = monitor(
        scenario,
        later=later,
        id=id,
        verified=parse_verified(verified),
        seed=seed,
        out=out,
        **settings,
    )
    print_list("Notes", seen.notes)
    print_list("Findings", seen.findings)
    ending = f"The report is {out / REPORT_FILE}, and the summary {out / SUMMARY_FILE}"
    output.print(printable(ending), soft_wrap=True)
