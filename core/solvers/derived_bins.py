"""The best response to a points table that scores derived features, whose bins follow their parents.

Moves of the parents are built up a bin at a time: their own bins, and each derived feature's, to which the
linear solver finds the way. The exact solver closes what such a move leaves of the gap with the other
features. Every answer is checked against the table, but a cheaper one may be missed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector, per_feature, ratio
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.solvers.bins import Bins, best_bins, split_move
from gameable.core.solvers.derived import through_formulas
from gameable.core.solvers.free import loss_within_budget
from gameable.core.solvers.linear import best_response
from gameable.core.solvers.movers import Best, Movers, least_per_row

_MOST_KEPT = 24  # of a person's unfinished moves
_FAKED_SHARES = np.linspace(0, 1, 11)[:, None]
_AT_ONCE = 2000  # people


def through_derived_bins(bins: Bins, movers: Movers) -> Move:
    """The best way that is found to gain `gap` points."""
    space = movers.position.space
    parents: dict[int, Vector] = {}
    assert space.formulas is not None
    for name, place in zip(space.formulas.by_name, space.formulas.derived, strict=True):
        own = space.movable & np.isin(np.arange(len(space.names)), list(space.formulas.ancestors(name)))
        if bins.points[place].any() and own.any():
            parents[place] = own
    if not parents:
        return best_bins(bins, movers)
    short = movers.gap > bins.tolerance
    return movers.in_rows(short, lambda some: _ParentBins(bins, some, parents).run(), at_once=_AT_ONCE)


class _Begun(NamedTuple):
    """Changes of the parents alone. A person may have several."""

    rows: Column
    change: Matrix
    loss: Column
    gain: Column

    def take(self, chosen: Column) -> "_Begun":
        return _Begun(*(each[chosen] for each in self))

    def beaten(self) -> Column:
        """Whether another of the person's changes gains as much for no more."""
        order = np.lexsort((-self.gain, self.loss, self.rows))
        rank = self.rows * len(order) + np.unique(self.gain, return_inverse=True)[1]
        return (np.diff(np.maximum.accumulate(rank[order]), prepend=-1) == 0)[np.argsort(order)]


class _ParentBins:
    """Rows are people. `parents` has a mask for the place of each derived feature."""

    def __init__(self, bins: Bins, movers: Movers, parents: dict[int, Vector]) -> None:
        self._bins, self._movers, self._best = bins, movers, Best(movers)
        self._parents, self._any_parent = parents, np.any(list(parents.values()), axis=0)

    def run(self) -> Move:
        begun = self._begun(np.arange(len(self._movers.gap)), np.zeros(self._movers.weights.shape))
        self._complete(begun)
        seen, waiting = np.zeros_like(self._any_parent), dict(self._parents)
        while waiting:
            # Derived features that share a parent are taken together.
            place = max(waiting, key=lambda each: (waiting[each] & seen).any())
            parents = waiting.pop(place)
            for parent in np.flatnonzero(parents & ~seen).tolist():
                begun = self._with_better_bins(begun, parent)
            begun = self._with_better_bins(begun, place)
            seen |= parents
            # Until the last of them, a beaten change may be on the way to another's bin.
            if not any((each & seen).any() for each in waiting.values()):
                begun = begun.take(~begun.beaten())
        self._complete(begun.take(np.flatnonzero(begun.change.any(axis=-1))))
        return self._best.move

    def _with_better_bins(self, begun: _Begun, place: int) -> _Begun:
        """These changes, and each of them taken on to every better bin of one feature."""
        short = begun.take(begun.gain < self._movers.gap[begun.rows])
        if not short.rows.size:
            return begun
        short, steps = self._steps_up(short, place)
        if place in self._parents:
            short, steps = self._ways_to(short, steps, self._parents[place])
        further = self._begun(short.rows, short.change + steps)
        return self._hopeful(_Begun(*map(np.concatenate, zip(begun, further, strict=True))))

    def _begun(self, rows: Column, change: Matrix) -> _Begun:
        weights, gap, _, at = self._movers.take(rows)
        gain = np.minimum(self._bins.gain(weights, change, at), gap)
        return _Begun(rows, change, self._rough_loss(rows, change), gain).take(np.isfinite(gain))

    def _rough_loss(self, rows: Column, change: Matrix) -> Column:
        """At the best of a few shares of faking. The best split is too dear to find for every change."""
        space, costs = self._movers.position.space, self._movers.costs.take(rows)
        shares = np.where(space.improvable, _FAKED_SHARES, 1.0) * space.fakeable
        moves = (Move(change * (1 - share), change * share) for share in np.unique(shares, axis=0))
        return np.min([loss_within_budget(*space.lengths(each, costs), costs) for each in moves], axis=0)

    def _hopeful(self, begun: _Begun) -> _Begun:
        """Those that cost no more than a move that is enough; of too many, the cheapest for their gain."""
        enough, limit = begun.take(begun.gain >= self._movers.gap[begun.rows]), self._best.loss.copy()
        np.minimum.at(limit, enough.rows, enough.loss)
        begun = begun.take(begun.loss <= limit[begun.rows])
        price = ratio(begun.loss, np.maximum(begun.gain, 0.0), np.inf)
        return begun.take(least_per_row(begun.rows, _MOST_KEPT, begun.beaten(), price))

    def _steps_up(self, begun: _Begun, place: int) -> tuple[_Begun, Matrix]:
        """Each change once for every better bin of one feature, and the step to that bin."""
        weights, _, _, at = self._movers.take(begun.rows)
        alone = np.arange(weights.shape[-1]) == place
        at = _after(at, begun.change, alone)
        if place in self._parents:  # a derived feature goes wherever its parents can take it
            free = np.ones_like(alone)
            limits = {"low": -np.inf * free, "high": np.inf * free, "step": 0.0 * free}
            at = at._replace(space=replace(at.space, improvable=free, can_rise=free, can_fall=free, **limits))
        steps, gains = (each[:, place] for each in self._bins.steps_up(self._bins.worth(weights) * alone, at))
        which, option = np.nonzero(gains > 0)
        return begun.take(which), per_feature(steps[which, option]) * alone

    def _ways_to(self, begun: _Begun, steps: Matrix, parents: Vector) -> tuple[_Begun, Matrix]:
        """Further changes of the `parents` that make a derived feature's `steps`, and what each adds to.

        The first may use any parent. A second spares those that have moved already, or would lose points.
        """
        problems = np.column_stack([begun.rows, begun.change[:, parents], steps.sum(axis=-1)])
        _, distinct, same = np.unique(problems, return_index=True, return_inverse=True, axis=0)
        rows, so_far, steps = begun.rows[distinct], begun.change[distinct], steps[distinct]
        weights, _, costs, at = self._movers.take(rows)
        at, costs = _after(at, so_far, parents), costs.undeterred(up_to=self._best.loss[rows])
        movers = Movers(np.sign(steps), np.abs(steps).sum(axis=-1), costs, at)
        first = through_formulas(best_response, movers).total
        gained = self._bins.points_at(at.real + first) - self._bins.points_at(at.real)
        spared = (so_far != 0) | (self._bins.worth(weights) * gained < 0)
        at = at._replace(frozen=spared if at.frozen is None else spared | at.frozen)
        again = movers._replace(gap=movers.gap * (first * spared).any(axis=-1), position=at)
        ways = np.vstack([first[same], through_formulas(best_response, again).total[same]])
        found = np.flatnonzero(ways.any(axis=-1))
        return begun.take(found % len(same)), ways[found]

    def _complete(self, begun: _Begun) -> None:
        """Closes the gap with the other features, and keeps each person's best move."""
        weights, gap, costs, at = self._movers.take(begun.rows)
        at, left = _after(at, begun.change, ~self._any_parent), gap - begun.gain
        costs = costs.undeterred(up_to=self._best.loss[begun.rows])
        rest = best_bins(self._bins, Movers(weights, left, costs, at))
        closed = rest.moves | (left <= self._bins.tolerance)
        rows, change = begun.rows[closed], (begun.change + rest.total)[closed]
        least = least_per_row(rows, 1, self._rough_loss(rows, change))
        rows, space = rows[least], self._movers.position.space
        self._best.consider(*split_move(change[least], self._movers.costs.take(rows), space), rows)


def _after(position: Position, change: Matrix, free: Vector) -> Position:
    """Where people stand after a `change`, if only the `free` features can move on."""
    space = position.space
    space = replace(space, improvable=space.improvable & free, fakeable=space.fakeable & free)
    return position._replace(real=position.real + position.followed(change), space=space)
