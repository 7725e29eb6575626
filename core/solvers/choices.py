"""The choices around a move: whether to fake at all, which switches to make and which checks to risk.

Each choice leaves a gap for the numeric solver to close, and the least loss wins.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Vector, dot, per_feature
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Lie, Move, Position, loss_of, switches_in
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L2
from gameable.core.people.schema import Limits
from gameable.core.solvers.continuous import GAP_ERROR, loss_within_budget
from gameable.core.solvers.linear import RowLayout, within_score_budget

# (weights, gap, costs, position) -> the best move in the numeric features, or none where none pays
Solver = Callable[[PerFeature, PerPerson, Costs, Position], Move]

_MOST_SWITCH_SETS = 256
_ALL_SUBSETS = 6  # checked features; with more, only the likeliest sets of them are tried
_LINEARISATIONS = 14
_PROBE = 1e-6  # of a coordinate, for a formula's slope
_OVERSHOOT = 1e-6  # of the gap, so that a curved way in ends just beyond the boundary


def best_choice(solve: Solver, weights: PerFeature, gap: PerPerson, costs: Costs, position: Position) -> Move:
    """The best way to gain `gap`, with switches and in the knowledge of checks."""
    limits = position.limits
    if costs.honest is not None:
        anyone = replace(costs, honest=None)
        willing = best_choice(solve, weights, np.where(costs.honest, 0.0, gap), anyone, position)
        no_fakes = replace(limits, fakeable=np.zeros_like(limits.fakeable), caught=None)
        honest = solve(weights, np.where(costs.honest, gap, 0.0), anyone, position._replace(limits=no_fakes))
        return Lie.of(Move(willing.improve + honest.improve, willing.fake), switches_in(willing))
    if limits.caught is None and position.switch_gains is None:
        return solve(weights, gap, costs, position)
    layout = RowLayout.of(position, weights.shape[:-1], np.shape(gap), costs.shape)
    rows = np.flatnonzero(np.broadcast_to((gap > 0) & within_score_budget(weights, gap, costs), layout.shape))
    search = _Search(
        solve,
        layout.vectors(weights, rows),
        layout.values(gap, rows),
        layout.costs(costs, rows),
        layout.position(position, rows),
    )
    search.run()
    move = Move(layout.as_rows(0.0), layout.as_rows(0.0))
    move.improve[rows], move.fake[rows] = search.improve, search.fake
    if position.switch_gains is None:
        return layout.shaped(move)
    switches = np.full((len(move.fake), len(limits.switches)), AS_IS)
    switches[rows] = search.switches
    return layout.shaped(Lie.of(move, switches))


class _Lies(NamedTuple):
    """So many switches of each kind, and what that means for the `rows` who might gain by them."""

    counts: tuple[int, ...]
    rows: Column
    taken: Matrix  # (rows, switches)
    length: float
    unchecked: float


class _Search:
    """Switches that cost the same differ only in their gain, so of each kind the best few are taken."""

    def __init__(self, solve: Solver, weights: Matrix, gap: Column, costs: Costs, position: Position) -> None:
        self._solve, self._weights, self._gap, self._costs, self._position = (
            solve,
            weights,
            gap,
            costs,
            position,
        )
        self.improve, self.fake = np.zeros((2, *weights.shape))
        self.loss = np.broadcast_to(costs.benefit, gap.shape).astype(float)
        limits = position.limits
        self._gains = np.zeros((len(gap), 0)) if position.switch_gains is None else position.switch_gains
        self.switches = np.full(self._gains.shape, AS_IS)
        kinds: dict[tuple[float, float, tuple[int, ...]], list[int]] = {}
        for place in np.flatnonzero((self._gains > 0).any(axis=0)).tolist():
            switch = limits.switches[place]
            closes = tuple(each for each in switch.places if limits.movable[each])  # a blank cannot move
            kinds.setdefault((switch.length, switch.caught, closes), []).append(place)
        self._kinds = list(kinds)
        self._best_first = [
            np.array(each)[np.argsort(-self._gains[:, each], kind="stable")] for each in kinds.values()
        ]
        self._risked = list(_risked_sets(limits, np.abs(weights).sum(axis=0)))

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
        limits = self._position.limits
        caught = np.zeros(len(risked)) if limits.caught is None else limits.caught
        unchecked = lies.unchecked * float(np.prod(1 - caught[risked]))
        hopeful = self._hopeful(lies.rows, lies.length, unchecked)
        if not hopeful.any():
            return
        rows, taken = lies.rows[hopeful], lies.taken[hopeful]
        costs, position = (
            self._costs.select(lambda term: term[rows]),
            self._position.select(lambda each: each[rows]),
        )
        rest = self._gap[rows] - (self._gains[rows] * taken).sum(axis=-1)
        rest = np.where(rest > GAP_ERROR * self._gap[rows], rest, 0.0)
        open_features = np.ones(len(risked), dtype=bool)
        for count, (_, _, closes) in zip(lies.counts, self._kinds, strict=True):
            open_features[list(closes)] &= not count
        allowed = replace(
            limits,
            improvable=limits.improvable & open_features,
            fakeable=limits.fakeable & open_features & (risked | (caught == 0)),
        )
        priced = replace(costs, switched=lies.length or None, unchecked=unchecked)
        move = self._solve(self._weights[rows], rest, priced, position._replace(limits=allowed))
        closed = (rest == 0) | move.improve.any(axis=-1) | move.fake.any(axis=-1)
        switches = (
            None if position.switch_options is None else np.where(taken, position.switch_options, AS_IS)
        )
        loss = loss_of(Lie.of(move, switches), costs, position)
        better = closed & (loss * (1 + TIE) < self.loss[rows])
        rows = rows[better]
        self.improve[rows], self.fake[rows], self.loss[rows] = (
            move.improve[better],
            move.fake[better],
            loss[better],
        )
        if switches is not None:
            self.switches[rows] = switches[better]


def _risked_sets(limits: Limits, weight: Vector) -> Iterator[Vector]:
    """Masks of the checked features that one might fake, the safest first."""
    places = np.arange(len(weight))
    checked = (
        [] if limits.caught is None else np.flatnonzero((limits.caught > 0) & (limits.caught < 1)).tolist()
    )
    sets: list[tuple[int, ...]]
    if limits.caught is None or len(checked) <= _ALL_SUBSETS:
        sets = [each for size in range(len(checked) + 1) for each in combinations(checked, size)]
    else:
        worth = (weight / limits.scaled(np.ones(len(weight)))) ** 2
        checked.sort(key=(-worth / np.maximum(limits.caught, TIE)).item)
        best = checked[: _ALL_SUBSETS - 1]
        sets = [each for size in range(len(best) + 1) for each in combinations(best, size)]
        for size in range(_ALL_SUBSETS, len(checked) + 1):
            sets += [(checked[size - 1],), tuple(checked[:size])]
    return (np.isin(places, each) for each in sets)


def through_formulas(
    solve: Solver, weights: PerFeature, gap: PerPerson, costs: Costs, position: Position
) -> Move:
    """The best move where derived features have weights too, by solving ever better linear likenesses."""
    derivation = position.limits.derivation
    if derivation is None or not weights[..., derivation.formulas.derived].any():
        return solve(weights, gap, costs, position)
    layout = RowLayout.of(position, weights.shape[:-1], np.shape(gap), costs.shape)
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
        loss = np.where(valid & (gain >= wanted), loss_of(move, own, at), np.inf)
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
    assert position.limits.derivation is not None
    formulas = position.limits.derivation.formulas
    slopes = weights * position.limits.movable
    for place in set().union(*map(formulas.ancestors, formulas.by_name)):
        if position.limits.movable[place]:
            probe = _PROBE * (np.arange(total.shape[-1]) == place)
            above, below = (dot(weights, position.followed(total + side)) for side in (probe, -probe))
            slopes[:, place] = np.nan_to_num((above - below) / (2 * _PROBE))
    return np.nan_to_num(dot(weights, position.followed(total))), slopes
