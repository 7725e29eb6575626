"""The best response to weights, and the best way to follow a direction that is shown."""

import numpy as np

from gameable.core.arrays import Matrix, dot, per_feature
from gameable.core.moves.move import Move
from gameable.core.moves.space import in_whole_steps
from gameable.core.solvers.continuous import Problem
from gameable.core.solvers.free import free_response, loss_within_budget
from gameable.core.solvers.movers import Movers
from gameable.core.solvers.steps import COARSE, GOOD_ENOUGH, best_plan, rounded_up

_CHUNK_ROWS = 4096
_WIDEST_GAP = 1e100  # stands in for an infinite gap, which would give NaN


def best_response(movers: Movers) -> Move:
    """The improvement and the fake that close each gap with the greatest utility."""
    movers = _finite(movers)
    (move, goes), space = free_response(movers), movers.position.space
    # Limits and other lies only add to the loss, so a free move that is valid, or not worth making, stands.
    if movers.costs.settled_fake is not None:
        return movers.in_rows(goes, _constrained, at_once=_CHUNK_ROWS)
    if not space.binding:
        return move
    if 0 < (space.step * space.movable).max() <= COARSE:
        move = movers.in_rows(goes, _rounded, *move, at_once=_CHUNK_ROWS)
        total, blocked = move.total, goes & ~move.moves
    else:
        total = move.total
        blocked = np.asarray(total[..., space.step > 0].any(axis=-1))
    end = movers.position.real + total
    blocked = blocked | (((end > space.high) & (total > 0)) | ((end < space.low) & (total < 0))).any(axis=-1)
    if not blocked.any():
        return move
    return movers.in_rows(blocked, _constrained, at_once=_CHUNK_ROWS).where(blocked, move)


def follow(movers: Movers) -> Move:
    """The best split of a move of Euclidean length `gap` along `weights`, which are a unit vector.

    The move stops at each feature's bound, and integer features go to the nearest whole step.
    """
    movers = _finite(movers)
    return movers.in_rows(movers.may_try & movers.weights.any(axis=-1), _split, at_once=_CHUNK_ROWS)


def _finite(movers: Movers) -> Movers:
    weights = np.ascontiguousarray(movers.weights, dtype=float)
    return movers._replace(weights=weights, gap=np.clip(movers.gap, 0.0, _WIDEST_GAP))


def _rounded(movers: Movers, improve: Matrix, fake: Matrix) -> Move:
    """Where steps are fine, as with money: the free move in whole steps, for all who lose little by that."""
    free, costs, space = Move(improve, fake), movers.costs, movers.position.space
    way = np.sign(free.total)
    whole = rounded_up(free.select(np.abs), space.step).select(lambda part: part * way)
    least, loss = (loss_within_budget(*space.lengths(each, costs), costs) for each in (free, whole))
    return whole.where(loss < np.minimum(least * (1 + GOOD_ENOUGH), costs.benefit))


def _constrained(movers: Movers) -> Move:
    weights, gap, costs, position = movers
    plan = best_plan(Problem.for_gap(np.abs(weights), position.room(weights > 0), gap, costs, position.space))
    way = np.sign(weights) * per_feature(plan.loss < costs.benefit)
    return Move(plan.improve * way, plan.fake * way)


def _split(movers: Movers) -> Move:
    direction, gap, costs, position = movers
    shown, space = direction * per_feature(gap), position.space
    size = np.minimum(in_whole_steps(np.abs(shown), space.step, np.rint), position.room(shown > 0))
    # A gap that only the whole of every feature's move can close leaves just the split to choose.
    plan = best_plan(Problem.for_gap(size, size, dot(size, size), costs, space))
    improved_in_full = space.improvable & (plan.fake == 0)
    fake = np.where(improved_in_full, 0.0, np.where(plan.improve == 0, size, plan.fake))
    way = np.sign(shown) * per_feature(plan.loss < costs.benefit)
    return Move((size - fake) * way, fake * way)
