"""The best response: the improvement and the fake that close a gap with the greatest utility.

All arguments broadcast. A person's result is the same to the last bit, alone or in any batch.
"""

from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, PerFeature, PerPerson, chunks, dot, per_feature, ratio
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace, in_whole_steps
from gameable.core.norms import L1
from gameable.core.solvers.continuous import (
    Problem,
    Segment,
    Solution,
    best_split,
    best_within_bounds,
    loss_within_budget,
)
from gameable.core.solvers.layout import RowLayout
from gameable.core.solvers.steps import COARSE, GOOD_ENOUGH, best_in_whole_steps, rounded_up

_CHUNK_ROWS = 4096
_WIDEST_GAP = 1e100  # stands in for an infinite gap, which would give NaN


def best_response(weights: PerFeature, gap: PerPerson, costs: Costs, position: Position) -> Move:
    """The best way to raise `weights`·z by `gap`. No move where gap <= 0 or no way is worth making."""
    weights = np.ascontiguousarray(weights, dtype=float)
    gap = np.clip(gap, 0.0, _WIDEST_GAP)
    move, goes = _free_response(weights, gap, costs, position)
    if not position.space.binding and costs.settled_fake is None:
        return move
    # Limits and other lies only add to the loss, so a free move that is valid, or not worth making, stands.
    layout = RowLayout.for_position(position, np.shape(goes), np.shape(gap), costs.shape)
    move = Move(*(layout.as_rows(part) for part in move))
    movers = np.flatnonzero(np.broadcast_to(goes & (gap > 0), layout.shape))
    blocked = _blocked(movers, move, costs, position, layout) if costs.settled_fake is None else movers
    for chunk in chunks(len(blocked), _CHUNK_ROWS):
        rows = blocked[chunk]
        signed = layout.vectors(weights, rows)
        room = layout.position(position, rows).room(signed > 0)
        problem = Problem.for_gap(
            np.abs(signed), room, layout.values(gap, rows), layout.costs(costs, rows), position.space
        )
        plan = best_plan(problem)
        way = np.sign(signed) * per_feature(plan.loss < problem.costs.benefit)
        move.improve[rows], move.fake[rows] = plan.improve * way, plan.fake * way
    return layout.shaped(move)


def follow(direction: PerFeature, gap: PerPerson, costs: Costs, position: Position) -> Move:
    """The best split of a move of Euclidean length `gap` along the unit vector `direction`.

    The move stops at each feature's bound, and integer features go to the nearest whole step.
    """
    direction = np.ascontiguousarray(direction, dtype=float)
    gap = np.clip(gap, 0.0, _WIDEST_GAP)
    space = position.space
    layout = RowLayout.for_position(position, direction.shape[:-1], np.shape(gap), costs.shape)
    move = Move(layout.as_rows(0.0), layout.as_rows(0.0))
    wanted = (gap > 0) & direction.any(axis=-1) & within_score_budget(direction, gap, costs)
    movers = np.flatnonzero(np.broadcast_to(wanted, layout.shape))
    for chunk in chunks(len(movers), _CHUNK_ROWS):
        rows = movers[chunk]
        shown = layout.vectors(direction, rows) * per_feature(layout.values(gap, rows))
        room = layout.position(position, rows).room(shown > 0)
        size = np.minimum(in_whole_steps(np.abs(shown), space.step, np.rint), room)
        # A gap that only the whole of every feature's move can close leaves just the split to choose.
        problem = Problem.for_gap(size, size, dot(size, size), layout.costs(costs, rows), space)
        plan = best_plan(problem)
        improved_in_full = space.improvable & (plan.fake == 0)
        fake = np.where(improved_in_full, 0.0, np.where(plan.improve == 0, size, plan.fake))
        way = np.sign(shown) * per_feature(plan.loss < problem.costs.benefit)
        move.improve[rows], move.fake[rows] = (size - fake) * way, fake * way
    return layout.shaped(move)


def within_score_budget(weights: PerFeature, gap: PerPerson, costs: Costs) -> PerPerson | np.bool_:
    if costs.budget is None or costs.budget_on != "score":
        return np.True_
    return costs.covers(ratio(gap, L1.length(weights), 0.0))


class FreeWays(NamedTuple):
    """The steepest way to improve and to fake, where there are no bounds or steps, and the gain of each."""

    improve: PerFeature
    improve_gain: PerPerson
    fake: PerFeature
    fake_gain: PerPerson

    @classmethod
    def from_weights(cls, weights: PerFeature, costs: Costs, position: Position) -> "FreeWays":
        space = position.space
        allowed = position.may_move(weights > 0)
        improve = fake = _steepest(weights, allowed & space.improvable, costs)
        if space.fake_scale is not None:
            way, gain = _steepest(weights / space.fake_scale, allowed & space.fakeable, costs)
            fake = way / space.fake_scale, gain
        elif (space.improvable != space.fakeable).any():
            fake = _steepest(weights, allowed & space.fakeable, costs)
        return cls(*improve, *fake)

    def split(self, gap: PerPerson, costs: Costs) -> tuple[PerPerson, PerPerson]:
        """The lengths (improved, faked) that close the gap best."""
        can_improve, can_fake = self.improve_gain > 0, self.fake_gain > 0
        most_faked = gap / np.where(can_fake, self.fake_gain, np.inf)
        only_improving = can_improve & ~can_fake
        segment = Segment(
            least_faked=0.0 if can_improve.all() else most_faked * ~can_improve,
            most_faked=most_faked,
            least_improved=0.0
            if can_fake.all()
            else gap / np.where(only_improving, self.improve_gain, np.inf),
            rate=ratio(self.fake_gain, self.improve_gain, 0.0),
        )
        return best_split(segment, costs)


def _free_response(
    weights: PerFeature, gap: PerPerson, costs: Costs, position: Position
) -> tuple[Move, PerPerson]:
    """The best response if there were no bounds or steps, and who finds it worth making."""
    ways = FreeWays.from_weights(weights, costs, position)
    improved, faked = ways.split(gap, costs)
    goes = costs.loss(improved, faked) < costs.benefit
    if costs.budget is not None:
        goes = goes & costs.affordable(improved, faked, 0.0) & within_score_budget(weights, gap, costs)
    return Move(per_feature(improved * goes) * ways.improve, per_feature(faked * goes) * ways.fake), goes


def _steepest(weights: PerFeature, allowed: PerFeature, costs: Costs) -> tuple[PerFeature, PerPerson]:
    everything = allowed.ndim == 1 and allowed.all()
    return costs.norm.steepest(weights if everything else np.multiply(weights, allowed, order="C"))


def _blocked(movers: Column, move: Move, costs: Costs, position: Position, layout: RowLayout) -> Column:
    """The movers whose free move is not in whole steps, or ends beyond a bound that it heads for.

    Where steps are fine, as with money, the `move` is rounded in place for all who lose little by that.
    """
    space = position.space
    fine = 0 < (space.step * space.movable).max() <= COARSE
    blocked = np.empty(len(movers), dtype=bool)
    for chunk in chunks(len(movers), _CHUNK_ROWS):
        rows = movers[chunk]
        own = Move(move.improve.take(rows, axis=0), move.fake.take(rows, axis=0))
        if fine:
            own, between_steps = _rounded(own, layout.costs(costs, rows), space)
            move.improve[rows], move.fake[rows] = own
        else:
            between_steps = np.asarray(own.total[:, space.step > 0].any(axis=-1))
        total = own.total
        end = layout.vectors(position.real, rows) + total
        breaks = ((end > space.high) & (total > 0)) | ((end < space.low) & (total < 0))
        blocked[chunk] = breaks.any(axis=-1) | between_steps
    return movers[blocked]


def _rounded(free: Move, costs: Costs, space: ActionSpace) -> tuple[Move, Column]:
    """The `free` move in whole steps, and for whom that is not good enough."""
    way = np.sign(free.total)
    whole = rounded_up(free.select(np.abs), space.step).select(lambda part: part * way)
    least, loss = (loss_within_budget(*space.lengths(each, costs), costs) for each in (free, whole))
    return whole, loss >= np.minimum(least * (1 + GOOD_ENOUGH), costs.benefit)


def best_plan(problem: Problem) -> Solution:
    """The move with the least loss for each row, by the solver that suits its features."""
    plan = Solution.none(*problem.weights.shape)
    has_steps = np.asarray(problem.weights[:, problem.space.step > 0].any(axis=-1))
    for solver, chosen in ((best_in_whole_steps, has_steps), (best_within_bounds, ~has_steps)):
        if chosen.any():
            plan.put(chosen, solver(problem.take(chosen)))
    return plan
