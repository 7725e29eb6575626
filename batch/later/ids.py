"""People's IDs: who is in a table more than once, and who is in both tables."""

from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError, counted
from gameable.data.tables.columns import find_column, folded, is_numeric, value_key
from gameable.data.tables.reading import Table
from gameable.model.scenario import Setup


def repeated_ids(frame: pd.DataFrame, id: Any, which: str) -> Column:
    """The rows whose ID stands in a row above them. A blank is nobody's ID."""
    return _ids(frame, id, which).duplicated().reindex(range(len(frame)), fill_value=False).to_numpy()


def earlier_rows(frame: pd.DataFrame, setup: Setup, id: Any, notes: list[str]) -> Column:
    """Each later row's place in the scenario's table, or -1. Someone who is there twice has their first."""
    earlier = setup.source.frame
    if earlier is None:
        raise InputError("A preset's people have no IDs. Leave `id` out, or use a scenario with a table.")
    after = _ids(frame, id, "later")
    _require_stored_ids(setup, earlier, id)
    before = _ids(earlier, id, "scenario's")
    if is_numeric(before) != is_numeric(after):  # one stray word makes text of a column of numbers
        before, after = (each.map(value_key) for each in (before, after))
    before = before.drop_duplicates()
    places = pd.Index(before).get_indexer(pd.Index(after))
    rows = np.full(len(frame), -1)
    rows[after.index[places >= 0]] = before.index[places[places >= 0]]
    if (rows < 0).all():
        raise InputError(
            f"No ID in the later table's {after.name!r} is in the scenario's table. Check that both write "
            "them alike, or leave `id` out if the tables hold different people."
        )
    if unmatched := int((rows < 0).sum()):
        notes.append(
            f"{unmatched:,} of the later table's {counted(len(frame), 'row')} cannot be paired: the ID is "
            "blank, or not in the scenario's table."
        )
    return rows


def _require_stored_ids(setup: Setup, earlier: pd.DataFrame, id: Any) -> None:
    key = "data" if setup.parameters.test_data is None else "test_data"
    kept = any(folded(name) == folded(id) and column.notna().any() for name, column in earlier.items())
    if not kept and isinstance(getattr(setup.parameters, key), Table):  # as a result folder's is
        raise InputError(
            f"The scenario's copy of its table does not keep the IDs in {id!r}. Give the original table "
            f"too, with --set {key}=FILE, or {key}= in Python."
        )


def _ids(frame: pd.DataFrame, id: Any, which: str) -> pd.Series:
    """Those that are not blank, indexed by their row's place."""
    try:
        name = find_column(frame.columns, id, "ID")
    except InputError as error:
        raise InputError(str(error).replace("in the table", f"in the {which} table")) from None
    return frame[name].reset_index(drop=True).dropna()
