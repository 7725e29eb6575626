"""The best response: the improvement and the fake that close a gap with the greatest utility."""

import numpy as np

from gameable.core.arrays import Array, per_feature, ratio
from gameable.core.costs import Costs
from gameable.core.moves import Move, Position
from gameable.core.norms import L1


def best_response(weights: Array, gap: Array, costs: Costs, position: Position) -> Move:
    """The best way to raise `weights`·z by `gap`. No move where gap <= 0 or no way is worth making."""
    limits = position.limits
    useful = np.where(weights > 0, limits.can_rise, limits.can_fall)
    if position.missing is not None:
        useful = useful & ~position.missing
    improve_way, improve_gain = costs.norm.steepest(weights * (useful & limits.improvable))
    fake_way, fake_gain = costs.norm.steepest(weights * (useful & limits.fakeable))
    gap = np.maximum(gap, 0.0)
    most = ratio(gap, fake_gain, 0.0)
    rate = ratio(fake_gain, improve_gain, 0.0)
    phi = np.asarray(costs.detection, dtype=float)
    saving = np.maximum(costs.improve_cost * rate - costs.fake_cost, 0)
    with np.errstate(all="ignore"):
        base = phi * costs.detection_scale * saving / (costs.benefit + costs.penalty)
        ideal = costs.detection_scale * base ** (phi / (1 - phi))
    ideal = np.where(phi == 0, np.where(saving > 0, np.inf, 0), np.where(phi >= 1, np.where(base >= 1, np.inf, 0), ideal))
    faked = np.minimum(most, np.where(improve_gain > 0, ideal, np.inf))
    improved = np.where(fake_gain > 0, (most - faked) * rate, ratio(gap, improve_gain, 0.0))
    goes = costs.loss(improved, faked) < costs.benefit
    goes &= costs.affordable(improved, faked, ratio(gap, L1.length(weights), 0.0))
    return Move(per_feature(improved * goes) * improve_way, per_feature(faked * goes) * fake_way)


def follow(direction: Array, gap: Array, costs: Costs, position: Position) -> Move:
    """The best split of a move of Euclidean length `gap` along the unit vector `direction`."""
    return best_response(direction, gap, costs, position)
