"""An outcome law that the user gives: a function or a fitted classifier of the real features."""

from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.rules.black_box.adapter import failure, matched_columns


def given_chance(law: Any, table: pd.DataFrame, good: Any) -> Column:
    """The chance of the `good` outcome for each row. A classifier that lacks that class means its second."""
    try:
        if hasattr(law, "predict_proba"):
            names = matched_columns(getattr(law, "feature_names_in_", ()), table.columns)
            inputs = table[list(names.values())].set_axis(list(names), axis="columns") if names else table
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
