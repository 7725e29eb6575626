"""The choices around a move: whether to fake at all, which switches to make and which checks to risk.

Each choice leaves a gap for the numeric solver to close, and the least loss wins.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Vector
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace
from gameable.core.moves.switches import AS_IS
from gameable.core.solvers.continuous import GAP_ERROR, loss_within_budget
from gameable.core.solvers.layout import RowLayout
from gameable.core.solvers.linear import within_score_budget

# (weights, gap, costs, position) -> the best move in the numeric features, or none where none pays
Solver = Callable[[PerFeature, PerPerson, Costs, Position], Move]

_MOST_SWITCH_SETS = 256
_ALL_SUBSETS = 6  # checked features; with more, only the likeliest sets of them are tried


def best_choice(solve: Solver, weights: PerFeature, gap: PerPerson, costs: Costs, position: Position) -> Move:
    """The best way to gain `gap`, with switches and in the knowledge of checks."""
    space = position.space
    if costs.honest is not None:
        anyone = replace(costs, honest=None)
        willing = best_choice(solve, weights, np.where(costs.honest, 0.0, gap), anyone, position)
        no_fakes = space.without_fakes()
        honest = solve(weights, np.where(costs.honest, gap, 0.0), anyone, position._replace(space=no_fakes))
        return replace(willing, improve=willing.improve + honest.improve)
    if space.caught is None and position.offers is None:
        return solve(weights, gap, costs, position)
    layout = RowLayout.for_position(position, weights.shape[:-1], np.shape(gap), costs.shape)
    rows = np.flatnonzero(np.broadcast_to((gap > 0) & within_score_budget(weights, gap, costs), layout.shape))
    search = _ChoiceSearch(
        solve,
        layout.vectors(weights, rows),
        layout.values(gap, rows),
        layout.costs(costs, rows),
        layout.position(position, rows),
    )
    search.run()
    switches = None if position.offers is None else search.switches
    return layout.spread(Move(search.improve, search.fake, switches), rows)


class _Lies(NamedTuple):
    """So many switches of each kind, and what that means for the `rows` who might gain by them."""

    counts: tuple[int, ...]
    rows: Column
    taken: Matrix  # (rows, switches)
    length: float
    unchecked: float


class _ChoiceSearch:
    """Switches that cost the same differ only in their gain, so of each kind the best few are taken."""

    def __init__(self, solve: Solver, weights: Matrix, gap: Column, costs: Costs, position: Position) -> None:
        self._solve = solve
        self._weights = weights
        self._gap = gap
        self._costs = costs
        self._position = position
        self.improve, self.fake = np.zeros((2, *weights.shape))
        self.loss = np.broadcast_to(costs.benefit, gap.shape).astype(float)
        space = position.space
        self._gains = np.zeros((len(gap), 0)) if position.offers is None else position.offers.gains
        self.switches = np.full(self._gains.shape, AS_IS)
        kinds: dict[tuple[float, float, tuple[int, ...]], list[int]] = {}
        for place in np.flatnonzero((self._gains > 0).any(axis=0)).tolist():
            switch = space.switches[place]
            closes = tuple(each for each in switch.places if space.movable[each])  # a blank cannot move
            kinds.setdefault((switch.length, switch.caught, closes), []).append(place)
        self._kinds = list(kinds)
        self._best_first = [
            np.array(each)[np.argsort(-self._gains[:, each], kind="stable")] for each in kinds.values()
        ]
        self._risked = list(_risked_sets(space, np.abs(weights).sum(axis=0)))

    def run(self) -> None:
        none = np.zeros(self._gains.shape, dtype=bool)
        waiting = deque([_Lies((0,) * len(self._kinds), np.arange(len(self._gap)), none, 0.0, 1.0)])
        for _ in range(_MOST_SWITCH_SETS):
            if not waiting:
                return
            lies = waiting.popleft()
            for risked in self._risked:
                self._try(lies, risked)
            waiting.extend(self._with_one_more(lies))

    def _with_one_more(self, lies: _Lies) -> Iterator[_Lies]:
        hopeful = np.flatnonzero(self._hopeful(lies.rows, lies.length, lies.unchecked))
        latest = max((kind for kind, count in enumerate(lies.counts) if count), default=0)
        for kind in range(latest, len(self._kinds)):
            (length, caught, _), count = self._kinds[kind], lies.counts[kind]
            if count == self._best_first[kind].shape[1]:
                continue
            added = self._best_first[kind][lies.rows[hopeful], count]
            gains = self._gains[lies.rows[hopeful], added] > 0
            if gains.any():
                taken = lies.taken[hopeful[gains]]
                taken[np.arange(len(taken)), added[gains]] = True
                counts = (*lies.counts[:kind], count + 1, *lies.counts[kind + 1 :])
                joined = float(self._costs.norm.joined(np.array(lies.length), np.array(length)))
                yield _Lies(counts, lies.rows[hopeful[gains]], taken, joined, lies.unchecked * (1 - caught))

    def _hopeful(self, rows: Column, length: float, unchecked: float) -> Column:
        costs = replace(self._costs.select(lambda term: term[rows]), unchecked=unchecked)
        return (
            loss_within_budget(np.zeros(len(rows)), np.full(len(rows), length), costs) * (1 + TIE)
            < self.loss[rows]
        )

    def _try(self, lies: _Lies, risked: Vector) -> None:
        space = self._position.space
        caught = np.zeros(len(risked)) if space.caught is None else space.caught
        unchecked = lies.unchecked * float(np.prod(1 - caught[risked]))
        hopeful = self._hopeful(lies.rows, lies.length, unchecked)
        if not hopeful.any():
            return
        rows, taken = lies.rows[hopeful], lies.taken[hopeful]
        costs = self._costs.select(lambda term: term[rows])
        position = self._position.select(lambda each: each[rows])
        rest = self._gap[rows] - (self._gains[rows] * taken).sum(axis=-1)
        rest = np.where(rest > GAP_ERROR * self._gap[rows], rest, 0.0)
        open_features = np.ones(len(risked), dtype=bool)
        for count, (_, _, closes) in zip(lies.counts, self._kinds, strict=True):
            open_features[list(closes)] &= not count
        allowed = replace(
            space,
            improvable=space.improvable & open_features,
            fakeable=space.fakeable & open_features & (risked | (caught == 0)),
        )
        priced = replace(costs, settled_fake=lies.length or None, unchecked=unchecked)
        move = self._solve(self._weights[rows], rest, priced, position._replace(space=allowed))
        closed = (rest == 0) | move.improve.any(axis=-1) | move.fake.any(axis=-1)
        switches = None if position.offers is None else np.where(taken, position.offers.options, AS_IS)
        loss = position.loss(replace(move, switches=switches), costs)
        better = closed & (loss * (1 + TIE) < self.loss[rows])
        rows = rows[better]
        self.improve[rows] = move.improve[better]
        self.fake[rows] = move.fake[better]
        self.loss[rows] = loss[better]
        if switches is not None:
            self.switches[rows] = switches[better]


def _risked_sets(space: ActionSpace, weight: Vector) -> Iterator[Vector]:
    """Masks of the checked features that one might fake, the safest first."""
    places = np.arange(len(weight))
    checked = [] if space.caught is None else np.flatnonzero((space.caught > 0) & (space.caught < 1)).tolist()
    sets: list[tuple[int, ...]]
    if space.caught is None or len(checked) <= _ALL_SUBSETS:
        sets = [each for size in range(len(checked) + 1) for each in combinations(checked, size)]
    else:
        worth = (weight / space.scaled(np.ones(len(weight)))) ** 2
        checked.sort(key=(-worth / np.maximum(space.caught, TIE)).item)
        best = checked[: _ALL_SUBSETS - 1]
        sets = [each for size in range(len(best) + 1) for each in combinations(best, size)]
        for size in range(_ALL_SUBSETS, len(checked) + 1):
            sets += [(checked[size - 1],), tuple(checked[:size])]
    return (np.isin(places, each) for each in sets)
