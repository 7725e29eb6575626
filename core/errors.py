"""The errors and warnings that users meet, and the phrases that their messages share.

A message is written once, for every front door. Its first sentence gives the cause. It names a parameter
in `backticks`, and keeps advice about flags and files in brackets or in a sentence of its own. `reworded`
then fits it to the command line or to the dashboard.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping

# A name in backticks, or one that can be no plain word: it has an underscore, or opens a demand.
_BARE_NAME = r"[a-z]+(?:_[a-z]+)+(?![\w/=]|\.\w)|^[a-z]+(?= must | is \d)"
_QUOTED_OR_NAME = re.compile(rf"(?<!\w)'[^']*'(?!\w)|`(\w+)`|(?<![\w/.-])({_BARE_NAME})")
_FOR_A_TYPIST = (
    r"(?<![\w-])--[a-z]|\b(?:[a-z_]+=|features\.\w|Python\b|scenario file|gameable[ .](?:init|run))"
)
_ASIDE = re.compile(rf" \([^()]*(?:{_FOR_A_TYPIST})[^()]*\)")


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


def parameters_named(message: str) -> list[str]:
    """What a message names as it would a parameter."""
    return [name for match in _QUOTED_OR_NAME.finditer(message) if (name := match[1] or match[2])]


def reworded(message: str, names: Mapping[str, str]) -> str:
    """The message with a front door's own `names` for parameters. A user's quoted text stays as it is."""
    return _QUOTED_OR_NAME.sub(lambda match: names.get(match[1] or match[2], match[0]), message)


def without_typed_advice(message: str, out_of_reach: Collection[str]) -> str:
    """For a reader with no command line: no advice on flags, files or parameters that are `out_of_reach`."""
    cause, *advice = re.split(r"(?<=[.?]) (?=[A-Z])", _ASIDE.sub("", message))
    usable = (
        each
        for each in advice
        if not re.search(_FOR_A_TYPIST, each) and set(parameters_named(each)).isdisjoint(out_of_reach)
    )
    return " ".join([cause, *usable])
