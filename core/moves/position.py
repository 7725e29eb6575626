"""People placed in the action space: their room to move, a move's price, and cutting a move back to fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import PerFeature, PerPerson, Term, Vector, dot, per_feature, ratio
from gameable.core.errors import InputError
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.space import ActionSpace, in_whole_steps
from gameable.core.moves.switches import Offers
from gameable.core.norms import L1

# A bound that is this share of a step short of a whole number of steps is short by rounding error alone.
_STEP_ERROR = 1e-6
_HALVINGS = 40
_OF_PEOPLE = ("real", "missing", "rows", "frozen", "values")


class Position(NamedTuple):
    """Where people stand. A missing cell holds 0 in `real` and can never move."""

    real: PerFeature
    space: ActionSpace
    missing: PerFeature | None = None
    rows: PerFeature | None = None  # of the table, on a last axis of length 1, for reading other columns
    frozen: PerFeature | None = None  # features that the person does not know to matter
    offers: Offers | None = None  # the switches that the person knows of
    values: PerFeature | None = None  # `real` in the user's units, exactly; only for knock-outs and causes

    def select(self, pick: Callable[[PerFeature], PerFeature]) -> "Position":
        """This position with `pick` applied to each of the people's arrays."""
        picked: dict[str, Any] = {
            name: pick(each) for name in _OF_PEOPLE if (each := getattr(self, name)) is not None
        }
        return self._replace(offers=self.offers and Offers(*map(pick, self.offers)), **picked)

    @property
    def table_rows(self) -> PerPerson | None:
        return None if self.rows is None else self.rows[..., 0]

    def in_own_units(self) -> PerFeature:
        """The real features, with NaN for a missing cell."""
        real = self.real * self.space.unit + self.space.center
        return real if self.missing is None else np.where(self.missing, np.nan, real)

    def real_change(self, improve: PerFeature) -> PerFeature:
        """An improvement, with what it adds to the features that follow it."""
        causes = self.space.causes
        if causes is None:
            return improve
        if causes.unhindered and self.missing is None:
            return causes.passed_freely(improve)
        before = self.in_own_units() if self.values is None else self.values
        return causes.passed_on(improve, before, self.table_rows)

    def total(self, move: Move) -> PerFeature:
        """How far a move takes the report from the real features, derived ones aside."""
        return self.real_change(move.improve) + move.fake

    def followed(self, change: PerFeature) -> PerFeature:
        """The `change`, with what it brings in each derived feature; NaN if one is left without a value."""
        formulas, unit = self.space.formulas, self.space.unit
        if formulas is None:
            return change
        before = self.in_own_units()
        after = formulas.followed(before + change * unit, before, self.table_rows)
        whole, derived = np.array(change), formulas.derived
        whole[..., derived] = np.where(np.isnan(before), 0.0, (after - before) / unit)[..., derived]
        return whole

    def report(self, move: Move) -> tuple[PerFeature, PerPerson | None, dict[Any, PerPerson]]:
        """What a knock-out reads after this move: the values, the rows, and the rows of false categories."""
        assert self.values is not None
        space, rows = self.space, self.table_rows
        values = space.reported(space.moved(self.values, self.total(move)), self.values, rows, move.switches)
        return values, rows, space.category_rows(rows, move.switches, {})

    def may_move(self, rising: PerFeature | np.bool_ | bool) -> PerFeature:
        """Whether each feature can change at all: upwards where `rising`, and downwards elsewhere."""
        space = self.space
        allowed = space.can_rise
        if (space.can_rise != space.can_fall).any():
            allowed = np.where(rising, space.can_rise, space.can_fall)
        allowed = allowed & space.movable
        for closed in (self.missing, self.frozen):
            allowed = allowed if closed is None else allowed & ~closed
        return allowed

    def room(self, rising: PerFeature | np.bool_ | bool) -> PerFeature:
        """How far each feature can go that way. A value beyond its bound has no room to go further."""
        space = self.space
        to_bound = np.maximum(np.where(rising, space.high - self.real, self.real - space.low), 0.0)
        to_bound = in_whole_steps(to_bound, space.step, lambda steps: np.floor(steps + _STEP_ERROR))
        return np.where(self.may_move(rising), to_bound, 0.0)

    def within_limits(self, change: PerFeature) -> PerFeature:
        """A `change` that is no move: only the bounds stop it, and a missing cell stays missing."""
        space = self.space
        if np.isfinite([space.low, space.high]).any():
            change = np.clip(
                change, np.minimum(space.low - self.real, 0), np.maximum(space.high - self.real, 0)
            )
        return change if self.missing is None else np.where(self.missing, 0.0, change)

    def effort(self, move: Move, costs: Costs) -> Term:
        """What a move costs: by its lengths, or by the user's own function of it."""
        if costs.own is None:
            return costs.effort(*self.space.lengths(move, costs))
        parts = np.broadcast_arrays(self.in_own_units(), *(part * self.space.unit for part in move))
        moves = parts[1].any(axis=-1) | parts[2].any(axis=-1)
        effort = np.zeros(moves.shape)
        if moves.any():
            answer = np.asarray(costs.own(*(part[moves] for part in parts)), dtype=float)
            if answer.shape != (moves.sum(),) or not (answer >= 0).all():
                raise InputError(
                    "cost(real, improve, fake) must return a number of 0 or more for each row of its "
                    f"arguments. Given {moves.sum():,} rows it returned {answer!r:.80}."
                )
            effort[moves] = answer
        return effort * costs.scale

    def loss(self, move: Move, costs: Costs) -> PerPerson:
        """Effort plus the expected loss from detection and checks. It is infinite for no move at all."""
        improved, faked = self.space.lengths(move, costs)
        if costs.unchecked is None:
            costs = replace(costs, unchecked=self.space.unchecked(move))
        return np.where(improved + faked > 0, self.effort(move, costs) + costs.feared(faked), np.inf)

    def spent(self, move: Move, weights: PerFeature, costs: Costs) -> Term:
        """How much of the budget a move uses."""
        if costs.budget_on == "score":
            return ratio(dot(weights, move.total), L1.length(weights), 0.0)
        if costs.budget_on == "cost":
            return self.effort(move, costs)
        return costs.spent(*self.space.lengths(move, costs))

    def clipped(self, move: Move, weights: PerFeature, costs: Costs) -> Move:
        """The move, cut back until it breaks no limit and fits the budget. A valid move is unchanged."""
        space = self.space
        if self.missing is not None or not space.unrestricted:
            improve = self._permitted(move.improve, space.improvable)
            fake = self._permitted(move.fake, space.fakeable)
            move = replace(move, improve=improve, fake=fake)
        if costs.honest is not None:
            move = move.where(~np.asarray(costs.honest), Move(move.improve))
        if space.binding:
            move = self._within_bounds(move)
        return move if costs.budget is None else self._within_budget(move, weights, costs)

    def feasible(self, move: Move) -> Move:
        """A fake gets the room that followers leave. A move that leaves a formula no value is not made."""
        space = self.space
        if space.formulas is None and (space.causes is None or space.causes.unhindered):
            return move
        real = self.real_change(move.improve)
        if space.causes is not None:
            move = replace(move, fake=self._replace(real=self.real + real).within_limits(move.fake))
        return move.where(np.isfinite(self.followed(real) + self.followed(real + move.fake)).all(axis=-1))

    def _permitted(self, part: PerFeature, kind: Vector) -> PerFeature:
        return np.where(kind & self.may_move(part > 0), part, 0.0)

    def _within_bounds(self, move: Move) -> Move:
        """Takes the real and the reported change each to the nearest whole step within the bounds."""
        down, up, step = -self.room(False), self.room(True), self.space.step
        improve, total = (
            np.clip(in_whole_steps(each, step, np.rint), down, up) for each in (move.improve, move.total)
        )
        error = TIE * (np.abs(self.real) + np.abs(total) + np.abs(improve))
        # For a huge value that could be a whole step, which is no rounding error.
        error = np.minimum(error, np.where(step > 0, step * 1e-7, np.inf))
        pairs = zip((improve, total - improve), move, strict=True)
        improve, fake = (np.where(np.abs(new - old) <= error, old, new) for new, old in pairs)
        return replace(move, improve=improve, fake=fake)

    def _within_budget(self, move: Move, weights: PerFeature, costs: Costs) -> Move:
        """Shrinks both parts by one factor, and integer features to the whole step below that."""
        step, as_it_is = self.space.step, costs.covers(self.spent(move, weights, costs))
        shrunk = _shrunk(move, np.where(as_it_is, 1.0, self._affordable_share(move, weights, costs)))
        if not step.any() and move.switches is None:
            return shrunk
        improve, fake = (
            in_whole_steps(part, step, lambda n: np.trunc(n * (1 + TIE / 10))) for part in shrunk
        )
        whole = replace(move, improve=improve, fake=fake)
        # Dropping a step that loses score can take the rest over a score budget, and a switch cannot shrink.
        return move.where(as_it_is, whole.where(costs.covers(self.spent(whole, weights, costs))))

    def _affordable_share(self, move: Move, weights: PerFeature, costs: Costs) -> PerPerson:
        assert costs.budget is not None
        spent = self.spent(move, weights, costs)
        if costs.own is None and move.switches is None:
            share = np.where(spent > 0, ratio(costs.budget, spent, 0.0), 0.0)
            return np.sqrt(share) if costs.budget_on == "cost" and costs.cost_power == 2 else share
        share = np.zeros(np.shape(spent))
        for size in 0.5 ** np.arange(1, _HALVINGS):
            share = share + size * costs.covers(self.spent(_shrunk(move, share + size), weights, costs))
        return share


def _shrunk(move: Move, factor: PerPerson) -> Move:
    return replace(move, improve=move.improve * per_feature(factor), fake=move.fake * per_feature(factor))
