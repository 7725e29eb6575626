"""An outcome law that the user gives: a function or a fitted classifier of the real features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.rules.black_box.adapter import failure
from gameable.core.rules.black_box.layout import Layout
from gameable.core.rules.black_box.reading import read_layout

_TRIED_ROWS = 100


def law_layout(law: Any, table: pd.DataFrame, categories: Sequence[Any] = ()) -> Layout | None:
    """How a classifier takes rows of this `table`. A function has none, and gets them as they are."""
    if not hasattr(law, "predict_proba"):
        return None
    try:
        return read_layout(law, table, table.head(_TRIED_ROWS), categories)
    except InputError as error:
        raise InputError(f"The `outcome` law cannot be used. {error}") from error


def given_chance(law: Any, table: pd.DataFrame, good: Any, layout: Layout | None = None) -> Column:
    """The chance of the `good` outcome for each row. A classifier that lacks that class means its second."""
    layout = layout or law_layout(law, table)
    try:
        if layout is not None:
            inputs = layout.of(table)
            classes = np.asarray(getattr(law, "classes_", ())).tolist()
            answer = np.asarray(law.predict_proba(inputs))[:, classes.index(good) if good in classes else -1]
        else:
            answer = law(table)
    except Exception as error:  # a user's function may raise anything
        raise InputError(
            failure(law, "fails as the `outcome` law on the table of real features", error)
        ) from error
    chance = np.asarray(answer)
    if (
        chance.shape != (len(table),)
        or chance.dtype.kind not in "biuf"
        or not ((chance >= 0) & (chance <= 1)).all()
    ):
        raise InputError(
            f"outcome must return a probability from 0 to 1 for each of the {len(table):,} rows that it is "
            f"given, not {answer!r:.80}."
        )
    return chance.astype(float)
