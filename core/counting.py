"""Counting people by their row weights. A `weight` of None counts each person once."""

import numpy as np
from numpy.typing import ArrayLike

from gameable.core import arrays
from gameable.core.arrays import Column, PerPerson, PerRun, ratio


def total(values: PerPerson, weight: PerPerson | None) -> PerRun:
    """The sum over people, who are the last axis. For a mask, that is how many they are."""
    # In C order, so that the rounding is the same for a block as for one run.
    return arrays.total(values if weight is None else np.multiply(values, weight, order="C"))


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
        return np.asarray(np.quantile(values, np.asarray(shares)))
    repeats = as_repeats(weight)
    last = round(repeats.sum()) - 1
    below, part = np.divmod(np.asarray(shares) * last, 1)
    low, high = ranked(values, np.minimum([below, below + 1], last).astype(int), repeats)
    return np.asarray(low + part * (high - low))


def ranked(values: Column, ranks: np.ndarray, repeats: Column | None) -> np.ndarray:
    """The values at these places, from 0, once each is repeated and all are sorted."""
    if repeats is None:
        return np.asarray(np.partition(values, ranks.ravel())[ranks])
    order = np.argsort(values)
    return np.asarray(values[order][np.cumsum(repeats[order]).searchsorted(ranks + 0.5)])


def drawn(weight: Column, positions: np.ndarray) -> np.ndarray:
    """The rows at these `positions`, from 0 up to 1, along a line on which each is as long as its weight."""
    ends = np.cumsum(weight)
    return np.asarray((ends / ends[-1]).searchsorted(positions, "right"))


def as_repeats(weight: Column) -> Column:
    """Weights for a fit. Shares that add up to 1 are scaled up, or the table would count as a single row."""
    return weight / min(1.0, weight[weight > 0].mean())
