"""Tables in binary files: archives, Parquet and xlsx workbooks, in memory and within the size limit.

A workbook's formulas give their saved results and are never run.
"""

import bz2
import datetime
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gameable.core.errors import InputError
from gameable.data import table_limits
from gameable.data.columns import counted, quoted_list
from gameable.data.formats.grids import SAMPLE_ROWS, Grid, find_header, tidy_names

ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06")
_OPENER_BY_MARK: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".asc", ".dat", ".data", ".xlsx", ".parquet", ".gz"})
_MAX_LAYERS = 3
_CHUNK = 1 << 22

# The workbook reader takes this much for every cell of the rectangle that a sheet spans, empty or not.
_BYTES_PER_CELL = 32
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_CELL_WITHOUT_ADDRESS = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\sr\s*=)")
_ROW_START = re.compile(rb"<(?:\w+:)?row\b")
_ROW_NUMBER = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?\br\s*=\s*["'](\d+)""")
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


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
        if "xl/workbook.xml" in members:
            return None
        if "[Content_Types].xml" in members or "mimetype" in members:
            raise InputError(f"{name} is an office document but not xlsx. Save the table as xlsx or CSV.")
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


def read_parquet(content: bytes, source: str, notes: list[str]) -> tuple[list[str], list[pd.Series]]:
    """The column names and the columns."""
    with refusing_damage(source, "Parquet file"):
        metadata = pq.read_metadata(pa.BufferReader(content))
        # The sizes of single columns are not consulted: on a damaged file, pyarrow aborts the process there.
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        table_limits.check_shape(sum(abs(group.num_rows) for group in groups), metadata.num_columns, source)
        table_limits.check_unpacked_size(sum(group.total_byte_size for group in groups), source)
        schema = metadata.schema.to_arrow_schema()
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        if nested := [name for name in schema.names if name not in flat]:
            notes.append(f"Left out the lists or records in {quoted_list(nested)}.")
        categories = {field.name for field in schema if pa.types.is_dictionary(field.type)}
        plain = [name for name in flat if name not in categories]
        # A long text that is stored once may fill every row, so texts are measured before they are spread.
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=plain).read(flat if nested else None)
        table_limits.check_unpacked_size(sum(map(_spread_size, table.columns)), source)
        table.validate(full=True)
        names = tidy_names(table.column_names, notes)
        if decimals := [field.name for field in table.schema if pa.types.is_decimal(field.type)]:
            notes.append(f"Read fixed-point decimals as floating-point numbers in {quoted_list(decimals)}.")
        pairs = zip(table.column_names, table.columns, strict=True)
        return names, [_series(column, as_category=name in categories) for name, column in pairs]


def _spread_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return column.nbytes
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(each).as_py() or 0 for each in lengths)


def _series(column: pa.ChunkedArray, *, as_category: bool) -> pd.Series:
    if pa.types.is_dictionary(column.type) and not as_category:
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # By way of text, it is the nearest float.
    return column.to_pandas().copy()


def read_workbook(content: bytes, source: str, notes: list[str]) -> Grid:
    """The cells of the sheet that holds the table."""
    with refusing_damage(source, "workbook"):
        _inspect_parts(content, source, notes)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    rows = _table_sheet({name: rows for name, rows in sheets.items() if rows}, source, notes)
    names, first = find_header([[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]], source, notes)
    body = rows[first:]
    columns = [pa.array([_text(row[at]) for row in body], pa.large_string()) for at in range(len(names))]
    return Grid(names, columns, np.arange(len(body)) + first + 1, source, "row")


def _inspect_parts(content: bytes, source: str, notes: list[str]) -> None:
    """Check the sheets' extent before memory is taken for them, and find cells that would read as empty."""
    cells = errors = 0
    with open_zip(content, source) as archive:
        for member in archive.namelist():
            part = read_member(archive, member)
            if b"sheetData" not in part:
                continue
            rows, columns = _extent(part)
            cells += rows * columns
            table_limits.check_shape(rows, columns, source)
            table_limits.check_unpacked_size(cells * _BYTES_PER_CELL, source)
            errors += part.count(b' t="e"')
            if b"</f>" in part and (formula := _UNCALCULATED.search(part)):
                raise InputError(
                    f"{source}, cell {formula[1].decode()} holds a formula with no saved result. "
                    "Open the workbook in a spreadsheet program and save it again."
                )
    if errors:
        notes.append(f"Read {counted(errors, 'spreadsheet error')}, such as #N/A or #DIV/0!, as missing.")


def _extent(sheet: bytes) -> tuple[int, int]:
    """Upper bounds on the last row and the last column that hold anything."""
    rows, letters = 0, set()
    for cell in _FILLED_CELL.finditer(sheet):
        letters.add(cell[1])
        rows = max(rows, int(cell[2]))
    columns = max(map(_column_number, letters), default=0)
    if _CELL_WITHOUT_ADDRESS.search(sheet):
        # Such cells follow on from the cell or the row before them.
        row_parts = _ROW_START.split(sheet)
        rows = max([rows, *map(int, _ROW_NUMBER.findall(sheet))]) + len(row_parts)
        columns += max(len(_CELL_WITHOUT_ADDRESS.findall(part)) for part in row_parts)
    return rows, columns


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper()[:6]:
        number = number * 26 + letter - ord("A") + 1
    return number


def _table_sheet(sheets: dict[str, list[list[Any]]], source: str, notes: list[str]) -> list[list[Any]]:
    """The one sheet that dwarfs the others, which are then a cover, a legend or a summary."""
    if not sheets:
        raise InputError(f"{source} is empty. Check that it is the right file.")
    size = {name: sum(len(row) - row.count("") for row in rows) for name, rows in sheets.items()}
    largest, *others = sorted(sheets, key=size.__getitem__, reverse=True)
    if any(2 * size[name] > size[largest] or _same_heading(sheets[name], sheets[largest]) for name in others):
        raise InputError(
            f"{source} has several sheets that could be the table ({quoted_list(list(sheets))}). "
            "Save the one you mean as a file of its own."
        )
    if others:
        notes.append(f"Read the largest sheet, {largest!r}, and not {quoted_list(others)}.")
    return sheets[largest]


def _same_heading(rows: list[list[Any]], other_rows: list[list[Any]]) -> bool:
    return len(rows) > 1 and rows[0] == other_rows[0] and sum(cell != "" for cell in rows[0]) > 1


def _text(cell: Any) -> str:
    # A workbook stores 3 as 3.0.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    # The zero keeps a true 1.234 from looking like text with a thousands mark.
    if isinstance(cell, float) and str(cell)[-4:-3] == ".":
        return f"{cell}0"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
