"""What a person believes about the rule."""

from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Array, dot, per_feature, ratio
from gameable.core.costs import Costs
from gameable.core.moves import Move, Position
from gameable.core.norms import L2
from gameable.core.response import best_response, follow


class Belief(NamedTuple):
    """ "I am accepted when weights·features reaches threshold", in model coordinates.

    A `directed` belief comes from a counterfactual: the weights are a unit vector, and the only way in.
    """

    weights: Array
    threshold: Array
    directed: bool = False

    def shortfall(self, features: Array) -> Array:
        return self.threshold - dot(self.weights, features)

    def raised(self, distance: Array) -> "Belief":
        """The same belief with its boundary moved outwards by `distance`."""
        return self._replace(threshold=self.threshold + distance * L2.length(self.weights))

    def way_in(self, gap: Array, costs: Costs, position: Position) -> Move:
        """The best move that gains `gap`, for someone who holds this belief."""
        return (follow if self.directed else best_response)(self.weights, gap, costs, position)


def prelec_weights(weights: Array, gamma: Array) -> Array:
    """Rank-dependent Prelec weights, with the signs and the total size of the true ones."""
    sizes = np.abs(weights)
    lightest_first = np.argsort(-sizes, axis=-1, kind="stable")[..., ::-1]
    running = np.cumsum(np.take_along_axis(sizes, lightest_first, axis=-1), axis=-1)
    total = running[..., -1:]
    # A forward sum can end above 1 and give NaN; the share left after each weight cannot.
    left = ratio(np.concatenate([np.zeros_like(total), running], axis=-1), total, 0.0)
    with np.errstate(divide="ignore", over="ignore"):
        weighted = np.exp(-np.exp(np.log(-np.log1p(-left)) * per_feature(gamma)))
    perceived = weighted[..., :-1] - weighted[..., 1:]
    unsort = np.broadcast_to(np.argsort(lightest_first, axis=-1), perceived.shape)
    return np.take_along_axis(perceived, unsort, axis=-1) * total * np.sign(weights)
