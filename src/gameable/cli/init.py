"""`gameable init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gameable.cli import options
from gameable.cli.terminal import print_list, say
from gameable.core.errors import InputError
from gameable.data.files import user_path


def command(
    data: Annotated[Path, Argument(metavar="DATA", help="The table of applicants.")],
    label: options.Label = None,
    favorable: options.Favorable = None,
    group: options.Group = None,
    assignments: options.Set = None,
    model: options.Model = None,
    trust_pickle: options.TrustPickle = False,
    out: Annotated[
        Path | None,
        Option(metavar="SCENARIO.toml", help="The file to write; otherwise the table's name, here."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented scenario for a table, with each column's inferred kind, limits and mutability."""
    from gameable.cli.parsing import parse_settings
    from gameable.data.folders import write_atomically
    from gameable.model.assumptions import inferred
    from gameable.model.model import StrategicModel
    from gameable.model.scenario import prepare
    from gameable.model.starter import STARTER_SETTINGS, starter_scenario

    target = user_path(out or Path(f"{data.name.lstrip('.').partition('.')[0] or 'scenario'}.toml"))
    if target.suffix.lower() != ".toml":
        raise InputError(f"--out must name a .toml file, not {target}.")
    if os.path.lexists(target) and not force:
        raise InputError(f"{target} exists. Choose another file with --out, or replace it with --force.")
    if other := next((name for name in parse_settings(assignments) if name not in STARTER_SETTINGS), None):
        raise InputError(
            f"init can set only {', '.join(STARTER_SETTINGS)}. Set {other} in the file that it writes."
        )
    settings = options.settings(
        assignments, model, trust_pickle, label=label, favorable=favorable, group=group
    )
    setup = prepare(None, {**settings, "data": data})
    if model is not None:
        StrategicModel(setup, rng=0).train()  # so that a rule that does not fit the table is refused now
    write_atomically(target, starter_scenario(setup, data, target, None if trust_pickle else model))
    print_list("Notes", setup.notes)
    print_list("Inferred", inferred(setup))
    advice = f"Wrote {target}. Check it, then: gameable run {shlex.quote(str(target))}"
    if trust_pickle:
        advice += f" --model {shlex.quote(str(model))} --trust-pickle"
    say(advice)
