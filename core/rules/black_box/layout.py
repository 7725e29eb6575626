"""The table that a model is given: its columns, their types and their levels, the same for every batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.people.frames import with_columns
from gameable.core.rules.names import spelling

# A quantity; a category that is given as a number, or as plain cells; pandas' two category types.
Form = Literal["numbers", "codes", "cells", "category", "ordered"]


class ColumnType(NamedTuple):
    """How a model takes a column, and the `levels` that it is known to have met there, in its own order."""

    form: Form
    levels: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Layout:
    """The `inputs` that a model takes, in its order. It knows them by `names`, or gets a bare array.

    `category_types` has (input, form, levels) as plain tuples, because stored classifiers hold it.
    """

    inputs: tuple[Any, ...]
    names: tuple[Any, ...] | None
    category_types: tuple[Any, ...] = ()

    def inputs_from(self, frame: pd.DataFrame) -> pd.DataFrame | np.ndarray:
        table = frame[list(self.inputs)]
        for entry in self.category_types:
            # A classifier stored in format 1 has only the name.
            name, form, levels = entry if isinstance(entry, tuple) else (entry, "category", ())
            if (typed := _in_form(column := table[name], form, levels)) is not column:
                table = with_columns(table, {name: typed})
        if self.names is not None:
            return table.set_axis(list(self.names), axis="columns")
        if all(dtype.kind in "iufb" for dtype in table.dtypes):
            return table.to_numpy(dtype=float, na_value=np.nan)
        return table.to_numpy()


def _in_form(column: pd.Series, form: Form, levels: Sequence[Any]) -> Any:
    if form in ("numbers", "codes"):
        return numbers(column) if holds_text(column) else column
    places, cells = pd.factorize(column)
    spelt = as_levels(cells.tolist(), levels)
    if form == "cells":
        if [(type(each), each) for each in spelt] == [(type(each), each) for each in cells.tolist()]:
            return column
        respelt = np.array([*spelt, np.nan], dtype=object)[places]
        return pd.Series(respelt, column.index, dtype=object).infer_objects()
    # An unknown value goes after the known ones, and the library deals with it in its own way.
    order = {level: place for place, level in enumerate(dict.fromkeys([*levels, *spelt]))}
    codes = np.array([*(order[each] for each in spelt), -1])[places]
    return pd.Categorical.from_codes(codes, pd.Index(list(order)), ordered=form == "ordered")


def as_levels(cells: Sequence[Any], levels: Sequence[Any]) -> list[Any]:
    """Each cell as the model's level that it stands for, or as it is if there is none.

    A file gives 36, or 36.0 beside a blank, where the model may have met "36" or "036".
    """
    exact = {level: level for level in levels}
    if all(cell in exact for cell in cells):
        return [exact[cell] for cell in cells]
    alike: dict[Any, list[Any]] = {}
    for level in exact:
        alike.setdefault(_meaning(level), []).append(level)

    def level_of(cell: Any) -> Any:
        found = alike.get(_meaning(cell), [])
        return exact.get(cell, found[0] if len(found) == 1 else exact.get(as_text(cell), _whole(cell)))

    return [level_of(cell) for cell in cells]


def _meaning(value: object) -> str | float:
    """As `spelling`, but a model tells words apart by their letter case."""
    return str(value).strip() if isinstance(meant := spelling(value), str) else meant


def holds_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "iufb"


def levels_in(column: pd.Series) -> tuple[Any, ...]:
    """Those that pandas' category type gives the column."""
    return tuple(map(_whole, column.astype("category").cat.categories.tolist()))


def _whole(value: object) -> Any:
    """A column of whole numbers is read as floats once it has a blank."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_text(value: object) -> str:
    return str(_whole(value))


def numbers(column: pd.Series) -> Column:
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(
            f"The model takes {column.name!r} as numbers, but that column holds text, such as "
            f"{column.dropna().iloc[0]!r:.40}. Give the numbers or codes that it was fitted on."
        ) from None


def coded(table: Any) -> Matrix:
    """A new matrix, as trees read a table: a category is its place among the levels, and a blank NaN."""
    if sparse.issparse(table):
        return table.toarray().astype(float)
    if not isinstance(table, pd.DataFrame):
        return np.array(table, dtype=float)
    columns = (
        np.where(each.isna(), np.nan, each.cat.codes) if each.dtype == "category" else numbers(each)
        for _, each in table.items()
    )
    return np.column_stack(list(columns))
