"""What every solver is given, and the record of the best moves that it has found.

A person's result is the same to the last bit, alone or in any batch.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, chunks, per_feature, ratio
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L1

# A gap counts as closed when at most this share of it is left.
GAP_ERROR = 1e-11


class Movers(NamedTuple):
    """People who want to raise `weights`·z by `gap`. The fields broadcast against each other."""

    weights: PerFeature
    gap: PerPerson
    costs: Costs
    position: Position

    @property
    def within_score_budget(self) -> PerPerson | np.bool_:
        if self.costs.budget is None or self.costs.budget_on != "score":
            return np.True_
        return self.costs.covers(ratio(self.gap, L1.length(self.weights), 0.0))

    @property
    def may_try(self) -> PerPerson:
        """Who has a gap that a budget on the score allows them to close."""
        return (self.gap > 0) & self.within_score_budget

    def in_rows(
        self,
        chosen: PerPerson | np.bool_,
        solve: Callable[..., Move],
        *more: PerFeature,
        at_once: int = sys.maxsize,
    ) -> Move:
        """Everyone's move, where only the `chosen` may make one.

        `solve` is given these people with a row each, and then their rows of any `more` arrays.
        """
        shapes = np.shape(chosen), np.shape(self.gap), self.weights.shape[:-1], self.position.real.shape[:-1]
        shape = np.broadcast_shapes(*shapes, self.costs.shape)
        numbers, move = np.flatnonzero(np.broadcast_to(chosen, shape)), self.staying(math.prod(shape))
        for chunk in chunks(len(numbers), at_once):
            values, vectors = (partial(each, numbers[chunk], shape) for each in (_values, _vectors))
            costs, position = self.costs.select(values), self.position.select(vectors)
            some = Movers(vectors(self.weights), values(self.gap), costs, position)
            move.put(numbers[chunk], solve(some, *map(vectors, more)))
        return move.select(lambda part: part.reshape(*shape, part.shape[-1]))

    def take(self, rows: Column) -> "Movers":
        """Some of these people, who must have a row each."""
        position = self.position.select(lambda each: each[rows])
        return Movers(self.weights[rows], self.gap[rows], self.costs.take(rows), position)

    def staying(self, count: int) -> Move:
        """So many rows of no move. A solver's move has switches wherever any are on offer."""
        offers = self.position.offers
        switches = None if offers is None else np.full((count, offers.gains.shape[-1]), AS_IS)
        improve, fake = np.zeros((2, count, self.position.real.shape[-1]))
        return Move(improve, fake, switches)


# The move with the least loss that closes each person's gap, or none where none pays.
Solver = Callable[[Movers], Move]


class Best:
    """The best `move` so far for people who have a row each, and its `loss`. To stay loses the benefit."""

    def __init__(self, movers: Movers) -> None:
        self.move = movers.staying(len(movers.gap))
        self.loss = np.broadcast_to(movers.costs.benefit, movers.gap.shape).astype(float)

    def beaten_by(self, loss: Column, rows: Column) -> Column:
        return loss * (1 + TIE) < self.loss[rows]

    def consider(self, move: Move, loss: Column, rows: Column) -> None:
        """Keeps the moves that are better. Of several for one row, the last such stands."""
        better = self.beaten_by(loss, rows)
        self.move.put(rows[better], move.take(better))
        self.loss[rows[better]] = loss[better]


def least_per_row(rows: Column, count: int, *keys: Column) -> Column:
    """The positions of each row's `count` least entries by these `keys`. A tie goes to the earlier."""
    order = np.lexsort((*keys[::-1], rows))
    in_order = rows[order]
    is_early = np.ones(len(order), dtype=bool)
    is_early[count:] = in_order[count:] != in_order[:-count]
    return order[is_early]


def _values(rows: Column, people: tuple[int, ...], array: PerPerson) -> Column:
    return _vectors(rows, people, per_feature(array))[:, 0]


def _vectors(rows: Column, people: tuple[int, ...], array: PerFeature) -> Matrix:
    """The part of some `people`, by their flat index into that shape."""
    whole = np.broadcast_to(array, (*people, array.shape[-1]))
    if whole.flags.c_contiguous or not people:
        return whole.reshape(-1, array.shape[-1]).take(rows, axis=0)
    return np.ascontiguousarray(whole[np.unravel_index(rows, people)])
