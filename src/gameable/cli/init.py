"""`gameable init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.parsing import parse_settings
from gameable.cli.terminal import output, print_list, printable
from gameable.core.errors import InputError
from gameable.data.files import user_path


def command(
    data: Annotated[Path, Argument(metavar="DATA", help="The table of applicants.", show_default=False)],
    label: options.Label = None,
    favorable: options.Favorable = None,
    group: options.Group = None,
    assignments: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    out: Annotated[
        Path | None,
        Option("--out", metavar="SCENARIO.toml", help="The file to write; otherwise the table's name, here."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented scenario for a table, with each column's inferred kind, limits and mutability."""
    from gameable.data.folders import write_atomically
    from gameable.model.assumptions import inferred
    from gameable.model.model import StrategicModel
    from gameable.model.scenario import prepare
    from gameable.model.starter import starter_scenario

    target = user_path(out or Path(f"{data.name.lstrip('.').partition('.')[0] or 'scenario'}.toml"))
    _check_target(target, force)
    settings = {"label": label, "favorable": favorable, "group": group, **_stated(assignments)}
    setup = prepare(None, options.with_model({**settings, "data": data}, model, trust_pickle))
    if model is not None:
        StrategicModel(setup, rng=0).train()  # so that a rule that does not fit the table is refused now
    write_atomically(target, starter_scenario(setup, data, target, None if trust_pickle else model))
    print_list("Notes", setup.notes)
    print_list("Inferred", inferred(setup))
    advice = f"Wrote {target}. Check it, then: gameable run {shlex.quote(str(target))}"
    if trust_pickle:
        advice += f" --model {shlex.quote(str(model))} --trust-pickle"
    output.print(printable(advice), soft_wrap=True)


def _stated(assignments: list[str] | None) -> dict[str, Any]:
    from gameable.model.starter import STARTER_SETTINGS

    settings = parse_settings(assignments)
    if other := next((name for name in settings if name not in STARTER_SETTINGS), None):
        raise InputError(
            f"init can set only {', '.join(STARTER_SETTINGS)}. Set {other} in the file that it writes."
        )
    return settings


def _check_target(target: Path, force: bool) -> None:
    if target.suffix.lower() != ".toml":
        raise InputError(f"--out must name a .toml file, not {target}.")
    if os.path.lexists(target) and not force:
        raise InputError(f"{target} exists. Choose another file with --out, or replace it with --force.")
