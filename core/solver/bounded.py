"""The best response within bounds, with every feature taken as continuous.

The pairs of lengths (improved, faked) that close a gap form a convex set, and the best lies on its
frontier. Any mixture of two moves on the frontier is valid too, so the search finds the best point on
chords between known moves, and halves the chords around it until they hug the frontier.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Array, dot, per_feature, ratio
from gameable.core.costs import TIE
from gameable.core.moves import Limits
from gameable.core.solver.problem import Plan, Problem, chunks, loss_within_budget
from gameable.core.solver.split import Segment, best_split


class Accuracy(NamedTuple):
    survey: int  # points on the whole frontier before the search narrows; the loss can have several dips
    bulge: float  # stop when the frontier is within this share of the chords


EXACT = Accuracy(survey=17, bulge=1e-8)
ROUGH = Accuracy(survey=5, bulge=3e-3)

_MOST_HALVINGS = 24
_CHUNK_CELLS = 100_000

_YES = np.array([True])
_ONE_FREE_FEATURE = Limits(_YES, _YES, _YES, _YES, np.array([-np.inf]), np.array([np.inf]), np.zeros(1))


class _Points(NamedTuple):
    """Moves along the frontier, from the most faked to the least: (points, rows[, features])."""

    improve: Array
    fake: Array
    improved: Array
    faked: Array

    def take(self, *index: Array) -> "_Points":
        return _Points(*(part[index] for part in self))


def best_within_bounds(problem: Problem, accuracy: Accuracy = EXACT) -> Plan:
    """The move with the least loss for each row, whether or not it is worth making."""
    count, features = problem.weights.shape
    plan = Plan.none(count, features)
    reachable = dot(problem.weights, problem.room) >= problem.gap - problem.slack
    mixed = problem.weights[:, problem.limits.improvable != problem.limits.fakeable].any(axis=-1)
    for solve, chosen in ((_split_one_move, reachable & ~mixed), (_walk_frontier, reachable & mixed)):
        rows = np.flatnonzero(chosen)
        for chunk in chunks(len(rows), 1 + _CHUNK_CELLS // features):
            plan.put(rows[chunk], solve(problem.take(rows[chunk]), accuracy))
    return plan


def _split_one_move(problem: Problem, accuracy: Accuracy) -> Plan:
    """When every feature takes both parts, both run along the shortest move: it acts as one feature."""
    norm = problem.costs.norm
    total = norm.fill(problem.weights, problem.room, problem.gap)
    length = norm.length(total)
    ones = np.ones((len(length), 1))
    along = replace(problem, weights=ones, room=ones * np.inf, gap=length, limits=_ONE_FREE_FEATURE)
    split = _walk_frontier(along, accuracy)
    improve_share, fake_share = (
        ratio(part, per_feature(length), 0.0) for part in (split.improve, split.fake)
    )
    return Plan(total * improve_share, total * fake_share, split.loss)


def _walk_frontier(problem: Problem, accuracy: Accuracy) -> Plan:
    plan = Plan.none(*problem.weights.shape)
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
        plan.put(rows[done], Plan(improve, fake, loss[done]))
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


def _measured(improve: Array, fake: Array, problem: Problem) -> _Points:
    norm = problem.costs.norm
    improved = norm.joined(problem.improved, norm.length(improve))
    return _Points(improve, fake, improved, norm.joined(problem.faked, norm.length(fake)))


def _ends(problem: Problem) -> _Points:
    """The move that improves least, and the one that fakes least."""
    most_fake, least_improve = _prefer(problem.limits.fakeable, problem)
    most_improve, least_fake = _prefer(problem.limits.improvable, problem)
    return _measured(np.stack([least_improve, most_improve]), np.stack([most_fake, least_fake]), problem)


def _prefer(features: Array, problem: Problem) -> tuple[Array, Array]:
    """A move on `features` that closes as much of the gap as it can, and one on the others for the rest."""
    fill = problem.costs.norm.fill
    if features.all():
        return fill(problem.weights, problem.room, problem.gap), np.zeros(problem.weights.shape)
    first, second = problem.only(features), problem.only(~features)
    rest = problem.gap - dot(first.weights, first.room)
    rest = np.where(rest > problem.slack, rest, 0.0)
    return fill(first.weights, first.room, problem.gap), fill(second.weights, second.room, rest)


def _halve_chords(points: _Points, problem: Problem) -> tuple[_Points, Array]:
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


def _beyond_chord(first: _Points, second: _Points, problem: Problem) -> tuple[_Points, Array]:
    """A frontier point between two others, and the share it saves at prices that make those two equal."""
    norm, limits = problem.costs.norm, problem.limits
    middle = _Points(*((one + other) / 2 for one, other in zip(first, second, strict=True)))
    improve_price = np.maximum(first.faked - second.faked, 0.0)
    fake_price = np.maximum(second.improved - first.improved, 0.0)
    improve_ease = per_feature(norm.ease(middle.improved) * fake_price)
    fake_ease = per_feature(norm.ease(middle.faked) * improve_price)
    ease, fake_share = norm.pooled(improve_ease * limits.improvable, fake_ease * limits.fakeable)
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


def _best_on_chords(points: _Points, problem: Problem) -> tuple[Array, Array, Array]:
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
