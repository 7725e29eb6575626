"""Giving each column of text cells its type: numbers, flags or text."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gameable.core.errors import InputError, counted
from gameable.data.tables.columns import folded, quoted_list
from gameable.data.tables.formats.grids import (
    MISSING_ANYWHERE,
    MISSING_IN_PANDAS,
    UNCALCULATED,
    Cells,
    Grid,
    all_true,
    as_mask,
    nulled,
    text_cells,
)
from gameable.data.tables.formats.numbers import WrittenNumbers, any_match

_LARGEST_EXACT_FLOAT = 2**53
_MAX_LEVELS = 20
_STRAY_SHARE = 0.1
_OPEN_ENDED_LEVEL = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|(or )?more|plus)|\d+ ?- ?\d+|more", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z]+[-/ ]?\d+|\d+[-/]?[A-Za-z]+")


@dataclass(frozen=True, eq=False)
class Column:
    """A column as it was read. See `Table` for what a refusal and the cells as written are."""

    name: Any
    values: pd.Series
    refusal: str | None = None
    as_written: pd.Series | None = None
    decimal_mark: str | None = None  # if it shows which one the file's author uses


def typed_columns(grid: Grid, notes: list[str], missing_words: Collection[str] = ()) -> list[Column]:
    """The grid's columns with their types. The `missing_words` are folded."""
    readers = [_ColumnReader(grid, position, missing_words) for position in range(len(grid.names))]
    marks_in_file = {*grid.decimal_marks, *(each.decimal_mark for each in readers if each.decimal_mark)}
    columns, decisions = [], defaultdict(list)
    for reader in readers:
        columns.append(reader.column(marks_in_file))
        for decision in reader.decisions:
            decisions[decision].append(reader.name)
    notes.extend(f"{decision} in {quoted_list(names)}." for decision, names in decisions.items())
    return columns


class _ColumnError(Exception):
    """A fault of one column, which leaves the rest of the file usable."""


class _ColumnReader:
    """Types one column, and keeps a sentence on each of the `decisions` that this takes."""

    def __init__(self, grid: Grid, position: int, missing_words: Collection[str]) -> None:
        self.grid, self.name = grid, grid.names[position]
        self.written, self.cells = grid.columns[position], grid.trimmed[position]
        distinct = self.cells.unique().to_pylist() if missing_words else []
        self.without_words = nulled(self.cells, [cell for cell in distinct if folded(cell) in missing_words])
        self.numbers = WrittenNumbers.in_column(self.without_words)
        self.decisions: list[str] = []

    @property
    def decimal_mark(self) -> str | None:
        """The one that the cells leave no doubt of. A workbook's own numbers say nothing of its author's."""
        if not self.numbers or (self.numbers.plain is not None and not self.grid.separator):
            return None
        return self.numbers.decimal_marks if len(self.numbers.decimal_marks) == 1 else None

    def column(self, marks_in_file: set[str]) -> Column:
        """`marks_in_file` are the decimal marks that the file's columns leave no doubt of."""
        try:
            values, refusal = self._typed(marks_in_file), None
        except _ColumnError as error:
            values, refusal = _series(nulled(self.cells, MISSING_IN_PANDAS)), str(error)
        if values.dtype.kind in "iuf":
            return Column(self.name, values, decimal_mark=self.decimal_mark)
        in_pandas = _flags_or_texts(nulled(self.written, MISSING_IN_PANDAS))
        return Column(self.name, values, refusal, None if in_pandas.equals(values) else in_pandas)

    def _typed(self, marks_in_file: set[str]) -> pd.Series:
        cells, numbers = self.cells, self.numbers
        if not self.grid.separator and (formulas := cells.filter(pc.starts_with(cells, UNCALCULATED))):
            raise _ColumnError(
                f"{self.grid.source}, cell {formulas[0].as_py().removeprefix(UNCALCULATED)} in the column "
                f"{self.name!r} holds a formula that was never calculated. Open the workbook "
                "in a spreadsheet program, recalculate it and save it again."
            )
        if numbers and numbers.decimal_marks:
            present = numbers.cells
            column = self._numbers(numbers, self._chosen_mark(numbers, marks_in_file))
        else:
            if numbers:
                self._check_mixture(numbers)
            present = nulled(self.without_words, MISSING_ANYWHERE)
            column = self._texts(present)
        if markers := sorted(set(cells.filter(present.is_null()).unique().to_pylist()) - {""}):
            self.decisions.append(f"Read {quoted_list(markers)} as missing")
        return column

    def _chosen_mark(self, numbers: WrittenNumbers, marks_in_file: set[str]) -> str:
        if len(numbers.decimal_marks) == 1:
            return numbers.decimal_marks
        if not numbers.marks:
            return "."
        if len(marks_in_file) == 1:
            return next(iter(marks_in_file))
        thousands_mark = numbers.evident_thousands_mark()
        if self.grid.separator == ",":
            if thousands_mark == ".":
                self.decisions.append("Read the point in numbers such as 1.200 as a decimal point")
            return "."
        if thousands_mark:
            return "," if thousands_mark == "." else "."
        if numbers.marks == "." and self.grid.separator not in (";", None):
            return "."
        raise self._error(
            as_mask(pc.match_substring_regex(numbers.cells, "[.,]")),
            "and nothing in the file shows whether that mark starts the decimals or groups thousands. "
            "Save it without thousands marks, with commas between cells and a decimal point.",
        )

    def _numbers(self, numbers: WrittenNumbers, decimal_mark: str) -> pd.Series:
        units = numbers.units
        if len(set(units) - {""}) > 1 or ("%" in units and len(units) > 1):
            raise _ColumnError(
                f"{self.grid.source}: the column {self.name!r} mixes units "
                f"({quoted_list([unit or 'none' for unit in units])}). Write all its numbers in one."
            )
        cells, values, readings = numbers.read(decimal_mark)
        self.decisions += [f"Read {reading}" for reading in readings]
        if np.isinf(values).any():
            raise self._error(np.isinf(values), "which is infinite. Give a number or empty the cell.")
        if units == ["%"] or not (_are_whole(cells[:100]) and _are_whole(cells)):
            return pd.Series(values, copy=False)
        if any_match(numbers.cells.filter(pc.starts_with(numbers.cells, "0")), r"^0\d"):
            self.decisions.append("Read digits with leading zeros as numbers")
        if not (np.abs(values) >= _LARGEST_EXACT_FLOAT).any():
            return pd.Series(values if cells.null_count else values.astype(np.int64), copy=False)
        for integer_type in () if cells.null_count else (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return pd.Series(np.array(pc.cast(pc.ascii_ltrim(cells, "+"), integer_type)))
        self.decisions.append("Kept whole numbers as text, because they are too long to hold exactly,")
        return _series(cells)

    def _check_mixture(self, numbers: WrittenNumbers) -> None:
        """Refuse numbers with a few stray texts. Levels such as 0, 1, 2, 3+ and codes are real text."""
        grid, present = self.grid, as_mask(numbers.cells.is_valid())
        is_number = numbers.fits["."] | numbers.fits[","]
        is_stray = present & ~is_number
        strays = int(is_stray.sum())
        if not strays:
            odd = present & ~max(numbers.fits.values(), key=np.sum)
            raise self._error(odd, "but its other numbers have another decimal mark. Use one.")
        if strays >= is_number.sum():
            return
        texts = numbers.cells.filter(is_stray).unique()[:100].to_pylist()
        if pc.count_distinct(numbers.cells.filter(is_number)).as_py() <= _MAX_LEVELS:
            few = strays <= max(2, _STRAY_SHARE * present.sum() / 2)
            is_text = not few or all(_OPEN_ENDED_LEVEL.fullmatch(text) for text in texts)
        else:
            varied = len(texts) > 3 and strays > _STRAY_SHARE * present.sum()
            is_text = varied or (len(texts) > 10 and all(_CODE.fullmatch(text) for text in texts))
        if is_text:
            self.decisions.append(
                f"Kept numbers as text, because they are mixed with {quoted_list(texts, 2)},"
            )
        elif np.isin(grid.row_numbers[is_stray], grid.short).all():
            # This may have put wrong values in any column, so the whole file is refused.
            raise InputError(
                f"{grid.source}, {grid.place(is_stray.argmax())} has fewer cells than there are column "
                f"names, which puts {texts[0][:60]!r} under {self.name!r}. "
                "Give it a separator for every empty cell."
            )
        else:
            others = f" ({counted(strays, 'such cell')})" if strays > 1 else ""
            raise self._error(
                is_stray,
                f"but is otherwise numbers{others}. Write a number there, or empty the cell. "
                "If it means no value, list it in `missing_values`.",
            )

    def _texts(self, cells: Cells) -> pd.Series:
        if any_match(cells.unique(), r"\pM"):
            composed = text_cells(cell and normalize("NFC", cell) for cell in cells.to_pylist()).cast(
                cells.type
            )
            if composed != cells:
                self.decisions.append("Joined accents to their letters")
                cells = composed
        spellings = cells.unique().drop_null()
        differ_in_case = len(pc.utf8_lower(spellings).unique()) < len(spellings) <= 10 * _MAX_LEVELS
        if differ_in_case and not _are_flags(cells):
            self.decisions.append("Kept texts apart that differ only in letter case")
        return _flags_or_texts(cells)

    def _error(self, wrong: np.ndarray, problem: str) -> _ColumnError:
        """Names the first cell that is `wrong`."""
        row = int(wrong.argmax())
        return _ColumnError(
            f"{self.grid.source}, {self.grid.place(row)}: the column {self.name!r} "
            f"holds {self.cells[row].as_py()[:60]!r}, {problem}"
        )


def _are_whole(cells: Cells) -> bool:
    return all_true(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "+-")))


def _are_flags(cells: Cells) -> bool:
    return all(cell.lower() in ("true", "false") for cell in map(str, cells.unique().drop_null()))


def _flags_or_texts(cells: Cells) -> pd.Series:
    return _series(pc.equal(pc.utf8_lower(cells), "true") if _are_flags(cells) else cells)


def _series(cells: Cells) -> pd.Series:
    """With NaN for a missing cell, as pandas reads it."""
    series = cells.combine_chunks().to_pandas()
    return series.where(series.notna(), np.nan) if cells.null_count else series
