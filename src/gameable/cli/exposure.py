"""`gameable exposure`."""

from typing import Annotated

from typer import Option

from gameable.cli import options
from gameable.cli.terminal import print_list, print_table, progress_bar, say

Verified = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A field that nobody can fake. Repeat for more.")
]


def command(
    subject: Annotated[str | None, options.SUBJECT] = None,
    *,
    label: options.Label = None,
    favorable: options.Favorable = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    verified: Verified = None,
    assignments: options.Set = None,
    seed: options.Seed = None,
    out: options.OptionalOut = None,
) -> None:
    """Find the smallest lie that gets each declined applicant in, and what that would cost."""
    from gameable.batch.exposure import words
    from gameable.batch.exposure.exposure import SIZES, exposure
    from gameable.views.text import number

    settings = options.settings(assignments, model, trust_pickle, label=label, favorable=favorable)
    with progress_bar("Searching") as progress:
        found = exposure(
            subject, verified=verified or None, seed=seed, out=out, progress=progress, **settings
        )

    def admitted(size: float, switches: int) -> str:
        row = found.at(size, switches)
        unproved = row["admitted"] < row["admitted_at_most"]
        return ("at least " if unproved else "") + number(row["admitted"])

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
    say("Add --out DIR to keep the tables and the picture." if out is None else f"Results are in {out}")
