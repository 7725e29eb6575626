"""The best move under knock-outs: it must gain the score, and leave a report that none of them declines.

The best move that ignores them stands if it passes. Otherwise the features that a knock-out reads are pinned
where it just lets the report through, and the others close the rest of the gap. That is the optimum where a
condition reads one feature and the rule is linear. Elsewhere it is a move that works.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector, per_feature
from gameable.core.moves.knockouts import Knockout
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import in_whole_steps
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L2
from gameable.core.solvers.derived import PROBE
from gameable.core.solvers.movers import GAP_ERROR, Best, Movers, Solver

# The score that people believe a change of their features to gain.
Gain = Callable[[Movers, Matrix], Column]

_NEWTON_STEPS = 8
_INSET = 1e-9  # of a coordinate: how far past a condition a move ends, so that rounding cannot undo it


def best_clear_move(solve: Solver, split: Solver, gain: Gain, movers: Movers) -> Move:
    """`solve` closes a gap, which may be negative, and `split` splits a given move. Rows are people."""
    move = solve(movers._replace(gap=np.maximum(movers.gap, 0.0)))
    # A gap that is not worth closing is worth no more with a knock-out in the way.
    stuck = (move.moves | (movers.gap <= 0)) & _declined(move, movers.position)

    def cleared(some: Movers, free: Matrix) -> Move:
        return _Clearing(solve, split, gain, some).run(free)

    return movers.in_rows(stuck, cleared, move.total).where(stuck, move)


def _declined(move: Move, position: Position) -> Column:
    return np.asarray(position.space.failed_knockouts(*position.report(move)).any(axis=-1))


class _Clearing:
    """Rows are people whose best move for the score alone is knocked out."""

    def __init__(self, solve: Solver, split: Solver, gain: Gain, movers: Movers) -> None:
        self._solve, self._split, self._gain = solve, split, gain
        self._movers, self._costs, self._best = movers, movers.costs, Best(movers)
        self._honest = np.asarray(False if movers.costs.honest is None else movers.costs.honest)
        self._known = movers.position._replace(frozen=None, offers=None)  # people know what knock-outs read

    def run(self, free: Matrix) -> Move:
        """`free` is the change that would be best without the knock-outs."""
        offers, nothing = self._movers.position.offers, np.zeros(free.shape)
        lies = [Move(nothing, nothing)]
        if offers is not None and offers.clears.any():
            lies.append(Move(nothing, nothing, np.where(offers.clears, offers.options, AS_IS)))
        for lie in lies:
            total, pinned = free, np.zeros(free.shape, dtype=bool)
            if causes := self._known.space.causes:
                self._try_improving(causes.parents, lie)
            # Under a points table, or with a formula, a feature may do well to go on past its pin.
            self._try(self._nearest_clear(nothing, lie), pinned, lie)
            for _ in self._known.space.knockouts:
                cleared = self._nearest_clear(total, lie)
                pinned |= cleared != total
                total = self._try(cleared * pinned, pinned, lie)
        return self._best.move

    def _rest(self, at: Position, change: Matrix, pinned: Matrix, lie: Move) -> tuple[Move, Column]:
        """The `lie` with the move that closes the gap after a `change`, and for whom there is one."""
        weights, whole_gap, costs, _ = self._movers
        gap, offers = whole_gap - self._gain(self._movers, change), at.offers
        if offers is not None and lie.switches is not None:
            gap = gap - (offers.gains * offers.clears).sum(axis=-1)
            offers = offers._replace(gains=offers.gains * ~offers.clears)
        gap = np.where(gap > GAP_ERROR * np.abs(whole_gap), gap, 0.0)
        frozen = pinned if at.frozen is None else pinned | at.frozen
        there = at._replace(real=at.real + np.nan_to_num(at.followed(change)), frozen=frozen, offers=offers)
        rest = self._solve(Movers(weights, gap, costs, there))
        return rest.plus(lie), (gap == 0) | rest.moves

    def _try(self, pin: Matrix, pinned: Matrix, lie: Move) -> Matrix:
        """The pin faked where it can be, improved where it can be, and split anew. Returns the total."""
        at, gain, space = self._movers.position, partial(self._gain, self._movers), self._known.space
        rest, closed = self._rest(at, pin, pinned, lie)
        for faked in (space.fakeable, ~space.improvable):
            move = Move(pin * ~faked, pin * faked)
            # What follows an improved pin may lose score.
            self._consider(rest.plus(move), closed & (gain(at.total(move)) >= gain(pin)))
        total = pin + rest.total
        # Under causes, another split of the same move would gain another score.
        if (space.improvable & space.fakeable).any() and space.causes is None:
            split = self._split(Movers(*L2.steepest(total), self._costs, self._known))
            whole = np.isclose(split.total, total, rtol=1e-9, atol=0).all(axis=-1)
            self._consider(replace(split, switches=rest.switches), closed & whole)
        return total

    def _try_improving(self, parents: Vector, lie: Move) -> None:
        """Clears by improvements, which followers pass on. Improving `parents` again might undo that."""
        at, nothing = self._movers.position, np.zeros(lie.fake.shape)
        move = Move(self._nearest_clear(nothing, lie, improving=True), nothing)
        for improvable in (at.space.improvable, at.space.improvable & ~parents):
            there = at._replace(values=at.report(move)[0], space=replace(at.space, improvable=improvable))
            rest, closed = self._rest(there, at.total(move), nothing.astype(bool), lie)
            self._consider(rest.plus(move), closed)

    def _consider(self, move: Move, closes_gap: Column) -> None:
        at, costs, move = self._known, self._costs, move.where(closes_gap)
        affordable = costs.covers(at.spent(move, self._movers.weights, costs))
        truthful = ~(self._honest & replace(move, improve=0 * move.improve).moves)
        loss = np.where(affordable & truthful & ~_declined(move, at), at.loss(move, costs), np.inf)
        self._best.consider(move, loss, np.arange(len(loss)))

    def _nearest_clear(self, total: Matrix, lie: Move, *, improving: bool = False) -> Matrix:
        """A change near `total` that the knock-outs let through, where the features have room for one."""
        at = self._known
        allowed = at.space.improvable | ~per_feature(self._honest | improving)
        up, down = (np.where(allowed, at.room(rising), 0.0) for rising in (True, False))
        for knockout in at.space.knockouts * _NEWTON_STEPS:
            report = at.report(replace(lie, improve=total) if improving else replace(lie, fake=total))
            if not (failing := knockout.applies(*report)).any():
                continue
            excess, slopes = self._slopes(knockout, report, down + total > 0, improving)
            room = np.clip(np.where(slopes < 0, up - total, down + total), 0.0, 1e30) * (slopes != 0)
            sizes = np.abs(slopes) * (room > 0)
            needed = np.where(failing, np.maximum(excess, 0.0) + _INSET * L2.length(sizes), 0.0)
            change = self._costs.norm.fill(sizes, room, needed)
            change = in_whole_steps(change, at.space.step, lambda n: np.maximum(np.ceil(n - 1e-6), n > 0))
            total = total - np.sign(slopes) * np.minimum(change, room)
        return total

    def _slopes(
        self, knockout: Knockout, report: tuple, may_fall: Matrix, improving: bool
    ) -> tuple[Column, Matrix]:
        """The condition's excess, and its slopes on the side where there is room, as `==` has a kink."""
        (values, rows, categories), space = report, self._known.space
        excess, slopes = knockout.excess(*report)[0], np.zeros(values.shape)
        probes, alone = np.where(may_fall, -PROBE, PROBE), np.eye(values.shape[-1])
        for place in np.flatnonzero(space.movable):
            change = probes * alone[place]
            if improving:
                change = self._known._replace(values=values).real_change(change)
            probed = space.reported(values + change * space.unit, values, rows)
            slopes[:, place] = (knockout.excess(probed, rows, categories)[0] - excess) / probes[:, place]
        return excess, np.nan_to_num(slopes)
