"""The best move under knock-outs: it must gain the score, and leave a report that none of them declines.

The best move that ignores them stands if it passes. Otherwise the features that a knock-out reads are pinned
where it just lets the report through, and the others close the rest of the gap. That is the optimum where a
condition reads one feature and the rule is linear. Elsewhere it is a move that works.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, per_feature
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.knockouts import Knockout
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import in_whole_steps
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L2
from gameable.core.solvers.choices import Solver
from gameable.core.solvers.continuous import GAP_ERROR
from gameable.core.solvers.layout import RowLayout

# (weights, a change of the features, position) -> the score that it is believed to gain
Gain = Callable[[Matrix, Matrix, Position], Column]

_NEWTON_STEPS = 8
_PROBE = 1e-6  # of a coordinate, for a condition's slope
_INSET = 1e-9  # of a coordinate: how far past a condition a move ends, so that rounding cannot undo it


def best_clear_move(
    solvers: tuple[Solver, Solver],
    gain: Gain,
    weights: PerFeature,
    gap: PerPerson,
    costs: Costs,
    position: Position,
    among: PerPerson | np.bool_,
) -> Move:
    """`solvers` are one that closes a gap and one that splits a given move. `gap` may be negative."""
    layout = RowLayout.for_position(position, weights.shape[:-1], np.shape(gap), np.shape(among), costs.shape)
    rows = np.flatnonzero(np.broadcast_to(among, layout.shape))
    own = layout.vectors(weights, rows), layout.values(gap, rows), layout.costs(costs, rows)
    at = layout.position(position, rows)
    move = solvers[0](own[0], np.maximum(own[1], 0.0), own[2], at)
    # A gap that is not worth closing is worth no more with a knock-out in the way.
    stuck = np.flatnonzero((move.moves | (own[1] <= 0)) & _declined(move, at))
    if stuck.size:
        some = own[0][stuck], own[1][stuck], own[2].select(lambda term: term[stuck])
        search = _Clearing(solvers, gain, *some, at.select(lambda each: each[stuck]))
        cleared = search.best(move.total[stuck]).in_rows(stuck, len(rows))
        move = cleared.where(np.isin(np.arange(len(rows)), stuck), move)
    return layout.spread(move, rows)


def _declined(move: Move, position: Position) -> Column:
    return np.asarray(position.space.failed_knockouts(*position.report(move)).any(axis=-1))


class _Clearing:
    """Rows are people whose best move for the score alone is knocked out."""

    def __init__(
        self,
        solvers: tuple[Solver, Solver],
        gain: Gain,
        weights: Matrix,
        gap: Column,
        costs: Costs,
        position: Position,
    ) -> None:
        self._solve, self._split = solvers
        self._gain = gain
        self._weights = weights
        self._gap = gap
        self._costs = costs
        self._position = position
        self._honest = np.broadcast_to(False if costs.honest is None else costs.honest, gap.shape)
        self._known = position._replace(frozen=None, offers=None)  # people know what the knock-outs read

    def best(self, free: Matrix) -> Move:
        best, least = Move(*np.zeros((2, *free.shape))), np.broadcast_to(self._costs.benefit, self._gap.shape)
        for move in self._candidates(free):
            affordable = self._costs.covers(self._known.spent(move, self._weights, self._costs))
            truthful = ~(self._honest & replace(move, improve=0 * move.improve).moves)
            loss = self._known.loss(move, self._costs)
            better = affordable & truthful & ~_declined(move, self._known) & (loss * (1 + TIE) < least)
            best, least = move.where(better, best), np.where(better, loss, least)
        return best

    def _candidates(self, free: Matrix) -> Iterator[Move]:
        offers, nothing = self._position.offers, np.zeros(free.shape)
        lies = [Move(nothing, nothing)]
        if offers is not None and offers.clears.any():
            lies.append(Move(nothing, nothing, np.where(offers.clears, offers.options, AS_IS)))
        for lie in lies:
            # Under a points table, or with a formula, a feature may do well to go on past its pin.
            pin = self._nearest_clear(nothing, lie)
            yield from self._splits(pin, self._rest(pin, None, lie))
            total, pinned = free, np.zeros(free.shape, dtype=bool)
            for _ in self._position.space.knockouts:
                cleared = self._nearest_clear(total, lie)
                pinned |= cleared != total
                rest = self._rest(cleared * pinned, pinned, lie)
                yield from self._splits(cleared * pinned, rest)
                total = cleared * pinned + rest[0].total

    def _rest(self, pin: Matrix, pinned: Matrix | None, lie: Move) -> tuple[Move, Column]:
        """The `lie` with the move that closes the rest of the gap, and for whom there is one."""
        at, gap = self._position, self._gap - self._gain(self._weights, pin, self._position)
        frozen = at.frozen if pinned is None else pinned if at.frozen is None else pinned | at.frozen
        offers = at.offers
        if offers is not None and lie.switches is not None:
            gap = gap - (offers.gains * offers.clears).sum(axis=-1)
            offers = offers._replace(gains=offers.gains * ~offers.clears)
        gap = np.where(gap > GAP_ERROR * np.abs(self._gap), gap, 0.0)
        there = at._replace(real=at.real + np.nan_to_num(at.followed(pin)), frozen=frozen, offers=offers)
        rest = self._solve(self._weights, gap, self._costs, there)
        return rest.plus(lie), (gap == 0) | rest.moves

    def _splits(self, pin: Matrix, found: tuple[Move, Column]) -> Iterator[Move]:
        """The pin faked where it can be, improved where it can be, and the whole move split anew."""
        (rest, closed), space = found, self._position.space
        for faked in (space.fakeable, ~space.improvable):
            yield rest.plus(Move(pin * ~faked, pin * faked)).where(closed)
        # Under causes, another split of the same move would gain another score.
        if (space.improvable & space.fakeable).any() and space.causes is None:
            total = pin + rest.total
            split = self._split(*L2.steepest(total), self._costs, self._known)
            whole = np.isclose(split.total, total, rtol=1e-9, atol=0).all(axis=-1)
            yield replace(split, switches=rest.switches).where(closed & whole)

    def _nearest_clear(self, total: Matrix, lie: Move) -> Matrix:
        """A change near `total` that the knock-outs let through, where the features have room for one."""
        at, step = self._known, self._position.space.step
        allowed = at.space.improvable | ~per_feature(self._honest)
        up, down = (np.where(allowed, at.room(rising), 0.0) for rising in (True, False))
        for knockout in at.space.knockouts * _NEWTON_STEPS:
            report = at.report(replace(lie, fake=total))
            if not (failing := knockout.applies(*report)).any():
                continue
            excess, slopes = self._slopes(knockout, report, down + total > 0)
            room = np.clip(np.where(slopes < 0, up - total, down + total), 0.0, 1e30) * (slopes != 0)
            sizes = np.abs(slopes) * (room > 0)
            needed = np.where(failing, np.maximum(excess, 0.0) + _INSET * L2.length(sizes), 0.0)
            change = self._costs.norm.fill(sizes, room, needed)
            change = in_whole_steps(change, step, lambda n: np.maximum(np.ceil(n - 1e-6), n > 0))
            total = total - np.sign(slopes) * np.minimum(change, room)
        return total

    def _slopes(self, knockout: Knockout, report: tuple, may_fall: Matrix) -> tuple[Column, Matrix]:
        """The condition's excess, and its slopes on the side where there is room, as `==` has a kink."""
        (values, rows, categories), space = report, self._position.space
        excess, slopes = knockout.excess(*report)[0], np.zeros(values.shape)
        probes = np.where(may_fall, -_PROBE, _PROBE)
        for place in np.flatnonzero(space.movable):
            probed = space.reported(
                values + probes * space.unit * (np.arange(len(space.step)) == place), values, rows
            )
            slopes[:, place] = (knockout.excess(probed, rows, categories)[0] - excess) / probes[:, place]
        return excess, np.nan_to_num(slopes)
