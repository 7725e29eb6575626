"""The best response under bounds and whole steps, laid out as one row a person.

Each feature is turned so that moving it up gains score. No weight, room or move is then negative.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gameable.core.arrays import Array
from gameable.core.costs import Costs
from gameable.core.moves import Limits

# A gap counts as closed when at most this share of it is left.
GAP_ERROR = 1e-11


def chunks(count: int, size: int) -> Iterator[slice]:
    """Slices that cover `count` rows, so that work on them stays small."""
    return (slice(start, start + size) for start in range(0, count, size))


class Plan(NamedTuple):
    """A move for each row, and its loss. The loss is infinite where there is no way in."""

    improve: Array
    fake: Array
    loss: Array

    @classmethod
    def none(cls, rows: int, features: int) -> Self:
        return cls(np.zeros((rows, features)), np.zeros((rows, features)), np.full(rows, np.inf))

    def take(self, rows: Array) -> "Plan":
        return Plan(*(part[rows] for part in self))

    def joined(self, other: "Plan") -> "Plan":
        return Plan(*map(np.concatenate, zip(self, other, strict=True)))

    def put(self, rows: Array, other: "Plan") -> None:
        for part, values in zip(self, other, strict=True):
            part[rows] = values


@dataclass(frozen=True)
class Problem:
    """Gain `gap` with improvement plus fake at most `room`. `weights` and `room` are 0 together."""

    weights: Array  # (rows, features)
    room: Array  # (rows, features)
    gap: Array
    slack: Array  # the part of the gap that may be left to rounding error
    improved: Array  # the lengths of what is already settled, on features that now have no room
    faked: Array
    costs: Costs  # a score budget does not depend on the move, and is checked beforehand
    limits: Limits  # for the kinds and steps; `room` holds the rest

    @classmethod
    def of(cls, weights: Array, room: Array, gap: Array, costs: Costs, limits: Limits) -> Self:
        usable = (weights > 0) & (room > 0)
        nothing = np.zeros(len(gap))
        return cls(
            weights * usable,
            np.where(usable, room, 0.0),
            gap,
            gap * GAP_ERROR,
            nothing,
            nothing,
            costs,
            limits,
        )

    def take(self, rows: Array) -> "Problem":
        return Problem(
            self.weights[rows],
            self.room[rows],
            self.gap[rows],
            self.slack[rows],
            self.improved[rows],
            self.faked[rows],
            self.costs.select(lambda term: term[rows]),
            self.limits,
        )

    def only(self, features: Array) -> Self:
        """The same problem with no room on the other features."""
        return replace(self, weights=self.weights * features, room=np.where(features, self.room, 0.0))


def loss_within_budget(improved: Array, faked: Array, costs: Costs) -> Array:
    """The loss, or infinity for a move that is too long or too dear for the budget."""
    loss = costs.loss(improved, faked)
    return loss if costs.budget is None else np.where(costs.affordable(improved, faked, 0.0), loss, np.inf)
