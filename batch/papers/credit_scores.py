"""The published table of credit scores that `reproduce liu` can be given."""

from pathlib import Path

import pandas as pd

from gameable.batch.papers.field import script
from gameable.core.errors import InputError
from gameable.model.sources import load_table

_NUMBERS = ["score", "percent_at_or_below", "percent_bad"]


def read_credit_scores(data: str | Path | pd.DataFrame) -> pd.DataFrame:
    table, groups = load_table(data).frame, list(script("liu").PUBLISHED_SHARES)
    if missing := [name for name in ("group", *_NUMBERS) if name not in table]:
        raise InputError(
            f"The table for liu has no column {missing[0]!r}. It needs group, {', '.join(_NUMBERS)}."
        )
    table = table.loc[table.group.isin(groups), ["group", *_NUMBERS]]
    if table.group.nunique() < len(groups):
        raise InputError(f"The table for liu needs rows for the groups {' and '.join(groups)}.")
    table[_NUMBERS] = table[_NUMBERS].apply(pd.to_numeric, errors="coerce")
    if wrong := [name for name in _NUMBERS if not table[name].between(0, 100).all()]:
        raise InputError(f"In the table for liu, every {wrong[0]} must be a number from 0 to 100.")
    table = table.sort_values(["group", "score"])
    if (table.groupby("group").percent_at_or_below.diff() < 0).any():
        raise InputError("In the table for liu, percent_at_or_below must not fall as the score rises.")
    return table
