"""The one form into which every library's trees are read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gameable.core.arrays import Column, Matrix


class Tree(NamedTuple):
    """Arrays run over the nodes, of which the first is the root."""

    left: Column  # -1 for a leaf
    right: Column
    value: Column  # of a leaf
    column: Column
    threshold: Column  # a float64 up to this goes left
    blank_left: Column
    left_levels: Mapping[Any, ArrayLike] = {}  # for each split on categories, the codes that go left


class Reading(NamedTuple):
    trees: list[Tree]
    columns: Callable[[Any], Matrix]  # the numbers that the trees split on, given the model's own input


def as_float32(thresholds: Column) -> Column:
    """The largest float64 that is still at most each threshold once it has been rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        last = thresholds.astype(np.float32)
        last = np.where(last > thresholds, np.nextafter(last, np.float32(-np.inf)), last)
        middle = (last.astype(float) + np.nextafter(last, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > last, np.nextafter(middle, -np.inf), middle)
