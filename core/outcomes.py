"""An outcome law that the user gives: a function or a fitted classifier of the real features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.people.frames import with_columns
from gameable.core.rules.black_box.adapter import failure
from gameable.core.rules.black_box.layout import Layout
from gameable.core.rules.black_box.reading import read_layout

_TRIED_ROWS = 100


class OutcomeLaw:
    """`sample` has the real features of some people, and `groups` the columns that say their groups.

    A law may take its columns by position, so it gets the groups only if it needs them or is unmoved by them.
    """

    def __init__(
        self, law: Any, good: Any, sample: pd.DataFrame, groups: pd.DataFrame, categories: Sequence[Any] = ()
    ) -> None:
        self._law, self._good = law, good
        self._groups = [name for name in groups if name not in sample]
        whole = with_columns(sample, groups[self._groups])
        if self._groups and (plain := self._tried(sample, categories)) is not None:
            grouped = self._tried(whole, categories)
            if grouped is None or not np.array_equal(plain, grouped):
                self._groups, whole = [], sample
        self._layout = _layout(law, whole, categories)

    def chance(self, table: pd.DataFrame, group_column: Callable[[Any], Any]) -> Column:
        table = with_columns(table, {name: group_column(name) for name in self._groups})
        return _chance(self._law, table, self._good, self._layout)

    def _tried(self, table: pd.DataFrame, categories: Sequence[Any]) -> Column | None:
        try:
            layout = _layout(self._law, table, categories)
            return _chance(self._law, table.head(_TRIED_ROWS).copy(), self._good, layout)
        except InputError:
            return None


def _layout(law: Any, table: pd.DataFrame, categories: Sequence[Any]) -> Layout | None:
    """How a classifier takes rows of this `table`. A function has none, and gets them as they are."""
    if not hasattr(law, "predict_proba"):
        return None
    try:
        return read_layout(law, table, table.head(_TRIED_ROWS), categories)
    except InputError as error:
        raise InputError(f"The `outcome` law cannot be used. {error}") from error


def _chance(law: Any, table: pd.DataFrame, good: Any, layout: Layout | None) -> Column:
    """The chance of the `good` outcome for each row. A classifier that lacks that class means its second."""
    try:
        if layout is not None:
            inputs = layout.inputs_from(table)
            classes = np.asarray(getattr(law, "classes_", ())).tolist()
            answer = np.asarray(law.predict_proba(inputs))[:, classes.index(good) if good in classes else -1]
        else:
            answer = law(table)
    except Exception as error:  # a user's function may raise anything
        raise InputError(
            failure(law, "fails as the `outcome` law on the table of real features", error)
        ) from error
    chance = np.asarray(answer)
    numbers = chance.shape == (len(table),) and chance.dtype.kind in "biuf"
    if not (numbers and ((chance >= 0) & (chance <= 1)).all()):
        raise InputError(
            f"outcome must return a probability from 0 to 1 for each of the {len(table):,} rows that it is "
            f"given, not {answer!r:.80}."
        )
    return chance.astype(float)
