"""What people are told of a non-linear model: local weights, or a nearby accepted point.

A forest is flat almost everywhere, so the weights are slopes over a good part of each feature's spread.
Their threshold lies where the model really accepts on the person's cheapest way along them.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gameable.core.arrays import Column, Matrix, PerTry, chunks, dot, per_feature
from gameable.core.rules.black_box.probing import Prober, one_at_a_time, slope

_PROBE_WIDTHS = (0.5, 3.0)  # the wider probes are for those whom the narrower ones show no way in
_ACCOUNT_GAP_MULTIPLES = np.array([0.15, 0.5, 1.005, 2.0, 4.0, 10.0])
_LEAST_WIDTHS = np.array([0.0002, 0.001, 0.004, 0.02, 0.08, 0.3])
_HALVINGS = 5

_SEED = 0
_GAP_MULTIPLES = np.array([0.5, 1.02, 1.6, 3.0, 8.0])
_ROLE_MODELS = 6
_CLIMBS = (16, 16, 24, 24, 32, 32, 48, 48, 64, 64, 64, 64)  # tries per round; only those still outside go on
_PARENTS = 3
_TRIMS = 2
_POLISHES = (12, 12, 12, 12, 10, 10)

_CELLS = 4_000_000  # of moves, that are held at once

Around = Callable[[Column, float], Matrix]  # `scores_around` these people, at this width


def local_weights(prober: Prober, around: Around | None = None) -> tuple[Matrix, Column]:
    """Each person's weights and threshold, whoever else is asked. `around` may recall earlier probes."""
    count, features = prober.real.shape
    around = around or partial(scores_around, prober)
    weights, gap = np.zeros((count, features)), -prober.here  # the gain in weights·z that is needed
    for chunk in chunks(count, max(_CELLS // (2 * features * features), 1)):
        people = np.arange(count)[chunk]
        for width in _PROBE_WIDTHS:
            slopes = _slopes(prober, people, width, around)
            needed = _gain_needed(prober, people, slopes)
            leads_in = np.isfinite(needed)
            better = leads_in | ~weights[people].any(axis=-1)
            weights[people[better]], gap[people[leads_in]] = slopes[better], needed[leads_in]
            if not (people := people[~leads_in]).size:
                break
    return weights, dot(weights, prober.real) + gap


def scores_around(prober: Prober, people: Column, width: float) -> Matrix:
    """The score with each feature alone lowered by `width` spreads, and then with each raised."""
    down, up = prober.reach(people, width)
    features = np.arange(down.shape[-1])
    moves = np.hstack([one_at_a_time(-down, features), one_at_a_time(up, features)])
    return prober.scores(people, moves, np.hstack([down, up]) > 0)


def _slopes(prober: Prober, people: Column, width: float, around: Around) -> Matrix:
    down, up = prober.reach(people, width)
    below, above = np.hsplit(around(people, width), 2)
    run = down * np.isfinite(below) + up * np.isfinite(above)
    below, above = (np.where(np.isfinite(side), side, prober.here[people, None]) for side in (below, above))
    return slope(above - below, run)


def _gain_needed(prober: Prober, people: Column, weights: Matrix) -> Column:
    """The least gain found at which the model accepts; infinite if none is. Negative for the accepted."""
    needed = -prober.here[people]
    if not (rows := np.flatnonzero(needed > 0)).size:
        return needed
    people, weights = people[rows], weights[rows]
    # A tie that the model rejects has next to no gap, yet it takes a real move to leave it.
    least = per_feature(dot(np.abs(weights), prober.width)) * _LEAST_WIDTHS
    moves = prober.cheapest(people, weights, np.maximum(needed[rows, None] * _ACCOUNT_GAP_MULTIPLES, least))
    gains, scores = dot(moves, weights[:, None]), prober.scores(people, moves)
    enough = np.where(scores >= 0, gains, np.inf).min(axis=-1)
    too_little = np.where(gains < per_feature(enough), gains, 0.0).max(axis=-1)
    searching = np.flatnonzero(np.isfinite(enough))
    for _ in range(_HALVINGS if searching.size else 0):
        middle = (enough + too_little)[searching] / 2
        moves = prober.cheapest(people[searching], weights[searching], per_feature(middle))
        accepted = prober.scores(people[searching], moves)[:, 0] >= 0
        gained = dot(moves[:, 0], weights[searching])
        enough[searching] = np.where(accepted, np.minimum(gained, enough[searching]), enough[searching])
        too_little[searching] = np.where(accepted, too_little[searching], middle)
    needed[rows] = enough
    return needed


def counterfactuals(prober: Prober, example_scores: Column) -> tuple[Matrix, Column]:
    """Each person's move to an accepted point, and whether one was found. No move for the accepted."""
    features = prober.real.shape[-1]
    search = _CounterfactualSearch(prober, example_scores)
    hopeful = np.flatnonzero((prober.here < 0) & (prober.up + prober.down).any(axis=-1))
    for chunk in chunks(len(hopeful), max(_CELLS // (features * max(2 * features, *_CLIMBS)), 1)):
        search.run(hopeful[chunk])
    return search.best, np.isfinite(search.length)


class _CounterfactualSearch:
    """The state of everyone's search. `rows` are some of the prober's people."""

    def __init__(self, prober: Prober, example_scores: Column) -> None:
        self.prober, self.real, self.here = prober, prober.real, prober.here
        self.liked = prober.examples[np.argsort(-example_scores, kind="stable")]
        self.movable = np.flatnonzero(prober.position.space.movable)
        # The shortest accepted move so far.
        self.best, self.best_score = np.zeros(self.real.shape), self.here.copy()
        self.length = np.where(self.here >= 0, 0.0, np.inf)
        # The highest-scoring moves of those who have none.
        self.parents = np.zeros((len(self.real), _PARENTS, self.real.shape[-1]))
        self.parent_scores = np.repeat(per_feature(self.here), _PARENTS, axis=-1)

    def run(self, rows: Column) -> None:
        self._follow_slopes(rows)
        for number, tries in enumerate(_CLIMBS):
            if (outside := rows[np.isinf(self.length[rows])]).size:
                self._climb(outside, tries, np.random.default_rng([_SEED, 0, number]))
        if not (rows := rows[np.isfinite(self.length[rows])]).size:
            return
        for _ in range(_TRIMS):
            self._trim(rows)
        for number, tries in enumerate(_POLISHES):
            self._polish(rows, tries, 0.42**number, np.random.default_rng([_SEED, 1, number]))

    def _attempt(self, rows: Column, moves: PerTry, *, measuring: bool = False) -> tuple[PerTry, PerTry]:
        """Scores the moves, made valid, and keeps the best. Only `measuring` scores those too long."""
        prober, each = self.prober, np.arange(len(rows))
        moves = prober.allowed(rows, moves)
        lengths = prober.norm.length(moves)
        shorter = lengths < per_feature(self.length[rows]) * (1 - 1e-4)
        repeated = np.zeros(lengths.shape, dtype=bool)
        repeated[:, 1:] = (moves[:, 1:] == moves[:, :-1]).all(axis=-1)
        wanted = (lengths > 0) & ~repeated & (shorter | measuring)
        scores = prober.scores(rows, moves, wanted)

        wins = shorter & (scores >= 0)
        pick = np.where(wins, lengths, np.inf).argmin(axis=-1)
        won = wins[each, pick]
        winners = each[won], pick[won]
        self.best[rows[won]], self.length[rows[won]] = moves[winners], lengths[winners]
        self.best_score[rows[won]] = scores[winners]

        outside = np.isinf(self.length[rows])
        self._keep_parents(rows[outside], moves[outside], scores[outside])
        return moves, np.where(lengths > 0, scores, per_feature(self.here[rows]))

    def _keep_parents(self, rows: Column, moves: PerTry, scores: PerTry) -> None:
        # New moves come first and so win ties, which lets a climb drift across flat ground.
        moves, scores = np.hstack([moves, self.parents[rows]]), np.hstack([scores, self.parent_scores[rows]])
        top = np.arange(len(rows))[:, None], np.argsort(-scores, axis=-1, kind="stable")[:, :_PARENTS]
        self.parents[rows], self.parent_scores[rows] = moves[top], scores[top]

    def _follow_slopes(self, rows: Column) -> None:
        """Tries each feature alone, then the cheapest mixes of those that helped, and some role models."""
        here = per_feature(self.here[rows])
        down, up = self.prober.reach(rows, 0.5)
        probes = np.hstack([one_at_a_time(-down, self.movable), one_at_a_time(up, self.movable)])
        probes, scores = self._attempt(rows, probes, measuring=True)
        falling, rising = np.hsplit(slope(scores - here, np.abs(probes).sum(axis=-1)), 2)
        # At the edge of the observed range, the one side that was probed speaks for the other.
        falling = np.where(down[:, self.movable] > 0, falling, -rising)
        rising = np.where(up[:, self.movable] > 0, rising, -falling)
        weights = np.zeros(down.shape)
        weights[:, self.movable] = np.where(rising >= falling, np.maximum(rising, 0), -np.maximum(falling, 0))
        mixes = self.prober.cheapest(rows, weights, -here * _GAP_MULTIPLES)
        role_models = self.liked[:_ROLE_MODELS] - self.real[rows, None]
        self._attempt(rows, np.hstack([mixes, role_models]))

    def _climb(self, rows: Column, tries: int, rng: np.random.Generator) -> None:
        """Changes some features of the best moves so far: to others' values, to extremes, or by a nudge."""
        prober, real = self.prober, self.real[rows, None]
        shape = (tries, real.shape[-1])
        parents = self.parents[rows][:, rng.integers(_PARENTS, size=tries)]
        ranks = (len(self.liked) * rng.random(tries) ** 3).astype(int)
        borrowed = self.liked[ranks] - real
        extreme = prober.low + (prober.high - prober.low) * rng.uniform(-0.25, 1.25, shape) - real
        nudge = prober.width * rng.standard_normal(shape) * 10 ** rng.uniform(-1.3, 0.3, (tries, 1))
        kind = rng.random((tries, 1))
        changed = np.where(kind < 0.4, borrowed, np.where(kind < 0.6, extreme, parents + nudge))
        moves = np.where(self._some_features(tries, rng), changed, parents)
        moves[:, 0] = 2 * self.parents[rows, 0]  # a smooth model may accept only beyond the observed range
        self._attempt(rows, moves)

    def _some_features(self, tries: int, rng: np.random.Generator) -> np.ndarray:
        """For each try, between one and all of the movable features; more often few."""
        count = len(self.movable)
        order = rng.random((tries, count)).argsort(axis=-1)
        chosen = np.zeros((tries, self.real.shape[-1]), dtype=bool)
        chosen[:, self.movable] = order < np.floor((count + 1) ** rng.random((tries, 1)))
        return chosen

    def _trim(self, rows: Column) -> None:
        """Measures what each part of the move earns, and gives up those that earn least."""
        best, best_score = self.best[rows], per_feature(self.best_score[rows])
        without = best[:, None] - one_at_a_time(best, self.movable)
        moved = best[:, self.movable] != 0
        # Features that did not move need no probe: a move of nothing is not scored.
        _, scores = self._attempt(rows, without * moved[..., None], measuring=True)
        worth = np.zeros(best.shape)
        worth[:, self.movable] = np.maximum(slope(best_score - scores, np.abs(best[:, self.movable])), 0.0)
        weights = worth * np.sign(best)
        needed = per_feature(dot(weights, best))
        spare = np.minimum(best_score, needed)
        remixed = self.prober.cheapest(rows, weights, needed - spare * np.array([0.98, 0.5]))

        # Longest first among the parts that earn nothing.
        order = np.lexsort((-np.abs(best), slope(worth, np.abs(best)), best == 0), axis=-1)
        rank = order.argsort(axis=-1)[:, None]
        dropped = np.count_nonzero(best, axis=-1)[:, None, None] * np.array([0.2, 0.4, 0.6, 0.8])[:, None]
        pruned = best[:, None] * (rank >= dropped)
        scaled = best[:, None] * np.array([0.15, 0.4, 0.7])[:, None]
        longest = self.prober.width * np.array([4.0, 1.0])[:, None]
        capped = np.clip(best[:, None], -longest, longest)
        self._attempt(rows, np.hstack([remixed, pruned, scaled, capped]))

    def _polish(self, rows: Column, tries: int, boldness: float, rng: np.random.Generator) -> None:
        """Shrinks the whole move by up to half of `boldness`, and single long parts by any amount."""
        best = self.best[rows]
        rank = np.argsort(-np.abs(best), axis=-1, kind="stable").argsort(axis=-1)
        factors = np.ones((tries, best.shape[-1]))
        factors[:3] = 1 - boldness * np.array([[0.5], [0.3], [0.12]])
        for number in range(3, tries):
            factors[number, min(rng.geometric(0.5), len(self.movable)) - 1] = rng.random()
        moves = best[:, None] * factors.T[rank].swapaxes(1, 2)
        # In the later tries, part of the length saved goes to other features.
        sideways = rng.standard_normal(factors.shape) * self._some_features(tries, rng)
        sideways[: tries // 2] = 0
        sideways = slope(sideways, per_feature(self.prober.norm.length(sideways)))
        saved = per_feature(self.length[rows]) - self.prober.norm.length(moves)
        self._attempt(rows, moves + per_feature(saved) * sideways)
