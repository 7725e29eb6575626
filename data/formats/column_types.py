"""Giving each column of text cells its type: numbers, true and false, or text."""

import re
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gameable.core.errors import InputError
from gameable.data.formats.grids import Grid, as_mask, counted, listed
from gameable.data.formats.missing_cells import MISSING_AMONG_NUMBERS, MISSING_ANYWHERE
from gameable.data.formats.number_formats import WrittenNumbers

_LARGEST_EXACT_FLOAT = 2**53
_MAX_LEVELS = 20
_STRAY_SHARE = 0.1
_OPEN_ENDED_LEVEL = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|(or )?more|plus)|\d+ ?- ?\d+|more", re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z]+[-/ ]?\d+|\d+[-/]?[A-Za-z]+")


def typed_columns(grid: Grid, separator: str | None, notes: list[str]) -> list[pd.Series]:
    """The grid's columns with their types. `separator` is None for a workbook."""
    typist = _Typist(grid, separator)
    columns = [typist.typed(position) for position in range(len(grid.columns))]
    notes.extend(f"{decision} in {listed(names)}." for decision, names in typist.decisions.items())
    return columns


class _Typist:
    """Types one column at a time, with what the other columns show about the file's decimal mark."""

    def __init__(self, grid: Grid, separator: str | None) -> None:
        self.grid = grid
        self.separator = separator
        self.decisions: defaultdict[str, list[str]] = defaultdict(list)
        self.numbers = [_as_numbers(column) for column in grid.columns]
        # A workbook's own numbers say nothing about how its author writes numbers as text.
        written = [each for each in self.numbers if each and (separator or each.plain is None)]
        self.marks_in_file = {each.decimal_marks for each in written} & {".", ","}

    def typed(self, position: int) -> pd.Series:
        written, numbers = self.grid.columns[position], self.numbers[position]
        if numbers and numbers.decimal_marks:
            cells, column = numbers.cells, self._number_column(position, numbers)
        else:
            if numbers:
                self._check_mixture(position, numbers)
            cells = _nulled(written, written, MISSING_ANYWHERE)
            column = self._text_column(position, cells)
        if markers := sorted(set(written.filter(cells.is_null()).unique().to_pylist()) - {""}):
            self._note(position, f"Read {listed(markers)} as missing")
        return column

    def _number_column(self, position: int, numbers: WrittenNumbers) -> pd.Series:
        mark = self._decimal_mark(position, numbers)
        cells = numbers.standard(mark)
        units = numbers.units()
        if len(set(units) - {""}) > 1 or ("%" in units and len(units) > 1):
            raise InputError(
                f"{self.grid.source}: the column {self.grid.names[position]!r} mixes units "
                f"({listed([unit or 'none' for unit in units])}). Write all its numbers in one."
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
        if not is_text:
            others = f" ({counted(strays.size, 'such cell')})" if strays.size > 1 else ""
            advice = f"but is otherwise numbers{others}. Write a number there, or empty the cell."
            raise self._error(position, strays[0], advice)
        self._note(position, f"Kept numbers as text, because they are mixed with {listed(texts, 2)},")

    def _text_column(self, position: int, cells: pa.Array) -> pd.Series:
        if pc.any(pc.match_substring_regex(cells, r"\pM")).as_py():
            composed = pa.array([cell and normalize("NFC", cell) for cell in cells.to_pylist()], cells.type)
            if composed != cells:
                self._note(position, "Joined accents to their letters")
                cells = composed
        spellings = cells.unique().drop_null()
        lowered = pc.utf8_lower(spellings).unique()
        if len(lowered) <= 2 and set(lowered.to_pylist()) <= {"true", "false"}:
            flags = pc.equal(pc.utf8_lower(cells), "true").to_pandas()
            return flags.where(flags.notna(), np.nan) if cells.null_count else flags
        if len(lowered) < len(spellings) <= 10 * _MAX_LEVELS:
            self._note(position, "Kept texts apart that differ only in letter case")
        texts = cells.to_pandas()
        return texts.where(texts.notna(), np.nan)

    def _note(self, position: int, decision: str) -> None:
        self.decisions[decision].append(self.grid.names[position])

    def _error(self, position: int, row: int, problem: str) -> InputError:
        cell = self.grid.columns[position][int(row)].as_py()[:60]
        return InputError(
            f"{self.grid.source}, {self.grid.place(row)}: the column {self.grid.names[position]!r} "
            f"holds {cell!r}, {problem}"
        )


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
