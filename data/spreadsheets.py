"""Writing CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.data.folders import write_atomically

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
# A spreadsheet set up for semicolons or tabs starts a new cell in the middle of ours.
_FORMULA_AFTER_SEPARATOR = re.compile(r"(?<=[;\t\r\n])(?=[ \"]*[=+\-@])")


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV, without its index. Text that looks like a formula gets a leading apostrophe."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufcmM":
            cells = [_inert(cell) for cell in frame.iloc[:, position].tolist()]
            safe.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    header = [_inert(str(name)) for name in frame.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write `csv_text(frame)` as UTF-8, all at once."""
    write_atomically(path, csv_text(frame))


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str) or _SIGNED_NUMBER.fullmatch(cell):
        return cell
    # Python before 3.13 leaves a bare carriage return unquoted, and it would start a new row.
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return ("'" if _FORMULA.match(cell) else "") + _FORMULA_AFTER_SEPARATOR.sub("'", cell)
