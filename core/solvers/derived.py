"""The best move where features that follow from formulas have weights too."""

from dataclasses import replace

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, dot, per_feature
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.norms import L2
from gameable.core.solvers.choices import Solver
from gameable.core.solvers.layout import RowLayout
from gameable.core.solvers.linear import within_score_budget

_LINEARISATIONS = 14
_PROBE = 1e-6  # of a coordinate, for a formula's slope
_OVERSHOOT = 1e-6  # of the gap, so that a curved way in ends just beyond the boundary


def through_formulas(
    solve: Solver, weights: PerFeature, gap: PerPerson, costs: Costs, position: Position
) -> Move:
    """Solves for the slopes at the latest move, again and again, and keeps the best move that works."""
    formulas = position.space.formulas
    if formulas is None or not weights[..., formulas.derived].any():
        return solve(weights, gap, costs, position)
    layout = RowLayout.for_position(position, weights.shape[:-1], np.shape(gap), costs.shape)
    best = Move(layout.as_rows(0.0), layout.as_rows(0.0))
    rows = np.flatnonzero(np.broadcast_to((gap > 0) & within_score_budget(weights, gap, costs), layout.shape))
    least = layout.values(costs.benefit, rows).astype(float)
    total, previous = np.zeros((len(rows), layout.features)), np.full(len(rows), np.inf)
    for attempt in range(_LINEARISATIONS):
        own, at, wanted = layout.costs(costs, rows), layout.position(position, rows), layout.values(gap, rows)
        true = layout.vectors(weights, rows)
        gained, slopes = _linearised(true, total, at)
        aim = wanted * (1 + _OVERSHOOT * 2.0**attempt) - gained + dot(slopes, total)
        # The budget on the score was checked on the true weights.
        lenient = own.undeterred() if own.budget_on != "score" else replace(own.undeterred(), budget=None)
        move = solve(slopes, aim, lenient, at)
        step = move.improve + move.fake
        real_gain, gain = (dot(true, at.followed(each)) for each in (move.improve, step))
        valid = np.isfinite(real_gain + gain)
        loss = np.where(valid & (gain >= wanted), at.loss(move, own), np.inf)
        better = loss < least
        best.improve[rows[better]], best.fake[rows[better]] = move.improve[better], move.fake[better]
        least = np.minimum(least, loss)
        # A step that leaves a formula without a value is halved.
        total = np.where(per_feature(valid), step, (total + step) / 2)
        settled = np.isfinite(loss) & (loss > previous * (1 - 100 * _OVERSHOOT))
        goes_on = (L2.length(step) > 0) & ~settled
        rows, least, total, previous = rows[goes_on], least[goes_on], total[goes_on], loss[goes_on]
        if not rows.size:
            break
    return layout.shaped(best)


def _linearised(weights: Matrix, total: Matrix, position: Position) -> tuple[Column, Matrix]:
    """The score gained by the move `total`, and its slopes there."""
    formulas = position.space.formulas
    assert formulas is not None
    slopes = weights * position.space.movable
    for place in set().union(*map(formulas.ancestors, formulas.by_name)):
        if position.space.movable[place]:
            probe = _PROBE * (np.arange(total.shape[-1]) == place)
            above, below = (dot(weights, position.followed(total + side)) for side in (probe, -probe))
            slopes[:, place] = np.nan_to_num((above - below) / (2 * _PROBE))
    return np.nan_to_num(dot(weights, position.followed(total))), slopes
