"""How far to go when the threshold is uncertain: the benefit is then b·Φ(distance past the line / doubt)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from gameable.core.arrays import Column, Matrix, PerPerson, Term, dot, per_feature
from gameable.core.beliefs.belief import Belief, Form, Hyperplane, Target
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L2
from gameable.core.solvers.free import FreeWays, loss_within_budget
from gameable.core.solvers.movers import Movers

# Aims are in doubts past the line. Short of the first there is next to nothing to gain.
_NEAREST, _FURTHEST = -3.0, 7.0
_GRID = 11
_FINE, _ROUGH = 22, 9  # golden sections
_GOLDEN = (np.sqrt(5) - 1) / 2
_WORTHWHILE = 1e-6  # of the benefit
# In whole steps, aims are tried so many steps short of the ideal, and then just past one move after another.
_NEARER, _JUST_PAST, _FURTHER_TRIES = (0.3, 0.6, 1.0, 1.6, 3.0), 0.01, 8
_GOOD_ENOUGH = 0.005  # of the benefit


def cautious_move(
    belief: Belief,
    lacking: PerPerson,
    acting: PerPerson | np.bool_,
    doubt: Term,
    costs: Costs,
    position: Position,
) -> Move:
    """The move with the greatest expected utility, if that beats staying with a report `lacking` so much."""
    in_steps = costs.own is None and position.space.step[position.space.movable].any()

    def solve(movers: Movers, blur: Matrix, lacking: Matrix) -> Move:
        aims = _Aims(belief.form, movers, blur[:, 0])
        staying = movers.costs.benefit * (ndtr(-lacking[:, 0] / aims.blur) + _WORTHWHILE)
        if in_steps and isinstance(belief.form, Hyperplane):
            return _in_whole_steps(aims, staying)
        aim, hopeful = _best_aims(aims, staying)
        best, (found, utility) = movers.staying(len(staying)), aims.among(hopeful).tried(aim)
        best.put(hopeful, found.where(utility > staying[hopeful]))
        return best

    blur = doubt * L2.length(belief.weights)  # in score
    movers = Movers(belief.weights, belief.shortfall(position.real), costs, position)
    return movers.in_rows(acting & (blur > 0), solve, per_feature(blur), per_feature(lacking))


def _best_aims(aims: "_Aims", staying: Column) -> tuple[Column, Column]:
    """The best aims of those who might gain by moving, and who they are."""
    if aims.has_free_answer:
        # Limits only add to the loss, so where they do not bind the free answer stands.
        aim, hoped = aims.best_without_limits(staying)
        hopeful = np.flatnonzero(hoped > staying)
        aims, aim = aims.among(hopeful), aim[hopeful]
        searched = np.flatnonzero(aims.tried(aim)[1] < hoped[hopeful] - _WORTHWHILE * aims.costs.benefit)
    else:
        hopeful = np.flatnonzero(aims.worth_a_search(staying))
        aims, aim, searched = aims.among(hopeful), np.zeros(len(hopeful)), np.arange(len(hopeful))
    if searched.size:
        some = aims.among(searched)
        aim[searched] = _maximised(lambda each: some.tried(each)[1], some.nearest, _ROUGH, limited=True)[0]
    return aim, hopeful


def _in_whole_steps(aims: "_Aims", staying: Column) -> Move:
    """A search in whole steps is dear, so it is made only around the aim that is best without them."""
    smooth, count = aims.without_steps(), len(staying)
    best, most, ideal = aims.movers.staying(count), staying.copy(), np.zeros(count)
    aim, rows = _best_aims(smooth, staying)
    ideal[rows] = aim
    end, stride = ideal.copy(), np.minimum(aims.longest_step, 1.0)

    def still_open(rows: Column, aim: Column, margin: float) -> Column:
        """Steps only add to the loss, so there is no hope beyond an aim that is no better without them."""
        some = smooth.among(rows)
        return rows[some.tried(aim[rows])[1] > most[rows] + margin * some.costs.benefit]

    def tried(rows: Column, aim: Column) -> Column:
        """Tries these aims, and says where each move ends. That is NaN if none could beat the best."""
        move, reached, utility = aims.among(rows).landed(aim[rows], most[rows])
        better = utility > most[rows]
        best.put(rows[better], move.take(better))
        most[rows[better]], end[rows[better]] = utility[better], reached[better]
        return np.where(move.moves, reached, np.nan)

    rows = nearer = still_open(rows, ideal, 0.0)
    tried(rows, aim := ideal)
    for steps in _NEARER:
        nearer = still_open(nearer, aim, _GOOD_ENOUGH)
        aim = np.maximum(ideal - steps * stride, aims.nearest + _WORTHWHILE)
        tried(nearer, aim)
    for _ in range(_FURTHER_TRIES):
        rows = still_open(rows, np.maximum(end, ideal), _GOOD_ENOUGH)
        end[rows] = tried(rows, end + _JUST_PAST * stride)
        rows = rows[np.isfinite(end[rows])]
    return best


class _Aims:
    """What each aim would bring to some people, who are rows."""

    def __init__(self, form: Form, movers: Movers, blur: Column) -> None:
        self._form, self.movers, self.blur = form, movers, blur
        self._weights, self._gap, self.costs, self._position = movers
        self.nearest = np.clip(-self._gap / blur, _NEAREST, _FURTHEST)

    def among(self, rows: Column) -> "_Aims":
        return _Aims(self._form, self.movers.take(rows), self.blur[rows])

    def without_steps(self) -> "_Aims":
        space = self._position.space
        smooth = self._position._replace(space=replace(space, step=0 * space.step))
        return _Aims(self._form, self.movers._replace(position=smooth), self.blur)

    @property
    def longest_step(self) -> Column:
        """In doubts."""
        space = self._position.space
        return (np.abs(self._weights) * space.step * space.movable).max(axis=-1) / self.blur

    @property
    def has_free_answer(self) -> bool:
        plain = self._position.space.by_length_alone and self.costs.own is None
        return plain and isinstance(self._form, Hyperplane)

    def worth_a_search(self, staying: Column) -> Column:
        """Those for whom the shortest move of any use costs less than they could gain."""
        if isinstance(self._form, Target):  # in whole steps, a longer way there need not cost more
            return np.ones(len(staying), dtype=bool)
        least_loss = self.costs.benefit * ndtr(self.nearest) - self.tried(self.nearest)[1]
        return (self.nearest > _NEAREST) | (self.costs.benefit - least_loss > staying)

    def landed(self, aim: Column, to_beat: Column) -> tuple[Move, Column, Column]:
        """The best move to `aim`, where it really ends, and its utility there, if that is above `to_beat`."""
        at, benefit = self._position, self.costs.benefit
        costs = self.costs.undeterred(benefit * ndtr(aim), up_to=benefit - to_beat)
        move = self._best_move(aim, costs)
        gain = dot(self._weights, at.followed(at.total(move)))
        if at.offers is not None and move.switches is not None:
            gain = gain + dot(at.offers.gains, move.switches != AS_IS)
        reached = (gain - self._gap) / self.blur
        benefit = benefit * ndtr(reached)
        return move, reached, benefit - at.loss(move, self.costs.undeterred(benefit))

    def tried(self, aim: Column) -> tuple[Move, Column]:
        benefit = self.costs.benefit * ndtr(aim)
        costs = self.costs.undeterred(benefit)
        move = self._best_move(aim, costs)
        return move, benefit - self._position.loss(move, costs)

    def best_without_limits(self, staying: Column) -> tuple[Column, Column]:
        """The best aim and its utility. Most people are too far away, which one look at the nearest shows."""
        aim, best = np.zeros(len(staying)), np.full(len(staying), -np.inf)
        least_loss = self.costs.benefit * ndtr(self.nearest) - self._free_utility()(self.nearest)
        near = np.flatnonzero(self.costs.benefit - least_loss > staying)
        some = self.among(near)
        aim[near], best[near] = _maximised(
            some._free_utility(), some.nearest, _FINE, limited=self.costs.budget is not None
        )
        return aim, best

    def _best_move(self, aim: Column, costs: Costs) -> Move:
        return self._form.best_move(self.movers._replace(gap=self._gap + aim * self.blur, costs=costs))

    def _free_utility(self) -> Callable[[Column], Column]:
        ways = FreeWays.open_to(self.movers)
        if self.costs.honest is not None:
            ways = ways._replace(fake_gain=np.where(self.costs.honest, 0.0, ways.fake_gain))

        def utility(aim: Column) -> Column:
            benefit, gap = self.costs.benefit * ndtr(aim), np.maximum(self._gap + aim * self.blur, 0.0)
            costs = self.costs.undeterred(benefit)
            within_budget = self.movers._replace(gap=gap).within_score_budget
            possible = (ways.improve_gain + ways.fake_gain > 0) & within_budget
            return np.where(possible, benefit - loss_within_budget(*ways.split(gap, costs), costs), -np.inf)

        return utility


def _maximised(
    utility: Callable[[Column], Column], nearest: Column, sections: int, *, limited: bool
) -> tuple[Column, Column]:
    """A grid finds the last hump, and golden sections its top.

    Where a move can be `limited`, the best may instead be the furthest that is possible.
    """
    spacing = (_FURTHEST - nearest) / (_GRID - 1)
    best, most, furthest = nearest, np.full(len(nearest), -np.inf), nearest

    def tried(aim: Column) -> Column:
        nonlocal best, most
        value = utility(aim)
        best, most = np.where(value > most, aim, best), np.maximum(value, most)
        return value

    hump, before = nearest, most
    for point in range(_GRID):
        aim = nearest + (point or 0.01) * spacing
        value = tried(aim)
        hump, furthest = np.where(value > before, aim, hump), np.where(np.isfinite(value), aim, furthest)
        before = value
    _narrow(tried, np.maximum(hump - spacing, nearest), hump + spacing, sections)
    if limited:
        for size in 0.5 ** np.arange(1, sections):
            furthest = furthest + size * spacing * np.isfinite(tried(furthest + size * spacing))
    return best, most


def _narrow(tried: Callable[[Column], Column], low: Column, high: Column, sections: int) -> None:
    inner = high - _GOLDEN * (high - low)
    at_inner = tried(inner)
    for _ in range(sections):
        other = low + high - inner
        at_other = tried(other)
        # Beyond a limit or the budget nothing is possible, so of two equals the nearer is kept.
        replaced = (at_other > at_inner) | ((at_other == at_inner) & (other < inner))
        inner, dropped = np.where(replaced, other, inner), np.where(replaced, inner, other)
        at_inner = np.where(replaced, at_other, at_inner)
        low, high = np.where(dropped < inner, dropped, low), np.where(dropped < inner, high, dropped)
