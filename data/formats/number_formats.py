"""Reading numbers as people write them: decimal commas, thousands marks, currency and percent signs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gameable.data.formats.grids import as_mask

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
            as_thousands = r"^[-+]?(\d+|[1-9]\d?\d?\.\d{3})$"
            for cells in (self.cells[:100], self.cells):
                if pc.all(pc.match_substring_regex(cells, as_thousands)).as_py() is False:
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
