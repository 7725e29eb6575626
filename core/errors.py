"""The errors and warnings that users meet, and the phrases that their messages share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the way to mend it.

    It is a `ValueError`, raised for a parameter, a table, a file, a model or a class of agent.
    """


class IdleParameterWarning(UserWarning):
    """A parameter was set that can have no effect in its scenario.

    The run goes on, and the message says what the parameter needs. To make it an error, call
    ``warnings.simplefilter("error", gameable.IdleParameterWarning)``.
    """


class SweepError(RuntimeError):
    """The sweep could not go on: every run failed, or its workers were lost."""


class FailedRunsWarning(UserWarning):
    """Some runs raised an error. `Sweep.failures` lists them, and the summary is of the others."""


def counted(count: int, one: str, many: str = "") -> str:
    """Such as "1 person" or "1,200 people"."""
    return f"{count:,.0f} {one if count == 1 else many or f'{one}s'}"


def first_few(items: Iterable[object], most: int = 8) -> str:
    """Such as "a, b and 3 more"."""
    names = [str(each) for each in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def near_name_hint(name: object, known: Iterable[object], *, listed: int = 12) -> str:
    """A sentence that suggests the nearest known name, or lists the known ones."""
    names = [str(each) for each in known]
    by_folded = {each.casefold(): each for each in names}
    near = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if near:
        return f"Did you mean {by_folded[near[0]]!r}?"
    return f"Choose from: {first_few(names, listed)}."
