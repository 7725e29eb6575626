"""Reading one value as it is typed on a command line: TOML, with the quotes that a shell strips left out."""

import re
import tomllib
from typing import Any

from gameable.core.errors import InputError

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
    """A list, an inline table or a single value. Single values stay text unless all of it is TOML."""
    text = text.strip()
    if text[:1] not in _CLOSERS:
        return unquoted(text)
    if depth > _DEEPEST or text[: _DEEPEST + 1] == "[" * (_DEEPEST + 1):
        raise InputError(f"{text!r:.60} is nested too deeply.")
    try:
        (value,) = tomllib.loads(f"value = {text}").values()
    except (ValueError, RecursionError):
        return _loose_structure(text, depth)
    return value


def _loose_structure(text: str, depth: int) -> Any:
    if text[-1] != _CLOSERS[text[0]]:
        raise InputError(f"{text!r:.80} lacks its closing {_CLOSERS[text[0]]}. Put quotes around all of it.")
    items = [item for item in split_outside(text[1:-1], ",") if item.strip()]
    if text[0] == "[":
        return [structure(item, depth + 1) for item in items]
    table: dict[str, Any] = {}
    for item in items:
        key, *value = split_outside(item, "=")
        if not value:
            raise InputError(f"Cannot read {item.strip()!r:.80}. Write a table as {{name = value, ...}}.")
        if unquoted(key) in table:
            raise InputError(f"{unquoted(key)!r} is in {text!r:.80} twice. Keep one.")
        table[unquoted(key)] = structure("=".join(value), depth + 1)
    return table
