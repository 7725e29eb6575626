"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Scenario = Annotated[
    str | None, Argument(metavar="[SCENARIO]", help="A preset's name or a scenario file.", show_default=False)
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a parameter. Repeat for more.")
]
Vary = Annotated[
    list[str] | None,
    Option("--vary", metavar="KEY=START:STOP:COUNT|V1,V2", help="Vary a parameter. Repeat for more."),
]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="The seed; otherwise the scenario's, or 0.")]
Replicates = Annotated[int | None, Option("--replicates", metavar="R", help="Runs per setting.")]
Workers = Annotated[int | None, Option("--workers", metavar="N", help="Processes; otherwise as many as pay.")]
Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder for the results.")]
