"""`gameable init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.terminal import output, print_list, printable
from gameable.core.errors import InputError
from gameable.data.files import user_path


def command(
    data: Annotated[Path, Argument(metavar="DATA", help="The table of applicants.", show_default=False)],
    label: options.Label = None,
    favorable: options.Favorable = None,
    group: options.Group = None,
    out: Annotated[
        Path | None,
        Option("--out", metavar="SCENARIO.toml", help="The file to write; otherwise the table's name, here."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented scenario for a table, with each column's inferred kind, limits and mutability."""
    from gameable.data.folders import write_atomically
    from gameable.model.assumptions import inferred
    from gameable.model.saving import starter_scenario
    from gameable.model.scenario import prepare

    target = user_path(out or Path(f"{data.name.lstrip('.').partition('.')[0] or 'scenario'}.toml"))
    _check_target(target, force)
    setup = prepare(None, {"data": data, "label": label, "favorable": favorable, "group": group})
    write_atomically(target, starter_scenario(setup, data, target))
    print_list("Notes", setup.notes)
    print_list("Inferred", inferred(setup))
    advice = f"Wrote {target}. Check it, then: gameable run {shlex.quote(str(target))}"
    output.print(printable(advice), soft_wrap=True)


def _check_target(target: Path, force: bool) -> None:
    if target.suffix.lower() != ".toml":
        raise InputError(f"--out must name a .toml file, not {target}.")
    if os.path.lexists(target) and not force:
        raise InputError(f"{target} exists. Choose another file with --out, or replace it with --force.")
