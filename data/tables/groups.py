"""Which of a scenario's groups each row of another table is in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.data.tables.applicants import NO_GROUP, group_column
from gameable.data.tables.columns import find_value


def group_codes(table: pd.DataFrame, columns: Sequence[Any], groups: Sequence[Any]) -> Column:
    """Places among `groups`, read from the group's own `columns`, or else from `group`, as in `people`."""
    own = group_column(table, columns) if set(columns) <= set(table) else None
    if (column := table.get("group") if own is None else own) is None:
        raise InputError(
            "The rule has a threshold for each group, so the table needs "
            f"{' and '.join(map(repr, columns or ['group']))}."
        )
    codes, names = pd.factorize(column.astype(object).where(column.notna(), NO_GROUP))
    named = (name if name in groups else find_value(groups, name, "group") for name in names)
    return np.array([groups.index(name) for name in named], dtype=int)[codes]
