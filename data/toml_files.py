"""Reading TOML as editors, word processors and Windows save it, and writing TOML that reads back the same."""

import re
import textwrap
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

import tomlkit

from gameable.core.arrays import plain
from gameable.core.errors import InputError
from gameable.data.files import decode, read_bytes

MAX_TOML_BYTES = 20_000_000
_COMMENT_WIDTH = 100

# Strings and comments are matched whole, so that what is inside them is never taken for syntax.
_TOKEN = re.compile(
    r"""
      (?P<verbatim> \#[^\n]* | "{3}(?:\\.|[^\\])*?"{3,5} | '{3}.*?'{3,5} | '[^'\n]*' )
    | " (?P<windows_path> (?:[A-Za-z]:|\.{1,2})\\[^"\n]* | [^"\n\\]*\\[^"\n]*\.[A-Za-z][A-Za-z0-9]{1,6} )
      " (?=[^\S\n]*(?:[\n,\]}\#]|\Z))
    | (?P<string> "(?:\\[^\n]|[^"\\\n])*" )
    | [“”„"] (?P<curly> [^“”"\n]* ) [“”"]
    | [‘’‚'] (?P<curly_single> [^‘’'\n]* ) [‘’']
    | (?P<boolean> (?<![\w.-])(?:True|TRUE|False|FALSE)\b ) (?=[^\S\n]*(?:[\n,\]}\#]|\Z))
    | (?P<space> [^\S\n\t ] | [\u200b\u2060\ufeff] )
    | (?P<minus> [−–] ) (?=[0-9])
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'\\(?:[\\"]|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8})')
_SHORT_ESCAPES = dict(zip('btnfre"', '\b\t\n\f\r\x1b"', strict=True))
_HINTS = (
    (r"=\s*-?\d+,\d+\s*(#|$)", "Write numbers with a decimal point and no thousands marks."),
    (r"=\s*-?\.\d", "Put a 0 before the decimal point."),
    (r"=\s*[\d.]+\s*%", "Write a share as a fraction, such as 0.5."),
    (r"=\s*(#|$)", "Give a value, or remove the line."),
    (r"=\s*(?!true|false)[^\W\d][^\"']*$", 'Put text in double quotes, as in label = "repaid".'),
    (r"\\", "Write paths with forward slashes."),
    (r"^[^\"'#=]*\w +\w[^\"']*[=\]]", "Put a name that has spaces in double quotes."),
    (r"^[^=\[]*$", "Write each setting as name = value."),
)


def read_toml(path: str | Path) -> dict[str, Any]:
    """The file's settings. Slips that can mean only one thing are forgiven; others name their line."""
    text, _ = decode(read_bytes(path, MAX_TOML_BYTES), str(path))
    try:
        return tomllib.loads(_TOKEN.sub(_corrected, text))
    except (ValueError, RecursionError) as error:
        raise InputError(_error_message(str(error), text, path)) from None


def _corrected(token: re.Match[str]) -> str:
    match token.lastgroup:
        # In "C:\new\table.csv" TOML would silently read a line feed and a tab.
        case "windows_path" if "\\" in _ESCAPE.sub("", token["windows_path"]):
            return tomlkit.string(token["windows_path"]).as_string()
        case "curly" | "curly_single" as quotes:
            return tomlkit.string(token[quotes]).as_string()
        case "boolean":
            return token[0].lower()
        case "space":
            return " "
        case "minus":
            return "-"
    return token[0]


def _error_message(message: str, text: str, path: str | Path) -> str:
    lines = text.rstrip().split("\n")
    cause, _, place = message.partition(" (at ")
    found = re.match(r"line (\d+)", place)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = lines[number - 1].strip()[:120]
    if "overwrite" in cause or "twice" in cause:
        hint = "This is set twice; keep one."
    else:
        hint = next((hint for sign, hint in _HINTS if re.search(sign, line)), "Mend the TOML there.")
    return f"{path}, line {number}: cannot read {line!r} ({cause[:1].lower()}{cause[1:]}). {hint}"


def assignment(key: object, value: object) -> str:
    return _with_long_escapes(f"{tomlkit.key(str(key)).as_string()} = {_item(value).as_string()}")


def table_lines(
    path: tuple[object, ...], entries: Mapping[Any, Any], remarks: Iterable[str] = ()
) -> list[str]:
    """An empty line, any `remarks` as comments, and a table with the tables inside it after its entries."""
    inner = {key: each for key, each in entries.items() if isinstance(each, Mapping)}
    lines = ["", *comment(*remarks), _with_long_escapes(f"[{tomlkit.key(map(str, path)).as_string()}]")]
    lines += [assignment(key, each) for key, each in entries.items() if key not in inner]
    return lines + [line for key, each in inner.items() for line in table_lines((*path, key), each)]


def comment(*paragraphs: str) -> list[str]:
    texts = ("".join(each if each.isprintable() else " " for each in text) for text in paragraphs)
    return [
        f"# {line}" for text in texts for line in textwrap.wrap(text, _COMMENT_WIDTH, break_on_hyphens=False)
    ]


def _item(value: object) -> Any:
    """On one line. TOML has no None, so the word stands for it."""
    value = plain(value)
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({str(key): _item(each) for key, each in value.items()})
        return table
    if isinstance(value, list | tuple | range):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    if isinstance(value, PurePath):
        value = value.as_posix()
    return tomlkit.item(value if isinstance(value, int | float) else "none" if value is None else str(value))


def _with_long_escapes(line: str) -> str:
    """`read_toml` would take a short escape, such as that of a tab, for part of a Windows path."""

    def escaped(found: re.Match[str]) -> str:
        character = _SHORT_ESCAPES.get(found[1]) if found[1] else found[0]
        if character is None or (not found[1] and character.isprintable()):
            return found[0]
        return f"\\u{ord(character):04X}" if ord(character) < 0x10000 else f"\\U{ord(character):08X}"

    return re.sub(r"\\(.)|[^ -~]", escaped, line)
