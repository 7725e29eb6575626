"""The choices around a move: which switches to make and which checks to risk.

Each choice leaves a gap for the numeric solver to close, and the least loss wins.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.moves.costs import TIE
from gameable.core.moves.move import Move
from gameable.core.moves.switches import AS_IS
from gameable.core.solvers.free import loss_within_budget
from gameable.core.solvers.movers import GAP_ERROR, Best, Movers, Solver

_MOST_SWITCH_SETS = 256
_ALL_SUBSETS = 6  # checked features; with more, only the likeliest sets of them are tried


def best_choice(solve: Solver, movers: Movers) -> Move:
    """The best move with switches, and in the knowledge of checks. `solve` knows of neither."""
    return movers.in_rows(movers.may_try, lambda some: _ChoiceSearch(solve, some).run())


class _SwitchSet(NamedTuple):
    """So many switches of each kind, and what that means for the `rows` who might gain by them."""

    counts: tuple[int, ...]
    rows: Column
    taken: Matrix  # (rows, switches)
    length: float
    unchecked: float


class _ChoiceSearch:
    """Switches that cost the same differ only in their gain, so of each kind the best few are taken."""

    def __init__(self, solve: Solver, movers: Movers) -> None:
        self._solve, self._movers, self._best = solve, movers, Best(movers)
        space, offers = movers.position.space, movers.position.offers
        self._caught = np.zeros(len(space.step)) if space.caught is None else space.caught
        self._gains = np.zeros((len(movers.gap), 0)) if offers is None else offers.gains
        kinds: dict[tuple[float, float, tuple[int, ...]], list[int]] = {}
        for place in np.flatnonzero((self._gains > 0).any(axis=0)).tolist():
            switch = space.switches[place]
            closes = tuple(each for each in switch.places if space.movable[each])  # a blank cannot move
            kinds.setdefault((switch.length, switch.caught, closes), []).append(place)
        self._kinds = list(kinds)
        self._best_first = [
            np.array(each)[np.argsort(-self._gains[:, each], kind="stable")] for each in kinds.values()
        ]

    def run(self) -> Move:
        risked_sets, none = self._risked_sets(), np.zeros(self._gains.shape, dtype=bool)
        waiting = deque([_SwitchSet((0,) * len(self._kinds), np.arange(len(none)), none, 0.0, 1.0)])
        for _ in range(_MOST_SWITCH_SETS):
            if not waiting:
                break
            lies = waiting.popleft()
            for risked in risked_sets:
                self._try(lies, risked)
            waiting.extend(self._with_one_more(lies))
        return self._best.move

    def _risked_sets(self) -> list[Vector]:
        """Masks of the checked features that one might fake, the safest first."""
        caught, space = self._caught, self._movers.position.space
        few = checked = np.flatnonzero((caught > 0) & (caught < 1)).tolist()
        if len(checked) > _ALL_SUBSETS:
            worth = (np.abs(self._movers.weights).sum(axis=0) / space.scaled(np.ones(len(caught)))) ** 2
            checked.sort(key=(-worth / np.maximum(caught, TIE)).item)
            few = checked[: _ALL_SUBSETS - 1]
        sets = [each for size in range(len(few) + 1) for each in combinations(few, size)]
        for last in range(len(few), len(checked)):
            sets += [(checked[last],), tuple(checked[: last + 1])]
        return [np.isin(np.arange(len(caught)), each) for each in sets]

    def _with_one_more(self, lies: _SwitchSet) -> Iterator[_SwitchSet]:
        lies = self._hopeful(lies)
        latest = max((kind for kind, count in enumerate(lies.counts) if count), default=0)
        for kind in range(latest, len(self._kinds)):
            (length, caught, _), count = self._kinds[kind], lies.counts[kind]
            if count == self._best_first[kind].shape[1]:
                continue
            added = self._best_first[kind][lies.rows, count]
            if (gains := self._gains[lies.rows, added] > 0).any():
                taken = lies.taken[gains]
                taken[np.arange(len(taken)), added[gains]] = True
                counts = (*lies.counts[:kind], count + 1, *lies.counts[kind + 1 :])
                joined = float(self._movers.costs.norm.joined(np.array(lies.length), np.array(length)))
                yield _SwitchSet(counts, lies.rows[gains], taken, joined, lies.unchecked * (1 - caught))

    def _hopeful(self, lies: _SwitchSet) -> _SwitchSet:
        """For those whom these lies alone lose less than their best move does."""
        costs = replace(self._movers.costs.take(lies.rows), unchecked=lies.unchecked)
        nothing = np.zeros(len(lies.rows))
        hopeful = self._best.beaten_by(loss_within_budget(nothing, nothing + lies.length, costs), lies.rows)
        return lies._replace(rows=lies.rows[hopeful], taken=lies.taken[hopeful])

    def _try(self, lies: _SwitchSet, risked: Vector) -> None:
        unchecked = lies.unchecked * float(np.prod(1 - self._caught[risked]))
        lies = self._hopeful(lies._replace(unchecked=unchecked))
        if not lies.rows.size:
            return
        weights, gap, costs, position = self._movers.take(lies.rows)
        rest = gap - (self._gains[lies.rows] * lies.taken).sum(axis=-1)
        rest = np.where(rest > GAP_ERROR * gap, rest, 0.0)
        space, offers, free = position.space, position.offers, np.ones(len(risked), dtype=bool)
        for count, (_, _, closes) in zip(lies.counts, self._kinds, strict=True):
            free[list(closes)] &= not count
        fakeable = space.fakeable & free & (risked | (self._caught == 0))
        allowed = replace(space, improvable=space.improvable & free, fakeable=fakeable)
        priced = replace(costs, settled_fake=lies.length or None, unchecked=unchecked)
        move = self._solve(Movers(weights, rest, priced, position._replace(space=allowed, offers=None)))
        closed = (rest == 0) | move.moves
        if offers is not None:
            move = replace(move, switches=np.where(lies.taken, offers.options, AS_IS))
        self._best.consider(move, np.where(closed, position.loss(move, costs), np.inf), lies.rows)
