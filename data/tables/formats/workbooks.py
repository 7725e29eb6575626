"""The table in an xlsx, xls or ods workbook. Formulas give their saved results and are never run."""

import datetime
import io
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from gameable.core.errors import InputError, counted
from gameable.data.tables import limits as table_limits
from gameable.data.tables.columns import quoted_list
from gameable.data.tables.formats.binary import ZIP_MARKS, open_zip, read_member, refusing_damage
from gameable.data.tables.formats.grids import SAMPLE_ROWS, UNCALCULATED, Grid, find_header, text_cells

WORKBOOK_MARKS = (*ZIP_MARKS, b"\xd0\xcf\x11\xe0")

Place = tuple[int, int]  # A row and a column, from 0.
Rows = list[list[Any]]  # A sheet's cells, with "" for an empty one.
# The workbook reader takes this much for every cell of the rectangle that a sheet spans, empty or not.
_BYTES_PER_CELL = 32
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_CELL_WITHOUT_ADDRESS = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\sr\s*=)")
_ROW_START = re.compile(rb"<(?:\w+:)?row\b")
_ROW_NUMBER = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?\br\s*=\s*["'](\d+)""")
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^<>]*)>\s*<f[^<>]*(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v>([^<]*)</v>)?\s*</c>'
)
_AWAITS_CALCULATION = re.compile(rb'fullCalcOnLoad="(1|true)"')
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)((?:\s[^<>]*)?)>")
_ODS_COUNT = re.compile(rb"""number-(\w+-\w+)=["'](\d+)""")


@dataclass
class _Markup:
    """What the reader does not tell of a sheet."""

    merged: list[tuple[Place, Place]] = field(default_factory=list)
    uncalculated: dict[Place, str] = field(default_factory=dict)  # With each cell's address.


def read_workbook(content: bytes, source: str, notes: list[str]) -> Grid:
    """The cells of the sheet that holds the table."""
    with refusing_damage(source, "workbook"):
        markups = _inspect(content, source, notes) if content.startswith(ZIP_MARKS) else {}
        try:
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except Exception as error:
            if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in content:
                raise InputError(f"{source} is protected by a password. Save it without one.") from None
            raise
        sheets, merged = {}, {}
        for place, about in enumerate(workbook.sheets_metadata):
            if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
                sheet, markup = workbook.get_sheet_by_name(about.name), markups.get(place, _Markup())
                table_limits.check_shape(sheet.total_height, sheet.total_width, source)
                sheets[about.name] = _marked(sheet.to_python(skip_empty_area=False), markup.uncalculated)
                merged[about.name] = sheet.merged_cell_ranges or markup.merged
    name = _table_sheet({name: rows for name, rows in sheets.items() if rows}, source, notes)
    rows = sheets[name]
    ranges = [(start, end) for start, end in merged[name] if start[0] < len(rows) and start[1] < len(rows[0])]
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left] = rows[top][left]
    names, first = find_header([[_text(cell) for cell in row] for row in rows[:SAMPLE_ROWS]], source, notes)
    _spread_merged(rows, [each for each in ranges if each[0][0] >= first], names, notes)
    body = rows[first:]
    columns = [text_cells(_text(row[at]) for row in body) for at in range(len(names))]
    return Grid(names, columns, np.arange(len(body)) + first + 1, source, None, "row")


def _spread_merged(rows: Rows, ranges: list[tuple[Place, Place]], names: list[str], notes: list[str]) -> None:
    """Give a merged cell's value to the named columns it spans, unless it is a heading, alone in its row."""
    spread: set[int] = set()
    for (top, left), (bottom, right) in ranges:
        if len(rows[top]) - rows[top].count("") < 2:
            continue
        across = [at for at in range(left, min(right + 1, len(names))) if names[at]]
        for row in rows[top : bottom + 1]:
            for at in across:
                row[at] = rows[top][left]
        spread.update(across if bottom > top or len(across) > 1 else ())
    if spread:
        listing = quoted_list([names[at] for at in sorted(spread)])
        notes.append(f"Gave the value of merged cells to each cell that they cover in {listing}.")


def _marked(rows: Rows, uncalculated: dict[Place, str]) -> Rows:
    """The rows with a mark in these cells, which may lie beyond the last that holds a value."""
    if uncalculated:
        width = max(1 + max(column for _, column in uncalculated), len(rows[0]) if rows else 0)
        rows += [[] for _ in range(1 + max(uncalculated)[0] - len(rows))]
        rows = [row + [""] * (width - len(row)) for row in rows]
        for (row, column), address in uncalculated.items():
            rows[row][column] = UNCALCULATED + address
    return rows


def _inspect(content: bytes, source: str, notes: list[str]) -> dict[int, _Markup]:
    """Check the sheets' extent before memory is taken for them, and give their markup by their place."""
    cells = errors = 0
    markups: dict[int, _Markup] = {}
    with open_zip(content, source) as archive:
        is_xlsx = "xl/workbook.xml" in archive.namelist()
        book = read_member(archive, "xl/workbook.xml" if is_xlsx else "content.xml")
        if not is_xlsx:
            return _inspect_ods(book, source)
        for member in archive.namelist():
            part = read_member(archive, member)
            if b"sheetData" not in part:
                continue
            rows, columns = _extent(part)
            cells += rows * columns
            table_limits.check_shape(rows, columns, source)
            table_limits.check_unpacked_size(cells * _BYTES_PER_CELL, source)
            errors += part.count(b' t="e"')
            if b"</f>" in part and (
                found := _uncalculated(part, awaits=bool(_AWAITS_CALCULATION.search(book)))
            ):
                markups |= dict.fromkeys(_sheet_places(archive, book, member), _Markup(uncalculated=found))
    if errors:
        notes.append(f"Read {counted(errors, 'spreadsheet error')}, such as #N/A or #DIV/0!, as missing.")
    return markups


def _uncalculated(sheet: bytes, *, awaits: bool) -> dict[Place, str]:
    """Formulas with no result. A program that cannot calculate may store 0 for all, and flag the book."""
    by_column = defaultdict(list)
    for letters, *formula in _FORMULA.findall(sheet):
        by_column[letters].append(formula)
    found = {}
    for letters, formulas in by_column.items():
        placeholders = awaits and all(value in (b"", b"0") for _, _, value in formulas)
        for row, attributes, value in formulas:
            if placeholders or not (value or b't="str"' in attributes):
                found[int(row) - 1, _column_number(letters) - 1] = (letters + row).decode()
    return found


def _sheet_places(archive: zipfile.ZipFile, book: bytes, member: str) -> list[int]:
    links = ElementTree.fromstring(read_member(archive, "xl/_rels/workbook.xml.rels"))
    ids = {link.get("Id") for link in links if f"/{member}".endswith("/" + link.attrib["Target"].lstrip("/"))}
    sheets = enumerate(ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet"))
    return [
        at for at, sheet in sheets if any(key.endswith("}id") and each in ids for key, each in sheet.items())
    ]


def _inspect_ods(content: bytes, source: str) -> dict[int, _Markup]:
    """Here a few bytes can repeat a cell a million times, and the reader does not report merged cells."""
    markups: dict[int, _Markup] = {}
    earlier = row = height = column = rows = columns = 0
    markup = _Markup()
    for match in _ODS_TAG.finditer(content):
        tag, attributes = match.groups()
        counts = {key: int(count) or 1 for key, count in _ODS_COUNT.findall(attributes)}  # pandas spans 0
        if tag == b"table":
            markup = markups[len(markups)] = _Markup()
            earlier += rows * columns
            row = height = rows = columns = 0
        elif tag == b"table-row":
            row, height, column = row + height, counts.get(b"rows-repeated", 1), 0
        else:
            down, across = counts.get(b"rows-spanned", 1), counts.get(b"columns-spanned", 1)
            if down * across > 1:
                markup.merged.append(((row, column), (row + down - 1, column + across - 1)))
            column += counts.get(b"columns-repeated", 1)
            if b"value" in attributes or b"formula" in attributes:
                rows, columns = row + height, max(columns, column)
                table_limits.check_shape(rows, columns, source)
                table_limits.check_unpacked_size((earlier + rows * columns) * _BYTES_PER_CELL, source)
    return markups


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


def _table_sheet(sheets: dict[str, Rows], source: str, notes: list[str]) -> str:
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
    return largest


def _same_heading(rows: Rows, other_rows: Rows) -> bool:
    return len(rows) > 1 and rows[0] == other_rows[0] and sum(cell != "" for cell in rows[0]) > 1


def _text(cell: object) -> str:
    # A workbook stores 3 as 3.0.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    # The zero keeps a true 1.234 from looking like text with a thousands mark.
    if isinstance(cell, float) and str(cell)[-4:-3] == ".":
        return f"{cell}0"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
