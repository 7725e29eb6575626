"""`gameable reproduce`."""

from pathlib import Path
from typing import Annotated

from rich import box
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

import gameable
from gameable.batch.papers import FAILS, HOLDS
from gameable.cli import options
from gameable.cli.terminal import output, progress_bar, say

Figures = Annotated[
    list[str] | None,
    Argument(
        metavar="[FIGURE]...",
        help="S1 to S4 or a panel such as S2B (Barsotti et al.), E1 or E2 (Ebrahimi et al.); otherwise "
        "all of these. Also a result of the field, such as hardt, miller, kleinberg or liu, or field for all "
        "of those; or a result folder to replay.",
    ),
]
Replicates = Annotated[
    int | None, Option(metavar="R", help="Runs per cell of S1 to S4; otherwise 200 to 400.")
]
Data = Annotated[Path | None, Option(metavar="FILE", help="For liu, the published table of credit scores.")]


def command(
    out: options.Out,
    figures: Figures = None,
    replicates: Replicates = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    data: Data = None,
) -> None:
    """Make the two papers' figures, or landmark results of the field, and check each claim."""
    with progress_bar("Reproducing") as progress:
        result = gameable.reproduce(
            figures or (),
            replicates=replicates,
            seed=seed,
            workers=workers,
            out=out,
            data=data,
            progress=progress,
        )
    table = Table(
        "Figure", "Claim", "Verdict", box=box.HORIZONTALS, show_lines=True, show_edge=False, pad_edge=False
    )
    for row in result.claims.itertuples():
        colour = {HOLDS: "green", FAILS: "red"}.get(row.verdict, "yellow")
        claim = Text.assemble(row.claim, "\n", (row.evidence, "dim"))
        table.add_row(row.figure, claim, Text(row.verdict, colour))
    output.print(table)
    say(f"\nPictures, tables and claims.csv are in {out}")
