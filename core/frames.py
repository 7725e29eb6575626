"""People as a table in the user's own units, as their own model expects it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Array
from gameable.core.features import Feature
from gameable.core.population import People, Source


def numeric_values(table: pd.DataFrame, features: Mapping[Any, Feature]) -> Array:
    """The table's numeric features, with NaN for a missing cell and for a code that stands for one."""
    numeric = {name: each for name, each in features.items() if not each.categorical}
    coded = {place: each.missing_codes for place, each in enumerate(numeric.values()) if each.missing_codes}
    values = table[list(numeric)].to_numpy(dtype=float, na_value=np.nan)
    values = values.copy() if coded else values
    for place, codes in coded.items():
        values[np.isin(values[:, place], codes), place] = np.nan
    return values


def as_written(source: Source, values: Array, rows: Array | None) -> dict[Any, Array]:
    """Each column of `values`, with the missing codes of the table's `rows` back in their cells."""
    columns = dict(zip(source.schema.names, values.T, strict=True))
    for name, column in columns.items():
        if source.table is not None and source.schema.features[name].missing_codes:
            written = source.table[name].iloc[rows].to_numpy(dtype=float, na_value=np.nan)
            columns[name] = np.where(np.isnan(column), written, column)
    return columns


def people_frame(people: People, features: Array) -> pd.DataFrame:
    """The input columns of a single run's people, when they have these `features`."""
    rows = people.arrivals.rows
    return input_frame(people.source, people.values(features)[0], None if rows is None else rows[0])


def input_frame(source: Source, values: Array, rows: Array | None) -> pd.DataFrame:
    """`values` (rows, numeric features), with the categories of the table's `rows`, in the inputs' order."""
    numeric = as_written(source, values, rows)
    if source.table is None:
        return pd.DataFrame(numeric)
    columns = {}
    for name, column in source.table.items():
        if name in numeric and source.schema.features[name].change != "none":
            columns[name] = _in_own_type(numeric[name], column.dtype)
        else:
            columns[name] = column.iloc[rows].reset_index(drop=True)
    return pd.DataFrame(columns, copy=False)


def _in_own_type(values: Array, dtype: np.dtype) -> Array:
    """Whole numbers go back to being integers, widened because a move may leave a narrow type's range."""
    fits = dtype.kind in "iu" and (values == np.rint(values)).all() and (np.abs(values) < 2**62).all()
    return values.astype(np.int64) if fits else values
