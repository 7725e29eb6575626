"""The best response where no bound or step is in the way: two steepest ways, and the split between them."""

from typing import NamedTuple, Self

import numpy as np

from gameable.core.arrays import Column, PerFeature, PerPerson, Term, per_feature, ratio
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.solvers.movers import Movers

# Fixed, so that nobody's result depends on who else is solved with them.
_NEWTON_STEPS = 12


def free_response(movers: Movers) -> tuple[Move, PerPerson]:
    """The best move, and who finds it worth making. Gaps must be finite and not negative."""
    ways, costs = FreeWays.open_to(movers), movers.costs
    improved, faked = ways.split(movers.gap, costs)
    goes = (loss_within_budget(improved, faked, costs) < costs.benefit) & movers.may_try
    return Move(per_feature(improved * goes) * ways.improve, per_feature(faked * goes) * ways.fake), goes


class FreeWays(NamedTuple):
    """The steepest way to improve and to fake, where there are no bounds or steps, and the gain of each."""

    improve: PerFeature
    improve_gain: PerPerson
    fake: PerFeature
    fake_gain: PerPerson

    @classmethod
    def open_to(cls, movers: Movers) -> Self:
        weights, _, costs, position = movers
        space = position.space
        allowed = position.may_move(weights > 0)
        improve = fake = _steepest(weights, allowed & space.improvable, costs)
        if space.fake_scale is not None:
            way, gain = _steepest(weights / space.fake_scale, allowed & space.fakeable, costs)
            fake = way / space.fake_scale, gain
        elif (space.improvable != space.fakeable).any():
            fake = _steepest(weights, allowed & space.fakeable, costs)
        return cls(*improve, *fake)

    def split(self, gap: PerPerson, costs: Costs) -> tuple[PerPerson, PerPerson]:
        """The lengths (improved, faked) that close the gap best."""
        can_improve, can_fake = self.improve_gain > 0, self.fake_gain > 0
        most_faked = gap / np.where(can_fake, self.fake_gain, np.inf)
        least_faked = 0.0 if can_improve.all() else most_faked * ~can_improve
        gain_alone = np.where(can_improve & ~can_fake, self.improve_gain, np.inf)
        least_improved = 0.0 if can_fake.all() else gap / gain_alone
        rate = ratio(self.fake_gain, self.improve_gain, 0.0)
        return best_split(Segment(least_faked, most_faked, least_improved, rate), costs)


def _steepest(weights: PerFeature, allowed: PerFeature, costs: Costs) -> tuple[PerFeature, PerPerson]:
    everything = allowed.ndim == 1 and allowed.all()
    return costs.norm.steepest(weights if everything else np.multiply(weights, allowed, order="C"))


def loss_within_budget(improved: Column, faked: Column, costs: Costs) -> Column:
    """The loss, or infinity for a move that is too long or too dear for the budget."""
    loss = costs.loss(improved, faked)
    return loss if costs.budget is None else np.where(costs.affordable(improved, faked), loss, np.inf)


class Segment(NamedTuple):
    """The lengths on offer: each unit faked short of `most_faked` takes `rate` more of improvement."""

    least_faked: Term
    most_faked: PerPerson
    least_improved: Term
    rate: Term

    def improved(self, faked: Term) -> PerPerson:
        extra = (self.most_faked - faked) * self.rate
        return extra + self.least_improved if np.any(self.least_improved) else extra


def best_split(segment: Segment, costs: Costs) -> tuple[PerPerson, PerPerson]:
    """The lengths (improved, faked) with the least loss within the budget. A tie goes to faking.

    Where the budget allows no split, this is one that it does not cover, and the caller must check.
    The cap d <= 1 is ignored, as no move that reaches it is worth making.
    """
    least, most = _affordable_fakes(segment, costs)
    with np.errstate(all="ignore"):
        ideal = _linear_ideal(segment, costs) if costs.cost_power == 1 else _quadratic_ideal(segment, costs)
    faked = np.minimum(np.maximum(ideal, least), most)
    concave = np.greater(costs.detection, 1)
    if concave.any():
        # The risk is steepest at the first bit of faking, so the least fake is a second local optimum.
        honest_loss = costs.loss(segment.improved(least), least) * (1 + TIE)
        faked = np.where(concave & (honest_loss < costs.loss(segment.improved(faked), faked)), least, faked)
    return segment.improved(faked), faked


def _stake(costs: Costs) -> PerPerson:
    """What detection takes away, per unit of `detection_scale`."""
    stake = np.divide(costs.benefit + costs.penalty, costs.detection_scale)
    return stake if costs.unchecked is None else stake * costs.unchecked


def _linear_ideal(segment: Segment, costs: Costs) -> PerPerson:
    """The fake beyond which the loss rises, for `cost_power` 1."""
    detection = np.asarray(costs.detection, dtype=float)
    spared = costs.improve_cost * segment.rate
    saving = np.maximum(spared - costs.fake_cost, 0.0)
    exponent = detection / (1 - detection)
    balance = costs.detection_scale * np.exp(np.log(detection * saving / _stake(costs)) * exponent)
    balance = np.fmax(balance, 0.0)  # 0/0 where nothing is saved and nothing is at stake
    convex = (detection > 0) & (detection < 1)
    if convex.all():
        return balance
    price = costs.fake_cost + np.where(detection == 1, _stake(costs), 0.0)
    all_or_nothing = np.where((detection > 1) | (spared * (1 + TIE) >= price), np.inf, 0.0)
    return np.where(convex, balance, all_or_nothing)


def _effort_parabola(segment: Segment, costs: Costs) -> tuple[Term, PerPerson]:
    """For `cost_power` 2, effort is curvature·(faked - centre)² plus a constant."""
    curvature = costs.improve_cost * segment.rate * segment.rate + costs.fake_cost
    return curvature, ratio(costs.improve_cost * segment.rate * segment.improved(0.0), curvature, 0.0)


def _quadratic_ideal(segment: Segment, costs: Costs) -> PerPerson:
    """The largest fake at which the loss has a local minimum, for `cost_power` 2."""
    curvature, centre = _effort_parabola(segment, costs)
    watched = np.greater(costs.detection, 0)
    if not watched.any():
        return centre
    # With x = faked / centre, the slope is zero where x + fear·x^bend = 1. The logarithm of the left
    # side is convex in log x, so Newton's method descends to the largest root without overshooting.
    power = ratio(1.0, costs.detection, 1.0)
    bend = power - 1
    log_fear = np.log(_stake(costs) * power / (2 * curvature * centre))
    log_fear = log_fear + bend * np.log(centre / costs.detection_scale)
    log_x = np.where(bend > 0, np.minimum(-log_fear / bend, 0.0), 0.0)
    for _ in range(_NEWTON_STEPS):
        x, risk_term = np.exp(log_x), np.exp(log_fear + bend * log_x)
        side, slope = x + risk_term, x + bend * risk_term
        log_x = log_x - np.where(slope > 0, np.log(side) * side / slope, 0.0)
    x = np.where(bend == 0, 1 - np.exp(log_fear), np.exp(log_x))
    return centre * np.where(watched, np.fmin(np.fmax(x, 0.0), 1.0), 1.0)


def _affordable_fakes(segment: Segment, costs: Costs) -> tuple[Term, PerPerson]:
    """The least and most fake that the budget allows. Both are the thriftiest one if it allows none."""
    least, most = segment.least_faked, segment.most_faked
    if costs.budget is None or costs.budget_on == "score":
        return least, most
    at_least = costs.spent(segment.improved(least), least)
    at_most = costs.spent(segment.least_improved, most)
    if costs.budget_on == "cost" and costs.cost_power == 2:
        curvature, centre = _effort_parabola(segment, costs)
        spare = np.maximum(costs.budget - costs.effort(segment.improved(centre), centre), 0.0)
        reach = np.sqrt(ratio(spare, curvature, np.inf))
        lower, upper = centre - reach, centre + reach
    else:
        slope = costs.spent(-segment.rate, 1.0)
        lower = np.where(slope < 0, most + ratio(costs.budget - at_most, slope, 0.0), least)
        upper = np.where(slope > 0, least + ratio(costs.budget - at_least, slope, 0.0), most)
    return (
        np.where(costs.covers(at_least), least, np.clip(lower, least, most)),
        np.where(costs.covers(at_most), most, np.clip(upper, least, most)),
    )
