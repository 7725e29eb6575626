"""Reading the columns that hold a number about each row: its weight, and its chance of a good outcome."""

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, plain
from gameable.core.errors import InputError

_LARGEST_WEIGHT = 1e12


def read_weights(column: pd.Series) -> Column:
    subject = f"The sample_weight column {column.name!r}"
    remedy = "Give each row the number of applicants that it stands for."
    weight = _numbers(column, subject, remedy)
    _refuse(np.isnan(weight), "is blank", column, subject, remedy)
    _refuse(weight < 0, "is negative", column, subject, remedy)
    _refuse(weight > _LARGEST_WEIGHT, f"is above {_LARGEST_WEIGHT:,.0f}", column, subject, remedy)
    if not weight.any():
        raise InputError(f"{subject} is 0 in every row. {remedy}")
    return weight


def read_chances(column: pd.Series) -> Column:
    """NaN where a row has none."""
    subject = f"The outcome column {column.name!r}"
    remedy = "It must hold each row's chance of the good outcome, from 0 to 1, or be blank."
    chance = _numbers(column, subject, remedy)
    _refuse((chance < 0) | (chance > 1), "is not a probability", column, subject, remedy)
    if np.isnan(chance).all():
        raise InputError(f"{subject} is blank in every row. Fill it in, or leave `outcome` unset.")
    return chance


def _numbers(column: pd.Series, subject: str, remedy: str) -> Column:
    # As objects, so that dates do not pass for numbers.
    cells = column if column.dtype.kind in "iufb" else column.astype(object)
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    _refuse(np.isnan(numbers) & column.notna().to_numpy(), "is not a number", column, subject, remedy)
    return numbers


def _refuse(wrong: Column, fault: str, column: pd.Series, subject: str, remedy: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        cell = "" if column.isna().iloc[row] else f" ({plain(column.iloc[row])!r:.40})"
        raise InputError(
            f"{subject} {fault} in {np.count_nonzero(wrong):,} of {len(wrong):,} rows, first in data row "
            f"{row + 1:,}{cell}. {remedy}"
        )
