"""The best response under a user's own cost, which can only be asked for its value.

The gap is shared out over improving and faking each feature, and shares are traded two at a time in ever
smaller amounts. That finds the least of a convex cost that adds up over features; for others, a good move.
"""

import numpy as np

from gameable.core.arrays import (
    Column,
    Matrix,
    PerFeature,
    PerPerson,
    PerTry,
    chunks,
    dot,
    per_feature,
    ratio,
)
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import in_whole_steps
from gameable.core.norms import L1, L2
from gameable.core.solvers.continuous import GAP_ERROR
from gameable.core.solvers.layout import RowLayout
from gameable.core.solvers.linear import within_score_budget

_CHUNK_CELLS = 2_000_000
_FINEST = 1e-7  # of the gap
_TRADES, _TRADES_PER_WAY = 60, 12


def cheapest_by_own_cost(
    weights: PerFeature, gap: PerPerson, costs: Costs, position: Position, *, directed: bool
) -> Move:
    """With `directed`, the move is the one that is shown, and only its split is chosen."""
    layout = RowLayout.for_position(position, weights.shape[:-1], np.shape(gap), costs.shape)
    best = Move(layout.as_rows(0.0), layout.as_rows(0.0))
    movers = np.flatnonzero(
        np.broadcast_to((gap > 0) & within_score_budget(weights, gap, costs), layout.shape)
    )
    for chunk in chunks(len(movers), 1 + _CHUNK_CELLS // (8 * layout.features**2)):
        rows = movers[chunk]
        signed = layout.vectors(weights, rows)
        own = layout.costs(costs, rows)
        at = layout.position(position, rows)
        needed = layout.values(gap, rows)
        most = np.abs(signed) * np.minimum(at.room(signed > 0), 1e100)
        if directed:
            most = np.minimum(most, signed * signed * per_feature(needed))
        move = _Trades(signed, needed, np.minimum(most, per_feature(needed)), own, at).best()
        goes = (dot(signed, move.improve + move.fake) >= needed * (1 - GAP_ERROR)) & (
            at.loss(move, own) < own.benefit
        )
        goes &= own.budget_on == "score" or own.covers(at.spent(move, signed, own))
        best.improve[rows[goes]], best.fake[rows[goes]] = move.improve[goes], move.fake[goes]
    return layout.shaped(best)


class _Trades:
    """A share is a gain in score. Its last axis runs over improving each feature, then faking each."""

    def __init__(self, weights: Matrix, gap: Column, most: Matrix, costs: Costs, position: Position) -> None:
        self._weights, self._gap, self._most = weights, gap, most
        self._costs, self._position = costs, position
        self._open = np.concatenate([position.space.improvable, position.space.fakeable])

    def best(self) -> Move:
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
        step = self._position.space.step
        move = self._move(shares)
        total = np.sign(self._weights) * in_whole_steps(
            np.abs(move.improve + move.fake), step, lambda n: np.ceil(n - 1e-6)
        )
        fake = np.where(move.improve == 0, total, in_whole_steps(move.fake, step, np.rint))
        return Move(np.where(step > 0, total - fake, move.improve), np.where(step > 0, fake, move.fake))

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
