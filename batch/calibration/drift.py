"""How applications change between two tables when nobody is responding to the rule."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector

_CLEAR = 3.5  # standard errors; a trend that is less clear is taken for none
# The most that a new sample may lean towards high scores, wide ones and skewed ones.
_MOST_TILT = np.array([0.4, 0.15, 0.02])


@dataclass(frozen=True, eq=False)
class Drift:
    """The changes of people who were so far above the cutoff that they had no reason to move.

    High values tend to fall back and low ones to rise. That trend is carried on to the rejected, whose
    rise would otherwise pass for a response.
    """

    changes: Matrix  # (those people, features) in model coordinates, less the trend
    other: Column  # the change in their scores that came from categories and blanks
    center: Vector
    trend: Vector
    trend_error: Vector
    step: Vector

    @classmethod
    def estimated(cls, start: Matrix, changes: Matrix, other: Column, step: Vector) -> Self:
        center = start.mean(axis=0)
        away = start - center
        size = np.maximum((away**2).sum(axis=0), np.finfo(float).tiny)
        trend = (away * changes).sum(axis=0) / size
        rest = changes - changes.mean(axis=0) - trend * away
        error = np.sqrt(((away * rest) ** 2).sum(axis=0)) / size
        clear = np.abs(trend) > _CLEAR * error
        return cls(changes - clear * trend * away, other, center, clear * trend, clear * error, step)

    @classmethod
    def none(cls, features: int) -> Self:
        return cls.estimated(
            np.zeros((1, features)), np.zeros((1, features)), np.zeros(1), np.zeros(features)
        )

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
