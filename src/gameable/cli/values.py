"""Reading one value as it is typed on a command line: TOML, with the quotes that a shell strips left out."""

import re
import tomllib
from contextlib import suppress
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
