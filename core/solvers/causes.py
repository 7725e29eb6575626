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

from gameable.core.arrays import Column, Matrix, PerFeature, PerTry, Vector, chunks, dot, per_feature
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace, in_whole_steps
from gameable.core.norms import L2
from gameable.core.solvers.derived import OVERSHOOT, PROBE, through_formulas
from gameable.core.solvers.movers import GAP_ERROR, Best, Movers, Solver

# The weights and the gap that are left to people after a change of their reports.
Remainder = Callable[[Movers, Matrix], tuple[Matrix, Column]]

_LINEARISATIONS = 8
_LENGTHS = 2.0 ** np.arange(-8, 12)  # in coordinates
_SHARES = np.arange(1, 25) / 24  # of the longest improvement that could pay
_NUDGES, _ZOOMS = np.array([-1, -0.5, -0.25, 0.25, 0.5, 1]), 7
_CHUNK_CELLS = 2_000_000


def through_causes(solve: Solver, movers: Movers) -> Move:
    """The best move under weights. `solve` knows nothing of causes or formulas."""
    if movers.costs.budget_on == "score":
        gap = movers.gap * movers.within_score_budget
        movers = movers._replace(gap=gap, costs=replace(movers.costs, budget=None))
    weights, gap, _, position = movers
    causes = position.space.causes
    assert causes is not None
    if causes.effects is None:
        return movers.in_rows(gap > 0, partial(_linearised, solve))
    best = _with_twins(solve, movers, dot(weights[..., None, :], causes.effects))
    if causes.unhindered and position.missing is None:
        return best
    real = position.real_change(best.improve)
    gained = dot(weights, real + position._replace(real=position.real + real).within_limits(best.fake))
    hindered = best.moves & (gained < gap * (1 - GAP_ERROR))
    return movers.in_rows(hindered, partial(_linearised, solve)).where(hindered, best)


def over_parents(solve: Solver, remainder: Remainder, movers: Movers) -> Move:
    """The best move that a search over the parents finds, where `solve` moves each feature alone."""
    return movers.in_rows(
        movers.gap > 0, lambda some: _ParentSearch(solve, remainder, some).run(np.arange(len(some.gap)))
    )


def _linearised(solve: Solver, movers: Movers) -> Move:
    """Solves for the slopes at the latest move until that settles, and searches for those whose does not."""
    search, count = _ParentSearch(partial(through_formulas, solve), _score_left, movers), len(movers.gap)
    rows, previous, move, unsure = np.arange(count), np.full(count, np.inf), movers.staying(count), []
    for attempt in range(_LINEARISATIONS):
        weights, gap, costs, at = movers.take(rows)
        gained = _gain(weights, move, at) if attempt else np.zeros(count)
        by_improving, by_faking = _slopes(weights, move, gained, at)
        parents = move.improve * _improvable_parents(at.space)
        counted = dot(by_improving, parents) + dot(by_faking, move.total - parents)
        aim = gap * (1 + OVERSHOOT * 2.0**attempt) - gained + counted
        brought = at.real_change(move.improve) - move.improve + parents
        move = _with_twins(solve, Movers(by_faking, aim, costs.undeterred(), at), by_improving, brought)
        found, move = move.moves, at.feasible(move)
        loss = search.consider(move, rows)
        # With no move at the first slopes there is none that pays, unless the links start out flat.
        unsure.append(rows[~found & (attempt > 0 or ~by_improving.any(axis=-1))])
        settled = np.isfinite(loss) & (np.abs(loss - np.nan_to_num(previous)) < 100 * OVERSHOOT * loss)
        goes_on = found & ~settled
        rows, previous, move = rows[goes_on], loss[goes_on], move.take(goes_on)
        if not rows.size:
            break
    return search.run(np.concatenate([*unsure, rows]))


def _gain(weights: Matrix, move: Move, position: Position) -> Column:
    return dot(weights, position.followed(position.total(move)))


def _score_left(movers: Movers, change: Matrix) -> tuple[Matrix, Column]:
    return movers.weights, movers.gap - dot(movers.weights, movers.position.followed(change))


def _slopes(weights: Matrix, move: Move, here: Column, position: Position) -> tuple[Matrix, Matrix]:
    """After a `move` that gains `here`: the slopes of improving each parent, and of a report alone."""
    space = position.space
    by_improving, by_faking = np.zeros(weights.shape), weights * space.movable
    probes = PROBE * np.eye(weights.shape[-1])
    for place in np.flatnonzero(_improvable_parents(space)):
        by_improving[:, place] = (_gain(weights, move.plus(Move(probes[place])), position) - here) / PROBE
    for place in np.flatnonzero(space.movable & (space.formulas is not None)):
        by_faking[:, place] = (_gain(weights, move.plus(Move(fake=probes[place])), position) - here) / PROBE
    return np.nan_to_num(by_improving), np.nan_to_num(by_faking)


def _improvable_parents(space: ActionSpace) -> Vector:
    assert space.causes is not None
    return space.causes.parents & space.improvable


def _with_twins(
    solve: Solver, movers: Movers, by_improving: PerFeature, brought: PerFeature | None = None
) -> Move:
    """Gives each parent a twin that stands for improving it, with a weight from `by_improving`.

    What improving has `brought` so far takes up room.
    """
    weights, gap, costs, position = movers
    space, count = position.space, weights.shape[-1]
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
    improvable, fakeable = (space.improvable & ~parents)[columns] | twin, space.fakeable[columns] & ~twin
    wide = replace(space, improvable=improvable, fakeable=fakeable, formulas=None, causes=None, **arrays)
    real = position.real.take(columns, axis=-1)
    if brought is not None:
        real[..., :count] += brought
    # People know what their own efforts lead to, whatever they were not told of the rule.
    frozen = None if position.frozen is None else position.frozen.take(columns, axis=-1) & ~twin
    if (own := costs.own) is not None:
        costs = replace(
            costs, own=lambda real, improve, fake: own(real[:, :count], folded(improve), fake[:, :count])
        )
    weights = np.concatenate([weights, by_improving[..., parents]], axis=-1)
    move = solve(Movers(weights, gap, costs, Position(real, wide, widened(position.missing), frozen=frozen)))
    return Move(folded(move.improve), np.ascontiguousarray(move.fake[..., :count]))


class _ParentSearch:
    """Rows are people. A move is kept only once it is seen to close the gap."""

    def __init__(self, solve: Solver, remainder: Remainder, movers: Movers) -> None:
        self._solve, self._remainder, self._movers, self._best = solve, remainder, movers, Best(movers)
        self._parents = _improvable_parents(movers.position.space)
        self._alone = np.eye(len(self._parents))[self._parents]  # a unit of each parent

    def consider(self, move: Move, rows: Column) -> Column:
        """Keeps each person's best move; one may have several rows. A move that fails has infinite loss."""
        weights, gap, costs, at = some = self._movers.take(rows)
        closed = self._remainder(some, at.total(move))[1] <= GAP_ERROR * gap
        loss = np.where(closed & costs.covers(at.spent(move, weights, costs)), at.loss(move, costs), np.inf)
        better = np.flatnonzero(self._best.beaten_by(loss, rows))
        best_last = better[np.argsort(-loss[better], kind="stable")]
        self._best.consider(move.take(best_last), loss[best_last], rows[best_last])
        return loss

    def run(self, rows: Column) -> Move:
        """Everyone's best move, after a search for these `rows`."""
        parents, count = self._alone.shape
        for chunk in chunks(len(rows), 1 + _CHUNK_CELLS // (count * len(_SHARES) * (2 * parents + 1))):
            some = rows[chunk]
            self._try(some, np.zeros((len(some), 1, count)))
            if parents:
                self._along_rays(some)
                self._zoom(some)
        return self._best.move

    def _along_rays(self, rows: Column) -> None:
        """Each parent alone, up and down, and all of them by their slopes: coarsely, then as far as pays."""
        (weights, gap, costs, at), alone = self._movers.take(rows), self._alone
        rays, nothing = np.tile(np.vstack([alone, -alone]), (len(rows), 1, 1)), np.zeros(weights.shape)
        if len(alone) > 1:
            slopes = _slopes(weights, Move(nothing, nothing), 0 * gap, at)[0]
            usable = slopes * (at._replace(frozen=None).room(slopes > 0) > 0)
            rays = np.hstack([rays, L2.steepest(usable)[0][:, None]])
        self._try(rows, rays[:, :, None] * per_feature(_LENGTHS))
        efforts = [at.effort(Move(length * alone[0] + nothing, nothing), costs) for length in _LENGTHS]
        longest = 2 * np.where(efforts < self._best.loss[rows], _LENGTHS[:, None], _LENGTHS[0]).max(axis=0)
        self._try(rows, rays[:, :, None] * (longest[:, None] * _SHARES)[:, None, :, None])

    def _zoom(self, rows: Column) -> None:
        """Ever smaller changes to the best improvement: to all of it, to each parent, and between two."""
        alone, improve = self._alone, self._best.move.improve
        changes = np.vstack([alone, (alone[:, None] - alone)[np.triu_indices(len(alone), 1)]])
        for size in 0.3 ** np.arange(1, _ZOOMS + 1):
            rows = rows[improve[rows][:, self._parents].any(axis=-1)]
            ways = best = (improve[rows] * self._parents)[:, None]
            if len(alone) > 1:
                ways = np.hstack([best, changes * np.where(best < 0, -1, 1) * per_feature(L2.length(best))])
            self._try(rows, best[:, None] + ways[:, :, None] * per_feature(size * _NUDGES))

    def _try(self, people: Column, tries: PerTry) -> None:
        """Completes each improvement of the parents. `tries` are (people, ..., features)."""
        improve = tries.reshape(-1, len(self._parents))
        rows = np.repeat(people, np.prod(tries.shape[1:-1]))
        _, _, costs, at = self._movers.take(rows)
        room = at._replace(frozen=None).room(improve > 0)
        improve = np.sign(improve) * np.minimum(in_whole_steps(np.abs(improve), at.space.step, np.rint), room)
        change = at.real_change(improve)
        hopeful = at.effort(Move(improve, 0 * improve), costs) < self._best.loss[rows]
        hopeful &= np.isfinite(at.followed(change)).all(axis=-1)
        hopeful[1:] &= (improve[1:] != improve[:-1]).any(axis=-1) | (rows[1:] != rows[:-1])  # not a repeat
        if not hopeful.any():
            return
        rows, improve, change = rows[hopeful], improve[hopeful], change[hopeful]
        _, gap, costs, at = some = self._movers.take(rows)
        weights, left = self._remainder(some, change)
        others = replace(at.space, improvable=at.space.improvable & ~self._parents, causes=None)
        there = at._replace(real=at.real + at.followed(change), space=others)
        rest = self._solve(Movers(weights, np.where(left > GAP_ERROR * gap, left, 0.0), costs, there))
        self.consider(at.feasible(Move(improve + rest.improve, rest.fake)), rows)
