"""People as a table in the user's own units, a table's rows as people, and its categories as 0/1 columns."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from weakref import ref

import numpy as np
import pandas as pd
from scipy import sparse

from gameable.core.arrays import Column, Matrix, PerFeature, Vector
from gameable.core.errors import InputError
from gameable.core.population import Arrivals, People, Source
from gameable.core.rules import LinearRule, Rule
from gameable.core.schema import Feature

_DENSE_CELLS = 20_000_000


def numeric_values(table: pd.DataFrame, features: Mapping[Any, Feature]) -> Matrix:
    """The table's numeric features, with NaN for a missing cell and for a code that stands for one."""
    numeric = {name: each for name, each in features.items() if not each.categorical}
    coded = {place: each.missing_codes for place, each in enumerate(numeric.values()) if each.missing_codes}
    values = table[list(numeric)].to_numpy(dtype=float, na_value=np.nan)
    values = values.copy() if coded else values
    for place, codes in coded.items():
        values[np.isin(values[:, place], codes), place] = np.nan
    return values


def as_written(source: Source, values: Matrix, rows: Column | None) -> dict[Any, Column]:
    """Each column of `values`, with the missing codes of the table's `rows` back in their cells."""
    columns = dict(zip(source.schema.names, values.T, strict=True))
    for name, column in columns.items():
        if source.table is not None and source.schema.features[name].missing_codes:
            written = source.table[name].iloc[rows].to_numpy(dtype=float, na_value=np.nan)
            columns[name] = np.where(np.isnan(column), written, column)
    return columns


def people_frame(people: People, features: PerFeature) -> pd.DataFrame:
    """The input columns of a single run's people, when they have these `features`."""
    rows = people.arrivals.rows
    return input_frame(people.source, people.values(features)[0], None if rows is None else rows[0])


def input_frame(source: Source, values: Matrix, rows: Column | None) -> pd.DataFrame:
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


def _in_own_type(values: Column, dtype: np.dtype) -> Column:
    """Whole numbers go back to being integers, widened because a move may leave a narrow type's range."""
    fits = dtype.kind in "iu" and (values == np.rint(values)).all() and (np.abs(values) < 2**62).all()
    return values.astype(np.int64) if fits else values


def indicators(source: Source) -> Any:
    """A sparse matrix with a row per row of the source's table, or None if it would have no column."""
    return None if source.table is None else _indicators(ref(source))


def design_matrix(numeric: Matrix, source: Source, rows: Column | None) -> Any:
    """`numeric` (people, features), followed by the indicators of the table's `rows`."""
    extra = indicators(source)
    if extra is None:
        return numeric
    if len(numeric) * extra.shape[1] <= _DENSE_CELLS:
        return np.hstack([numeric, extra[rows].toarray()])
    return sparse.hstack([sparse.csr_matrix(numeric), extra[rows]], format="csr")


def split_coefficients(coefficients: Vector, source: Source) -> tuple[Vector, Column | None]:
    """The numeric features' weights, and what the indicators add to the score of each row of the table."""
    numeric = len(source.schema.names)
    extra = indicators(source)
    return coefficients[:numeric], None if extra is None else extra @ coefficients[numeric:]


@lru_cache(maxsize=1)
def _indicators(reference: Any) -> Any:
    source = reference()
    blocks = []
    for name, column in source.table.items():
        feature = source.schema.features[name]
        if feature.categorical:
            codes, values = pd.factorize(column, use_na_sentinel=False)
            cells = (np.ones(len(codes)), (np.arange(len(codes)), codes))
            blocks.append(sparse.csr_matrix(cells, shape=(len(codes), len(values))))
        else:
            kinds = (column.isna(), *(column.isin([code]) for code in feature.missing_codes))
            blocks += [sparse.csr_matrix(each.to_numpy(dtype=float)[:, None]) for each in kinds if each.any()]
    return sparse.hstack(blocks, format="csr") if blocks else None


def applying(table: pd.DataFrame, source: Source, rule: Rule) -> People:
    """People who report these rows. Their outcomes and groups are unknown."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Give a DataFrame with a column for each feature, not a {type(table).__name__}.")
    schema = source.schema
    inputs = pd.DataFrame({name: _column(table, name) for name in schema.features})
    try:
        values = inputs[list(schema.names)].to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"A numeric feature holds something else: {error}.") from None
    missing = np.isnan(values)
    if np.isinf(values).any() or (source.table is None and missing.any()):
        raise InputError("A feature is infinite or missing, and the rule has no score for that.")
    rows = None
    if source.table is not None:
        # A fitted linear rule scores categories and missing cells by row of the table; others ask a model.
        by_row = isinstance(rule, LinearRule)
        rows = _rows_alike(inputs, source.table, schema.categories, schema.names if by_row else ())[None]
    unknown = np.zeros((1, len(table)), dtype=bool)
    start = schema.coordinates(values)[None]
    return People.arriving(source, Arrivals(values[None], start, unknown, None, rows, missing[None]))


def _column(table: pd.DataFrame, name: Any) -> pd.Series:
    for each in (name, f"reported_{name}"):
        if each in table.columns:
            return table[each].reset_index(drop=True)
    raise InputError(f"The table has no column {name!r} or 'reported_{name}', and the rule needs one.")


def _rows_alike(
    inputs: pd.DataFrame, known: pd.DataFrame, categories: tuple[Any, ...], numeric: tuple[Any, ...]
) -> Column:
    """For each row, one of `known` with the same categories and the same `numeric` cells missing."""
    kinds = np.zeros(len(known) + len(inputs), dtype=np.int64)
    for name in (*categories, *numeric):
        both = pd.concat([known[name], inputs[name]], ignore_index=True)
        codes = pd.factorize(both if name in categories else both.isna())[0] + 1
        kinds = pd.factorize(kinds * (codes.max() + 1) + codes)[0]
    rows = np.unique(kinds, return_index=True)[1][kinds[len(known) :]]
    if (new := np.flatnonzero(rows >= len(known))).size:
        raise InputError(
            f"Row {new[0]:,} has a combination of categories and missing cells that no row of the scenario's "
            "table has, and the rule is known only for those."
        )
    return rows
