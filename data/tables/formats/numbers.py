"""Numbers as people write them: decimal commas, thousands marks, and currency and percent signs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gameable.data.tables.formats.grids import (
    MISSING_AMONG_NUMBERS,
    MISSING_ANYWHERE,
    Cells,
    all_true,
    any_true,
    as_mask,
    nulled,
)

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


@dataclass(frozen=True)
class WrittenNumbers:
    """A column's cells seen as numbers. Missing cells are null."""

    cells: Cells

    @classmethod
    def in_column(cls, column: Cells) -> Self | None:
        """None for a column that is plainly text, which spares it the search for number formats."""
        for markers in ((), MISSING_ANYWHERE):  # Most columns have no missing cell, and looking takes time.
            numbers = cls(nulled(column, markers))
            if numbers.plain is not None and np.isnan(numbers.plain).sum() == numbers.cells.null_count:
                return numbers
        cells = nulled(column, MISSING_AMONG_NUMBERS, pc.utf8_lower(column))
        has_digits = pc.mean(pc.match_substring_regex(cells, r"\d")).as_py()
        return cls(cells) if has_digits and has_digits >= 0.5 else None

    @cached_property
    def plain(self) -> np.ndarray | None:
        """The values, if every cell is written as a program would write it."""
        try:
            pc.cast(self.cells[:100], pa.float64())  # A failing cast is slow on a long column.
            return _floats(self.cells)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def bare(self) -> Cells:
        """The cells without units, and with one way to write a sign and a space between thousands."""
        if self.plain is not None or not any_match(self.cells, r"[^\d.,eE-]|\d-"):
            return self.cells
        rewritten = distinct = self.cells.unique()  # Codes such as A1 come here too, and have few values.
        for pattern, replacement in _REWRITES:
            rewritten = pc.replace_substring_regex(rewritten, pattern, replacement)
        return pc.take(rewritten, pc.index_in(self.cells, distinct))

    @cached_property
    def fits(self) -> dict[str, np.ndarray]:
        """For each decimal mark, which cells are numbers under it."""
        return {
            mark: as_mask(pc.match_substring_regex(self.bare, pattern))
            for mark, pattern in _PATTERN_BY_DECIMAL_MARK.items()
        }

    @cached_property
    def marks(self) -> str:
        """Those of the point and the comma that occur."""
        possible, parts = ".," if self.plain is None else ".", (self.cells[:100], self.cells)
        return "".join(
            mark for mark in possible if any(any_true(pc.match_substring(each, mark)) for each in parts)
        )

    @cached_property
    def decimal_marks(self) -> str:
        """The decimal marks under which the whole column is numbers: none, one or both."""
        if self.plain is None:
            present = len(self.cells) - self.cells.null_count
            return "".join(mark for mark, fits in self.fits.items() if fits.sum() == present)
        return "." if self.marks and not _all_match(self.cells, _MAY_GROUP_THOUSANDS) else ".,"

    @cached_property
    def units(self) -> list[str]:
        """The currency and percent signs in use, with "" if some cells have none."""
        if self.bare is self.cells:
            return [""]
        found = pc.extract_regex(self.cells.drop_null(), f"(?P<unit>{_UNIT})")
        return pc.struct_field(found, "unit").fill_null("").unique().to_pylist()

    def evident_thousands_mark(self) -> str | None:
        """A program that writes 950 without decimals would not write 1.200 for one and a fifth."""
        if any_match(self.bare, r"^-?\d{1,3}$") and not any_match(self.bare, r"\d{4}"):
            return next((mark for mark in ".," if any_match(self.bare, rf"[{mark}]\d\d0$")), None)
        return None

    def read(self, decimal_mark: str) -> tuple[Cells, np.ndarray, list[str]]:
        """The cells as a program would write them, their values, and how any formatting was taken."""
        if self.plain is not None and decimal_mark == ".":
            return self.cells, self.plain, []
        cells, unit = self.bare, max(self.units)
        for old, new in ((" ", ""), (_OTHER_MARK[decimal_mark], ""), (",", ".")):
            cells = pc.replace_substring(cells, old, new)
        readings = {
            "the comma as the decimal mark": decimal_mark == "," and "," in self.marks,
            "the point as a thousands mark": decimal_mark == "," and "." in self.marks,
            "the comma as a thousands mark": decimal_mark == "." and "," in self.marks,
            "percentages as fractions (12% is 0.12)": unit == "%",
            f"amounts without their {unit} sign": unit not in ("", "%"),
        }
        values = np.array([_hundredth(cell) for cell in cells.to_pylist()]) if unit == "%" else _floats(cells)
        return cells, values, [each for each, applies in readings.items() if applies] or ["formatted numbers"]


def any_match(cells: Cells, pattern: str) -> bool:
    # The first few nearly always settle it.
    return any(any_true(pc.match_substring_regex(part, pattern)) for part in (cells[:100], cells))


def _all_match(cells: Cells, pattern: str) -> bool:
    return all(all_true(pc.match_substring_regex(part, pattern)) for part in (cells[:100], cells))


def _floats(cells: Cells) -> np.ndarray:
    return np.require(pc.cast(cells, pa.float64()).to_numpy(), requirements="W")


def _hundredth(cell: str | None) -> float:
    """Moves the decimal point, because dividing the float would not give the nearest one."""
    if cell is None:
        return np.nan
    return float(cell) / 100 if "e" in cell.lower() else float(cell + "e-2")
