"""The six regions of Ebrahimi et al., where bias changes what a person does."""

import numpy as np

from gameable.core.arrays import Array
from gameable.core.costs import Costs
from gameable.core.moves import Position
from gameable.core.perception import Belief
from gameable.core.rules import tolerance
from gameable.core.schema import Schema

REGIONS = {
    0: "would not move either way",
    1: "believes they are accepted",
    2: "makes a futile effort",
    3: "undershoots",
    4: "overshoots",
    5: "makes a needless effort",
    6: "gives up",
}


def regions(
    truth: Belief, biased: Belief, costs: Costs, position: Position, schema: Schema, margin: Array = 0.0
) -> Array:
    """Each person's region, from how they would fare as a rational and as a biased person."""

    def passes(belief: Belief, features: Array) -> Array:
        return belief.shortfall(features) <= tolerance(belief, schema)

    def step(belief: Belief) -> Array:
        gap = belief.raised(margin).shortfall(position.real) * ~passes(belief, position.real)
        move = belief.way_in(gap, costs, position)
        return move.improve + move.fake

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
