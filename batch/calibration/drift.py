"""How applications change between two tables when nobody is responding to the rule."""

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector

_CLEAR = 3.5  # standard errors; a trend that is less clear is taken for none
# The most that a new sample may lean towards high scores, wide ones and skewed ones.
_MOST_TILT = np.array([0.4, 0.15, 0.02])


class Drift:
    """The changes of people who were so far above the cutoff that they had no reason to move.

    High values tend to fall back and low ones to rise. That trend is carried on to the rejected, whose
    rise would otherwise pass for a response.
    """

    def __init__(self, start: Matrix, changes: Matrix, other: Column, step: Vector) -> None:
        """`start` and `changes` are coordinates. `other` is what categories and blanks add to a score."""
        self.center, self.other, self.step = start.mean(axis=0), other, step
        away = start - self.center
        size = np.maximum((away**2).sum(axis=0), np.finfo(float).tiny)
        trend = (away * changes).sum(axis=0) / size
        rest = changes - changes.mean(axis=0) - trend * away
        error = np.sqrt(((away * rest) ** 2).sum(axis=0)) / size
        clear = np.abs(trend) > _CLEAR * error
        self.trend, self.trend_error = clear * trend, clear * error
        self.changes = changes - self.trend * away

    def drawn(self, start: Matrix, random: np.random.Generator) -> tuple[Matrix, Column]:
        """A change in features and in the rest of the score for each person, with the estimate's error."""
        count = len(self.other)
        copied = random.integers(count, size=count)[random.integers(count, size=len(start))]
        changes = self.changes.take(copied, axis=0)
        if self.trend.any():
            changes += random.normal(self.trend, self.trend_error) * (start - self.center)
            whole = self.step > 0
            steps = changes[:, whole] / self.step[whole]
            changes[:, whole] = np.floor(steps + random.random(steps.shape)) * self.step[whole]
        return changes, self.other[copied]


def tilts(scores: Column, weight: Column) -> Matrix:
    """The smooth ways in which a new sample may favour some scores, at their strongest."""
    from scipy.special import ndtri

    level = np.unique(scores, return_inverse=True)[1]
    shares = np.bincount(level, weight) / weight.sum()
    z = ndtri(np.clip(shares.cumsum() - shares / 2, 0.006, 0.994))[level]
    return _MOST_TILT[:, None] * np.array([z, z**2, z**3 - 3 * z])


def new_sample(tilts: Matrix, weight: Column, count: int, random: np.random.Generator) -> Column:
    """Rows for a later table of other people, from a population that has drifted by an unknown amount."""
    chances = weight * np.exp((random.uniform(-1, 1, (len(tilts), 1)) * tilts).sum(axis=0))
    return np.repeat(np.arange(len(weight)), random.multinomial(count, chances / chances.sum()))
