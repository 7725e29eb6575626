"""Counting people by their row weights. A `weight` of None counts each person once."""

import numpy as np
from numpy.typing import ArrayLike

from gameable.core import arrays
from gameable.core.arrays import Column, PerPerson, PerRun, ratio


def total(values: PerPerson, weight: PerPerson | None) -> PerRun:
    """The sum over people, who are the last axis. For a mask, that is how many they are."""
    return arrays.total(values if weight is None else values * weight)


def mean(values: PerPerson, weight: PerPerson | None, among: PerPerson | None = None) -> PerRun:
    """The mean over everyone, or `among` some; NaN where that is nobody."""
    among = np.ones(values.shape[-1], dtype=bool) if among is None else among
    return ratio(total(np.where(among, values, 0), weight), total(among, weight))


def effective_size(among: PerPerson, weight: PerPerson | None) -> PerRun:
    """How many unweighted people would give as precise a mean as these do: Kish's (Σw)² / Σw²."""
    if weight is None:
        return total(among, None)
    return ratio(total(among, weight) ** 2, total(among, weight**2), 0.0)


def quantile(values: Column, shares: ArrayLike, weight: Column | None) -> np.ndarray:
    """NumPy's quantiles of the column with each value repeated as often as its weight says."""
    if weight is None:
        return np.asarray(np.quantile(values, shares))
    order = np.argsort(values)
    ends = np.cumsum(as_repeats(weight)[order])
    below, part = np.divmod(np.asarray(shares) * (ends[-1] - 1), 1)
    low, high = (
        values[order][ends.searchsorted(np.minimum(rank, ends[-1] - 1), "right")]
        for rank in (below, below + 1)
    )
    return np.asarray(low + part * (high - low))


def as_repeats(weight: Column) -> Column:
    """Weights for a fit. Shares that add up to 1 are scaled up, or the table would count as a single row."""
    return weight / min(1.0, weight[weight > 0].mean())
