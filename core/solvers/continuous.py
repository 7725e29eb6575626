"""The best response in continuous features that have bounds.

Moves that close the gap trade improving against faking along a frontier, which is followed by ever finer
chords. Each feature is turned so that moving it up gains score.
"""

from typing import NamedTuple, Self

import numpy as np

from gameable.core.arrays import Column, Matrix, PerTry, Vector, chunks, dot, per_feature, ratio
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.space import ActionSpace
from gameable.core.solvers.free import Segment, best_split, loss_within_budget
from gameable.core.solvers.movers import GAP_ERROR

_MOST_HALVINGS = 24
_CHUNK_CELLS = 40_000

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

    @property
    def move(self) -> Move:
        return Move(self.improve, self.fake)

    def take(self, rows: Column) -> "Solution":
        return Solution(*(part[rows] for part in self))

    def joined(self, other: "Solution") -> "Solution":
        return Solution(*map(np.concatenate, zip(self, other, strict=True)))

    def put(self, rows: Column, other: "Solution") -> None:
        for part, values in zip(self, other, strict=True):
            part[rows] = values


class Problem(NamedTuple):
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
        faked = nothing if costs.settled_fake is None else nothing + costs.settled_fake
        room = np.where(usable, room, 0.0)
        return cls(weights * usable, room, gap, gap * GAP_ERROR, nothing, faked, costs, space)

    def take(self, rows: Column) -> "Problem":
        return Problem._make([*(each[rows] for each in self[:-2]), self.costs.take(rows), self.space])

    def only(self, features: Vector) -> Self:
        """The same problem with no room on the other features."""
        return self._replace(weights=self.weights * features, room=np.where(features, self.room, 0.0))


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

    def take(self, *index: Column | slice) -> "_Points":
        return _Points(*(part[index] for part in self))


def best_within_bounds(problem: Problem, accuracy: Accuracy = EXACT) -> Solution:
    """The move with the least loss for each row, whether or not it is worth making."""
    plan, space = Solution.none(*problem.weights.shape), problem.space
    reachable = dot(problem.weights, problem.room) >= problem.gap - problem.slack
    unlike = (space.improvable != space.fakeable) | (space.scaled(np.ones(len(space.step))) != 1)
    mixed = problem.weights[:, unlike].any(axis=-1)
    for solve, chosen in ((_split_one_move, reachable & ~mixed), (_walk_frontier, reachable & mixed)):
        rows = np.flatnonzero(chosen)
        for chunk in chunks(len(rows), 1 + _CHUNK_CELLS // len(unlike)):
            plan.put(rows[chunk], solve(problem.take(rows[chunk]), accuracy))
    return plan


def _split_one_move(problem: Problem, accuracy: Accuracy) -> Solution:
    """When every feature takes both parts, both run along the shortest move: it acts as one feature."""
    norm = problem.costs.norm
    total = norm.fill(problem.weights, problem.room, problem.gap)
    length = norm.length(total)
    ones = np.ones((len(length), 1))
    along = problem._replace(weights=ones, room=ones * np.inf, gap=length, space=_ONE_FREE_FEATURE)
    split = _walk_frontier(along, accuracy)
    improve, fake = (total * ratio(part, per_feature(length), 0.0) for part in split.move)
    return Solution(improve, fake, split.loss)


def _walk_frontier(problem: Problem, accuracy: Accuracy) -> Solution:
    """Halves every chord until the survey is complete, and from then on only the two by the best point."""
    plan, rows, points = Solution.none(*problem.weights.shape), np.arange(len(problem.gap)), _ends(problem)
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
    norm, space = problem.costs.norm, problem.space
    first, second = points.take(slice(-1)), points.take(slice(1, None))
    middle = _Points(*((one + other) / 2 for one, other in zip(first, second, strict=True)))
    # The new point is the cheapest move at the prices that make its two neighbours equal.
    improve_price = np.maximum(first.faked - second.faked, 0.0)
    fake_price = np.maximum(second.improved - first.improved, 0.0)
    improve_ease = per_feature(norm.ease(middle.improved) * fake_price)
    fake_ease = per_feature(norm.ease(middle.faked) * improve_price) * _fake_ease(problem)
    ease, fake_share = norm.pooled(improve_ease * space.improvable, fake_ease * space.fakeable)
    alike_for_each_chord = problem.weights, problem.room, problem.gap
    weights, room, gap = (np.concatenate([each] * len(ease)) for each in alike_for_each_chord)
    total = norm.fill(weights, room, gap, np.concatenate(ease)).reshape(ease.shape)
    fake = total * fake_share
    found = _measured(total - fake, fake, problem)
    price_found, price_middle = (
        improve_price * at.improved + fake_price * at.faked for at in (found, middle)
    )
    saving = np.where((improve_price > 0) & (fake_price > 0), 1 - ratio(price_found, price_middle, 1.0), 0.0)
    # On a straight stretch the cheapest move may be an end of the chord, which would not halve it.
    straight = np.nonzero(saving <= TIE)
    finer = _Points(*(np.empty((2 * len(part) - 1, *part.shape[1:])) for part in points))
    for whole, old, new, fallback in zip(finer, points, found, middle, strict=True):
        new[straight] = fallback[straight]
        whole[::2], whole[1::2] = old, new
    return finer, saving.max(axis=0)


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
        rank = np.where(np.isinf(loss).all(axis=0), costs.spent(improved, faked), loss)
    chord = (rank <= rank.min(axis=0) * (1 + TIE)).argmax(axis=0)
    best = chord, np.arange(len(chord))
    return chord, ratio(most_faked[best] - faked[best], width[best], 0.0), loss[best]
