"""`gameable exposure`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.parsing import parse_settings
from gameable.cli.terminal import output, print_list, print_table, printable, progress_bar
from gameable.core.errors import InputError

if TYPE_CHECKING:
    from gameable.batch.exposure.exposure import Exposure

_Subject = Annotated[
    str | None,
    Argument(
        metavar="DATA|SCENARIO",
        help="A table of applicants; or a preset, a scenario file or a result folder.",
        show_default=False,
    ),
]
_Verified = Annotated[
    list[str] | None,
    Option("--verified", metavar="COLUMN", help="A field that nobody can fake. Repeat for more."),
]


def command(
    subject: _Subject = None,
    *,
    label: options.Label = None,
    favorable: options.Favorable = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    verified: _Verified = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    out: options.OptionalOut = None,
) -> None:
    """Find the smallest lie that gets each declined applicant in, and what that would cost."""
    settings = options.with_model(parse_settings(assignments), model, trust_pickle)
    for name, value in (("label", label), ("favorable", favorable)):
        if value is not None and settings.setdefault(name, value) != value:
            raise InputError(f"--{name} and --set {name} disagree. Keep one of them.")

    from gameable.batch.exposure.exposure import exposure

    with progress_bar("Searching") as progress:
        found = exposure(
            subject, verified=verified or None, seed=seed, out=out, progress=progress, **settings
        )
    _show(found)
    ending = "Add --out DIR to keep the tables and the picture." if out is None else f"Results are in {out}"
    output.print(printable(ending), soft_wrap=True)


def _show(found: "Exposure") -> None:
    from gameable.batch.exposure import words
    from gameable.batch.exposure.exposure import SIZES
    from gameable.views.text import number

    def admitted(size: float, switches: int) -> str:
        row = found.at(size, switches)
        return f"{'at least ' * (row['admitted'] < row['admitted_at_most'])}{number(row['admitted'])}"

    print_list("Findings", words.findings(found))
    if found.admitted(1).any():
        print_table(
            ["Size of lie", "Get in by numbers", "With one switch", "Loss if all lie"],
            ([words.share(s), admitted(s, 0), admitted(s, 1), number(found.at(s)["loss"])] for s in SIZES),
        )
    if found.admitted().any():
        print_table(
            ["Field", "Get in through it alone", "Still get in if it is verified"],
            ([row.feature, number(row.alone), number(row.if_verified)] for row in found.fields.itertuples()),
        )
    print_list("Notes", found.notes)
    print_list("Assumptions", words.assumptions(found))
