"""Finding the table in a grid of text cells: its header, its rows, and what merely surrounds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gameable.core.errors import InputError, counted
from gameable.data.tables.columns import quoted_list

Cells: TypeAlias = pa.ChunkedArray  # left in the pieces that were read: joining takes time and memory

SAMPLE_ROWS = 300
NO_NAMES = "The file seems to have no column names"
UNCALCULATED = "=uncalculated formula in "  # Stands in a workbook's cell, before its address.
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"
_PADDING = " \t\n\r\v\f\u00a0\u2002\u2003\u2007\u2009\u202f\u3000" + _INVISIBLE
_NUMBER_LIKE = re.compile(r"[-+−($€£ ]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[%)$€£ ]*")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt(summe)?|average|totale|totaal)\s*:?", re.IGNORECASE)
_UNIT = re.compile(
    r"[-–—=]+|\[.*\]|\(.*\)|[$€£¥%#]|usd|eur|gbp|chf|years?|months?|days?|count|text|date", re.IGNORECASE
)
_MAX_FOOTER_ROWS = 10

MISSING_IN_PANDAS = (
    *("", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
# Those, and marks that can be nothing else.
MISSING_ANYWHERE = (
    *MISSING_IN_PANDAS,
    *("?", "\\N", "(null)", "N/a", "n.a.", "N.A.", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"),
)
# In lower case. In a column of text these may be real categories.
MISSING_AMONG_NUMBERS = frozenset(
    {
        *(marker.lower() for marker in MISSING_ANYWHERE),
        *("-", "--", "---", "–", "—", ".", "..", "...", "??", "nil", "missing", "unknown", "(blank)"),
        *("n.a", "n/d", "n.d.", "k.a.", "not available", "not applicable", "#null!", "#wert!"),
    }
)


@dataclass(frozen=True)
class Grid:
    """Columns of text as it was written, with each row's number in the file for messages."""

    names: list[str]
    columns: list[Cells]
    row_numbers: np.ndarray
    source: str
    separator: str | None  # None for a workbook
    row_word: str = "line"
    short: Sequence[int] = ()  # The numbers of the rows that ended early.
    decimal_marks: frozenset[str] = frozenset()  # Those that other columns of the file leave no doubt of.

    @cached_property
    def trimmed(self) -> list[Cells]:
        """The columns without stray spaces around their cells."""
        return [pc.utf8_trim(each, _PADDING) if _may_be_padded(each) else each for each in self.columns]

    def cells(self, row: int) -> list[str]:
        return [column[row].as_py() for column in self.trimmed]

    def place(self, row: int | np.integer) -> str:
        return f"{self.row_word} {self.row_numbers[row]}"


def find_header(rows: Sequence[Sequence[str]], source: str, notes: list[str]) -> tuple[list[str], int]:
    """The column names, and how many of a file's first `rows` come before its data."""
    cells = {index: [cell.strip(_PADDING) for cell in row] for index, row in enumerate(rows)}
    filled = {index: count for index, row in cells.items() if (count := sum(map(bool, row)))}
    if not filled:
        raise InputError(f"{source} is empty. Check that it is the right file.")
    order = list(filled)
    later = order[len(order) // 2 :]
    width = int(np.quantile([filled[index] for index in later], 0.75, method="lower"))
    numeric = _numeric_positions([cells[index] for index in later])

    def is_wide(index: int) -> bool:
        return filled[index] > width / 2 or (width == 2 and len(cells[index]) == 2 and not cells[index][0])

    def names_numbers(index: int) -> bool:
        above = [cell for position, cell in enumerate(cells[index]) if position in numeric and cell]
        return any(not marks_missing_number(cell) for cell in above) and not any(map(is_number_like, above))

    remarks = {index for index in order if cells[index][0].startswith("# ") and len(cells[index]) < width}
    header = next(index for index in order if is_wide(index) and index not in remarks)
    # A wide title, or a tier of headings, gives way to a fuller row of names below it.
    for index in order[order.index(header) + 1 :]:
        has_numbers = any(map(is_number_like, cells[index][1:]))
        if has_numbers and is_wide(index) and filled[index] >= min(width, 3):
            break
        set_apart = filled[index] == filled[header] and (
            index - 1 not in filled
            or any(cell.startswith("#") or cell.endswith(":") for cell in cells[header])
        )
        if names_numbers(index) and (filled[index] > filled[header] or set_apart):
            header = index
    if _is_data(cells[header], numeric):
        # Several words right above the table are more likely its names, with some left out.
        above = cells.get(header - 1, [])
        if filled.get(header - 1, 0) > 1 and not above[0].startswith(("#", "|", "%", "//")):
            raise InputError(
                f"{source} seems to have no column names: its table starts with "
                f"{quoted_list(cells[header], 4)}. Add a first row that names each column."
            )
        names = [f"column_{place + 1}" for place in range(len(cells[header]))]
        notes.append(
            f"{NO_NAMES}, as it starts with {quoted_list(cells[header], 4)}. "
            f"Its columns are called {names[0]} to {names[-1]}."
        )
        first_row = header
    else:
        names, first_row = list(rows[header]), header + 1
    if titles := [cells[index] for index in order if index < header]:
        first = " ".join(filter(None, titles[0]))[:60]
        below = "table" if first_row == header else "column names"
        notes.append(f"Skipped {counted(len(titles), 'title row')} above the {below}, from {first!r}.")
    return names, first_row


def tidy(grid: Grid, notes: list[str]) -> Grid:
    """The grid without empty rows, repeated headers, footers and empty unnamed columns."""
    names, columns = tidy_names(grid.names, notes), grid.trimmed
    if padded := [name for name, new, old in zip(names, columns, grid.columns, strict=True) if new != old]:
        notes.append(f"Removed stray spaces around cells in {quoted_list(padded)}.")
    filled = np.zeros(len(grid.row_numbers), dtype=np.int32)
    repeats_header = np.full(len(filled), len(names) > 1 and not any(map(is_number_like, names)))
    for name, column in zip(grid.names, columns, strict=True):
        filled += _filled(column)
        if repeats_header.any():
            repeats_header &= as_mask(pc.equal(column, name.strip(_PADDING)))
    is_comment = (filled == 1) & as_mask(pc.starts_with(columns[0], "# ")) & (len(columns) > 1)
    keep = np.ones(len(filled), dtype=bool)
    for skipped, kind in (
        (np.flatnonzero(filled == 0), "empty row"),
        (np.flatnonzero(repeats_header), "repeated header row"),
        (_units_row(grid, filled), "unit row"),
        (np.flatnonzero(is_comment), "comment row"),
        (_footer_rows(grid, filled * ~is_comment), "closing remark or total"),
        (_heading_rows(columns, filled, repeats_header), "heading or subtotal"),
    ):
        if rows := [int(row) for row in skipped if keep[row]]:
            keep[rows] = False
            how_many = counted(len(rows), kind, f"{kind.replace(' or ', 's or ')}s")
            notes.append(f"Skipped {how_many}, first at {grid.place(min(rows))}.")
    if (short := np.intersect1d(grid.short, grid.row_numbers[keep] if grid.short else []).astype(int)).size:
        notes.append(
            f"{counted(short.size, 'row')} ended early, first at line {short[0]}; "
            "the last cells were read as missing."
        )
    used = [
        position for position, column in enumerate(columns) if names[position] or _filled(column)[keep].any()
    ]
    if len(used) < len(names):
        notes.append(f"Left out {counted(len(names) - len(used), 'empty column')} with no name.")
    kept = [grid.columns[each] if keep.all() else grid.columns[each].filter(keep) for each in used]
    return replace(
        grid, names=[names[each] for each in used], columns=kept, row_numbers=grid.row_numbers[keep]
    )


def tidy_names(names: Sequence[str], notes: list[str]) -> list[str]:
    tidied = [
        unicodedata.normalize("NFC", re.sub(r"\s*[\r\n\u00a0]\s*", " ", name.strip(_PADDING)))
        for name in names
    ]
    if changed := [new for new, old in zip(tidied, names, strict=True) if new != old and new]:
        notes.append(f"Tidied stray spaces or characters in the column names {quoted_list(changed)}.")
    return tidied


def is_number_like(cell: str) -> bool:
    return len(cell) < 60 and bool(_NUMBER_LIKE.fullmatch(cell))


def marks_missing_number(cell: str) -> bool:
    return cell.lower() in MISSING_AMONG_NUMBERS


def nulled(column: Cells, markers: Collection[str], keys: Cells | None = None) -> Cells:
    """The column with nulls where it, or else the column of its `keys`, holds one of the `markers`."""
    if not markers:
        return column
    is_missing = pc.is_in(column if keys is None else keys, pa.array(list(markers), column.type))
    return pc.if_else(is_missing, None, column) if any_true(is_missing) else column


def text_cells(texts: Iterable[str | None]) -> Cells:
    return pa.chunked_array([pa.array(texts, pa.large_string())], pa.large_string())


def any_true(flags: Cells) -> bool:
    return pc.any(flags, min_count=0).as_py()


def all_true(flags: Cells) -> bool:
    return pc.all(flags, min_count=0).as_py()


def as_mask(flags: Cells) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def _filled(column: Cells) -> np.ndarray:
    return pc.binary_length(column).to_numpy() > 0


def _may_be_padded(column: Cells) -> bool:
    """Trimming is slow. As signed bytes, spaces and all that is not ASCII are at most 32."""
    pieces = (np.frombuffer(each.buffers()[2] or b"", np.int8) for each in column.chunks)
    return any(each.min(initial=127) <= ord(" ") for each in pieces)


def _numeric_positions(rows: list[list[str]]) -> set[int]:
    balance: Counter[int] = Counter()
    for row in rows:
        for position, cell in enumerate(row):
            if not marks_missing_number(cell):
                balance[position] += 1 if is_number_like(cell) else -1
    return {position for position, excess in balance.items() if excess > 0}


def _is_data(header: list[str], numeric: set[int]) -> bool:
    above = [cell for at, cell in enumerate(header) if at in numeric and not marks_missing_number(cell)]
    if not above or not all(map(is_number_like, above)):
        return False
    if len(above) > 1 and all(cell.isdecimal() for cell in above):
        numbers = [int(cell) for cell in above]
        years = all(1900 < earlier < later < 2100 for earlier, later in pairwise(numbers))
        return not (years or numbers == list(range(len(numbers))))
    return True


def _units_row(grid: Grid, filled: np.ndarray) -> list[int]:
    """The first row, if it holds only units or dashes while the next one holds numbers."""
    if len(filled) < 2 or filled[0] < 2:
        return []
    first, second = grid.cells(0), grid.cells(1)
    only_units = all(_UNIT.fullmatch(cell) and not is_number_like(cell) for cell in first if cell)
    return [0] if only_units and any(map(is_number_like, second)) else []


def _heading_rows(columns: list[Cells], filled: np.ndarray, is_header: np.ndarray) -> list[int]:
    """Rows that divide the table: words alone in the first column that cannot be a person, or a subtotal."""
    first = next((column for column in columns if _filled(column).any()), None)
    if len(columns) < 2 or first is None:
        return []
    sample = [cell for cell in first[:SAMPLE_ROWS].filter(filled[:SAMPLE_ROWS] > 1).to_pylist() if cell]
    over_numbers = 0 in _numeric_positions([[cell] for cell in sample])
    total = r"^(sub-? ?total|zwischensumme)\b" + (r"|^(total|summe?)\b" if over_numbers else "")
    rows = np.flatnonzero(as_mask(pc.match_substring_regex(first, total, ignore_case=True))).tolist()
    is_wide, values = np.median(filled) > 3, set(sample)
    for row in np.flatnonzero((filled == 1) & _filled(first)).tolist():
        text = first[row].as_py()
        if text in values or is_number_like(text) or marks_missing_number(text) or UNCALCULATED in text:
            continue
        set_apart = (row > 0 and not filled[row - 1]) or is_header[row + 1 : row + 2].any()
        is_words = " " in text or text.isalpha()
        if over_numbers or set_apart or (is_wide and is_words) or text.endswith(":") or text[0] in "-=*[`":
            rows.append(row)
    return rows


def _footer_rows(grid: Grid, filled: np.ndarray) -> list[int]:
    """Rows at the end that describe the table: a total, or a lone remark that cannot be a person."""
    occupied = np.flatnonzero(filled)
    footer: list[int] = []
    if len(grid.names) < 2:
        return footer
    for row in occupied[:0:-1][:_MAX_FOOTER_ROWS]:
        column, text = next(pair for pair in zip(grid.trimmed, grid.cells(row), strict=True) if pair[1])
        if is_number_like(text) or marks_missing_number(text):
            break
        under_numbers = is_number_like(column[occupied[0]].as_py())
        set_apart = not filled[max(row - 3, occupied[0]) : row].all()
        is_prose = text.startswith(("#", "*", "(")) or ": " in text or text.count(" ") > 2
        is_remark = filled[row] == 1 and (under_numbers or set_apart or is_prose)
        is_total = _TOTAL.fullmatch(text) and pc.sum(pc.equal(column, text)).as_py() == 1
        if not (is_remark or is_total):
            break
        footer.append(int(row))
    return footer
