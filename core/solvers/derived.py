"""The best move where features that follow from formulas have weights too."""

from dataclasses import replace
from functools import partial

import numpy as np

from gameable.core.arrays import Matrix, dot, per_feature
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.norms import L2
from gameable.core.solvers.movers import Best, Movers, Solver

PROBE = 1e-6  # of a coordinate, for a slope
OVERSHOOT = 1e-6  # of the gap, so that a curved way in ends just beyond the boundary
_LINEARISATIONS = 14


def through_formulas(solve: Solver, movers: Movers) -> Move:
    """The best move under weights. `solve` knows nothing of formulas."""
    formulas = movers.position.space.formulas
    if formulas is None or not movers.weights[..., formulas.derived].any():
        return solve(movers)
    return movers.in_rows(movers.may_try, partial(_linearised, solve))


def _linearised(solve: Solver, movers: Movers) -> Move:
    """Solves for the slopes at the latest move, again and again, and keeps the best move that works."""
    best, rows = Best(movers), np.arange(len(movers.gap))
    total, previous = np.zeros(movers.weights.shape), np.full(len(rows), np.inf)
    for attempt in range(_LINEARISATIONS):
        weights, gap, costs, at = movers.take(rows)
        gained, slopes = np.nan_to_num(dot(weights, at.followed(total))), _slopes(weights, total, at)
        aim = gap * (1 + OVERSHOOT * 2.0**attempt) - gained + dot(slopes, total)
        # A budget on the score was checked on the true weights.
        lenient = replace(costs.undeterred(), budget=None if costs.budget_on == "score" else costs.budget)
        move = solve(Movers(slopes, aim, lenient, at))
        real_gain, gain = (dot(weights, at.followed(each)) for each in (move.improve, move.total))
        valid = np.isfinite(real_gain + gain)
        loss = np.where(valid & (gain >= gap), at.loss(move, costs), np.inf)
        best.consider(move, loss, rows)
        # A step that leaves a formula without a value is halved.
        total = np.where(per_feature(valid), move.total, (total + move.total) / 2)
        settled = np.isfinite(loss) & (loss > previous * (1 - 100 * OVERSHOOT))
        goes_on = (L2.length(move.total) > 0) & ~settled
        rows, total, previous = rows[goes_on], total[goes_on], loss[goes_on]
        if not rows.size:
            break
    return best.move


def _slopes(weights: Matrix, total: Matrix, position: Position) -> Matrix:
    """Of the score, after the move `total`."""
    formulas, movable = position.space.formulas, position.space.movable
    assert formulas is not None
    slopes, probes = weights * movable, PROBE * np.eye(len(movable))
    for place in set().union(*map(formulas.ancestors, formulas.by_name)):
        if movable[place]:
            above, below = (dot(weights, position.followed(total + way * probes[place])) for way in (1, -1))
            slopes[:, place] = np.nan_to_num((above - below) / (2 * PROBE))
    return slopes
