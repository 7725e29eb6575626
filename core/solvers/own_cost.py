"""The best response under a user's own cost, which can only be asked for its value.

The gap is shared out over improving and faking each feature, and shares are traded two at a time in ever
smaller amounts. That finds the least of a convex cost that adds up over features; for others, a good move.
"""

import numpy as np

from gameable.core.arrays import Column, Matrix, PerTry, dot, per_feature, ratio
from gameable.core.moves.move import Move
from gameable.core.moves.space import in_whole_steps
from gameable.core.norms import L1, L2
from gameable.core.solvers.movers import GAP_ERROR, Movers

_CHUNK_CELLS = 2_000_000
_FINEST = 1e-7  # of the gap
_TRADES, _TRADES_PER_WAY = 60, 12


def cheapest_by_own_cost(movers: Movers, *, directed: bool) -> Move:
    """With `directed`, the move is the one that is shown, and only its split is chosen."""
    at_once = 1 + _CHUNK_CELLS // (8 * movers.weights.shape[-1] ** 2)
    return movers.in_rows(movers.may_try, lambda some: _Trades(some, directed).best(), at_once=at_once)


class _Trades:
    """A share is a gain in score. Its last axis runs over improving each feature, then faking each."""

    def __init__(self, movers: Movers, directed: bool) -> None:
        self._weights, self._gap, self._costs, self._position = weights, gap, _, position = movers
        self._open = np.concatenate([position.space.improvable, position.space.fakeable])
        most = np.abs(weights) * np.minimum(position.room(weights > 0), 1e100)
        if directed:
            most = np.minimum(most, weights * weights * per_feature(gap))
        self._most = np.minimum(most, per_feature(gap))

    def best(self) -> Move:
        """The cheapest move, in whole steps, if it closes the gap and is worth making."""
        move, costs, at = self._move(self._best_shares()), self._costs, self._position
        step = at.space.step
        total = np.sign(self._weights) * in_whole_steps(np.abs(move.total), step, lambda n: np.ceil(n - 1e-6))
        fake = np.where(move.improve == 0, total, in_whole_steps(move.fake, step, np.rint))
        move = Move(np.where(step > 0, total - fake, move.improve), np.where(step > 0, fake, move.fake))
        closes = dot(self._weights, move.total) >= self._gap * (1 - GAP_ERROR)
        affordable = costs.budget_on == "score" or costs.covers(at.spent(move, self._weights, costs))
        return move.where(closes & affordable & (at.loss(move, costs) < costs.benefit))

    def _best_shares(self) -> Matrix:
        starts = self._starts()
        losses = self._loss(starts)
        everyone = np.arange(len(self._gap))
        shares, loss, amount = starts[losses.argmin(axis=0), everyone], losses.min(axis=0), self._gap / 4
        for _ in range(_TRADES + _TRADES_PER_WAY * int(self._open.sum())):
            tried = self._traded(shares, amount)
            losses = self._loss(tried)
            better = losses.min(axis=0) < loss
            shares[better] = tried[losses.argmin(axis=0), everyone][better]
            loss, amount = np.minimum(loss, losses.min(axis=0)), np.where(better, amount, amount / 2)
            if (amount < _FINEST * self._gap).all():
                break
        return shares

    def _starts(self) -> PerTry:
        """The built-in ways under each norm, with faking preferred and with improving preferred."""
        sizes, space = np.abs(self._weights), self._position.space
        room, starts = ratio(self._most, sizes, 0.0), []
        for norm in (L2, L1):
            gains = sizes * norm.fill(sizes * (room > 0), room, self._gap)
            starts += [
                np.hstack([gains * ~faked, gains * faked]) for faked in (space.fakeable, ~space.improvable)
            ]
        return np.array(starts)

    def _traded(self, shares: Matrix, amount: Column) -> PerTry:
        """For each way that could give some of its share, the trade with the way that takes it cheapest."""
        ways, everyone = np.flatnonzero(self._open), np.arange(len(shares))
        features = self._weights.shape[-1]
        more = np.repeat(shares[None], len(ways), axis=0)
        more[np.arange(len(ways)), :, ways] += amount
        spare = self._most - shares[:, :features] - shares[:, features:]
        added = self._loss(more)
        tried = []
        for giver in ways:
            same = ways % features == giver % features
            takes = np.where(same[:, None], np.inf, spare.T[ways % features])
            choice = np.where((takes > 0) & (ways != giver)[:, None], added, np.inf).argmin(axis=0)
            passed = np.minimum(
                np.minimum(amount, shares[:, giver]), np.maximum(takes[choice, everyone], 0.0)
            )
            after = shares.copy()
            after[:, giver] -= passed
            after[everyone, ways[choice]] += passed
            tried.append(after)
        return np.array(tried or [shares])

    def _move(self, shares: PerTry) -> Move:
        return Move(*(ratio(part, self._weights, 0.0) for part in np.split(shares, 2, axis=-1)))

    def _loss(self, shares: PerTry) -> PerTry:
        return self._position.loss(self._move(shares), self._costs)
