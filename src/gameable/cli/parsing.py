"""Reading `--set`, `--vary` and their like. A value of the wrong type is left for validation to refuse."""

import math
import re
import tomllib
import typing
import warnings
from contextlib import suppress
from fractions import Fraction
from typing import Any

from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.validation import check_name
from gameable.data.scenarios import tidy_entries, tidy_name

_DEEPEST = 6
_CLOSERS = {"[": "]", "{": "}"}
# A quote opens only where a value or name starts, so that "owner's income" needs none.
_QUOTED = r"""(?:^|(?<=[,\[{=.]))\s*(?:"(?:\\.|[^"\\])*"|'[^']*')"""


def split_outside(text: str, separator: str) -> list[str]:
    """`text` cut at each `separator` that is not within quotes or brackets."""
    parts, start, depth = [], 0, 0
    for mark in re.finditer(rf"{_QUOTED}|[\[\]{{}}{separator}]", text, re.DOTALL):
        depth = max(0, depth + (mark[0] in _CLOSERS) - (mark[0] in _CLOSERS.values()))
        if mark[0] == separator and not depth:
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [*parts, text[start:]]


def unquoted(text: str) -> str:
    """The text within its quotes, if it has any. Backslashes stay, as in a Windows path."""
    text = text.strip()
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" and text[0] not in text[1:-1]
    return text[1:-1] if quoted else text


def structure(text: str, depth: int = 0) -> Any:
    """A list, an inline table or a single value. Single values stay text, for their place to give a type."""
    text = text.strip()
    if text[:1] not in _CLOSERS:
        return _unescaped(text)
    if depth > _DEEPEST:
        raise InputError(f"{text!r:.60} is nested too deeply.")
    if text[-1] != _CLOSERS[text[0]]:
        raise InputError(f"{text!r:.80} lacks its closing {_CLOSERS[text[0]]}. Put quotes around all of it.")
    items = split_outside(text[1:-1], ",")
    items = items if items[-1].strip() else items[:-1]
    if text[0] == "[":
        return [structure(item, depth + 1) for item in items]
    table: dict[str, Any] = {}
    for item in items:
        key, *value = split_outside(item, "=")
        if not value:
            raise InputError(f"Cannot read {item.strip()!r:.80}. Write a table as {{name = value, ...}}.")
        if (name := _unescaped(key.strip())) in table:
            raise InputError(f"{name!r} is in {text!r:.80} twice. Keep one.")
        table[name] = structure("=".join(value), depth + 1)
    return table


def _unescaped(text: str) -> str:
    if text.startswith('"') and re.fullmatch(_QUOTED, text):
        with suppress(ValueError):
            return str(tomllib.loads(f"text = {text}")["text"])
    return unquoted(text)


MAX_AXIS_VALUES = 100_000

# The column 2019 and the value 01 are matched as they were typed.
_VERBATIM = [name for name, about in ABOUT.items() if about.names and name != "preset"]
_MAY_BE_CALLED_NONE = ("label", "favorable", "favorable_class")
_TABLES = ("weights", "features", "groups")
_UNSET = ("none", "null", "")
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE pairs as settings. Where a key is repeated, the last counts."""
    settings: dict[str, Any] = {}
    for assignment in assignments or ():
        name, text = _name_and_text(assignment, "--set", "KEY=VALUE, as in --set detection=0.7")
        value = parse_value(name, text)
        if settings.get(name, value) != value:
            warnings.warn(f"{name} is set twice; the last value, {text}, is used.", stacklevel=2)
        settings[name] = value
    return settings


def parse_axes(assignments: list[str] | None) -> dict[str, list[Any]]:
    """KEY=START:STOP:COUNT and KEY=V1,V2 as lists of values."""
    axes: dict[str, list[Any]] = {}
    for assignment in assignments or ():
        name, text = _name_and_text(assignment, "--vary", "KEY=START:STOP:COUNT or KEY=V1,V2")
        if name in axes:
            raise InputError(f"{name} is varied twice. Give all its values at once, as --vary {name}=V1,V2.")
        spans = ":" in text and (_types(name) & {int, float}) and name not in (*_VERBATIM, *_TABLES)
        axes[name] = _spaced(name, text) if spans else _listed(name, text)
        if len(set(map(repr, axes[name]))) < len(axes[name]):
            whole = ", which takes whole numbers," if spans and int in _types(name) else ""
            mend = "Lower the count." if spans else "List each once."
            raise InputError(f"Varying {name}{whole} over {text!r:.80} repeats a value. {mend}")
    return axes


def parse_ranges(assignments: list[str] | None, option: str, example: str) -> dict[str, Any] | None:
    """KEY=LOW:HIGH as two ends, and a bare KEY as None. None if there are none."""
    ranges: dict[str, Any] = {}
    for assignment in assignments or ():
        key, *texts = split_outside(assignment, "=")
        name, ends = _name(key), [end.strip() for end in unquoted("=".join(texts)).split(":")]
        if name in ranges:
            raise InputError(f"{name} is given to {option} twice. Give it one range.")
        if texts and (len(ends) != 2 or not all(ends) or ends[0] == ends[1]):
            raise InputError(
                f"Cannot read {option} {assignment!r:.80}. Write KEY=LOW:HIGH, as in {option} {example}."
            )
        ranges[name] = [_typed(name, end) for end in ends] if texts else None
    return ranges or None


def parse_verified(assignments: list[str] | None) -> dict[str, str] | None:
    """For each feature, the column with its true values. None if there are none."""
    pairs = [[unquoted(part) for part in split_outside(each, "=")] for each in assignments or ()]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise InputError("Write --verified FEATURE=COLUMN, as in --verified income=checked_income.")
    return {pair[0]: pair[1] for pair in pairs} or None


def parse_value(name: str, text: str) -> Any:
    """`text` as a value of the parameter `name`, which may be dotted."""
    text = text.strip()
    if text.lower() in _UNSET and type(None) in _types(name) and not (text and name in _MAY_BE_CALLED_NONE):
        return None
    if not text:
        raise InputError(f"{name} has no value. Write {name}=VALUE, with no space around the = sign.")
    if name in _VERBATIM:
        return unquoted(text)
    if name == "knockouts":
        return structure(text)
    if name in _TABLES:
        bare_list = name != "groups" and text[0] not in "[{"
        return _table(name, structure(f"[{text}]" if bare_list else text))
    return _typed(name, unquoted(text))


def _name_and_text(assignment: str, option: str, form: str) -> tuple[str, str]:
    key, *rest = split_outside(assignment, "=")
    if not rest or not key.strip():
        raise InputError(f"Cannot read {option} {assignment!r:.80}. Write {form}.")
    return _name(key), "=".join(rest).strip()


def _name(key: str) -> str:
    name = tidy_name(".".join(map(unquoted, split_outside(key, "."))))
    if name == "seed":
        raise InputError("The seed is not a parameter. Give it with --seed N.")
    check_name(name.partition(".")[0])
    return name


def _types(name: str) -> set[Any]:
    """The types and words that the parameter is declared with."""
    table, dotted, rest = name.partition(".")
    if dotted and table == "weights":
        return {float}
    fields = Feature.model_fields if dotted and table == "features" else Parameters.model_fields
    field = fields.get(rest.rpartition(".")[2] if dotted else name)
    if field is None:
        return set()
    return _leaves(field.annotation) | ({type(None)} if field.default is None else set())


def _leaves(annotation: Any) -> set[Any]:
    parts = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Annotated:
        parts = parts[:1]
    return set().union(*map(_leaves, parts)) if parts else {annotation}


def _typed(name: str, text: str) -> Any:
    types, word = _types(name), text.lower().replace("_", "-")
    if word in _UNSET and type(None) in types:
        return None
    if bool in types:
        return _BOOLEANS.get(word, text)
    if types & {int, float} and (number := _number(text)) is not None:
        return int(number) if int in types and number.is_integer() else number
    choices = ABOUT[name].choices if name in ABOUT else ()
    return word if name == "preset" or word in (*types, *choices) else text


def _number(text: str) -> float | None:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _table(name: str, value: Any) -> Any:
    if name == "weights" and isinstance(value, list):
        return [_typed("weights.", each) if isinstance(each, str) else each for each in value]
    if isinstance(value, list):
        if not all(isinstance(each, str) for each in value):
            raise InputError(f"{name} cannot be a list of lists or tables. Write {{name = {{key = value}}}}.")
        return value
    return _leaves_typed(name, tidy_entries(name, value if name == "weights" else _nested(name, value)))


def _nested(name: str, table: Any) -> Any:
    """{B.budget = 1} as {B = {budget = 1}}. A name with a dot in it stays whole."""
    if not isinstance(table, dict):
        return table
    nested: dict[str, Any] = {}
    for key, value in table.items():
        owner, _, setting = key.rpartition(".")
        amends = owner and isinstance(value, str) and _types(f"{name}.{owner}.{setting.lower()}")
        key, value = (unquoted(owner), {setting: value}) if amends else (key, value)
        earlier = nested.get(key)
        if earlier is not None and not (isinstance(earlier, dict) and isinstance(value, dict)):
            raise InputError(f"{name} lists {key!r} twice. Keep one entry.")
        nested[key] = value if earlier is None else earlier | value
    return nested


def _leaves_typed(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _leaves_typed(f"{name}.{key}", each) for key, each in value.items()}
    is_leaf = name.count(".") > (0 if name.startswith("weights") else 1)
    return _typed(name, value) if is_leaf and isinstance(value, str) else value


def _listed(name: str, text: str) -> list[Any]:
    if name not in _TABLES and text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = split_outside(text, ",")
    if not all(item.strip() for item in items):
        raise InputError(f"--vary {name}={text:.80} lacks a value. Write V1,V2 or START:STOP:COUNT.")
    return [parse_value(name, item) for item in items]


def _spaced(name: str, text: str) -> list[Any]:
    numbers = [_number(part) for part in unquoted(text).split(":")]
    if len(numbers) != 3 or None in numbers:
        raise InputError(f"Cannot read --vary {name}={text:.80}. Write START:STOP:COUNT, as in 0:1:11.")
    # Exact fractions of the decimals as typed, so that 0:1:11 holds 0.3 and not 0.30000000000000004.
    start, stop, count = (Fraction(repr(number)) for number in numbers)
    if count.denominator != 1 or count < (1 if start == stop else 2):
        raise InputError(
            f"In --vary {name}={text:.80}, the third number is how many values there are, not a step. "
            "Give a whole number from 2 up."
        )
    if count > MAX_AXIS_VALUES:
        raise InputError(
            f"--vary {name}={text:.80} asks for {float(count):,.15g} values, and the limit is "
            f"{MAX_AXIS_VALUES:,} for one parameter. Lower the count."
        )
    whole = int in _types(name)
    if whole and (start.denominator, stop.denominator) != (1, 1):
        raise InputError(
            f"{name} takes whole numbers, so --vary {name}={text:.80} must start and stop at them."
        )
    step = (stop - start) / max(int(count) - 1, 1)
    values = (start + place * step for place in range(int(count)))
    return [round(value) if whole else float(value) for value in values]
