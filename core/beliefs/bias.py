"""How bias distorts the weights that a person believes in, and the six regions where that matters."""

import numpy as np

from gameable.core.arrays import PerFeature, PerPerson, Term, per_feature, ratio
from gameable.core.beliefs.belief import Belief, tolerance
from gameable.core.moves.costs import Costs
from gameable.core.moves.position import Position
from gameable.core.people.schema import Schema

_EQUAL = 1e-9  # weights that differ by less than this share of their size

REGIONS = {
    0: "would not move either way",
    1: "believes they are accepted",
    2: "makes a futile effort",
    3: "undershoots",
    4: "overshoots",
    5: "makes a needless effort",
    6: "gives up",
}


def prelec_weights(weights: PerFeature, gamma: Term) -> PerFeature:
    """Rank-dependent Prelec weights, with the signs and the total size of the true ones."""
    sizes = np.abs(weights)
    lightest_first = np.argsort(-sizes, axis=-1, kind="stable")[..., ::-1]
    ranked = np.take_along_axis(sizes, lightest_first, axis=-1)
    running = np.cumsum(ranked, axis=-1)
    total = running[..., -1:]
    # A forward sum can end above 1 and give NaN; the share left after each weight cannot.
    left = ratio(np.concatenate([np.zeros_like(total), running], axis=-1), total, 0.0)
    with np.errstate(divide="ignore", over="ignore"):
        weighted = np.exp(-np.exp(np.log(-np.log1p(-left)) * per_feature(gamma)))
    perceived = _shared_by_equals(weighted, ranked)
    unsort = np.broadcast_to(np.argsort(lightest_first, axis=-1), perceived.shape)
    return np.take_along_axis(perceived, unsort, axis=-1) * total * np.sign(weights)


def _shared_by_equals(weighted: PerFeature, ranked: PerFeature) -> PerFeature:
    """Each rank's step of the `weighted` curve. Equal weights share theirs, so column order cannot matter."""
    like_next = (ranked[..., 1:] - ranked[..., :-1] <= _EQUAL * ranked[..., 1:]) & (ranked[..., 1:] > 0)
    if not like_next.any():
        return weighted[..., :-1] - weighted[..., 1:]
    ranks, edge = np.arange(ranked.shape[-1]), np.zeros((*ranked.shape[:-1], 1), dtype=bool)
    first = np.maximum.accumulate(np.where(np.concatenate([edge, like_next], -1), 0, ranks), axis=-1)
    last = np.where(np.concatenate([like_next, edge], -1), len(ranks), ranks + 1)
    last = np.minimum.accumulate(last[..., ::-1], axis=-1)[..., ::-1]
    shape = (*weighted.shape[:-1], len(ranks))
    start, end = (
        np.take_along_axis(weighted, np.broadcast_to(each, shape), axis=-1) for each in (first, last)
    )
    return (start - end) / (last - first)


def regions(
    truth: Belief, biased: Belief, costs: Costs, position: Position, schema: Schema, margin: Term = 0.0
) -> PerPerson:
    """Each person's region, from how they would fare as a rational and as a biased person."""

    def passes(belief: Belief, features: PerFeature) -> PerPerson:
        return belief.shortfall(features) <= tolerance(belief, schema)

    def step(belief: Belief) -> PerFeature:
        gap = belief.raised(margin).shortfall(position.real) * ~passes(belief, position.real)
        return position.total(belief.best_move(gap, costs, position))

    biased_step = step(biased)
    moves, rational_moves = biased_step.any(axis=-1), step(truth).any(axis=-1)
    conditions = {
        5: moves & passes(truth, position.real),
        2: moves & ~rational_moves,
        4: moves & passes(truth, position.real + biased_step),
        3: moves,
        1: rational_moves & passes(biased, position.real),
        6: rational_moves,
    }
    return np.select(np.broadcast_arrays(*conditions.values()), list(conditions), 0)
