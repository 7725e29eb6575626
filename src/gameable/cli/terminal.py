"""Printing to the terminal. Users' text is never read as markup."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from gameable.core.errors import parameters_named, reworded

output = Console(markup=False, highlight=False, emoji=False)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False)

# The flag by which the command that is running sets a parameter, where it has one of its own.
_flags: dict[str, str] = {}
_TABLES = ("features", "groups", "guessed", "cost", "agent_classes")  # too large for --set


def name_flags(flags: Iterable[str]) -> None:
    """From now on, messages name these flags of the command in place of their parameters."""
    _flags.clear()
    _flags.update({"learner" if each == "--model" else each[2:].replace("-", "_"): each for each in flags})


def with_flags(message: str) -> str:
    """An error as the command line says it, with the way to set a parameter that it names."""
    from gameable.core.parameters import ABOUT

    named = (name for name in parameters_named(message) if name in ABOUT and f"`{name}`" in message)
    unflagged = next((name for name in named if name not in (*_flags, *_TABLES)), None)
    way = unflagged and "set" in _flags and "--" not in message
    return reworded(message, _flags) + (f" (--set {unflagged}=VALUE)" if way else "")


def printable(text: object) -> str:
    """Without the control characters that would steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", str(text))


def say(text: str, console: Console = output) -> None:
    """The text is not broken into lines, so that a path in it can be copied."""
    console.print(printable(text), soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Names in the first column, figures in the others."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    output.print(table)
    output.print()


def print_list(title: str, sentences: Sequence[str]) -> None:
    """Nothing is printed if there are no sentences."""
    if sentences:
        output.print(title, style="bold")
        for sentence in sentences:
            line = f"- {printable(reworded(sentence, _flags))}"
            output.print(textwrap.fill(line, output.width, subsequent_indent="  ", break_on_hyphens=False))
        output.print()


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes the work done and the work in all. A refused command shows no bar."""
    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.percentage:>3.0f}%")
    bar = Progress(*columns, TimeRemainingColumn(), console=messages, transient=messages.is_terminal)
    task = bar.add_task(title, total=None)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if done or messages.is_terminal:
            bar.start()  # which does nothing the second time

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
