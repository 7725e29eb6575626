"""The geometry and colours of the page's charts, which are plain HTML so that their numbers stay text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.intervals import Estimate


class Cell(NamedTuple):
    x: float
    estimate: Estimate
    strength: float  # from 0 to 1, by size


class Whisker(NamedTuple):
    """Places along a row, in percent."""

    value: float
    low: float
    high: float
    zero: float


def heat_rows(table: pd.DataFrame, x: str, y: str, value: str) -> list[tuple[float, list[Cell]]]:
    """A row of cells for each `y`."""
    largest = table[value].abs().max() or 1.0
    return [
        (
            key,
            [
                Cell(row[x], Estimate.read(row, value), abs(row[value]) / largest)
                for _, row in rows.iterrows()
            ],
        )
        for key, rows in table.sort_values([y, x]).groupby(y)
    ]


def whiskers(table: pd.DataFrame, value: str) -> list[Whisker]:
    """Each row's estimate on one scale that takes in zero."""
    estimates = [Estimate.read(row, value) for _, row in table.iterrows()]
    ends: Sequence[float] = [0.0, *(end for each in estimates for end in each if np.isfinite(end))]
    low, high = min(ends), max(ends)
    return [
        Whisker(*np.interp([*each, 0.0], [low, high if high > low else low + 1], [0, 100]).round(1).tolist())
        for each in estimates
    ]
