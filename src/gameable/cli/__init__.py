"""The `gameable` command. Command modules import the heavy libraries only when they run."""

import sys

import typer

from gameable.cli import audit, init, optimize, reproduce, run, sensitivity, serve, sweep
from gameable.core.errors import InputError

app = typer.Typer(
    help="Simulate how people respond to a published classifier, and find the policy that holds up.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (run, sweep, reproduce, sensitivity, optimize, init, audit, serve):
    app.command(command.__name__.rpartition(".")[2])(command.command)


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
