"""A move in model coordinates: what it is, how it is blended with peers' and how it is kept within limits."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import (
    Index,
    PerFeature,
    PerPerson,
    Term,
    Vector,
    dot,
    per_feature,
    ratio,
)
from gameable.core.errors import InputError
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L1
from gameable.core.people.schema import Limits

# A bound that is this share of a step short of a whole number of steps is short by rounding error alone.
_STEP_ERROR = 1e-6
_HALVINGS = 40
_OF_PEOPLE = ("real", "missing", "rows", "frozen", "switch_gains", "switch_options")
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


class Lie(Move):
    """A move that comes with switches. Making a new `Move` of its two parts leaves them out."""

    switches: PerFeature  # (..., switches)

    @classmethod
    def of(cls, move: Move, switches: PerFeature | None) -> Move:
        if switches is None:
            return move
        lie = cls(*move)
        lie.switches = switches
        return lie


def switches_in(move: Move) -> PerFeature | None:
    return move.switches if isinstance(move, Lie) else None


def part_of(move: Move, index: Index) -> Move:
    """Some people's move, out of one that covers everyone."""
    switches = switches_in(move)
    return Lie.of(Move(*map(index.vectors, move)), None if switches is None else index.vectors(switches))


def moves_at_all(move: Move) -> PerPerson:
    moves, switches = L1.length(move.improve) + L1.length(move.fake) > 0, switches_in(move)
    return moves if switches is None else moves | (switches != AS_IS).any(axis=-1)


def only_for(chosen: PerPerson | np.bool_, move: Move) -> Move:
    """The move of those who are `chosen`, and none for the others."""
    chosen, switches = per_feature(chosen), switches_in(move)
    kept = Move(*(np.where(chosen, part, 0.0) for part in move))
    return Lie.of(kept, None if switches is None else np.where(chosen, switches, AS_IS))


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
    rows: PerFeature | None = None  # of the table, on a last axis of length 1; only where formulas need them
    frozen: PerFeature | None = None  # features that the person does not know to matter
    switch_gains: PerFeature | None = None  # (..., switches): the score that the best option of each brings
    switch_options: PerFeature | None = None  # and which that is
    origin: tuple[Vector, Vector] | None = None  # the centre and unit, for a cost in the user's units

    def select(self, pick: Callable[[PerFeature], PerFeature]) -> "Position":
        """This position with `pick` applied to each of the people's arrays."""
        picked: dict[str, Any] = {
            name: pick(each) for name in _OF_PEOPLE if (each := getattr(self, name)) is not None
        }
        return self._replace(**picked)

    def followed(self, move: PerFeature) -> PerFeature:
        """A change in the features that move, with what it brings in those that are derived from them."""
        if (derivation := self.limits.derivation) is None:
            return move
        return derivation.change(
            self.real, self.missing, None if self.rows is None else self.rows[..., 0], move
        )

    def may_move(self, rising: PerFeature | np.bool_ | bool) -> PerFeature:
        """Whether each feature can change at all: upwards where `rising`, and downwards elsewhere."""
        limits = self.limits
        allowed = limits.can_rise
        if (limits.can_rise != limits.can_fall).any():
            allowed = np.where(rising, limits.can_rise, limits.can_fall)
        allowed = allowed & limits.movable
        for closed in (self.missing, self.frozen):
            allowed = allowed if closed is None else allowed & ~closed
        return allowed

    def room(self, rising: PerFeature | np.bool_ | bool) -> PerFeature:
        """How far each feature can go that way. A value beyond its bound has no room to go further."""
        limits = self.limits
        to_bound = np.maximum(np.where(rising, limits.high - self.real, self.real - limits.low), 0.0)
        to_bound = in_whole_steps(to_bound, limits.step, lambda steps: np.floor(steps + _STEP_ERROR))
        return np.where(self.may_move(rising), to_bound, 0.0)


def lengths(move: Move, costs: Costs, limits: Limits) -> tuple[PerPerson, PerPerson]:
    """How much is improved and how much is faked."""
    return costs.norm.length(move.improve), length_faked(move, costs, limits)


def length_faked(move: Move, costs: Costs, limits: Limits) -> PerPerson:
    """A switch is one more coordinate of the fake."""
    norm, switches = costs.norm, switches_in(move)
    faked = norm.length(limits.scaled(move.fake))
    if switches is not None:
        return norm.joined(
            faked, norm.length((switches != AS_IS) * [each.length for each in limits.switches])
        )
    return faked if costs.switched is None else norm.joined(faked, np.asarray(costs.switched))


def effort_of(move: Move, costs: Costs, position: Position) -> Term:
    """What a move costs: by its lengths, or by the user's own function of it."""
    if costs.own is None:
        return costs.effort(*lengths(move, costs, position.limits))
    assert position.origin is not None
    center, unit = position.origin
    real = position.real * unit + center
    real = real if position.missing is None else np.where(position.missing, np.nan, real)
    parts = np.broadcast_arrays(real, move.improve * unit, move.fake * unit)
    moves = parts[1].any(axis=-1) | parts[2].any(axis=-1)
    effort = np.zeros(moves.shape)
    if moves.any():
        answer = np.asarray(costs.own(*(part[moves] for part in parts)), dtype=float)
        if answer.shape != (moves.sum(),) or not (answer >= 0).all():
            raise InputError(
                "cost(real, improve, fake) must return a number of 0 or more for each row of its arguments. "
                f"Given {moves.sum():,} rows it returned {answer!r:.80}."
            )
        effort[moves] = answer
    return effort * costs.scale


def unchecked(move: Move, limits: Limits) -> Term:
    """The chance that no check finds any of a move's fakes."""
    chance: Term = 1.0
    if limits.caught is not None:
        chance = np.where(move.fake != 0, 1 - limits.caught, 1.0).prod(axis=-1)
    if (switches := switches_in(move)) is not None:
        missed = [1 - each.caught for each in limits.switches]
        chance = chance * np.where(switches != AS_IS, missed, 1.0).prod(axis=-1)
    return chance


def loss_of(move: Move, costs: Costs, position: Position) -> PerPerson:
    """Effort plus the expected loss from detection and checks. It is infinite for no move at all."""
    improved, faked = lengths(move, costs, position.limits)
    if costs.unchecked is None:
        costs = replace(costs, unchecked=unchecked(move, position.limits))
    return np.where(improved + faked > 0, effort_of(move, costs, position) + costs.feared(faked), np.inf)


def feasible(move: Move, weights: PerFeature, costs: Costs, position: Position) -> Move:
    """The move, cut back until it breaks no limit and fits the budget. A valid move is unchanged."""
    limits, switches = position.limits, switches_in(move)
    if position.missing is not None or not limits.unrestricted:
        move = Move(
            _permitted(move.improve, limits.improvable, position),
            _permitted(move.fake, limits.fakeable, position),
        )
    if costs.honest is not None:
        move = Move(move.improve, np.where(per_feature(costs.honest), 0.0, move.fake))
    if limits.binding:
        move = _within_limits(move, position)
    move = Lie.of(move, switches)
    return move if costs.budget is None else _within_budget(move, weights, costs, position)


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


def _within_budget(move: Move, weights: PerFeature, costs: Costs, position: Position) -> Move:
    """Shrinks both parts by one factor, and integer features to the whole step below that."""
    step, switches = position.limits.step, switches_in(move)

    def fits(parts: Iterable[PerFeature]) -> PerPerson | np.bool_:
        return costs.covers(spent_on(Lie.of(Move(*parts), switches), weights, costs, position))

    as_it_is = fits(move)
    factor = np.where(as_it_is, 1.0, _affordable_share(move, weights, costs, position))
    shrunk = Move(*(part * per_feature(factor) for part in move))
    if not step.any() and switches is None:
        return shrunk
    whole = [in_whole_steps(part, step, lambda steps: np.trunc(steps * (1 + TIE / 10))) for part in shrunk]
    kept = Move(*(np.where(per_feature(as_it_is), old, new) for old, new in zip(move, whole, strict=True)))
    # Dropping a step that loses score can take the rest over a score budget, and a switch cannot shrink.
    return only_for(as_it_is | fits(whole), Lie.of(kept, switches))


def _affordable_share(move: Move, weights: PerFeature, costs: Costs, position: Position) -> PerPerson:
    assert costs.budget is not None
    spent, switches = spent_on(move, weights, costs, position), switches_in(move)
    if costs.own is None and switches is None:
        share = np.where(spent > 0, ratio(costs.budget, spent, 0.0), 0.0)
        return np.sqrt(share) if costs.budget_on == "cost" and costs.cost_power == 2 else share
    share = np.zeros(np.shape(spent))
    for size in 0.5 ** np.arange(1, _HALVINGS):
        tried = Lie.of(Move(*(part * per_feature(share + size) for part in move)), switches)
        share = share + size * costs.covers(spent_on(tried, weights, costs, position))
    return share


def spent_on(move: Move, weights: PerFeature, costs: Costs, position: Position) -> Term:
    """How much of the budget a move uses."""
    if costs.budget_on == "score":
        return ratio(dot(weights, move.improve + move.fake), L1.length(weights), 0.0)
    if costs.budget_on == "cost":
        return effort_of(move, costs, position)
    return costs.spent(*lengths(move, costs, position.limits), 0.0)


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
    mean = Move(
        *((1 - weight) * mine + weight * theirs for mine, theirs in zip(own, peers.plan, strict=True))
    )
    switches = switches_in(own)
    # There is no half of a switch: one's own stands for as long as one's own plan counts most.
    return Lie.of(mean, None if switches is None else np.where(weight <= 0.5, switches, AS_IS))
