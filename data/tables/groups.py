"""Which group each row of a table is in."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, plain
from gameable.core.errors import InputError

MAX_GROUPS = 100
NO_GROUP = "(missing)"
_AND = " / "


def group_column(frame: pd.DataFrame, names: Sequence[Any]) -> pd.Series | None:
    """Each row's group. Those of several columns are their combinations, such as `female / north`."""
    if len(names) < 2:
        return frame[names[0]] if names else None
    parts = [
        np.array([str(each) for each in values], dtype=object)[codes]
        for values, codes in (coded_groups(frame[name]) for name in names)
    ]
    combined = reduce(lambda left, right: left + _AND + right, parts)
    return pd.Series(combined, index=frame.index, name=_AND.join(map(str, names)))


def coded_groups(column: pd.Series) -> tuple[tuple[Any, ...], Column]:
    """The groups in order, and each cell's place among them."""
    codes, values = pd.factorize(column)
    if len(values) > MAX_GROUPS:
        raise InputError(
            f"The group column {column.name!r} has {len(values):,} different values, and the limit is "
            f"{MAX_GROUPS}. Put them in bands, or choose another column."
        )
    names = [_name(value) for value in values]
    order = sorted(range(len(names)), key=lambda code: (isinstance(names[code], str), names[code]))
    # The code of a missing cell is -1, which picks the last place.
    places = np.append(np.argsort(order), len(order)).astype(np.int64)
    return (*(names[code] for code in order), *([NO_GROUP] if codes.min() < 0 else [])), places[codes]


def _name(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)  # one missing cell makes floats of a column of codes
    return value if isinstance(value, str | int | float) else str(value)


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
