"""Asking a model that can only be scored what it would say of nearby points, for many people at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.core.arrays import Array, dot, per_feature, ratio
from gameable.core.moves import Position, in_whole_steps
from gameable.core.norms import Norm

# (points shaped (rows, features), the row of `Position` that each belongs to) -> scores; >= 0 accepts.
# The score is -inf for a point that the model cannot judge.
Score = Callable[[Array, Array], Array]

# Trees may split exactly on an observed value or a bound. A continuous move stops this much short of
# where it was aimed, so that rounding error cannot carry it across such a split.
_SHORT_OF_AIM = 1 - 1e-7 * np.pi
_ROWS_PER_CALL = 100_000


@dataclass(frozen=True)
class Spread:
    """Where the population lies. Every field is shaped (features,)."""

    low: Array
    high: Array
    width: Array  # the interquartile range, or the standard deviation where that is 0

    @classmethod
    def of(cls, examples: Array) -> Self:
        low, lower, upper, high = np.quantile(examples, [0, 0.25, 0.75, 1], axis=0)
        width = np.where(upper > lower, upper - lower, examples.std(axis=0))
        constant = high == low
        return cls(low - constant, high + constant, np.where(constant, 1.0, width))


class Prober:
    """Scores moves from where people stand. `people` are row numbers; moves are (people, tries, features)."""

    def __init__(self, score: Score, position: Position, spread: Spread, norm: Norm) -> None:
        self.score, self.position, self.spread, self.norm = score, position, spread, norm
        self.real, self.step = position.real, position.limits.step
        self.up, self.down = position.room(np.True_), position.room(np.False_)

    def scores(self, people: Array, moves: Array, wanted: Array = True) -> Array:
        """The score after each `wanted` move, and -inf for the others."""
        scores = np.full(moves.shape[:2], -np.inf)
        rows, tries = np.nonzero(np.broadcast_to(wanted, scores.shape))
        for start in range(0, len(rows), _ROWS_PER_CALL):
            part = rows[start : start + _ROWS_PER_CALL], tries[start : start + _ROWS_PER_CALL]
            owners = people[part[0]]
            scores[part] = self.score(self.real[owners] + moves[part], owners)
        return scores

    def allowed(self, people: Array, moves: Array) -> Array:
        """The nearest moves that break no limit."""
        moves = in_whole_steps(moves, self.step, np.rint)
        moves = np.clip(moves, -self.down[people, None], self.up[people, None])
        return np.where(self.step > 0, moves, moves * _SHORT_OF_AIM)

    def cheapest(self, people: Array, weights: Array, gains: Array) -> Array:
        """About the shortest allowed moves that raise `weights`·z by each of `gains` (people, tries)."""
        room = np.where(weights > 0, self.up[people], self.down[people])
        room = np.where(weights != 0, np.minimum(room, 1e30), 0.0)  # infinity times 0 would be NaN
        sizes, room = (
            np.repeat(part, gains.shape[1], axis=0) for part in (np.abs(weights) * (room > 0), room)
        )
        gaps = gains.ravel()
        moves = self.norm.fill(sizes, room, gaps)
        coarse = self.step > self.spread.width / 20
        if coarse.any():
            # Rounding these matters, so the other features make up what it loses or gains.
            whole = in_whole_steps(moves, self.step, lambda steps: np.floor(steps + 0.6)) * coarse
            rest = np.maximum(gaps - dot(sizes, whole), 0.0)
            moves = whole + self.norm.fill(sizes * ~coarse, room * ~coarse, rest)
        return self.allowed(people, moves.reshape(*gains.shape, -1) * np.sign(weights)[:, None])

    def reach(self, people: Array, scale: Array) -> tuple[Array, Array]:
        """Probe lengths down and up: `scale` widths, in whole steps, within bounds and the observed range.

        A model may fail outside that range, for instance on the logarithm of a negative amount.
        """
        spread, limits, real = self.spread, self.position.limits, self.real[people]
        length = in_whole_steps(scale * spread.width, self.step, np.ceil)
        down, up = (
            in_whole_steps(np.clip(room, 0.0, length), self.step, lambda steps: np.floor(steps + 1e-6))
            for room in (
                real - np.maximum(spread.low, limits.low),
                np.minimum(spread.high, limits.high) - real,
            )
        )
        if self.position.missing is None:
            return down, up
        present = ~self.position.missing[people]
        return down * present, up * present


def one_at_a_time(changes: Array, features: Array) -> Array:
    """For each of the numbered `features`, the move that makes only that one of `changes`."""
    return changes[:, None] * (np.arange(changes.shape[-1]) == per_feature(features))


def slope(rise: Array, run: Array) -> Array:
    """`rise / run`, and 0 where nothing was measured."""
    return ratio(np.where(np.isfinite(rise), rise, 0.0), run, 0.0)
