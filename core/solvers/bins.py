"""The best response to a points table: one bin for each feature, and how much of each move is faked.

The bins are a multiple-choice knapsack. The best loss so far marks out the lengths that could still beat it,
and those put ceilings on sums over features. The choices that keep within them are split exactly.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerTry, Vector, chunks, dot, per_feature, ratio
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace, in_whole_steps
from gameable.core.norms import L2
from gameable.core.solvers.continuous import Problem
from gameable.core.solvers.free import loss_within_budget
from gameable.core.solvers.knapsack import CHUNK_CELLS, NEVER, SLACK, WIDTHS, Knapsack, least_of_each, places
from gameable.core.solvers.movers import Best, Movers
from gameable.core.solvers.steps import best_plan

_FEW_SPLITS = 2000  # in whole steps. With more, they are searched as a linear rule's are
_CORNERS, _FEW_CORNERS = 48, 12
_HALVINGS = 16
_PAST_LIMIT = TIE / 10  # a value is cut back to its limit, so this lands on a limit that is a bin's edge


class Bins(NamedTuple):
    """The stretches of equal points along each feature, in model coordinates: (features, stretches).

    Both ends belong to a stretch. A feature with fewer stretches is padded with empty ones.
    """

    low: Matrix
    high: Matrix
    inset: Matrix  # how far inside a continuous move lands, so that rounding cannot undo it
    points: Matrix  # above the feature's fewest, which a value outside every stretch gets
    open: Matrix  # False for a code, which nobody moves to or from
    tolerance: float  # in points
    weights: Vector  # what stands for each feature's points in a belief, at their true worth

    def worth(self, weights: PerFeature) -> PerFeature:
        """What a point on each feature is thought to be worth by someone who believes in `weights`."""
        return ratio(weights, self.weights, 0.0)

    def points_at(self, features: Matrix) -> Matrix:
        """(rows, features): the points of the stretch that each value is in."""
        values = features[..., None]
        return (self.points * ((values >= self.low) & (values <= self.high))).sum(axis=-1)

    def gain(self, weights: Matrix, change: Matrix, position: Position) -> Column:
        """The points that a `change` is thought to bring. NaN if it leaves a formula without a value."""
        real, whole = position.real, position.followed(change)
        gained = dot(self.worth(weights), self.points_at(real + whole) - self.points_at(real))
        return np.where(np.isfinite(whole).all(axis=-1), gained, np.nan)

    def steps_up(self, worth: Matrix, position: Position) -> tuple[PerTry, PerTry]:
        """The move to each stretch and its gain, (rows, features, options), at a `worth` per point.

        The first option is to stay. Each later one is longer and gains more, or else is padding that gains 0.
        """
        # Stretches first and rows last, as short last axes are slow.
        low, high, inset, points, is_open = (each.T[..., None] for each in self[:5])
        real, step = np.ascontiguousarray(position.real.T), position.space.step
        within = (real >= low) & (real <= high)
        gains = (points - (points * within).sum(axis=0)) * np.ascontiguousarray(worth.T)
        rising = real < low
        distance = np.maximum(low - real, real - high)
        stepped = step > 0
        whole = in_whole_steps(np.maximum(distance[:, stepped], 0.0), step[stepped, None], np.ceil)
        distance += inset
        distance[:, stepped] = whole
        rooms = np.array([np.broadcast_to(position.room(up), worth.shape).T for up in (True, False)])
        up, down = np.where((rooms > 0) & ~stepped[:, None], rooms + _PAST_LIMIT * (rooms + abs(real)), rooms)
        moves = np.maximum(np.minimum(np.where(rising, distance, -distance), up), -down)
        landed = real + moves
        useful = (landed >= low) & (landed <= high) & is_open & (gains > 0)
        useful &= ~(within & ~is_open).any(axis=0)
        distance = np.where(useful, np.abs(moves), np.inf)
        nearest_first = np.argsort(distance, axis=0, kind="stable")[: useful.sum(axis=0).max(initial=0)]
        cells = nearest_first.reshape(-1, real.size) * real.size + np.arange(real.size)
        options = np.zeros((2, real.size, 1 + len(cells)))
        best, count = np.zeros(real.size), np.zeros(real.size, dtype=int)
        for at, gain in zip(cells, (gains * useful).take(cells), strict=True):
            better = np.flatnonzero(gain > best)
            count[better] += 1
            place = better * options.shape[-1] + count[better]
            best[better] = options[1].ravel()[place] = gain[better]
            options[0].ravel()[place] = moves.take(at[better])
        options = options.reshape(2, *real.shape, -1)[..., : 1 + count.max(initial=0)].swapaxes(1, 2)
        return options[0], options[1]


def best_bins(bins: Bins, movers: Movers) -> Move:
    """The best way to gain `gap` points, for people who believe in these `weights`."""
    at_once = 1 + 2 * CHUNK_CELLS // bins.low.size
    short = movers.gap > bins.tolerance
    return movers.in_rows(short, lambda some: _BinSearch(bins, some).run(), at_once=at_once)


class _Frontier(NamedTuple):
    """Any move that beats a loss is no longer than one of these pairs of lengths: (rows, corners)."""

    improved: Matrix
    faked: Matrix
    only_improved: Column  # how long each part could be alone, which says how dear it is
    only_faked: Column


class _BinSearch:
    """Rows are people. Lengths are held to the norm's `power`, in which they add up over features."""

    def __init__(self, bins: Bins, movers: Movers) -> None:
        weights, gap, costs, position = movers
        self._costs, self._best, space = costs, Best(movers), position.space
        self._space, self._needed = space, gap - bins.tolerance
        self._moves, gains = bins.steps_up(bins.worth(weights), position)
        self._able = np.flatnonzero(_greatest(gains).sum(axis=-1) >= self._needed)
        self._gains = np.minimum(gains, self._needed[:, None, None])
        self._power = 2 if costs.norm is L2 else 1
        self._scale = space.scaled(np.ones(weights.shape[-1]))
        self._both = space.improvable & space.fakeable
        furthest = _greatest(np.abs(self._moves))
        longest = Move(furthest * space.improvable, furthest * space.fakeable)
        self._longest = np.array(space.lengths(longest, replace(costs, settled_fake=None)))
        self._chosen = np.zeros(furthest.shape, dtype=np.int16)  # the options of the best move

    def run(self) -> Move:
        rows, space = self._able, self._space
        alike = (self._both == space.movable).all() and len(set(self._scale[self._both])) == 1
        if not (space.improvable.any() and space.fakeable.any()) or (alike and not space.step.any()):
            # One length says all there is to say about a choice, so only the shortest needs splitting.
            rows, shares = self._within_reach(rows, _FEW_CORNERS)
            if rows.size:
                found, chosen = Knapsack(shares, self._gains[rows], self._needed[rows]).shortest()
                self._try(rows[found], chosen)
            return self._best.move
        # Whole steps limit how a move can be split, so such a feature is of a kind of its own.
        apart = np.where(self._both & (space.step > 0), np.arange(len(space.step)), -1)
        traits = np.column_stack([space.improvable, space.fakeable, self._scale, apart])
        kinds = np.unique(traits, axis=0, return_inverse=True)[1]
        for width in WIDTHS:
            rows, shares = self._within_reach(rows, _CORNERS)
            if not rows.size:
                break
            knapsack = Knapsack(shares, self._gains[rows], self._needed[rows], kinds)
            for leaves in knapsack.leaves(np.arange(len(rows)), width):
                self._settle(rows[leaves.rows], leaves.chosen, leaves.spent.max(axis=0))
            if not (rows := rows[knapsack.cut_short & (self._best.loss[rows] > 0)]).size:
                break
        return self._best.move

    def _frontier(self, rows: Column, corners: int) -> _Frontier:
        costs, (most_improved, most_faked) = self._costs.take(rows), self._longest[:, rows]

        def with_settled(faked: np.ndarray) -> np.ndarray:
            settled = costs.settled_fake
            return faked if settled is None else costs.norm.joined(faked, np.asarray(settled))

        only_faked = far = 100 * (most_improved + most_faked)
        loss = np.minimum(
            self._best.loss[rows], 2 * costs.loss(most_improved, with_settled(most_faked)) + TIE
        )
        for shrinking in 1e-12 ** (0.5 ** np.arange(1, _HALVINGS + 1)):
            tried = only_faked * shrinking
            beyond = loss_within_budget(0 * tried, with_settled(tried), costs) >= loss
            only_faked = np.where(beyond, tried, only_faked)
        faked = np.linspace(0, 1, corners + 1)[:, None] * np.minimum(only_faked, most_faked)
        whole = with_settled(faked[:-1])
        effort = loss - costs.loss(0.0, whole)
        if costs.budget is not None and costs.budget_on == "cost":
            effort = np.minimum(effort, costs.budget * (1 + TIE) - costs.effort(0.0, whole))
        improved = ratio(np.maximum(effort, 0.0), costs.improve_cost, np.inf) ** (1 / costs.cost_power)
        if costs.budget is not None and costs.budget_on == "distance":
            improved = np.minimum(improved, np.maximum(costs.budget * (1 + TIE) - whole, 0.0))
        only_improved = np.clip(improved[0], 1e-12 * far, far)
        return _Frontier(np.minimum(improved, most_improved).T, faked[1:].T, only_improved, only_faked)

    def _within_reach(self, rows: Column, corners: int) -> tuple[Column, np.ndarray]:
        """The rows whose affordable bins could add up to enough points, and their `_shares`."""
        shares = self._shares(rows, self._frontier(rows, corners))
        most = _greatest(np.where(shares[0] < NEVER, self._gains[rows], 0.0)).sum(axis=-1)
        enough = most >= self._needed[rows] * (1 - SLACK)
        return rows[enough], shares[:, enough]

    def _shares(self, rows: Column, frontier: _Frontier) -> np.ndarray:
        """(ceilings, rows, features, options): over a choice that beats the best, each adds up to under 1."""
        space, power = self._space, self._power
        alone = per_feature(frontier.only_improved), per_feature(frontier.only_faked)

        def by_lengths(improving: Matrix | float, faking: Matrix | float) -> Matrix:
            """By the triangle inequality, a move is no longer than its two parts, in any units for each."""
            ease = np.maximum(improving * space.improvable, faking * space.fakeable / self._scale)
            ceiling = (frontier.improved / improving + frontier.faked / faking).max(axis=-1, keepdims=True)
            return (ease * ceiling) ** power

        def by_squares(improving: Matrix, faking: Matrix) -> Matrix:
            ease = improving**2 * space.improvable + (faking / self._scale) ** 2 * space.fakeable
            squares = (frontier.improved / improving) ** 2 + (frontier.faked / faking) ** 2
            return ease * squares.max(axis=-1, keepdims=True)

        scales = self._scale[self._both]
        reaches = [by_lengths(1.0, float(np.median(scales)))] if scales.size else []
        if not scales.size or np.ptp(scales) or (space.movable & ~self._both).any():
            reaches += [by_lengths(*alone)] if scales.size or power == 1 else []
            reaches += [by_squares(*alone)] if power == 2 else []
        shares = ratio(np.abs(self._moves[rows]) ** power, np.array(reaches)[..., None], NEVER)
        shares[:, (self._gains[rows] == 0) | (shares > 1 + SLACK).any(axis=0)] = NEVER
        shares[..., 0] = 0.0
        return shares

    def _settle(self, rows: Column, chosen: Matrix, promise: Column) -> None:
        """Splits the likeliest choices first, as a better loss rules out most of the others."""
        left = np.lexsort((promise, rows))
        left = left[(chosen[left] != self._chosen[rows[left]]).any(axis=-1)]
        at_once = 1
        while left.size:
            left = left[self._might_win(rows[left], chosen[left])]
            now = places(rows[left]) < at_once
            self._try(rows[left[now]], chosen[left[now]])
            left, at_once = left[~now], 4 * at_once

    def _moves_of(self, rows: Column, chosen: Matrix) -> Matrix:
        return self._moves[rows[:, None], np.arange(chosen.shape[1]), chosen]

    def _might_win(self, rows: Column, chosen: Matrix) -> Column:
        """Whether some corner has room for the features of one kind, and then for those that take both."""
        space, norm, power = self._space, self._costs.norm, self._power
        people, whose = np.unique(rows, return_inverse=True)
        frontier, might = self._frontier(people, _CORNERS), np.zeros(len(rows), dtype=bool)
        rooms = [(each * (1 + SLACK)) ** power for each in (frontier.improved, frontier.faked)]
        for part in chunks(len(rows), CHUNK_CELLS // _CORNERS):
            moves = self._moves_of(rows[part], chosen[part])
            alone = moves * ~space.fakeable, moves * ~space.improvable * self._scale
            spare = [
                room[whose[part]] - per_feature(norm.length(each) ** power)
                for room, each in zip(rooms, alone, strict=True)
            ]
            fits = (spare[0] >= 0) & (spare[1] >= 0)
            improved, faked = (np.maximum(each, 0.0) ** (1 / power) for each in spare)
            for scale in np.unique(self._scale[self._both]):
                length = norm.length(moves * self._both * np.minimum(self._scale / scale, 1.0))
                fits &= per_feature(length) <= improved + faked / scale
            might[part] = fits.any(axis=-1)
        return might

    def _try(self, rows: Column, chosen: Matrix) -> None:
        if not rows.size:
            return
        move, loss = split_move(self._moves_of(rows, chosen), self._costs.take(rows), self._space)
        won = least_of_each(rows, loss)
        won = won[self._best.beaten_by(loss[won], rows[won])]
        self._chosen[rows[won]] = chosen[won]
        self._best.consider(move.take(won), loss[won], rows[won])


def split_move(change: Matrix, costs: Costs, space: ActionSpace) -> tuple[Move, Column]:
    """The move that makes each `change` with the least loss, and that loss."""
    fake = np.sign(change) * _faked(np.abs(change), costs, space)
    move = Move(change - fake, fake)
    return move, loss_within_budget(*space.lengths(move, costs), costs)


def _faked(sizes: Matrix, costs: Costs, space: ActionSpace) -> Matrix:
    """How much of each of these moves is best faked."""
    divisible = space.improvable & space.fakeable & (sizes > 0)
    ways = 1 + np.rint(np.where(divisible, ratio(sizes, space.step, np.inf), 0.0))
    count = np.minimum(ways, _FEW_SPLITS + 1).prod(axis=-1)
    fake, few, many = sizes * space.fakeable, (count > 1) & (count <= _FEW_SPLITS), count > _FEW_SPLITS
    for part in chunks(few.sum(), 1 + 10 * CHUNK_CELLS // (_FEW_SPLITS * sizes.shape[1])):
        rows = np.flatnonzero(few)[part]
        fake[rows] = _best_of_all(sizes[rows], ways[rows].astype(int), costs.take(rows), space)
    if many.any():
        # Each feature counts as 1 when it has moved in full, so that only the split is left to choose.
        room = sizes[many]
        in_all = (room > 0).sum(axis=-1) * 1.0
        plan = best_plan(Problem.for_gap(ratio(1.0, room, 0.0), room, in_all, costs.take(many), space))
        split = divisible[many] & ((plan.improve > 0) | (plan.fake == 0))
        fake[many] = np.where(split, np.minimum(plan.fake, room), fake[many])
    return fake


def _best_of_all(sizes: Matrix, ways: Matrix, costs: Costs, space: ActionSpace) -> Matrix:
    """The best fake, by trying every split in whole steps. A feature can be split in so many `ways`."""
    rows = np.repeat(np.arange(len(sizes)), ways.prod(axis=-1))
    steps = places(rows)[:, None] // (ways.cumprod(axis=-1) // ways)[rows] % ways[rows]
    fake = (sizes * space.fakeable)[rows] * (1 - steps / np.maximum(ways - 1, 1)[rows])
    costs = costs.take(rows)
    loss = loss_within_budget(*space.lengths(Move(sizes[rows] - fake, fake), costs), costs)
    return fake[least_of_each(rows, loss)]


def _greatest(options: PerTry) -> Matrix:
    """As `max(axis=-1)`, which is slow over so short an axis."""
    return np.ascontiguousarray(reduce(np.maximum, np.moveaxis(options, -1, 0)))
