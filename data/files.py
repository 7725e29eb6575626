"""Getting a user's file as bytes, and its bytes as text."""

import difflib
import os
from pathlib import Path

from charset_normalizer import from_bytes

from gameable.core.errors import InputError

_ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "utf_32": "UTF-32",
    "cp1252": "Windows-1252",
    "latin_1": "Latin-1",
}


def user_path(path: str | Path) -> Path:
    """The path with `~` expanded. That of an unknown user stays as it is, and so names no file."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path's own raises on an unknown user


def read_bytes(path: str | Path, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    try:
        file = user_path(path)
        if file.is_dir():
            raise InputError(f"{path} is a folder. Give the path of a file.")
        if not file.exists():
            raise InputError(f"There is no file {path}. {_near_file_hint(file)}")
        if file.stat().st_size <= limit:
            with file.open("rb") as stream:
                content = stream.read(-1 if file.is_file() else limit + 1)  # a pipe states no size
            if len(content) <= limit:
                return content
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    raise InputError(
        f"{path} is larger than the limit of {size_text(limit)}. Check that it is the right file."
    )


def size_text(size: int) -> str:
    return f"{size / 1e9:g} GB" if size >= 1e9 else f"{size / 1e6:g} MB"


def decode(content: bytes, name: str) -> tuple[str, str]:
    """The text, with every line ending as a line feed, and the name of the encoding it was in."""
    # With no sample, the library goes by the mark and by validity. A table's digits and signs mislead it.
    match = from_bytes(
        content, cp_isolation=[*_ENCODINGS], steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    text = str(match).lstrip("\ufeff").rstrip("\x1a\x00")
    if match is None or "\x00" in text:
        raise InputError(f"{name} is not a text file, or it is damaged. Check it, or save it as UTF-8.")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text, _ENCODINGS.get(match.encoding, "UTF-16")


def _near_file_hint(file: Path) -> str:
    neighbours = [each.name for each in file.parent.iterdir()] if file.parent.is_dir() else []
    near = difflib.get_close_matches(file.name, neighbours, n=1, cutoff=0.75)
    return f"Did you mean {near[0]!r}?" if near else "Check the path."
