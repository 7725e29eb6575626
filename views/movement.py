"""What a picture of people's moves should show, whoever draws it."""

import numpy as np

from gameable.core.arrays import Array
from gameable.core.norms import L2
from gameable.core.population import People
from gameable.core.rules import Rule

_TAIL = 0.05
_REACH = 2  # in long moves


def lasting_moves(people: People) -> tuple[Array, Array]:
    """How far each person has improved and faked over all rounds, since few still move in a late one."""
    return L2.length(people.real - people.arrivals.start)[0], L2.length(people.fake)[0]


def telling_features(people: People, rule: Rule) -> list[int]:
    """The two features that were changed most; failing that, those that could be, and weigh most."""
    schema = people.source.schema
    spread = schema.spread / schema.unit
    moved = np.abs(people.reported - people.arrivals.start)[0].sum(axis=0) / spread
    weight = np.zeros_like(moved) if rule.linear is None else np.abs(rule.linear.weights.ravel()) * spread
    return sorted(np.lexsort((-weight, ~schema.limits.movable, -moved))[:2].tolist())


def near_threshold(start: Array, end: Array) -> tuple[float, float] | None:
    """The range of scores in which moves can be seen, where 0 is the threshold. None if no score changed.

    Imitators far below it shuffle a little, so it is measured in moves and does not take in every mover.
    """
    moved = start != end
    if not moved.any():
        return None
    start, end = start[moved], end[moved]
    reach = _REACH * np.quantile(np.abs(end - start), 1 - _TAIL)
    places = np.concatenate([start, end])
    near = places[np.abs(places) <= reach]
    if near.size < places.size / 4:  # few get anywhere near it
        near = places
    low, high = np.quantile(np.append(near, 0), [_TAIL / 5, 1 - _TAIL / 5])
    low, high = min(low, 0), max(high, 0)
    return float(low - 0.05 * (high - low)), float(max(high + 0.05 * (high - low), -0.25 * low))
