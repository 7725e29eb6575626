"""Imitation: the mean plan of the people whom someone sees, and blending one's own with it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import PerFeature, PerPerson, Term, per_feature, ratio
from gameable.core.moves.move import Move


class Peers(NamedTuple):
    """The mean plan of the pool that a person sees, and whether anyone is in it."""

    plan: Move
    present: PerPerson


def peers_of(
    plans: Move, in_pool: PerPerson, neighbours: Any = None, weight: PerPerson | None = None
) -> Peers:
    """`plans` are zero outside the pool. `neighbours` is a sparse (people, people) matrix for a single run.

    Without it, all see all. Each peer counts by their row `weight`.
    """

    def summed(values: PerFeature) -> PerFeature:
        values = values if weight is None else values * per_feature(weight)
        if neighbours is None:
            # Contiguous, so that the rounding is the same for a block as for one run.
            return np.ascontiguousarray(values).sum(axis=-2, keepdims=True)
        by_person = np.moveaxis(values, -2, 0)
        sums = neighbours @ by_person.reshape(len(by_person), -1)
        return np.moveaxis(sums.reshape(by_person.shape), 0, -2)

    size = summed(per_feature(in_pool).astype(float))
    return Peers(Move(*(ratio(summed(part), size, 0.0) for part in plans)), size[..., 0] > 0)


def blend(own: Move, peers: Peers, strength: Term) -> Move:
    weight = per_feature(strength * peers.present)
    improve, fake = (
        (1 - weight) * mine + weight * theirs for mine, theirs in zip(own, peers.plan, strict=True)
    )
    if own.switches is None:
        return Move(improve, fake)
    # There is no half of a switch: one's own stands for as long as one's own plan counts most.
    return replace(own.where(weight[..., 0] <= 0.5), improve=improve, fake=fake)
