"""Which of a scenario's groups each row of another table is in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.data.tables.applicants import NO_GROUP, group_column


def group_codes(column: pd.Series, groups: Sequence[Any]) -> Column:
    """Each cell's place among the scenario's `groups`, or -1."""
    codes, values = pd.factorize(column)
    places = {group: place for place, group in enumerate(groups)}
    known = [places.get(value, places.get(str(value), -1)) for value in (*values, NO_GROUP)]
    return np.array(known)[codes]


def known_groups(table: pd.DataFrame, columns: Sequence[Any], groups: Sequence[Any]) -> Column:
    """The `group_codes`, read from the group's own `columns`, or else from `group`, as in `people`."""
    own = group_column(table, columns) if set(columns) <= set(table) else None
    if (column := table.get("group") if own is None else own) is None:
        needed = " and ".join(map(repr, columns or ["group"]))
        raise InputError(f"The rule has a threshold for each group, so the table needs {needed}.")
    codes = group_codes(column, groups)
    if (codes < 0).any():
        raise InputError(f"The rule has no threshold for group {column[codes < 0].iloc[0]!r:.60}.")
    return codes
