"""The best response in continuous features: the split between improving and faking, and bounds.

Problems are laid out as one row a person, with each feature turned so that moving it up gains score.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gameable.core.arrays import (
    Column,
    Matrix,
    PerPerson,
    PerTry,
    Term,
    Vector,
    chunks,
    dot,
    per_feature,
    ratio,
)
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.space import ActionSpace

# A gap counts as closed when at most this share of it is left.
GAP_ERROR = 1e-11

# Fixed, so that nobody's result depends on who else is solved with them.
_NEWTON_STEPS = 12

_MOST_HALVINGS = 24
_CHUNK_CELLS = 100_000

_YES = np.array([True])
_ONE_FREE_FEATURE = ActionSpace(_YES, _YES, _YES, _YES, np.array([-np.inf]), np.array([np.inf]), np.zeros(1))


class Solution(NamedTuple):
    """A move for each row, and its loss. The loss is infinite where there is no way in."""

    improve: Matrix
    fake: Matrix
    loss: Column

    @classmethod
    def none(cls, rows: int, features: int) -> Self:
        return cls(np.zeros((rows, features)), np.zeros((rows, features)), np.full(rows, np.inf))

    def take(self, rows: Column) -> "Solution":
        return Solution(*(part[rows] for part in self))

    def joined(self, other: "Solution") -> "Solution":
        return Solution(*map(np.concatenate, zip(self, other, strict=True)))

    def put(self, rows: Column, other: "Solution") -> None:
        for part, values in zip(self, other, strict=True):
            part[rows] = values


@dataclass(frozen=True)
class Problem:
    """Gain `gap` with improvement plus fake at most `room`. `weights` and `room` are 0 together."""

    weights: Matrix  # (rows, features)
    room: Matrix  # (rows, features)
    gap: Column
    slack: Column  # the part of the gap that may be left to rounding error
    improved: Column  # the lengths of what is already settled, on features that now have no room
    faked: Column
    costs: Costs  # a score budget does not depend on the move, and is checked beforehand
    space: ActionSpace  # for the kinds and steps; `room` holds the rest

    @classmethod
    def for_gap(cls, weights: Matrix, room: Matrix, gap: Column, costs: Costs, space: ActionSpace) -> Self:
        usable = (weights > 0) & (room > 0)
        nothing = np.zeros(len(gap))
        return cls(
            weights * usable,
            np.where(usable, room, 0.0),
            gap,
            gap * GAP_ERROR,
            nothing,
            nothing if costs.settled_fake is None else nothing + costs.settled_fake,
            costs,
            space,
        )

    def take(self, rows: Column) -> "Problem":
        return Problem(
            self.weights[rows],
            self.room[rows],
            self.gap[rows],
            self.slack[rows],
            self.improved[rows],
            self.faked[rows],
            self.costs.select(lambda term: term[rows]),
            self.space,
        )

    def only(self, features: Vector) -> Self:
        """The same problem with no room on the other features."""
        return replace(self, weights=self.weights * features, room=np.where(features, self.room, 0.0))


def loss_within_budget(improved: Column, faked: Column, costs: Costs) -> Column:
    """The loss, or infinity for a move that is too long or too dear for the budget."""
    loss = costs.loss(improved, faked)
    return loss if costs.budget is None else np.where(costs.affordable(improved, faked, 0.0), loss, np.inf)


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
    at_least = costs.spent(segment.improved(least), least, 0.0)
    at_most = costs.spent(segment.least_improved, most, 0.0)
    if costs.budget_on == "cost" and costs.cost_power == 2:
        curvature, centre = _effort_parabola(segment, costs)
        spare = np.maximum(costs.budget - costs.effort(segment.improved(centre), centre), 0.0)
        reach = np.sqrt(ratio(spare, curvature, np.inf))
        lower, upper = centre - reach, centre + reach
    else:
        slope = costs.spent(-segment.rate, 1.0, 0.0)
        lower = np.where(slope < 0, most + ratio(costs.budget - at_most, slope, 0.0), least)
        upper = np.where(slope > 0, least + ratio(costs.budget - at_least, slope, 0.0), most)
    return (
        np.where(costs.covers(at_least), least, np.clip(lower, least, most)),
        np.where(costs.covers(at_most), most, np.clip(upper, least, most)),
    )


class Accuracy(NamedTuple):
    survey: int  # points on the whole frontier before the search narrows; the loss can have several dips
    bulge: float  # stop when the frontier is within this share of the chords


EXACT = Accuracy(survey=17, bulge=1e-8)
ROUGH = Accuracy(survey=5, bulge=3e-3)


class _Points(NamedTuple):
    """Moves along the frontier, from the most faked to the least: (points, rows[, features])."""

    improve: PerTry
    fake: PerTry
    improved: PerTry
    faked: PerTry

    def take(self, *index: Column | int) -> "_Points":
        return _Points(*(part[index] for part in self))


def best_within_bounds(problem: Problem, accuracy: Accuracy = EXACT) -> Solution:
    """The move with the least loss for each row, whether or not it is worth making."""
    count, features = problem.weights.shape
    plan = Solution.none(count, features)
    reachable = dot(problem.weights, problem.room) >= problem.gap - problem.slack
    space = problem.space
    unlike = (space.improvable != space.fakeable) | (space.scaled(np.ones(features)) != 1)
    mixed = problem.weights[:, unlike].any(axis=-1)
    for solve, chosen in ((_split_one_move, reachable & ~mixed), (_walk_frontier, reachable & mixed)):
        rows = np.flatnonzero(chosen)
        for chunk in chunks(len(rows), 1 + _CHUNK_CELLS // features):
            plan.put(rows[chunk], solve(problem.take(rows[chunk]), accuracy))
    return plan


def _split_one_move(problem: Problem, accuracy: Accuracy) -> Solution:
    """When every feature takes both parts, both run along the shortest move: it acts as one feature."""
    norm = problem.costs.norm
    total = norm.fill(problem.weights, problem.room, problem.gap)
    length = norm.length(total)
    ones = np.ones((len(length), 1))
    along = replace(problem, weights=ones, room=ones * np.inf, gap=length, space=_ONE_FREE_FEATURE)
    split = _walk_frontier(along, accuracy)
    improve_share, fake_share = (
        ratio(part, per_feature(length), 0.0) for part in (split.improve, split.fake)
    )
    return Solution(total * improve_share, total * fake_share, split.loss)


def _walk_frontier(problem: Problem, accuracy: Accuracy) -> Solution:
    plan = Solution.none(*problem.weights.shape)
    rows = np.arange(len(problem.gap))
    points = _ends(problem)
    for halvings_left in reversed(range(_MOST_HALVINGS)):
        points, bulge = _halve_chords(points, problem)
        chord, share, loss = _best_on_chords(points, problem)
        goes_on = (bulge > accuracy.bulge) & (halvings_left > 0)
        done, going = np.flatnonzero(~goes_on), np.flatnonzero(goes_on)
        first, second = points.take(chord[done], done), points.take(chord[done] + 1, done)
        onward = per_feature(share[done])
        improve = first.improve * (1 - onward) + second.improve * onward
        fake = first.fake * (1 - onward) + second.fake * onward
        plan.put(rows[done], Solution(improve, fake, loss[done]))
        if not going.size:
            break
        count = len(points.faked)
        kept = np.arange(count)[:, None]
        if count >= accuracy.survey:
            nearest = np.clip(chord[going] + (share[going] > 0.5), 1, count - 2)
            kept = nearest + np.array([[-1], [0], [1]])
            accuracy = accuracy._replace(survey=0)
        points, problem, rows = points.take(kept, going), problem.take(going), rows[going]
    return plan


def _measured(improve: np.ndarray, fake: np.ndarray, problem: Problem) -> _Points:
    norm = problem.costs.norm
    improved = norm.joined(problem.improved, norm.length(improve))
    return _Points(
        improve, fake, improved, norm.joined(problem.faked, norm.length(problem.space.scaled(fake)))
    )


def _fake_ease(problem: Problem) -> Matrix | float:
    scale = problem.space.fake_scale
    return 1.0 if scale is None else np.broadcast_to(problem.costs.norm.ease_at(scale), problem.weights.shape)


def _ends(problem: Problem) -> _Points:
    """The move that improves least, and the one that fakes least."""
    fake_ease = _fake_ease(problem)
    most_fake, least_improve = _prefer(problem.space.fakeable, problem, fake_ease, 1.0)
    most_improve, least_fake = _prefer(problem.space.improvable, problem, 1.0, fake_ease)
    return _measured(np.stack([least_improve, most_improve]), np.stack([most_fake, least_fake]), problem)


def _prefer(
    features: Vector, problem: Problem, ease: Matrix | float, other_ease: Matrix | float
) -> tuple[Matrix, Matrix]:
    """A move on `features` that closes as much of the gap as it can, and one on the others for the rest."""
    fill = problem.costs.norm.fill
    if features.all():
        return fill(problem.weights, problem.room, problem.gap, ease), np.zeros(problem.weights.shape)
    first, second = problem.only(features), problem.only(~features)
    rest = problem.gap - dot(first.weights, first.room)
    rest = np.where(rest > problem.slack, rest, 0.0)
    preferred = fill(first.weights, first.room, problem.gap, ease)
    return preferred, fill(second.weights, second.room, rest, other_ease)


def _halve_chords(points: _Points, problem: Problem) -> tuple[_Points, Column]:
    """The points with a new one between each pair, and how far the frontier bulges beyond the chords."""
    count = len(points.faked)
    finer = _Points(*(np.empty((2 * count - 1, *part.shape[1:])) for part in points))
    for whole, part in zip(finer, points, strict=True):
        whole[::2] = part
    bulge = np.zeros(len(problem.gap))
    for chord in range(count - 1):
        between, gain = _beyond_chord(points.take(chord), points.take(chord + 1), problem)
        bulge = np.maximum(bulge, gain)
        for whole, part in zip(finer, between, strict=True):
            whole[2 * chord + 1] = part
    return finer, bulge


def _beyond_chord(first: _Points, second: _Points, problem: Problem) -> tuple[_Points, Column]:
    """A frontier point between two others, and the share it saves at prices that make those two equal."""
    norm, space = problem.costs.norm, problem.space
    middle = _Points(*((one + other) / 2 for one, other in zip(first, second, strict=True)))
    improve_price = np.maximum(first.faked - second.faked, 0.0)
    fake_price = np.maximum(second.improved - first.improved, 0.0)
    improve_ease = per_feature(norm.ease(middle.improved) * fake_price)
    fake_ease = per_feature(norm.ease(middle.faked) * improve_price) * _fake_ease(problem)
    ease, fake_share = norm.pooled(improve_ease * space.improvable, fake_ease * space.fakeable)
    total = norm.fill(problem.weights, problem.room, problem.gap, ease)
    fake = total * fake_share
    found = _measured(total - fake, fake, problem)
    price_found, price_middle = (
        improve_price * at.improved + fake_price * at.faked for at in (found, middle)
    )
    saving = np.where((improve_price > 0) & (fake_price > 0), 1 - ratio(price_found, price_middle, 1.0), 0.0)
    # On a straight stretch the cheapest move may be an end of the chord, which would not halve it.
    straight = np.flatnonzero(saving <= TIE)
    for part, fallback in zip(found, middle, strict=True):
        part[straight] = fallback[straight]
    return found, saving


def _best_on_chords(points: _Points, problem: Problem) -> tuple[Column, Column, Column]:
    """For each row: the best chord, how far along it the best split lies, and the loss there."""
    costs = problem.costs
    most_faked = points.faked[:-1]
    least_faked = np.minimum(points.faked[1:], most_faked)
    width = most_faked - least_faked
    rate = ratio(np.maximum(np.diff(points.improved, axis=0), 0.0), width, 0.0)
    improved, faked = best_split(Segment(least_faked, most_faked, points.improved[:-1], rate), costs)
    rank = loss = loss_within_budget(improved, faked, costs)
    if costs.budget is not None:
        # The frontier may fit the budget where no chord does yet: look where they come closest.
        rank = np.where(np.isinf(loss).all(axis=0), costs.spent(improved, faked, 0.0), loss)
    chord = (rank <= rank.min(axis=0) * (1 + TIE)).argmax(axis=0)
    best = chord, np.arange(len(chord))
    return chord, ratio(most_faked[best] - faked[best], width[best], 0.0), loss[best]
