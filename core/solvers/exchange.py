"""The best response in whole steps where there are dozens of coarse features, under the Euclidean norm.

A continuous bound says little there, so a tree search is slow. The continuous move is rounded instead, and
then improved by trying every subset of the most promising single steps up and down.
"""

from itertools import product

import numpy as np

from gameable.core.arrays import Column, Matrix, PerTry, Vector, chunks, dot, per_feature, ratio
from gameable.core.moves.costs import TIE
from gameable.core.solvers.continuous import Problem, Solution

_CHANGES = 10  # single steps, half of them up, whose subsets are tried in one pass
_SUBSETS = np.array(list(product((0.0, 1.0), repeat=_CHANGES))).T  # the first is the empty one
_PASSES = 8
_HALVINGS = 24
_FINE_STEPS = 12  # a fine feature moves in steps of about the whole move's length over this
_STARTS = 2  # roundings that are improved, the best first
_WORTH_A_TRY = 1.03  # times the best loss so far
_FAKED_SHARES = (1.0, 0.5, 0.75, 1.25, 1.6, 0.0, np.inf)  # of what the continuous move gains by faking
_ROWS_AT_ONCE = 64  # so that their subsets stay in the processor's cache
_OVERSPENT = 1e6  # the loss for each unit spent beyond the budget


def by_exchanges(problem: Problem, start: Solution, coarse: Vector) -> Solution:
    """A good move for each row, in whole steps of the `coarse` features, from the continuous `start`."""
    steps = _Steps(problem, start, coarse)
    starts = np.array([steps.rounded(start, share) for share in _FAKED_SHARES])
    everyone = np.arange(len(problem.gap))
    losses = np.array([steps.loss_of(everyone, each) for each in starts])
    best, least = np.zeros(starts.shape[1:]), np.full(len(everyone), np.inf)
    for which in np.argsort(losses, axis=0, kind="stable")[:_STARTS]:
        counts, loss = starts[which, everyone], losses[which, everyone]
        rows = np.flatnonzero(loss < _WORTH_A_TRY * least)
        for _ in range(_PASSES):
            before = loss[rows]
            for chunk in chunks(len(rows), _ROWS_AT_ONCE):
                counts[rows[chunk]], loss[rows[chunk]] = steps.exchanged(rows[chunk], counts[rows[chunk]])
            rows = rows[loss[rows] * (1 + TIE) < before]
        best, least = np.where(per_feature(loss < least), counts, best), np.minimum(loss, least)
    improve, fake = np.hsplit(best * steps.size, 2)
    return Solution(improve, fake, least)


class _Steps:
    """Counts of steps are shaped (rows, ways). The ways are improving each feature, then faking each."""

    def __init__(self, problem: Problem, start: Solution, coarse: Vector) -> None:
        self._problem, space, norm = problem, problem.space, problem.costs.norm
        fine = per_feature(norm.length(start.move.total)) / _FINE_STEPS
        fine = np.where(space.step > 0, np.ceil(ratio(fine, space.step, 0.0)) * space.step, fine)
        size = np.where(coarse, space.step, fine)
        self.size = np.tile(size, 2)
        self._room = np.floor(ratio(np.minimum(problem.room, 1e30), size, 0.0) + 1e-6)
        self._gain = np.tile(problem.weights * size, 2)
        self._open = np.concatenate([space.improvable, space.fakeable]) & (self._gain > 0)
        self._length = np.hstack([size, space.scaled(size)])
        self._faking = np.repeat([False, True], size.shape[-1])
        self._needed = problem.gap - problem.slack

    def rounded(self, start: Solution, share: float) -> Matrix:
        """Whole steps in about the continuous proportions, that fake this `share` of what it does."""
        by_faking = self._needed
        if share < np.inf:
            by_faking = np.minimum(share * dot(self._problem.weights, start.fake), by_faking)
        counts = self._filled(np.zeros(self._gain.shape), self._faking, by_faking)
        for part in (~self._faking, self._faking):
            counts = self._filled(counts, part, self._needed)
        return counts

    def _filled(self, counts: Matrix, part: Vector, wanted: Column) -> Matrix:
        """With one `part` raised until the gain is as `wanted`: the steps that gain most for their length."""
        spare = _spare(self._room, counts) * (self._open & part)
        worth = ratio(self._gain, self._length**2, 0.0) * (spare > 0)
        rest = wanted - dot(self._gain, counts)
        # The n-th step adds 2n - 1 to a squared length, so the best are those of a scaled and rounded move.
        low = ratio(0.49, worth.max(axis=-1), 1.0)
        enough_alone = ratio(per_feature(np.maximum(rest, 0.0)) + self._gain, self._gain * worth, 0.0)
        high = low + enough_alone.max(axis=-1)
        for _ in range(_HALVINGS):
            middle = np.sqrt(low * high)
            enough = dot(self._gain, np.minimum(np.rint(per_feature(middle) * worth), spare)) >= rest
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return counts + np.minimum(np.rint(per_feature(high) * worth), spare) * per_feature(rest > 0)

    def loss_of(self, rows: Column, counts: Matrix) -> Column:
        return self._loss(rows, *self._totals(rows, counts))[:, 0]

    def exchanged(self, rows: Column, counts: Matrix) -> tuple[Matrix, Column]:
        """The best of all subsets of a few changes, and its loss. A change is a step up or down one way."""
        _, improved, faked = totals = self._totals(rows, counts)
        ways, here = counts.shape[-1], np.arange(len(rows))[:, None]
        signs, way = np.repeat([1.0, -1.0], ways), np.tile(np.arange(ways), 2)
        spare = _spare(self._room[rows], counts)
        possible = np.hstack([self._open[rows] & (spare > 0), counts > 0])
        gains = signs * self._gain[rows][:, way]
        added = (2 * signs * counts[:, way] + 1) * self._length[rows][:, way] ** 2 * possible
        more_improved, more_faked = added * ~self._faking[way], added * self._faking[way]
        change = self._loss(rows, np.inf, improved + more_improved, faked + more_faked)
        change -= self._loss(rows, np.inf, improved, faked)
        # A change is promising if it costs little beyond what its gain is worth at the going price.
        price = np.where(possible & (signs > 0), ratio(change, gains, np.inf), np.inf).min(axis=-1)
        regret = np.where(possible, change - per_feature(np.where(np.isinf(price), 0, price)) * gains, np.inf)
        half = _CHANGES // 2
        up, down = (np.argsort(each, kind="stable")[:, :half] for each in np.hsplit(regret, 2))
        chosen = np.hstack([up, down + ways])
        taken = possible[here, chosen]
        # Two steps up on one feature may not both fit, so the second is then left for the next pass.
        feature = up % (ways // 2)
        second = np.tril(feature[:, :, None] == feature[:, None], -1).any(axis=-1)
        taken[:, :half] &= ~(second & (spare[here, up] < 2))
        by_subset = (
            now + np.einsum("rc,cs->rs", more[here, chosen] * taken, _SUBSETS)
            for now, more in zip(totals, (gains, more_improved, more_faked), strict=True)
        )
        best = self._loss(rows, *by_subset).argmin(axis=-1)
        np.add.at(counts, (here, way[chosen]), signs[chosen] * taken * _SUBSETS.T[best])
        return counts, self.loss_of(rows, counts)

    def _totals(self, rows: Column, counts: Matrix) -> PerTry:
        """The gain, and each part's squared length, as (3, rows, 1)."""
        improved, faked = (each.sum(axis=-1) for each in np.hsplit((counts * self._length[rows]) ** 2, 2))
        return per_feature(
            np.array([dot(self._gain[rows], counts), improved, faked + self._problem.faked[rows] ** 2])
        )

    def _loss(self, rows: Column, gain: PerTry | float, improved: PerTry, faked: PerTry) -> PerTry:
        """Infinite where the gap stays open. Overspending counts dearly, so that a search can undo it."""
        costs = self._problem.costs.select(lambda term: per_feature(term[rows]))
        improved, faked = (np.sqrt(np.maximum(each, 0.0)) for each in (improved, faked))
        loss = costs.loss(improved, faked)
        if costs.budget is not None:
            loss = loss + _OVERSPENT * np.maximum(costs.spent(improved, faked) - costs.budget, 0.0)
        return np.where(gain >= per_feature(self._needed[rows]), loss, np.inf)


def _spare(room: Matrix, counts: Matrix) -> Matrix:
    """The steps that each way has left. Improving and faking a feature share its room."""
    return np.tile(room - sum(np.hsplit(counts, 2)), 2)
