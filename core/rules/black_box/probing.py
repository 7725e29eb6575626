"""Asking a model that can only be scored what it would say of nearby points, for many people at once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gameable.core.arrays import Column, Matrix, PerTry, Vector, dot, per_feature, ratio
from gameable.core.moves.position import Position
from gameable.core.moves.space import in_whole_steps
from gameable.core.norms import Norm

# (points shaped (rows, features), the row of `Position` that each belongs to) -> scores; >= 0 accepts.
# The score is -inf for a point that the model cannot judge.
Score = Callable[[Matrix, Column], Column]

# Trees may split exactly on an observed value or a bound. A continuous move stops this much short of
# where it was aimed, so that rounding error cannot carry it across such a split.
_SHORT_OF_AIM = 1 - 1e-7 * np.pi
_ROWS_PER_CALL = 100_000


class Prober:
    """Scores moves from where people stand. `people` are row numbers; moves are (people, tries, features).

    `examples` are the population's points. They set the scale, and suggest values to try.
    """

    def __init__(self, score: Score, position: Position, examples: Matrix, norm: Norm) -> None:
        self.score, self.position, self.examples, self.norm = score, position, examples, norm
        self.real, self.step = position.real, position.space.step
        self.up, self.down = position.room(np.True_), position.room(np.False_)
        low, lower, upper, high = np.quantile(examples, [0, 0.25, 0.75, 1], axis=0)
        constant = high == low
        self.low, self.high = low - constant, high + constant
        # The interquartile range, or the standard deviation where that is 0.
        self.width = np.where(constant, 1.0, np.where(upper > lower, upper - lower, examples.std(axis=0)))

    @cached_property
    def here(self) -> Column:
        """Everyone's score where they stand."""
        return self.score(self.real, np.arange(len(self.real)))

    def scores(self, people: Column, moves: PerTry, wanted: PerTry | bool = True) -> PerTry:
        """The score after each `wanted` move, and -inf for the others."""
        scores = np.full(moves.shape[:2], -np.inf)
        rows, tries = np.nonzero(np.broadcast_to(wanted, scores.shape))
        for start in range(0, len(rows), _ROWS_PER_CALL):
            part = rows[start : start + _ROWS_PER_CALL], tries[start : start + _ROWS_PER_CALL]
            owners = people[part[0]]
            scores[part] = self.score(self.real[owners] + moves[part], owners)
        return scores

    def allowed(self, people: Column, moves: PerTry) -> PerTry:
        """The nearest moves that break no limit."""
        moves = in_whole_steps(moves, self.step, np.rint)
        moves = np.clip(moves, -self.down[people, None], self.up[people, None])
        return np.where(self.step > 0, moves, moves * _SHORT_OF_AIM)

    def cheapest(self, people: Column, weights: Matrix, gains: PerTry) -> PerTry:
        """About the shortest allowed moves that raise `weights`·z by each of `gains` (people, tries)."""
        room = np.where(weights > 0, self.up[people], self.down[people])
        room = np.where(weights != 0, np.minimum(room, 1e30), 0.0)  # infinity times 0 would be NaN
        sizes = np.abs(weights) * (room > 0)
        sizes, room = (np.repeat(each, gains.shape[1], axis=0) for each in (sizes, room))
        gaps = gains.ravel()
        moves = self.norm.fill(sizes, room, gaps)
        coarse = self.step > self.width / 20
        if coarse.any():
            # Rounding these matters, so the other features make up what it loses or gains.
            whole = in_whole_steps(moves, self.step, lambda steps: np.floor(steps + 0.6)) * coarse
            rest = np.maximum(gaps - dot(sizes, whole), 0.0)
            moves = whole + self.norm.fill(sizes * ~coarse, room * ~coarse, rest)
        return self.allowed(people, moves.reshape(*gains.shape, -1) * np.sign(weights)[:, None])

    def reach(self, people: Column, scale: float) -> tuple[Matrix, Matrix]:
        """Probe lengths down and up: `scale` widths, in whole steps, within bounds and the observed range.

        A model may fail outside that range, for instance on the logarithm of a negative amount.
        """
        space, real = self.position.space, self.real[people]
        length = in_whole_steps(scale * self.width, self.step, np.ceil)
        down, up = (
            in_whole_steps(np.clip(room, 0.0, length), self.step, lambda steps: np.floor(steps + 1e-6))
            for room in (real - np.maximum(self.low, space.low), np.minimum(self.high, space.high) - real)
        )
        if self.position.missing is None:
            return down, up
        present = ~self.position.missing[people]
        return down * present, up * present


def one_at_a_time(changes: Matrix, features: Vector) -> PerTry:
    """For each of the numbered `features`, the move that makes only that one of `changes`."""
    return changes[:, None] * (np.arange(changes.shape[-1]) == per_feature(features))


def slope(rise: Matrix, run: Matrix) -> Matrix:
    """`rise / run`, and 0 where nothing was measured."""
    return ratio(np.where(np.isfinite(rise), rise, 0.0), run, 0.0)
