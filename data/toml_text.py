"""Writing TOML that `read_toml` gives back unchanged, whatever the names and comments hold."""

import re
import textwrap
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

_WIDTH = 100


def assignment(key: object, value: Any) -> str:
    return f"{_key(key)} = {_value(value)}"


def table(path: tuple[object, ...], entries: Mapping[Any, Any]) -> list[str]:
    """The lines of a table, with the tables inside it after its own entries."""
    inner = {key: each for key, each in entries.items() if isinstance(each, Mapping)}
    lines = [f"[{'.'.join(map(_key, path))}]"]
    lines += [assignment(key, each) for key, each in entries.items() if key not in inner]
    for key, each in inner.items():
        lines += ["", f"[{'.'.join(map(_key, (*path, key)))}]", *(assignment(*pair) for pair in each.items())]
    return lines


def comment(text: str) -> list[str]:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return [f"# {line}" for line in textwrap.wrap(printable, _WIDTH, break_on_hyphens=False)]


def _key(key: object) -> str:
    text = str(key)
    # `read_toml` would take a bare True for a boolean.
    bare = re.fullmatch(r"[A-Za-z0-9_-]+", text) and not re.search("true|false", text, re.IGNORECASE)
    return text if bare else _string(text)


def _value(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(assignment(*pair) for pair in value.items()) + "}"
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, PurePath):
        return _string(value.as_posix())
    return _string("none" if value is None else str(value))


def _string(text: str) -> str:
    """With no short escapes such as \\t, which `read_toml` would take for part of a Windows path."""

    def escaped(character: str) -> str:
        if character.isprintable() and character != '"':
            return "\\\\" if character == "\\" else character
        return f"\\u{ord(character):04X}" if ord(character) < 0x10000 else f"\\U{ord(character):08X}"

    return '"' + "".join(map(escaped, text)) + '"'
