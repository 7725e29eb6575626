"""Who is in a table more than once, and who is in both tables."""

from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.later.changes import LEAST_SHARE, Change
from gameable.batch.later.scored import input_column
from gameable.core.arrays import Column
from gameable.core.errors import InputError, counted
from gameable.core.people.population import People
from gameable.data.tables.columns import find_column, folded, is_numeric, value_key
from gameable.data.tables.identifiers import named_as_id
from gameable.data.tables.reading import Table
from gameable.model.scenario import Setup

_MOST_COPIES = 5  # of one person; more are a kind of applicant, such as one with no credit history


def repeats(frame: pd.DataFrame, later: People, earlier: People, id: Any) -> tuple[Column, list[Change]]:
    """The rows of people who are in the later table already, by their ID or else by equal inputs."""
    if id is not None:
        again = _ids(frame, id, "later").duplicated().reindex(frame.index, fill_value=False).to_numpy()
    else:
        again = _copied_rows(later)
        if again.any() and _copied_rows(earlier).mean() > again.mean() / 2:  # it is usual in these tables
            again = np.zeros_like(again)
    if again.any():
        how = "another row in every input" if id is None else "an ID"
        sentence = f"{counted(int(again.sum()), 'later row')} repeated {how}. The first of each is used."
        return again, [Change("repeats", sentence)]
    hints = []
    for name in filter(named_as_id, frame.columns) if id is None else ():
        if 0.01 < (share := frame[name].dropna().astype(str).duplicated().mean()) < 0.5:  # more is a code
            sentence = f"{share:.0%} of the later rows repeat a value of {name!r}."
            advice = "If it names people, give it as `id` to count each once."
            hints.append(Change("repeats", f"{sentence} {advice}", name))
    return again, hints


def _copied_rows(people: People) -> Column:
    """Rows that repeat an earlier row in every input, where the inputs are too varied for chance."""
    columns = (input_column(people, name).to_numpy() for name in people.source.schema.inputs)
    cells = [pd.util.hash_array(each, categorize=each.dtype.kind != "f") for each in columns]
    factors = np.random.default_rng(0).integers(2**62, size=len(cells), dtype=np.uint64) * 2 + 1

    def keys(apart: int) -> pd.Series:
        """With `apart`, each cell of a row is from another person, so rows agree by chance alone."""
        return pd.Series(sum(np.roll(each, apart * i) * factors[i] for i, each in enumerate(cells)))

    rows = keys(0)
    copies = rows.duplicated().to_numpy()
    if copies.mean() < LEAST_SHARE or keys(people.count // 7 + 1).duplicated().mean() > copies.mean() / 20:
        return np.zeros_like(copies)
    return copies & (rows.map(rows.value_counts()).to_numpy() <= _MOST_COPIES)


def earlier_rows(frame: pd.DataFrame, setup: Setup, id: Any, notes: list[str]) -> Column:
    """Each later row's place in the scenario's table, or -1. Someone who is there twice has their first."""
    earlier = setup.source.frame
    if earlier is None:
        raise InputError("A preset's people have no IDs. Leave `id` out, or use a scenario with a table.")
    after = _ids(frame, id, "later")
    key = "data" if setup.parameters.test_data is None else "test_data"
    kept = any(folded(name) == folded(id) and column.notna().any() for name, column in earlier.items())
    if not kept and isinstance(getattr(setup.parameters, key), Table):  # as a result folder's is
        raise InputError(
            f"The scenario's copy of its table does not keep the IDs in {id!r}. Give the original table "
            f"too, with --set {key}=FILE, or {key}= in Python."
        )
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


def _ids(frame: pd.DataFrame, id: Any, which: str) -> pd.Series:
    """Those that are not blank, which is nobody's ID, indexed by their row's place."""
    try:
        name = find_column(frame.columns, id, "ID")
    except InputError as error:
        raise InputError(str(error).replace("in the table", f"in the {which} table")) from None
    return frame[name].reset_index(drop=True).dropna()
