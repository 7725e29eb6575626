"""Reading a user's table, in whatever form it was saved, and saying what was decided on the way."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.data import table_limits
from gameable.data.columns import quoted_list
from gameable.data.files import read_bytes
from gameable.data.formats.binary import ZIP_MARKS, read_parquet, read_workbook, unpack
from gameable.data.formats.delimited import read_delimited
from gameable.data.formats.grids import Grid, tidy
from gameable.data.formats.numbers import typed_columns

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_UNREAD_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    rb"\x80[\x02-\x05]": "a pickle, which could run code",
    rb"ARROW1|SQLite format 3|\$FL2|\x93NUMPY|(?s:.{257})ustar[ \x00]": "in a format that is not read",
}


@dataclass(frozen=True, eq=False)
class Table:
    """A table, and a sentence on each decision that was taken to read it."""

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()


def read_table(path: str | Path) -> Table:
    """Read delimited text, xlsx or Parquet, compressed or not. The content tells the format, not the name."""
    return read_table_bytes(read_bytes(path, table_limits.MAX_BYTES), str(path))


def read_table_bytes(content: bytes, name: str) -> Table:
    """Read a file's content, such as an upload. `name` is what messages call it."""
    table_limits.check_unpacked_size(len(content), name)
    notes: list[str] = []
    content = unpack(content, name, notes)
    for mark, description in _UNREAD_FORMATS.items():
        if re.match(mark, content):
            raise InputError(f"{name} is {description}. Save the table as CSV, xlsx or Parquet.")
    if content.startswith(b"PAR1\x15") or (content.startswith(b"PAR1") and content.endswith(b"PAR1")):
        names, columns = read_parquet(content, name, notes)
    elif content.startswith(ZIP_MARKS):
        names, columns = _typed(read_workbook(content, name, notes), None, notes)
    else:
        names, columns = _typed(*read_delimited(content, name, notes), notes)
    frame = _assembled(names, columns, notes)
    _check(frame, name)
    return Table(frame, tuple(notes))


def table_from_frame(frame: pd.DataFrame) -> Table:
    """A DataFrame as it is, with its own names, types and index, once it has passed the same checks."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The data must be a path or a pandas DataFrame, not {type(frame).__name__}.")
    _check(frame, "The table")
    # From pandas 3, a later edit of the user's own frame copies its data first.
    return Table(frame.copy(deep=int(pd.__version__.split(".")[0]) < 3))


def _typed(grid: Grid, separator: str | None, notes: list[str]) -> tuple[list[str], list[pd.Series]]:
    grid = tidy(grid, notes)
    table_limits.check_shape(len(grid.row_numbers), len(grid.names), grid.source)
    return grid.names, typed_columns(grid, separator, notes)


def _assembled(names: list[str], columns: list[pd.Series], notes: list[str]) -> pd.DataFrame:
    kept: list[pd.Series] = []
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        may_be_index = _INDEX_NAME.fullmatch(name) or (not name and position == 0)
        if may_be_index and column.dtype.kind in "iu" and column.is_unique and len(names) > 1:
            notes.append(f"Left out column {position + 1}, an unnamed index that numbers the rows.")
            continue
        if not name:
            name = f"Unnamed: {position}"
            notes.append(f"Column {position + 1} has no name and is called {name!r}.")
        kept.append(column.rename(name))
    return pd.concat(kept, axis=1) if kept else pd.DataFrame()


def _check(frame: pd.DataFrame, name: str) -> None:
    rows, columns = frame.shape
    if not rows or not columns:
        raise InputError(
            f"{name} has no {'rows' if columns else 'columns'} of data. It needs a row per person."
        )
    table_limits.check_shape(rows, columns, name)
    # Compared as text, because 1 and "1" would be one column in every result file.
    if repeated := [each for each, count in Counter(map(str, frame.columns)).items() if count > 1]:
        raise InputError(
            f"{name} has duplicate column names: {quoted_list(repeated)}. Give each its own name."
        )
    for column_name, column in frame.items():
        if column.dtype.kind == "f":
            infinite = np.flatnonzero(np.isinf(column.to_numpy(dtype=float, na_value=np.nan)))
            if infinite.size:
                raise InputError(
                    f"{name}, data row {infinite[0] + 1}: the column {column_name!r} is infinite. "
                    "Give a number or empty the cell."
                )
