"""Giving each column of text cells its type, and reading numbers as people write them.

That covers decimal commas, thousands marks, and currency and percent signs.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gameable.core.errors import InputError, counted
from gameable.data.tables.columns import folded, quoted_list
from gameable.data.tables.formats.grids import (
    MAX_FOOTER_ROWS,
    MISSING_AMONG_NUMBERS,
    MISSING_ANYWHERE,
    MISSING_IN_PANDAS,
    UNCALCULATED,
    Grid,
    NumberColumn,
    as_mask,
    cell_text,
    is_number_like,
)

_LARGEST_EXACT_FLOAT = 2**53
_MAX_LEVELS = 20
_STRAY_SHARE = 0.1
_OPEN_ENDED_LEVEL = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|(or )?more|plus)|\d+ ?- ?\d+|more", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z]+[-/ ]?\d+|\d+[-/]?[A-Za-z]+")
_MAY_GROUP_THOUSANDS = r"^[-+]?(\d+|[1-9]\d?\d?\.\d{3})$"
_UNIT = r"[$€£¥₹%]|US\$|R\$|USD|EUR|GBP|CHF"
_GAP = r"[ \x{a0}\x{202f}\x{2009}]"
_REWRITES = (
    (r"^'", ""),  # A spreadsheet's sign for a number kept as text.
    (r"[−–]", "-"),
    (rf"{_GAP}*(?:{_UNIT}){_GAP}*", ""),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    (r"^\+", ""),
    (rf"{_GAP}|['’]", " "),
)


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d?\d?(?:(?:[{thousands}]\d{{3}})+|(?: \d{{3}})+)"
    if thousands == ",":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
    return rf"^-?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?$"


_OTHER_MARK = {".": ",", ",": "."}
_PATTERN_BY_DECIMAL_MARK = {mark: _pattern(mark, other) for mark, other in _OTHER_MARK.items()}


@dataclass(frozen=True, eq=False)
class Column:
    """A column as it was read. See `Table` for what a refusal and the cells as written are."""

    name: Any
    values: pd.Series
    refusal: str | None = None
    as_written: pd.Series | None = None


def typed_columns(
    grid: Grid, separator: str | None, notes: list[str], missing_words: Collection[str] = ()
) -> list[Column]:
    """The grid's columns with their types. `separator` is None for a workbook, and the words are folded."""
    inference = _TypeInference(grid, separator, missing_words)
    columns = [inference.column(position) for position in range(len(grid.columns))]
    notes.extend(f"{decision} in {quoted_list(names)}." for decision, names in inference.decisions.items())
    return columns


def empty_number_column(name: str, first_cells: pa.Array, rows: int) -> NumberColumn | None:
    """Room for a column whose first cells are plain whole numbers, or show the point as the decimal mark."""
    if name.strip() in MISSING_ANYWHERE or not any(map(str.isalnum, name)) or is_number_like(name):
        return None  # A repeat of the header would pass for data.
    cells = first_cells[:1000]
    has_point = as_mask(pc.match_substring(cells, ".")) & as_mask(pc.match_substring_regex(cells, r"\d$"))
    decimals = has_point & ~as_mask(pc.match_substring_regex(cells, _MAY_GROUP_THOUSANDS + "|#"))
    # More than closing totals could account for, as those are dropped later.
    kind = np.float64 if decimals.sum() > MAX_FOOTER_ROWS else np.int64
    return NumberColumn(np.empty(rows, kind), np.full(rows, -1, np.int8))


def fill_number_column(column: NumberColumn, start: int, cells: pa.Array) -> bool:
    """Put cells in their rows if `typed_columns` would read them as they stand, and say whether it would."""
    rows = slice(start, start + len(cells))
    values = _plain_values(cells, column)
    if values is None:  # No marker of a missing cell is a finite number.
        markers = pc.index_in(cells, pa.array(MISSING_ANYWHERE, cells.type))
        column.markers[rows] = markers.fill_null(-1).to_numpy()
        values = _plain_values(pc.if_else(markers.is_valid(), "0", cells), column)
    if values is not None:
        column.values[rows] = values
    return values is not None


def _plain_values(cells: pa.Array, column: NumberColumn) -> np.ndarray | None:
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        return None  # A failing cast is slow.
    try:
        for part in (cells[:100], cells):
            numbers = pc.cast(part, pa.from_numpy_dtype(column.values.dtype))
    except pa.ArrowInvalid:
        return None
    values = numbers.to_numpy()
    if column.has_decimals:
        return values if np.isfinite(values).all() else None
    # Written back, whole numbers must be the same text: no leading zeros, and no hexadecimal.
    exact = values.min() > -_LARGEST_EXACT_FLOAT and values.max() < _LARGEST_EXACT_FLOAT
    return values if exact and pc.cast(numbers, cells.type) == cells else None


@dataclass(frozen=True)
class WrittenNumbers:
    """A column's cells seen as numbers. Missing cells are null."""

    cells: pa.Array

    @cached_property
    def plain(self) -> pa.Array | None:
        """The values, if every cell is written as a program would write it."""
        try:
            pc.cast(self.cells[:100], pa.float64())  # A failing cast is slow on a long column.
            return pc.cast(self.cells, pa.float64())
        except pa.ArrowInvalid:
            return None

    @cached_property
    def bare(self) -> pa.Array:
        """The cells without units, and with one way to write a sign and a space between thousands."""
        cells = self.cells
        if self.plain is None and _any_match(cells, r"[^\d.,eE-]|\d-"):
            for pattern, replacement in _REWRITES:
                cells = pc.replace_substring_regex(cells, pattern, replacement)
        return cells

    @cached_property
    def fits(self) -> dict[str, np.ndarray]:
        """For each decimal mark, which cells are numbers under it."""
        return {
            mark: as_mask(pc.match_substring_regex(self.bare, pattern))
            for mark, pattern in _PATTERN_BY_DECIMAL_MARK.items()
        }

    @cached_property
    def decimal_marks(self) -> str:
        """The decimal marks under which the whole column is numbers: none, one or both."""
        if self.plain is not None:
            for cells in (self.cells[:100], self.cells):
                if pc.all(pc.match_substring_regex(cells, _MAY_GROUP_THOUSANDS)).as_py() is False:
                    return "." if _any_match(self.cells, r"\.") else ".,"
            return ".,"
        present = len(self.cells) - self.cells.null_count
        return "".join(mark for mark, fits in self.fits.items() if fits.sum() == present)

    def first_with(self, pattern: str) -> int | None:
        row = pc.index(pc.match_substring_regex(self.cells, pattern), True).as_py()
        return row if row >= 0 else None

    def evident_thousands_mark(self) -> str | None:
        """A program that writes 950 without decimals would not write 1.200 for one and a fifth."""
        if _any_match(self.bare, r"^-?\d{1,3}$") and not _any_match(self.bare, r"\d{4}"):
            return next((mark for mark in ".," if _any_match(self.bare, rf"[{mark}]\d\d0$")), None)
        return None

    def units(self) -> list[str]:
        """The currency and percent signs in use, with "" if some cells have none."""
        if self.plain is not None or self.bare is self.cells:
            return [""]
        found = pc.extract_regex(self.cells.drop_null(), f"(?P<unit>{_UNIT})")
        return pc.struct_field(found, "unit").fill_null("").unique().to_pylist()

    def standard(self, decimal_mark: str) -> pa.Array:
        """The cells as a program would write them."""
        if self.plain is not None and decimal_mark == ".":
            return self.cells
        ungrouped = pc.replace_substring(
            pc.replace_substring(self.bare, " ", ""), _OTHER_MARK[decimal_mark], ""
        )
        return pc.replace_substring(ungrouped, ",", ".")


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return any(pc.any(pc.match_substring_regex(part, pattern)).as_py() for part in (cells[:100], cells))


class _ShiftedRowError(InputError):
    """Unlike a column's fault, this may have put wrong values in any column."""


class _TypeInference:
    """Types one column at a time, with what the other columns show about the file's decimal mark."""

    def __init__(self, grid: Grid, separator: str | None, missing_words: Collection[str]) -> None:
        self.grid = grid
        self.separator = separator
        self.decisions: defaultdict[str, list[str]] = defaultdict(list)
        self.cells = [
            each if isinstance(each, NumberColumn) else _emptied(each, missing_words) for each in grid.columns
        ]
        self.numbers = [None if isinstance(each, NumberColumn) else _as_numbers(each) for each in self.cells]
        # A workbook's own numbers say nothing about how its author writes numbers as text.
        written = [each for each in self.numbers if each and (separator or each.plain is None)]
        self.marks_in_file = {each.decimal_marks for each in written} & {".", ","}
        if any(isinstance(each, NumberColumn) and each.has_decimals for each in grid.columns):
            self.marks_in_file.add(".")

    def column(self, position: int) -> Column:
        name, cells = self.grid.names[position], self.grid.columns[position]
        try:
            values, refusal = self._typed(position), None
        except _ShiftedRowError as error:
            raise InputError(str(error)) from None
        except InputError as error:
            values, refusal = _texts(_nulled(cells, cells, MISSING_IN_PANDAS)), str(error)
        if isinstance(cells, NumberColumn) or values.dtype.kind in "iuf":
            return Column(name, values, refusal)
        written = self.grid.padded.get(position, cells)
        in_pandas = _flags_or_texts(_nulled(written, written, MISSING_IN_PANDAS))
        return Column(name, values, refusal, None if in_pandas.equals(values) else in_pandas)

    def _typed(self, position: int) -> pd.Series:
        written, numbers = self.grid.columns[position], self.numbers[position]
        if isinstance(written, NumberColumn):
            used = np.unique(written.markers[written.markers >= 0])
            self._note_missing(position, [MISSING_ANYWHERE[each] for each in used])
            return written.series()
        if not self.separator and (formulas := written.filter(pc.starts_with(written, UNCALCULATED))):
            raise InputError(
                f"{self.grid.source}, cell {formulas[0].as_py().removeprefix(UNCALCULATED)} in the column "
                f"{self.grid.names[position]!r} holds a formula that was never calculated. Open the workbook "
                "in a spreadsheet program, recalculate it and save it again."
            )
        if numbers and numbers.decimal_marks:
            cells, column = numbers.cells, self._number_column(position, numbers)
        else:
            if numbers:
                self._check_mixture(position, numbers)
            cells = _nulled(written, self.cells[position], MISSING_ANYWHERE)
            column = self._text_column(position, cells)
        self._note_missing(position, written.filter(cells.is_null()).unique().to_pylist())
        return column

    def _note_missing(self, position: int, cells: list[str]) -> None:
        if markers := sorted(set(cells) - {""}):
            self._note(position, f"Read {quoted_list(markers)} as missing")

    def _number_column(self, position: int, numbers: WrittenNumbers) -> pd.Series:
        mark = self._decimal_mark(position, numbers)
        cells = numbers.standard(mark)
        units = numbers.units()
        if len(set(units) - {""}) > 1 or ("%" in units and len(units) > 1):
            raise InputError(
                f"{self.grid.source}: the column {self.grid.names[position]!r} mixes units "
                f"({quoted_list([unit or 'none' for unit in units])}). Write all its numbers in one."
            )
        if cells is not numbers.cells:
            self._note_format(position, numbers, mark, units)
        if units == ["%"]:
            return pd.Series([_hundredth(cell) for cell in cells.to_pylist()], dtype=float)
        values = pc.cast(cells, pa.float64()) if numbers.plain is None or mark == "," else numbers.plain
        floats = pd.Series(np.array(values.to_numpy(zero_copy_only=False)))
        if (infinite := np.flatnonzero(np.isinf(floats))).size:
            raise self._error(position, infinite[0], "which is infinite. Give a number or empty the cell.")
        if (floats % 1 > 0).any() or not pc.all(pc.match_substring_regex(cells, r"^[-+]?\d+$")).as_py():
            return floats
        if numbers.first_with(r"^0\d") is not None:
            self._note(position, "Read digits with leading zeros as numbers")
        if not cells.null_count:
            for integer_type in (pa.int64(), pa.uint64()):
                try:
                    return pd.Series(np.array(pc.cast(pc.utf8_ltrim(cells, "+"), integer_type)))
                except pa.ArrowInvalid:
                    continue
        if floats.abs().max() < _LARGEST_EXACT_FLOAT:
            return floats
        self._note(position, "Kept whole numbers as text, because they are too long to hold exactly,")
        return cells.to_pandas()

    def _decimal_mark(self, position: int, numbers: WrittenNumbers) -> str:
        if len(numbers.decimal_marks) == 1:
            return numbers.decimal_marks
        row = numbers.first_with("[.,]")
        if row is None:
            return "."
        has_points = numbers.first_with(",") is None
        if len(self.marks_in_file) == 1:
            return next(iter(self.marks_in_file))
        thousands_mark = numbers.evident_thousands_mark()
        if self.separator == ",":
            if thousands_mark == ".":
                self._note(position, "Read the point in numbers such as 1.200 as a decimal point")
            return "."
        if thousands_mark:
            return "," if thousands_mark == "." else "."
        if has_points and self.separator not in (";", None):
            return "."
        raise self._error(
            position,
            row,
            "and nothing in the file shows whether that mark starts the decimals or groups thousands. "
            "Save it without thousands marks, with commas between cells and a decimal point.",
        )

    def _note_format(self, position: int, numbers: WrittenNumbers, mark: str, units: list[str]) -> None:
        readings = {
            "the comma as the decimal mark": mark == "," and numbers.first_with(",") is not None,
            "the point as a thousands mark": mark == "," and numbers.first_with(r"\.") is not None,
            "the comma as a thousands mark": mark == "." and numbers.first_with(",") is not None,
            "percentages as fractions (12% is 0.12)": units == ["%"],
            f"amounts without their {max(units)} sign": max(units) not in ("", "%"),
        }
        for reading in [each for each, applies in readings.items() if applies] or ["formatted numbers"]:
            self._note(position, f"Read {reading}")

    def _check_mixture(self, position: int, numbers: WrittenNumbers) -> None:
        """Refuse numbers with a few stray texts. Levels such as 0, 1, 2, 3+ and codes are real text."""
        present = as_mask(numbers.cells.is_valid())
        is_number = numbers.fits["."] | numbers.fits[","]
        strays = np.flatnonzero(present & ~is_number)
        if not strays.size:
            odd_one = np.flatnonzero(present & ~max(numbers.fits.values(), key=np.sum))[0]
            raise self._error(position, odd_one, "but its other numbers have another decimal mark. Use one.")
        if strays.size >= is_number.sum():
            return
        texts = numbers.cells.take(strays).unique()[:100].to_pylist()
        if pc.count_distinct(numbers.cells.filter(is_number)).as_py() <= _MAX_LEVELS:
            few = strays.size <= max(2, _STRAY_SHARE * present.sum() / 2)
            is_text = not few or all(_OPEN_ENDED_LEVEL.fullmatch(text) for text in texts)
        else:
            varied = len(texts) > 3 and strays.size > _STRAY_SHARE * present.sum()
            is_text = varied or (len(texts) > 10 and all(_CODE.fullmatch(text) for text in texts))
        if not is_text and np.isin(self.grid.row_numbers[strays], self.grid.short).all():
            raise _ShiftedRowError(
                f"{self.grid.source}, {self.grid.place(strays[0])} has fewer cells than there are column "
                f"names, which puts {texts[0][:60]!r} under {self.grid.names[position]!r}. "
                "Give it a separator for every empty cell."
            )
        if not is_text:
            others = f" ({counted(strays.size, 'such cell')})" if strays.size > 1 else ""
            advice = (
                f"but is otherwise numbers{others}. Write a number there, or empty the cell. "
                "If it means no value, list it in `missing_values`."
            )
            raise self._error(position, strays[0], advice)
        self._note(position, f"Kept numbers as text, because they are mixed with {quoted_list(texts, 2)},")

    def _text_column(self, position: int, cells: pa.Array) -> pd.Series:
        if pc.any(pc.match_substring_regex(cells, r"\pM")).as_py():
            composed = pa.array([cell and normalize("NFC", cell) for cell in cells.to_pylist()], cells.type)
            if composed != cells:
                self._note(position, "Joined accents to their letters")
                cells = composed
        spellings = cells.unique().drop_null()
        if len(pc.utf8_lower(spellings).unique()) < len(spellings) <= 10 * _MAX_LEVELS and not _are_flags(
            cells
        ):
            self._note(position, "Kept texts apart that differ only in letter case")
        return _flags_or_texts(cells)

    def _note(self, position: int, decision: str) -> None:
        self.decisions[decision].append(self.grid.names[position])

    def _error(self, position: int, row: int, problem: str) -> InputError:
        cell = cell_text(self.grid.columns[position], int(row))[:60]
        return InputError(
            f"{self.grid.source}, {self.grid.place(row)}: the column {self.grid.names[position]!r} "
            f"holds {cell!r}, {problem}"
        )


def _are_flags(cells: pa.Array) -> bool:
    flags = pa.array(["true", "false"], cells.type)
    parts = (cells[:100], cells)
    return all(
        pc.all(pc.is_in(pc.utf8_lower(each.drop_null()), flags), min_count=0).as_py() for each in parts
    )


def _flags_or_texts(cells: pa.Array) -> pd.Series:
    if not _are_flags(cells):
        return _texts(cells)
    flags = pc.equal(pc.utf8_lower(cells), "true").to_pandas()
    return flags.where(flags.notna(), np.nan) if cells.null_count else flags


def _texts(cells: pa.Array) -> pd.Series:
    texts = cells.to_pandas()
    return texts.where(texts.notna(), np.nan)


def _emptied(column: pa.Array, words: Collection[str]) -> pa.Array:
    found = [cell for cell in column.unique().to_pylist() if folded(cell) in words] if words else []
    return pc.if_else(pc.is_in(column, pa.array(found, column.type)), "", column) if found else column


def _as_numbers(column: pa.Array) -> WrittenNumbers | None:
    """None for a column that is plainly text, which spares it the search for number formats."""
    numbers = WrittenNumbers(_nulled(column, column, MISSING_ANYWHERE))
    if numbers.plain is not None and not pc.any(pc.is_nan(numbers.plain)).as_py():
        return numbers
    cells = _nulled(column, pc.utf8_lower(column), MISSING_AMONG_NUMBERS)
    has_digits = pc.mean(pc.match_substring_regex(cells, r"\d")).as_py()
    return WrittenNumbers(cells) if has_digits and has_digits >= 0.5 else None


def _nulled(column: pa.Array, keys: pa.Array, markers: Iterable[str]) -> pa.Array:
    is_missing = pc.is_in(keys, pa.array(list(markers), column.type))
    return pc.if_else(is_missing, None, column) if is_missing.true_count else column


def _hundredth(cell: str | None) -> float:
    """Moves the decimal point, because dividing the float would not give the nearest one."""
    if cell is None:
        return np.nan
    return float(cell) / 100 if "e" in cell.lower() else float(cell + "e-2")
