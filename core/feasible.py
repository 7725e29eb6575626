"""Fitting a move that was copied or made up to the person's own limits and budget."""

import numpy as np

from gameable.core.arrays import Array, dot, per_feature, ratio
from gameable.core.costs import TIE, Costs
from gameable.core.moves import Move, Position, in_whole_steps
from gameable.core.norms import L1


def feasible(move: Move, weights: Array, costs: Costs, position: Position) -> Move:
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


def _permitted(part: Array, kind: Array, position: Position) -> Array:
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


def _within_budget(move: Move, weights: Array, costs: Costs, step: Array) -> Move:
    """Shrinks both parts by one factor, and integer features to the whole step below that."""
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


def _spent(move: Move, weights: Array, costs: Costs) -> Array:
    if costs.budget_on == "score":
        return ratio(dot(weights, move.improve + move.fake), L1.length(weights), 0.0)
    return costs.spent(costs.norm.length(move.improve), costs.norm.length(move.fake), 0.0)
