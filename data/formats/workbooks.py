"""Finding the table in an xlsx workbook. Formulas give their saved results and are never run."""

import datetime
import io
import re
from typing import Any

import numpy as np
import pyarrow as pa

from gameable.core.errors import InputError
from gameable.data import table_limits
from gameable.data.formats.archives import open_zip, read_member, refusing_damage
from gameable.data.formats.grids import SAMPLE_ROWS, Grid, counted, find_header, listed

# The reader takes this much for every cell of the rectangle that a sheet spans, empty or not.
_BYTES_PER_CELL = 32
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_CELL_WITHOUT_ADDRESS = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\sr\s*=)")
_ROW_START = re.compile(rb"<(?:\w+:)?row\b")
_ROW_NUMBER = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?\br\s*=\s*["'](\d+)""")
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def read_workbook(content: bytes, source: str, notes: list[str]) -> Grid:
    """The cells of the sheet that holds the table."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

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
            f"{source} has several sheets that could be the table ({listed(list(sheets))}). "
            "Save the one you mean as a file of its own."
        )
    if others:
        notes.append(f"Read the largest sheet, {largest!r}, and not {listed(others)}.")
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
