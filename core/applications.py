"""The rows of any table as people whom a rule can judge."""

from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Array
from gameable.core.errors import InputError
from gameable.core.population import Arrivals, People, Source
from gameable.core.rules import LinearRule, Rule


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
) -> Array:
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
