"""The multiple-choice knapsack, by branch and bound for many people at once.

Each row takes one option of each feature, to gain enough within some ceilings on sums over features.
A partial choice is dropped once Lagrange's bound on its rest breaks a ceiling.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, PerTry, Vector, per_feature
from gameable.core.moves.costs import TIE
from gameable.core.solvers.movers import least_per_row

# Partial choices kept for a person in each pass. A narrow pass finds a loss for the next one to prune by.
WIDTHS = (2, 16, 20_000)
CHUNK_CELLS = 150_000
_PRICINGS = 8
_RISES = (1.06, 1.2, 1.6, 2.5, 5, 12, 50)  # the ceilings tried, as multiples of a lower bound
_AROUND = np.array([1.0, 0.55, 1.8])  # multiples of the price of a point that suits the whole gap
SLACK = 1e-9  # of a ceiling, for rounding error
NEVER = 1e200  # the cost of a bin that is out of reach


class _Partial(NamedTuple):
    """Choices of bins for the features so far, in the order of the `rows` whose they are."""

    rows: Column
    rest: Column  # the points that are still lacking
    spent: Matrix  # (ceilings, choices): the share of each ceiling that is used
    chosen: Matrix  # (choices, features)

    def take(self, kept: Column | slice) -> "_Partial":
        return _Partial(self.rows[kept], self.rest[kept], self.spent[:, kept], self.chosen[kept])


class Knapsack:
    """The choices that gain what is `needed` within every ceiling.

    `gains` are (rows, features, options), and `shares` have a leading axis of ceilings. At a price for a
    point, a feature's rebate is its least share net of its points' price; Lagrange's bound adds those up.
    Features with the same number in `kinds` matter only by the sums of their shares and of their gains.
    """

    def __init__(
        self, shares: np.ndarray, gains: PerTry, needed: Column, kinds: Vector | None = None
    ) -> None:
        gains = np.where(shares[0] < NEVER, gains, 0.0)
        self._needed, self._kinds = needed, kinds
        self._most = np.full(len(needed), 1 + SLACK)  # of a ceiling
        self.cut_short = np.zeros(len(needed), dtype=bool)
        # Options first and rows last, as reducing over a short last axis is slow.
        costs, buys = np.ascontiguousarray(shares.transpose(3, 0, 2, 1)), gains.T.copy()[:, None]
        single = len(shares) == 1
        self._prices = _price_of_a_point(costs, buys, needed) * _AROUND[: 1 if single else None, None, None]
        nets = [costs - price[:, None] * buys for price in self._prices]
        rebates = np.array([net.min(axis=0) for net in nets])
        # Features whose best buy is plain go first, which keeps the tree narrow for longest.
        net = nets[0][:, 0]
        margin = np.where(net > rebates[0, 0], net, np.inf).min(axis=0) - rebates[0, 0]
        order = np.argsort(-margin, axis=0, kind="stable") if single else np.indices(margin.shape)[0]
        self._order, rows = order, np.arange(len(needed))
        by_feature, self._cells = order * len(needed) + rows, rows * len(order) + order
        self._rebates = _from_here_on(rebates.reshape(*rebates.shape[:2], -1).take(by_feature, axis=-1))
        self._still_to_gain = _from_here_on(buys.max(axis=0).take(by_feature))
        self._shares, self._gains = shares.reshape(len(shares), -1), gains.ravel()
        self._net = np.where(gains > 0, shares[0] - self._prices[0, 0, :, None, None] * gains, np.inf)
        self._net[..., 0] = 0.0

    def shortest(self) -> tuple[Column, Matrix]:
        """The rows that have any choice, and the one that uses least of a single ceiling.

        The ceiling starts just above Lagrange's bound, and rises until there is a choice under it.
        """
        rows, chosen = np.arange(len(self._needed)), np.zeros(self._order.T.shape, np.int16)
        bound = (self._prices * self._needed + self._rebates[..., 0, :]).max(axis=0)[0]
        for ceiling in (*np.outer(_RISES, bound), self._most):
            self._most = np.minimum(ceiling, 1 + SLACK)
            for found in self.leaves(rows, WIDTHS[-1]):
                best = found.take(least_of_each(found.rows, found.spent[0]))
                chosen[best.rows] = best.chosen
            rows = rows[~chosen[rows].any(axis=-1) & (self._most[rows] < 1 + SLACK)]
        rows = np.flatnonzero(chosen.any(axis=-1))
        return rows, chosen[rows]

    def leaves(self, rows: Column, width: int) -> Iterator[_Partial]:
        """Batches of whole choices, at most `width` for a row. All those of one row are in one batch."""
        (_, features, options), ceilings, count = self._net.shape, len(self._shares), len(rows)
        self.cut_short[:] = False
        root = _Partial(
            rows, self._needed[rows], np.zeros((ceilings, count)), np.zeros((count, features), np.int16)
        )
        waiting = [(0, root)]
        while waiting:
            feature, partial = waiting.pop()
            rows = partial.rows
            if not rows.size:
                continue
            if feature == features:
                yield partial
            elif len(rows) * options > CHUNK_CELLS and rows[0] < rows[-1]:
                half = np.searchsorted(rows, (rows[0] + rows[-1]) // 2, side="right")
                waiting += [(feature, partial.take(each)) for each in (slice(half), slice(half, None))]
            else:
                waiting.append((feature + 1, self._branched(partial, feature, width)))

    def _branched(self, partial: _Partial, feature: int, width: int) -> _Partial:
        """The choices for one more feature, which is each row's own at this place in its order."""
        rows, options = partial.rows, self._net.shape[-1]
        cells, rebates = self._cells[feature].take(rows), self._rebates[..., feature + 1, :]
        # One price rules out most options, before anything more is worked out for them.
        spare = (self._most - rebates[0, 0]).take(rows) - partial.spent[0]
        spare -= self._prices[0, 0].take(rows) * partial.rest
        offered = self._net.reshape(-1, options).take(cells, axis=0) <= per_feature(spare)
        offered[partial.rest <= 0, 1:] = False
        parent, option = np.divmod(np.flatnonzero(offered), options)
        rows, at = rows.take(parent), cells.take(parent) * options + option
        rest = partial.rest.take(parent) - self._gains.take(at)
        spent = partial.spent.take(parent, axis=1) + self._shares.take(at, axis=1)
        to_come = self._prices.take(rows, axis=-1) * rest + rebates.take(rows, axis=-1)
        bound = (spent + np.maximum(to_come.max(axis=0), 0.0)).max(axis=0)
        possible = rest <= self._still_to_gain[feature + 1].take(rows)
        kept = np.flatnonzero((bound <= self._most.take(rows)) & possible)
        chosen = partial.chosen.take(parent.take(kept), axis=0)
        chosen[np.arange(len(kept)), self._order[feature].take(rows.take(kept))] = option.take(kept)
        found = _Partial(rows.take(kept), rest.take(kept), spent.take(kept, axis=1), chosen)
        bound = bound.take(kept)
        if self._kinds is not None and len(self._shares) > 1:
            alike = np.flatnonzero(self._kinds[: feature + 1] == self._kinds[feature])
            undominated = self._undominated(found, alike)
            found, bound = found.take(undominated), bound[undominated]
        if len(bound) > width:
            crowded = np.bincount(found.rows, minlength=len(self._most)) > width
            if crowded.any():
                self.cut_short |= crowded
                found = found.take(np.sort(least_per_row(found.rows, width, bound)))
        return found

    def _undominated(self, partial: _Partial, alike: Vector) -> Column | slice:
        """The choices that no other of their row beats on the `alike` features, in both gain and share."""
        if len(alike) < 2 or not partial.rows.size:
            return slice(None)
        rows, (_, features, options) = partial.rows, self._net.shape
        at = (per_feature(rows) * features + alike) * options + partial.chosen[:, alike]
        gain = np.round(self._gains.take(at).sum(axis=-1) / self._needed.take(rows), 12)
        share = self._shares[0].take(at).sum(axis=-1)
        order = np.lexsort((share, -gain, rows))
        # Shares are below 2, so with this offset one running minimum starts anew in each row.
        share = share[order] - 2.0 * rows
        return np.sort(order[share <= np.minimum.accumulate(share) + SLACK])


def _price_of_a_point(shares: np.ndarray, gains: np.ndarray, needed: Column) -> Matrix:
    """(ceilings, rows): about the price at which the best buy in each feature gains what is needed.

    Any price gives a valid bound, so single precision will do. This one gives the tightest.
    """
    shares, gains = np.minimum(shares, 1e30).astype(np.float32), (gains / needed).astype(np.float32)
    price = np.full((shares.shape[1], len(needed)), 0.1, dtype=np.float32)
    for factor in (1e4 ** (0.5 ** np.arange(1, _PRICINGS + 1))).astype(np.float32):
        net = shares - price[:, None] * gains
        bought = (gains * (net == net.min(axis=0))).max(axis=0).cumsum(axis=1)[:, -1]
        price = np.where(bought < 1, price * factor, price / factor)
    return price / needed


def _from_here_on(values: np.ndarray) -> np.ndarray:
    """For each feature, and for one past the last, the sum over it and those after it. Rows are last."""
    padded = np.concatenate([values, np.zeros_like(values[..., :1, :])], axis=-2)
    return padded[..., ::-1, :].cumsum(axis=-2)[..., ::-1, :]


def places(rows: Column) -> Vector:
    """Each entry's place among those of its row, which are together and in order."""
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    return np.arange(len(rows)) - np.repeat(starts, np.diff(starts, append=len(rows)))


def least_of_each(rows: Column, loss: Column) -> Column:
    """Where each row's least loss is. Of equal ones, the first."""
    starts = np.flatnonzero(places(rows) == 0)
    least = np.repeat(np.minimum.reduceat(loss, starts), np.diff(starts, append=len(rows)))
    tied = np.flatnonzero(loss <= least * (1 + TIE))
    return tied[places(rows[tied]) == 0]
