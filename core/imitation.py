"""Blending a person's own plan with the mean plan of their peers."""

from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Array, per_feature, ratio
from gameable.core.moves import Move


class Peers(NamedTuple):
    """The mean plan of the pool that a person sees, and whether anyone is in it."""

    plan: Move
    present: Array


def peers_of(plans: Move, in_pool: Array, neighbours: Any = None) -> Peers:
    """`plans` are zero outside the pool. `neighbours` is a sparse (people, people) matrix for a single run.

    Without it, all see all.
    """

    def summed(values: Array) -> Array:
        if neighbours is None:
            # Contiguous, so that the rounding is the same for a block as for one run.
            return np.ascontiguousarray(values).sum(axis=-2, keepdims=True)
        by_person = np.moveaxis(values, -2, 0)
        sums = neighbours @ by_person.reshape(len(by_person), -1)
        return np.moveaxis(sums.reshape(by_person.shape), 0, -2)

    size = summed(per_feature(in_pool).astype(float))
    return Peers(Move(*(ratio(summed(part), size, 0.0) for part in plans)), size[..., 0] > 0)


def blend(own: Move, peers: Peers, strength: Array) -> Move:
    weight = per_feature(strength * peers.present)
    return Move(
        *((1 - weight) * mine + weight * theirs for mine, theirs in zip(own, peers.plan, strict=True))
    )
