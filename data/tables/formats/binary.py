"""Unpacking archives in memory and within the size limit, and refusing damaged binary files."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

from gameable.core.errors import InputError
from gameable.data.tables import limits as table_limits
from gameable.data.tables.columns import quoted_list

ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06")
_OPENER_BY_MARK: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".asc", ".dat", ".data", ".xlsx", ".parquet", ".gz"}
    | {".xls", ".ods", ".dta", ".sas7bdat", ".xpt", ".arff"}
)
_MAX_LAYERS = 3
_CHUNK = 1 << 22


def unpack(content: bytes, name: str, notes: list[str]) -> bytes:
    """The file inside any compression, or `content` itself. A workbook is left as the zip that it is."""
    for _ in range(_MAX_LAYERS + 1):
        with refusing_damage(name, "archive"):
            inner = _unpack_once(content, name, notes)
        if inner is None:
            return content
        content = inner
    raise InputError(f"{name} holds archives within archives. Unpack it first.")


@contextmanager
def refusing_damage(name: str, kind: str) -> Iterator[None]:
    """Parsers of binary formats raise nearly any exception on a damaged file."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in the workbook reader is not an Exception.
        cause = str(error).partition("\n")[0][:150] or type(error).__name__
        raise InputError(f"{name} is a damaged or unsupported {kind} ({cause}). Save it again.") from error


def open_zip(content: bytes, name: str) -> zipfile.ZipFile:
    """The archive, if its stated size is in bounds. `zipfile` never gives more than the stated size."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    table_limits.check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError(f"{name} is protected by a password. Unpack it first.")
    return archive


def read_member(archive: zipfile.ZipFile, member: str) -> bytes:
    # In one piece, `zipfile` would inflate a member in full before cutting it to its stated size.
    with archive.open(member) as stream:
        return b"".join(iter(lambda: stream.read(_CHUNK), b""))


def _unpack_once(content: bytes, name: str, notes: list[str]) -> bytes | None:
    for mark, opener in _OPENER_BY_MARK.items():
        if re.match(mark, content):
            # These formats state no size. Measuring first makes a refusal cost no memory.
            with opener(io.BytesIO(content)) as stream:
                while stream.read(_CHUNK):
                    table_limits.check_unpacked_size(stream.tell(), name)
            with opener(io.BytesIO(content)) as stream:
                return stream.read()
    if not content.startswith(ZIP_MARKS):
        return None
    with open_zip(content, name) as archive:
        members = archive.namelist()
        kind = read_member(archive, "mimetype") if "mimetype" in members else b""
        if "xl/workbook.xml" in members or kind.endswith(b"opendocument.spreadsheet"):
            return None
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise InputError(
                f"{name} is an office document but not xlsx or ods. Save the table as xlsx or CSV."
            )
        return read_member(archive, _table_member(members, name, notes))


def _table_member(members: list[str], name: str, notes: list[str]) -> str:
    files = [
        member for member in members if member and not member.endswith("/") and not _is_system_file(member)
    ]
    tables = (
        [file for file in files if PurePosixPath(file).suffix.lower() in _TABLE_SUFFIXES]
        or [file for file in files if not re.search("read_?me|licen[cs]e", file, re.IGNORECASE)]
        or files
    )
    if not tables:
        raise InputError(f"{name} is an empty archive. Check that it is the right file.")
    if len(tables) > 1:
        listing = quoted_list(tables)
        raise InputError(f"{name} holds several files ({listing}). Unpack it and give the one you mean.")
    if len(files) > 1:
        notes.append(f"Read {tables[0]!r}, the only table among the {len(files):,} files in the archive.")
    return tables[0]


def _is_system_file(member: str) -> bool:
    path = PurePosixPath(member)
    return "__MACOSX" in path.parts or path.name.startswith(".") or path.name in ("Thumbs.db", "desktop.ini")
