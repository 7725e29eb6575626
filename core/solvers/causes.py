"""The best move where features follow others, so that improving a parent brings more than faking it.

Under weights, improving each parent is one more feature, with a weight of its own. That is exact for linear
links, and curved ones are linearised again and again. Under a card or a model, and where limits make a
kink, improvements of the parents are searched, and the usual solver closes what each leaves of the gap.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gameable.core.arrays import (
    Column,
    Matrix,
    PerFeature,
    PerPerson,
    PerTry,
    Vector,
    chunks,
    dot,
    per_feature,
)
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace, in_whole_steps
from gameable.core.norms import L2
from gameable.core.solvers.choices import Solver
from gameable.core.solvers.derived import through_formulas
from gameable.core.solvers.layout import RowLayout
from gameable.core.solvers.linear import within_score_budget

# (weights, gap, a change of the report, position) -> the weights and the gap that are left after it
Remainder = Callable[[Matrix, Column, Matrix, Position], tuple[Matrix, Column]]

_ROUNDING = 1e-11  # of the gap
_PROBE = 1e-6  # of a coordinate, for a slope
_LINEARISATIONS = 8
_OVERSHOOT = 1e-6  # of the gap, so that a curved way in ends just beyond the boundary
_LENGTHS = 2.0 ** np.arange(-8, 12)  # in coordinates
_SHARES = np.arange(1, 25) / 24  # of the longest improvement that could pay
_NUDGES, _ZOOMS = np.array([-1, -0.5, -0.25, 0.25, 0.5, 1]), 7
_CHUNK_CELLS = 2_000_000


def through_causes(
    solve: Solver, weights: PerFeature, gap: PerPerson, costs: Costs, position: Position
) -> Move:
    """The best move under weights. `solve` knows nothing of causes or formulas."""
    causes = position.space.causes
    assert causes is not None
    if costs.budget is not None and costs.budget_on == "score":
        gap, costs = gap * within_score_budget(weights, gap, costs), replace(costs, budget=None)
    layout = RowLayout.for_position(position, weights.shape[:-1], np.shape(gap), costs.shape)
    if causes.effects is None:
        best, open_to = Move(layout.as_rows(0.0), layout.as_rows(0.0)), gap > 0
    else:
        best = _with_twins(solve, dot(weights[..., None, :], causes.effects), weights, gap, costs, position)
        if causes.unhindered and position.missing is None:
            return best
        real = position.real_change(best.improve)
        gained = dot(weights, real + position._replace(real=position.real + real).within_limits(best.fake))
        best, open_to = best.select(layout.as_rows), best.moves & (gained < gap * (1 - _ROUNDING))
    rows = np.flatnonzero(np.broadcast_to(open_to, layout.shape))
    if rows.size:
        own = layout.vectors(weights, rows), layout.values(gap, rows), layout.costs(costs, rows)
        best.improve[rows], best.fake[rows] = _linearised(solve, *own, layout.position(position, rows))
    return layout.shaped(best)


def _linearised(solve: Solver, weights: Matrix, gap: Column, costs: Costs, position: Position) -> Move:
    """Solves for the slopes at the latest move until that settles, and searches for those whose does not."""
    search = _ParentSearch(partial(through_formulas, solve), score_left, weights, gap, costs, position)
    rows, previous = np.arange(len(gap)), np.full(len(gap), np.inf)
    move, unsure = Move(*np.zeros((2, *weights.shape))), []
    for attempt in range(_LINEARISATIONS):
        true, wanted, own, at = search.among(rows)
        gained = _gain(true, move, at) if attempt else np.zeros(len(rows))
        by_improving, by_faking = _slopes(true, move, gained, at)
        parents = move.improve * _improvable_parents(at.space)
        counted = dot(by_improving, parents) + dot(by_faking, move.total - parents)
        aim = wanted * (1 + _OVERSHOOT * 2.0**attempt) - gained + counted
        brought = at.real_change(move.improve) - move.improve + parents
        move = _with_twins(solve, by_improving, by_faking, aim, own.undeterred(), at, brought)
        found, move = move.moves, at.feasible(move)
        loss = search.consider(rows, move)
        # With no move at the first slopes there is none that pays, unless the links start out flat.
        unsure.append(rows[~found & (attempt > 0 or ~by_improving.any(axis=-1))])
        settled = np.isfinite(loss) & (np.abs(loss - np.nan_to_num(previous)) < 100 * _OVERSHOOT * loss)
        goes_on = found & ~settled
        rows, previous = rows[goes_on], loss[goes_on]
        move = Move(move.improve[goes_on], move.fake[goes_on])
        if not rows.size:
            break
    search.run(np.concatenate([*unsure, rows]))
    return search.best


def _gain(weights: Matrix, move: Move, position: Position) -> Column:
    return dot(weights, position.followed(position.total(move)))


def score_left(weights: Matrix, gap: Column, change: Matrix, position: Position) -> tuple[Matrix, Column]:
    return weights, gap - dot(weights, position.followed(change))


def _slopes(weights: Matrix, move: Move, here: Column, position: Position) -> tuple[Matrix, Matrix]:
    """After a `move` that gains `here`: the slopes of improving each parent, and of a report alone."""
    space = position.space
    by_improving, by_faking = np.zeros(weights.shape), weights * space.movable
    probes = _PROBE * np.eye(weights.shape[-1])
    for place in np.flatnonzero(_improvable_parents(space)):
        by_improving[:, place] = (_gain(weights, move.plus(Move(probes[place])), position) - here) / _PROBE
    for place in np.flatnonzero(space.movable & (space.formulas is not None)):
        by_faking[:, place] = (_gain(weights, move.plus(Move(fake=probes[place])), position) - here) / _PROBE
    return np.nan_to_num(by_improving), np.nan_to_num(by_faking)


def _improvable_parents(space: ActionSpace) -> Vector:
    assert space.causes is not None
    return space.causes.parents & space.improvable


def _with_twins(
    solve: Solver,
    by_improving: PerFeature,
    by_faking: PerFeature,
    gap: PerPerson,
    costs: Costs,
    position: Position,
    brought: PerFeature | None = None,
) -> Move:
    """Gives each parent a twin that stands for improving it. What that has `brought` takes up room."""
    space, count = position.space, by_faking.shape[-1]
    parents = _improvable_parents(space)
    columns = np.append(np.arange(count), np.flatnonzero(parents))
    twin = np.arange(len(columns)) >= count

    def widened(values: PerFeature | None) -> PerFeature | None:
        return None if values is None else values.take(columns, axis=-1)

    def folded(improve: PerFeature) -> PerFeature:
        whole = np.array(improve[..., :count])
        whole[..., parents] = improve[..., count:]
        return whole

    by_feature = ("can_rise", "can_fall", "low", "high", "step", "fake_scale", "caught", "center", "unit")
    arrays: dict[str, Any] = {name: widened(getattr(space, name)) for name in by_feature}
    wide = replace(
        space,
        improvable=np.append(space.improvable & ~parents, twin[count:]),
        fakeable=space.fakeable[columns] & ~twin,
        formulas=None,
        causes=None,
        **arrays,
    )
    real = position.real.take(columns, axis=-1)
    if brought is not None:
        real[..., :count] += brought
    # People know what their own efforts lead to, whatever they were not told of the rule.
    frozen = None if position.frozen is None else position.frozen.take(columns, axis=-1) & ~twin
    if (own := costs.own) is not None:
        costs = replace(
            costs, own=lambda real, improve, fake: own(real[:, :count], folded(improve), fake[:, :count])
        )
    weights = np.concatenate([by_faking, by_improving[..., parents]], axis=-1)
    move = solve(weights, gap, costs, Position(real, wide, widened(position.missing), frozen=frozen))
    return Move(folded(move.improve), np.ascontiguousarray(move.fake[..., :count]))


def over_parents(
    solve: Solver, remainder: Remainder, weights: PerFeature, gap: PerPerson, costs: Costs, position: Position
) -> Move:
    """The best move that a search over the parents finds, where `solve` moves each feature alone."""
    layout = RowLayout.for_position(position, weights.shape[:-1], np.shape(gap), costs.shape)
    rows = np.flatnonzero(np.broadcast_to(gap > 0, layout.shape))
    own = layout.vectors(weights, rows), layout.values(gap, rows), layout.costs(costs, rows)
    search = _ParentSearch(solve, remainder, *own, layout.position(position, rows))
    search.run(np.arange(len(rows)))
    return layout.spread(search.best, rows)


class _ParentSearch:
    """Rows are people. A move is kept only once it is seen to close the gap."""

    def __init__(
        self,
        solve: Solver,
        remainder: Remainder,
        weights: Matrix,
        gap: Column,
        costs: Costs,
        position: Position,
    ) -> None:
        self._solve, self._remainder = solve, remainder
        self._weights, self._gap, self._costs, self._position = weights, gap, costs, position
        self._parents = _improvable_parents(position.space)
        self.best = Move(*np.zeros((2, *weights.shape)))
        self._least = np.broadcast_to(costs.benefit, gap.shape).astype(float)

    def among(self, rows: Column) -> tuple[Matrix, Column, Costs, Position]:
        costs, position = (each.select(lambda part: part[rows]) for each in (self._costs, self._position))
        return self._weights[rows], self._gap[rows], costs, position  # type: ignore[return-value]

    def consider(self, rows: Column, move: Move) -> Column:
        """Keeps each person's best move; one may have several rows. A move that fails has infinite loss."""
        weights, gap, costs, at = self.among(rows)
        closed = self._remainder(weights, gap, at.total(move), at)[1] <= _ROUNDING * gap
        loss = np.where(closed & costs.covers(at.spent(move, weights, costs)), at.loss(move, costs), np.inf)
        better = np.flatnonzero(loss * (1 + TIE) < self._least[rows])
        better = better[np.argsort(-loss[better], kind="stable")]  # the last write stands
        self.best.improve[rows[better]] = move.improve[better]
        self.best.fake[rows[better]] = move.fake[better]
        self._least[rows[better]] = loss[better]
        return loss

    def run(self, rows: Column) -> None:
        count = len(self._parents)
        alone = np.eye(count)[self._parents]
        for chunk in chunks(len(rows), 1 + _CHUNK_CELLS // (count * len(_SHARES) * (2 * len(alone) + 1))):
            some = rows[chunk]
            self._try(some, np.zeros((len(some), 1, count)))
            if alone.size:
                self._along_rays(some, alone)
                self._zoom(some, alone)

    def _along_rays(self, rows: Column, alone: Matrix) -> None:
        """Each parent alone, up and down, and all of them by their slopes: coarsely, then as far as pays."""
        weights, _, costs, at = self.among(rows)
        rays = np.broadcast_to(np.vstack([alone, -alone]), (len(rows), 2 * len(alone), weights.shape[-1]))
        if len(alone) > 1:
            slopes = _slopes(weights, Move(*np.zeros((2, *weights.shape))), np.zeros(len(rows)), at)[0]
            usable = slopes * (at._replace(frozen=None).room(slopes > 0) > 0)
            rays = np.hstack([rays, L2.steepest(usable)[0][:, None]])
        self._try(rows, rays[:, :, None] * per_feature(_LENGTHS))
        pays = [
            at.effort(Move(length * alone[0] + 0 * weights, 0 * weights), costs) < self._least[rows]
            for length in _LENGTHS
        ]
        longest = 2 * np.where(pays, _LENGTHS[:, None], _LENGTHS[0]).max(axis=0)
        self._try(rows, rays[:, :, None] * (longest[:, None] * _SHARES)[:, None, :, None])

    def _zoom(self, rows: Column, alone: Matrix) -> None:
        """Ever smaller changes to the best improvement: to all of it, to each parent, and between two."""
        trades = (alone[:, None] - alone)[np.triu_indices(len(alone), 1)]
        for size in 0.3 ** np.arange(1, _ZOOMS + 1):
            rows = rows[self.best.improve[rows][:, self._parents].any(axis=-1)]
            best = (self.best.improve[rows] * self._parents)[:, None]
            ways = best
            if len(alone) > 1:
                ways = np.hstack(
                    [
                        best,
                        np.vstack([alone, trades])
                        * np.sign(best + (best == 0))
                        * per_feature(L2.length(best)),
                    ]
                )
            self._try(rows, best[:, None] + ways[:, :, None] * per_feature(size * _NUDGES))

    def _try(self, people: Column, tries: PerTry) -> None:
        """Completes each improvement of the parents. `tries` are (people, ..., features)."""
        improve = tries.reshape(-1, len(self._parents))
        rows = np.repeat(people, np.prod(tries.shape[1:-1]))
        _, _, costs, at = self.among(rows)
        room = at._replace(frozen=None).room(improve > 0)
        size = np.minimum(in_whole_steps(np.abs(improve), at.space.step, np.rint), room)
        improve = np.sign(improve) * size
        change = at.real_change(improve)
        repeated = np.append(False, (improve[1:] == improve[:-1]).all(axis=-1) & (rows[1:] == rows[:-1]))[
            : len(rows)
        ]
        hopeful = (at.effort(Move(improve, 0 * improve), costs) < self._least[rows]) & ~repeated
        hopeful &= np.isfinite(at.followed(change)).all(axis=-1)
        if not hopeful.any():
            return
        rows, improve, change = rows[hopeful], improve[hopeful], change[hopeful]
        weights, gap, costs, at = self.among(rows)
        weights, left = self._remainder(weights, gap, change, at)
        others = replace(at.space, improvable=at.space.improvable & ~self._parents, causes=None)
        there = at._replace(real=at.real + at.followed(change), space=others)
        rest = self._solve(weights, np.where(left > _ROUNDING * gap, left, 0.0), costs, there)
        self.consider(rows, at.feasible(Move(improve + rest.improve, rest.fake)))
