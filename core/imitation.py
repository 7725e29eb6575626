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
    """`neighbours` is a sparse (people, people) matrix for a single run. Without it, all see all."""

    def summed(values: Array) -> Array:
        if neighbours is None:
            # People last and contiguous: then the rounding is the same for a block as for one run.
            return np.ascontiguousarray(np.swapaxes(values, -1, -2)).sum(axis=-1)[..., None, :]
        by_person = np.moveaxis(values, -2, 0)
        return np.moveaxis(
            (neighbours @ by_person.reshape(len(by_person), -1)).reshape(by_person.shape), 0, -2
        )

    members = per_feature(in_pool)
    size = summed(members.astype(float))
    return Peers(Move(*(ratio(summed(part * members), size, 0.0) for part in plans)), size[..., 0] > 0)


def blend(own: Move, peers: Peers, strength: Array) -> Move:
    weight = per_feature(strength * peers.present)
    return Move(
        *((1 - weight) * mine + weight * theirs for mine, theirs in zip(own, peers.plan, strict=True))
    )
