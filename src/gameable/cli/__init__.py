"""The `gameable` command. Command modules import the heavy libraries only when they run."""

import io
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

import gameable
from gameable.cli.terminal import messages, name_flags, say, with_flags
from gameable.core.errors import InputError, SweepError

_COMMANDS = "run sweep reproduce sensitivity optimize init exposure audit monitor calibrate serve"

app = typer.Typer(
    help="Simulate how people respond to a published classifier, and find the policy that holds up.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in _COMMANDS.split():
    app.command(name)(import_module(f"gameable.cli.{name}").command)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"gameable {gameable.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Holds the options that come before a command."""
    chosen = cast(TyperGroup, context.command).commands[str(context.invoked_subcommand)]
    name_flags(flag for each in chosen.params for flag in each.opts if flag.startswith("--"))


def main(arguments: list[str] | None = None) -> None:
    """Exits with status 2 on bad input, and with 130 on Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the terminal may lack a name's letters
    said: set[str] = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if (note := str(message).strip().split("\n")[0]) not in said:
            said.add(note)
            say(f"Note: {note}", messages)

    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="gameable")
        except InputError as error:
            _fail(with_flags(str(error)), 2)
        except (SweepError, OSError) as error:
            _fail(str(error), 1)
        except MemoryError:
            _fail("There is not enough memory for this. Use fewer people, features or workers.", 1)


def _fail(message: str, status: int) -> None:
    say(f"Error: {message}", messages)
    sys.exit(status)
