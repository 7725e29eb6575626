"""A linear account of a non-linear model around each person: weights, and a threshold that can be trusted.

A forest is flat almost everywhere, so the weights are slopes over a good part of each feature's spread.
The threshold lies where the model really accepts on the person's cheapest way along those weights.
"""

import numpy as np

from gameable.core.arrays import Array, dot, per_feature
from gameable.core.estimators.probing import Prober, Score, Spread, one_at_a_time, slope
from gameable.core.moves import Position
from gameable.core.norms import Norm
from gameable.core.solver.problem import chunks

_PROBE_WIDTHS = (0.5, 3.0)  # the wider probes are for those whom the narrower ones show no way in
_GAP_MULTIPLES = np.array([0.15, 0.5, 1.005, 2.0, 4.0, 10.0])
_LEAST_WIDTHS = np.array([0.0002, 0.001, 0.004, 0.02, 0.08, 0.3])
_HALVINGS = 5
_CHUNK_CELLS = 4_000_000


def local_weights(score: Score, position: Position, examples: Array, norm: Norm) -> tuple[Array, Array]:
    """Each person's weights and threshold. `examples` are the population's points, which set the scale.

    Nobody's account depends on who else is asked.
    """
    count, features = position.real.shape
    prober = Prober(score, position, Spread.of(examples), norm)
    weights, gap = np.zeros((count, features)), np.zeros(count)
    for chunk in chunks(count, max(_CHUNK_CELLS // (2 * features * features), 1)):
        people = np.arange(count)[chunk]
        weights[chunk], gap[chunk] = _account(prober, people)
    return weights, dot(weights, position.real) + gap


def _account(prober: Prober, people: Array) -> tuple[Array, Array]:
    """The weights, and the gain in weights·z that each person needs."""
    here = prober.score(prober.real[people], people)
    weights, gap = np.zeros((len(people), len(prober.step))), -here
    rows = np.arange(len(people))
    for width in _PROBE_WIDTHS:
        slopes = _slopes(prober, people[rows], here[rows], width)
        needed = _gain_needed(prober, people[rows], slopes, here[rows])
        leads_in = np.isfinite(needed)
        better = leads_in | ~weights[rows].any(axis=-1)
        weights[rows[better]] = slopes[better]
        gap[rows[leads_in]] = needed[leads_in]
        rows = rows[~leads_in]
        if not rows.size:
            break
    return weights, gap


def _slopes(prober: Prober, people: Array, here: Array, width: float) -> Array:
    down, up = prober.reach(people, width)
    features = np.arange(down.shape[-1])
    moves = np.hstack([one_at_a_time(-down, features), one_at_a_time(up, features)])
    scores = prober.scores(people, moves, np.hstack([down, up]) > 0)
    below, above = np.hsplit(scores, 2)
    run = down * np.isfinite(below) + up * np.isfinite(above)
    below, above = (np.where(np.isfinite(side), side, per_feature(here)) for side in (below, above))
    return slope(above - below, run)


def _gain_needed(prober: Prober, people: Array, weights: Array, here: Array) -> Array:
    """The least gain found at which the model accepts; infinite if none is. Negative for the accepted."""
    needed = -here
    rows = np.flatnonzero(here < 0)
    if not rows.size:
        return needed
    people, weights, here = people[rows], weights[rows], here[rows]
    # A tie that the model rejects has next to no gap, yet it takes a real move to leave it.
    least = per_feature(dot(np.abs(weights), prober.spread.width)) * _LEAST_WIDTHS
    moves = prober.cheapest(people, weights, np.maximum(per_feature(-here) * _GAP_MULTIPLES, least))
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
