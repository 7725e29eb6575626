"""A move in model coordinates: what it is, how it is blended with peers' and how it is kept within limits."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import (
    PerFeature,
    PerPerson,
    Term,
    Vector,
    dot,
    per_feature,
    ratio,
)
from gameable.core.norms import L1
from gameable.core.response.costs import TIE, Costs
from gameable.core.schema import Limits

# A bound that is this share of a step short of a whole number of steps is short by rounding error alone.
_STEP_ERROR = 1e-6
_ZERO: Any = 0.0  # broadcasts as a vector of any length


class Move(NamedTuple):
    """A change to a person's features, in model coordinates. ``Move()`` stays put.

    One number stands for every feature. A cohort's parts have leading axes.

    Attributes
    ----------
    improve : ndarray of shape (..., features), default 0
        What the real features gain.
    fake : ndarray of shape (..., features), default 0
        How far the report stands above the real features. It replaces any earlier fake.
    """

    improve: PerFeature = _ZERO
    fake: PerFeature = _ZERO


def in_whole_steps(
    amount: PerFeature, step: Vector, rounding: Callable[[PerFeature], PerFeature]
) -> PerFeature:
    """`amount`, with `rounding` applied to the number of steps of each integer feature."""
    integer = step > 0
    if not integer.any():
        return amount
    unit = np.where(integer, step, 1.0)
    return np.where(integer, rounding(amount / unit) * unit, amount)


class Position(NamedTuple):
    """Where people stand. A missing cell holds 0 in `real` and can never move."""

    real: PerFeature
    limits: Limits
    missing: PerFeature | None = None

    def may_move(self, rising: PerFeature | np.bool_ | bool) -> PerFeature:
        """Whether each feature can change at all: upwards where `rising`, and downwards elsewhere."""
        limits = self.limits
        allowed = limits.can_rise
        if (limits.can_rise != limits.can_fall).any():
            allowed = np.where(rising, limits.can_rise, limits.can_fall)
        allowed = allowed & limits.movable
        return allowed if self.missing is None else allowed & ~self.missing

    def room(self, rising: PerFeature | np.bool_ | bool) -> PerFeature:
        """How far each feature can go that way. A value beyond its bound has no room to go further."""
        limits = self.limits
        to_bound = np.maximum(np.where(rising, limits.high - self.real, self.real - limits.low), 0.0)
        to_bound = in_whole_steps(to_bound, limits.step, lambda steps: np.floor(steps + _STEP_ERROR))
        return np.where(self.may_move(rising), to_bound, 0.0)


def feasible(move: Move, weights: PerFeature, costs: Costs, position: Position) -> Move:
    """The move, cut back until it breaks no limit and fits the budget. A valid move is unchanged."""
    limits = position.limits
    if position.missing is not None or not limits.unrestricted:
        move = Move(
            _permitted(move.improve, limits.improvable, position),
            _permitted(move.fake, limits.fakeable, position),
        )
    if limits.binding:
        move = _within_limits(move, position)
    if costs.budget is not None:
        move = _within_budget(move, weights, costs, limits.step)
    return move


def _permitted(part: PerFeature, kind: Vector, position: Position) -> PerFeature:
    return np.where(kind & position.may_move(part > 0), part, 0.0)


def _within_limits(move: Move, position: Position) -> Move:
    """Takes the real and the reported change each to the nearest whole step within the bounds."""
    down, up = -position.room(False), position.room(True)
    improve, total = (
        np.clip(in_whole_steps(change, position.limits.step, np.rint), down, up)
        for change in (move.improve, move.improve + move.fake)
    )
    error = TIE * (np.abs(position.real) + np.abs(total) + np.abs(improve))
    # For a huge value that could be a whole step, which is no rounding error.
    error = np.minimum(error, np.where(position.limits.step > 0, position.limits.step * 1e-7, np.inf))
    fitted = Move(improve, total - improve)
    return Move(
        *(np.where(np.abs(new - old) <= error, old, new) for new, old in zip(fitted, move, strict=True))
    )


def _within_budget(move: Move, weights: PerFeature, costs: Costs, step: Vector) -> Move:
    """Shrinks both parts by one factor, and integer features to the whole step below that."""
    assert costs.budget is not None
    spent = _spent(move, weights, costs)
    fits = costs.covers(spent)
    factor = np.where(spent > 0, ratio(costs.budget, spent, 0.0), 0.0)
    if costs.budget_on == "cost" and costs.cost_power == 2:
        factor = np.sqrt(factor)
    shrunk = Move(*(part * per_feature(np.where(fits, 1.0, factor)) for part in move))
    if not step.any():
        return shrunk
    whole = Move(
        *(in_whole_steps(part, step, lambda steps: np.trunc(steps * (1 + TIE / 10))) for part in shrunk)
    )
    # Dropping a step that loses score can take the rest of the move over a score budget.
    still_fits = per_feature(costs.covers(_spent(whole, weights, costs)))
    return Move(
        *(np.where(per_feature(fits), old, new * still_fits) for old, new in zip(move, whole, strict=True))
    )


def _spent(move: Move, weights: PerFeature, costs: Costs) -> Term:
    if costs.budget_on == "score":
        return ratio(dot(weights, move.improve + move.fake), L1.length(weights), 0.0)
    return costs.spent(costs.norm.length(move.improve), costs.norm.length(move.fake), 0.0)


class Peers(NamedTuple):
    """The mean plan of the pool that a person sees, and whether anyone is in it."""

    plan: Move
    present: PerPerson


def peers_of(plans: Move, in_pool: PerPerson, neighbours: Any = None) -> Peers:
    """`plans` are zero outside the pool. `neighbours` is a sparse (people, people) matrix for a single run.

    Without it, all see all.
    """

    def summed(values: PerFeature) -> PerFeature:
        if neighbours is None:
            # Contiguous, so that the rounding is the same for a block as for one run.
            return np.ascontiguousarray(values).sum(axis=-2, keepdims=True)
        by_person = np.moveaxis(values, -2, 0)
        sums = neighbours @ by_person.reshape(len(by_person), -1)
        return np.moveaxis(sums.reshape(by_person.shape), 0, -2)

    size = summed(per_feature(in_pool).astype(float))
    return Peers(Move(*(ratio(summed(part), size, 0.0) for part in plans)), size[..., 0] > 0)


def blend(own: Move, peers: Peers, strength: Term) -> Move:
    weight = per_feature(strength * peers.present)
    return Move(
        *((1 - weight) * mine + weight * theirs for mine, theirs in zip(own, peers.plan, strict=True))
    )
