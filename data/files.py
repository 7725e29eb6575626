"""Getting a user's file as bytes, and its bytes as text."""

import codecs
import difflib
import io
import os
import re
from collections.abc import Callable
from pathlib import Path

from gameable.core.errors import InputError

# UTF-32 comes first: its little-endian mark begins with that of UTF-16.
_ENCODING_BY_MARK = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_UTF8_ACCENTED_LETTER = re.compile(rb"[a-zA-Z]\xc3[\x80-\xbf][a-zA-Z]")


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
                content = read_at_most(stream.read, limit)
            if content is not None:
                return content
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    raise InputError(
        f"{path} is larger than the limit of {size_text(limit)}. Check that it is the right file."
    )


def read_at_most(read: Callable[[int], bytes], limit: int) -> bytes | None:
    """All that a stream gives, or None as soon as that is more than `limit` bytes."""
    buffer = io.BytesIO()
    while chunk := read(1 << 22):
        if buffer.tell() + len(chunk) > limit:
            return None
        buffer.write(chunk)
    return buffer.getvalue()


def size_text(size: int) -> str:
    return f"{size / 1e9:g} GB" if size >= 1e9 else f"{size / 1e6:g} MB"


def decode(content: bytes, name: str) -> tuple[str, str]:
    """The text, with every line ending as a line feed, and the name of the encoding it was in."""
    encoding = _wide_encoding(content) or "UTF-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "UTF-8":
            raise InputError(f"{name} is damaged {encoding} text. Save it again as UTF-8.") from None
        if content.startswith(codecs.BOM_UTF8) or _UTF8_ACCENTED_LETTER.search(content):
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"{name}, line {line} mixes text encodings. Save it again as UTF-8.") from None
        try:
            encoding, text = "Windows-1252", content.decode("cp1252")
        except UnicodeDecodeError:
            encoding, text = "Latin-1", content.decode("latin-1")
    text = text.lstrip("\ufeff").rstrip("\x1a\x00")
    if "\x00" in text:
        raise InputError(f"{name} is not a text file, or it is damaged. Check that it is the right file.")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text, encoding


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _ENCODING_BY_MARK.items():
        if content.startswith(mark):
            return encoding
    even, odd = content[0:400:2], content[1:400:2]
    for high_bytes, low_bytes, encoding in ((odd, even, "UTF-16-LE"), (even, odd, "UTF-16-BE")):
        if high_bytes.count(0) > len(high_bytes) / 2 and 0 not in low_bytes:
            return encoding
    return None


def _near_file_hint(file: Path) -> str:
    neighbours = [each.name for each in file.parent.iterdir()] if file.parent.is_dir() else []
    near = difflib.get_close_matches(file.name, neighbours, n=1, cutoff=0.75)
    return f"Did you mean {near[0]!r}?" if near else "Check the path."
