"""What one numeric input adds to a score that is a sum: a straight line, or a card's steps."""

from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Vector
from gameable.core.exposure.reach import steps_between


class Line(NamedTuple):
    weight: float  # not 0

    def at(self, values: Column) -> Column:
        return self.weight * values

    def best(self, low: Column, high: Column, start: Column, step: float) -> tuple[Column, Column]:
        value = high if self.weight > 0 else low
        return self.at(value), value


class Steps(NamedTuple):
    """The bins that one can move to, in order. Any other value earns the `fewest` points."""

    first: Vector  # the least value in each bin
    last: Vector
    points: Vector
    fewest: float
    # A lie keeps this far inside an edge that the bin does not include, so that rounding cannot undo it.
    low_margin: Vector
    high_margin: Vector

    def at(self, values: Column) -> Column:
        place = np.searchsorted(self.first, values, side="right") - 1
        return np.where((place >= 0) & (values <= self.last[place]), self.points[place], self.fewest)

    def best(self, low: Column, high: Column, start: Column, step: float) -> tuple[Column, Column]:
        """The most points from `low` to `high`, and the nearest value to `start` that earns them."""
        first = np.maximum(low, (self.first + self.low_margin)[:, None])
        last = np.minimum(high, (self.last - self.high_margin)[:, None])
        if step:
            first, last = steps_between(first, last, start, step)
        points = np.where(first <= last, self.points[:, None], -np.inf)
        values, most = np.minimum(np.maximum(start, first), last), points.max(axis=0)
        nearest = np.where(points == most, np.abs(values - start), np.inf).argmin(axis=0)
        stay = np.clip(start, low, high)
        own = np.where(stay == start, self.at(start), self.fewest)
        return np.maximum(own, most), np.where(own >= most, stay, values[nearest, np.arange(len(start))])


Curve = Line | Steps
