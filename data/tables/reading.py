"""Reading a user's table, in whatever form it was saved, and saying what was decided on the way."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.data.files import read_bytes
from gameable.data.tables import limits as table_limits
from gameable.data.tables.columns import distinct_values, folded, quoted_list
from gameable.data.tables.formats.binary import unpack
from gameable.data.tables.formats.column_types import Column, typed_columns
from gameable.data.tables.formats.delimited import read_delimited
from gameable.data.tables.formats.grids import Grid, text_cells, tidy
from gameable.data.tables.formats.typed import read_typed
from gameable.data.tables.formats.unread import refuse_unread
from gameable.data.tables.formats.workbooks import WORKBOOK_MARKS, read_workbook

_FRAME = "The table"
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True, eq=False)
class Table:
    """A table, and what was decided or left open in reading it.

    Attributes
    ----------
    frame : DataFrame
        A row per person.
    notes : tuple of str
        A sentence on each decision that was taken.
    refusals : mapping
        For each column that cannot be read without guessing, the message that says why. Such a column is
        left as it was written, and does no harm unless it is used.
    as_written : mapping
        For each text column in which tidying changed a cell, the cells as pandas would read them, with the
        index of `frame`. They are what a model fitted on the file has met.
    separator, decimal_marks
        How the file writes numbers, as in `Grid`. They decide how a column is read once its words are gone.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    refusals: Mapping[Any, str] = field(default_factory=dict)
    as_written: Mapping[Any, pd.Series] = field(default_factory=dict)
    separator: str | None = ","
    decimal_marks: frozenset[str] = frozenset()

    def require(self, columns: Iterable[Any]) -> None:
        """Raise the refusal of the first column in the table that is among `columns`."""
        used = set(columns)
        for name, message in self.refusals.items():
            if name in used:
                raise InputError(message)

    def select(self, columns: Iterable[Any]) -> "Table":
        """The table with only these columns, in its own order."""
        used = set(columns)
        return replace(
            self,
            frame=self.frame.loc[:, [name in used for name in self.frame.columns]],
            refusals={name: each for name, each in self.refusals.items() if name in used},
            as_written={name: each for name, each in self.as_written.items() if name in used},
        )

    def with_missing(self, missing_values: Iterable[Any]) -> "Table":
        """The table with blanks for these words or numbers. Text that is then all numbers becomes numbers."""
        words = _folded_words(missing_values)
        if not words:
            return self
        frame, notes = self.frame.copy(deep=False), list(self.notes)
        refusals, as_written = dict(self.refusals), dict(self.as_written)
        for position, (name, column) in enumerate(self.frame.items()):
            if not (found := _values_among(column, words)):
                continue
            notes.append(f"Read {quoted_list(found)} as missing in {quoted_list([name])}.")
            is_category = isinstance(column.dtype, pd.CategoricalDtype)
            values = column.cat.remove_categories(found) if is_category else column.mask(column.isin(found))
            decisions: list[str] = []
            typed = Column(name, values) if column.dtype.kind in "iuf" else self._retyped(values, decisions)
            if typed.values.dtype.kind in "iuf":
                values, notes = typed.values, notes + decisions
                as_written.pop(name, None)
                if not _unusable(name, values, _FRAME):
                    refusals.pop(name, None)
            else:
                as_written.setdefault(name, column)
                refusals |= {name: typed.refusal} if typed.refusal else {}
            frame.isetitem(position, values.array)
        return replace(self, frame=frame, notes=tuple(notes), refusals=refusals, as_written=as_written)

    def _retyped(self, column: pd.Series, notes: list[str]) -> Column:
        cells = text_cells(map(str, column.astype(object).where(column.notna(), "")))
        rows = np.arange(len(cells)) + 1
        grid = Grid([column.name], [cells], rows, _FRAME, self.separator, "data row", (), self.decimal_marks)
        return typed_columns(grid, notes)[0]


def read_table(path: str | Path, missing_values: Iterable[Any] = ()) -> Table:
    """Read a file, whose content tells its format. `missing_values` are further words that mean no value."""
    return read_table_bytes(read_bytes(path, table_limits.MAX_BYTES), str(path), missing_values)


def read_table_bytes(content: bytes, name: str, missing_values: Iterable[Any] = ()) -> Table:
    """Read a file's content, such as an upload. `name` is what messages call it."""
    table_limits.check_unpacked_size(len(content), name)
    notes: list[str] = []
    words = _folded_words(missing_values)
    content = unpack(content, name, notes)
    separator: str | None = ","
    if (columns := read_typed(content, name, notes)) is None:
        grid = tidy(read_grid(content, name, notes), notes)
        columns, separator = typed_columns(grid, notes, words), grid.separator
    columns = _without_twins(_named(columns, notes), name, notes)
    frame = pd.DataFrame({each.name: each.values for each in columns}, copy=False)
    refusals = _refusals(frame, name, {each.name: each.refusal for each in columns})
    as_written = {
        each.name: each.as_written.rename(each.name) for each in columns if each.as_written is not None
    }
    marks = frozenset(each.decimal_mark for each in columns if each.decimal_mark)
    return Table(frame, tuple(notes), refusals, as_written, separator, marks).with_missing(words)


def table_from_frame(frame: pd.DataFrame, missing_values: Iterable[Any] = ()) -> Table:
    """A DataFrame as it is, with its own names, types and index, once it has passed the same checks."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The data must be a path or a pandas DataFrame, not {type(frame).__name__}.")
    refusals = _refusals(frame, _FRAME, {})
    # From pandas 3, a later edit of the user's own frame copies its data first.
    copy = frame.copy(deep=int(pd.__version__.split(".")[0]) < 3)
    return Table(copy, (), refusals).with_missing(missing_values)


def read_grid(content: bytes, name: str, notes: list[str]) -> Grid:
    """The cells of a workbook or a text file, from its column names on."""
    refuse_unread(content, name)
    return (read_workbook if content.startswith(WORKBOOK_MARKS) else read_delimited)(content, name, notes)


def _named(columns: list[Column], notes: list[str]) -> list[Column]:
    kept: list[Column] = []
    for position, column in enumerate(columns):
        name, values = column.name, column.values
        may_be_index = _INDEX_NAME.fullmatch(name) or (not name and position == 0)
        if may_be_index and values.dtype.kind in "iu" and values.is_unique and len(columns) > 1:
            notes.append(f"Left out column {position + 1}, an unnamed index that numbers the rows.")
            continue
        if not name:
            name = f"Unnamed: {position}"
            notes.append(f"Column {position + 1} has no name and is called {name!r}.")
        kept.append(replace(column, name=name))
    return kept


def _without_twins(columns: list[Column], source: str, notes: list[str]) -> list[Column]:
    """A copy of a column is left out. Namesakes that differ are numbered as in pandas, and refused."""
    taken = {each.name for each in columns}
    kept: dict[str, Column] = {}
    for column in columns:
        name = column.name
        if name not in kept:
            kept[name] = column
        elif column.values.equals(kept[name].values):
            notes.append(f"Left out a second column {name!r}, which is a copy of the first.")
        else:
            refusal = f"{source} has duplicate column names: {name!r}. Their cells differ, so rename one."
            numbered = next(each for number in count(1) if (each := f"{name}.{number}") not in taken)
            taken.add(numbered)
            kept[name] = replace(kept[name], refusal=refusal)
            kept[numbered] = replace(column, name=numbered, refusal=refusal)
    return list(kept.values())


def _refusals(frame: pd.DataFrame, name: str, known: Mapping[Any, str | None]) -> dict[Any, str]:
    """Check the whole table, and add its unusable columns to the refusals that are `known`."""
    rows, columns = frame.shape
    if not rows or not columns:
        raise InputError(
            f"{name} has no {'rows' if columns else 'columns'} of data. It needs a row per person."
        )
    table_limits.check_shape(rows, columns, name)
    # Compared as text, because 1 and "1" would be one column in every result file.
    if repeated := [each for each, times in Counter(map(str, frame.columns)).items() if times > 1]:
        raise InputError(
            f"{name} has duplicate column names: {quoted_list(repeated)}. Give each its own name."
        )
    found = {column: known.get(column) or _unusable(column, cells, name) for column, cells in frame.items()}
    return {column: message for column, message in found.items() if message}


def _unusable(name: Any, column: pd.Series, source: str) -> str | None:
    if pd.api.types.infer_dtype(column).startswith("mixed") and not len(distinct_values(column)):
        return f"{source}: the column {name!r} holds lists or records. Give it one value in each cell."
    if column.dtype.kind != "f":
        return None
    rows = np.flatnonzero(np.isinf(column.to_numpy(dtype=float, na_value=np.nan)))
    if not rows.size:
        return None
    return (
        f"{source}, data row {rows[0] + 1}: the column {name!r} is infinite. Give a number or empty the cell."
    )


def _folded_words(missing_values: Iterable[Any]) -> set[str]:
    return set(map(folded, [missing_values] if isinstance(missing_values, str) else missing_values))


def _values_among(column: pd.Series, words: set[str]) -> list[Any]:
    """The column's values that the words stand for. A number matches however it is written."""
    numbers = pd.to_numeric(pd.Series(list(words), dtype=object), errors="coerce").dropna().tolist()
    if column.dtype.kind in "iuf":
        return list(column[column.isin(numbers)].unique()) if numbers else []
    values = distinct_values(column) if column.dtype.kind in "OU" else ()
    return [
        each for each in values if folded(each) in words or (not isinstance(each, bool) and each in numbers)
    ]
