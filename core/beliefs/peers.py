"""Learning the rule from a few others' reports and decisions (Ghalme et al. 2021)."""

from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix, PerTry, Vector, chunks, dot, per_feature, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.counting import drawn
from gameable.core.norms import L2
from gameable.core.people.population import People

_CHUNK_CELLS = 400_000
_STEPS = 40  # fixed, so that nobody's fit depends on who else is fitted with them


def learned_from_peers(
    people: People, accepted: Column, seen: Vector, count: int, neighbours: Any, random: np.random.Generator
) -> Belief:
    """Each person's own linear rule in the `seen` features; none for who sees only one kind of decision."""
    reports = people.reported[0] * (seen & ~people.source.schema.space.hidden)
    weights, threshold = np.zeros(reports.shape), np.zeros(len(reports))
    weight = None if people.weight is None else people.weight[0]
    in_random_order = None if neighbours is None else _shuffled(neighbours, weight, random)
    for chunk in chunks(len(reports), 1 + _CHUNK_CELLS // (count * reports.shape[-1])):
        lookers = np.arange(len(reports))[chunk]
        if in_random_order is not None:
            others = _first_neighbours(neighbours.indptr, in_random_order, lookers, count)
        elif weight is not None:
            others = drawn(weight, random.random((len(lookers), count)))
        else:
            others = (
                lookers[:, None] + random.integers(1, max(len(reports), 2), (len(lookers), count))
            ) % len(reports)
        good, bad = (others >= 0) & accepted[others], (others >= 0) & ~accepted[others]
        both = good.any(axis=-1) & bad.any(axis=-1)
        weights[lookers[both]], threshold[lookers[both]] = _fitted(
            reports[others[both]], good[both], bad[both]
        )
    return Belief(weights[None], threshold[None])


def _shuffled(neighbours: Any, weight: Column | None, random: np.random.Generator) -> Column:
    """Each person's neighbours in a random order, in which a heavier row tends to come earlier."""
    lookers = np.repeat(np.arange(neighbours.shape[0]), np.diff(neighbours.indptr))
    order = random.random(len(lookers))
    if weight is not None:
        order = ratio(-np.log1p(-order), weight[neighbours.indices], np.inf)
    return np.append(neighbours.indices[np.lexsort((order, lookers))], -1)


def _first_neighbours(starts: Column, neighbours: Column, lookers: Column, count: int) -> Matrix:
    """-1 pads the row of someone who has fewer."""
    places = starts[lookers, None] + np.arange(min(count, max(np.diff(starts).max(), 1)))
    return neighbours[np.where(places < starts[lookers + 1, None], places, -1)]


def _fitted(points: PerTry, good: Matrix, bad: Matrix) -> tuple[Matrix, Column]:
    """The widest margin between the two kinds; where none separates them, the line between their means."""
    means = [(points * per_feature(kind)).sum(axis=1) / per_feature(kind.sum(axis=1)) for kind in (good, bad)]
    plain = L2.steepest(means[0] - means[1])[0]
    widest = L2.steepest(_between_hulls(points, good, bad))[0] if points.shape[-1] > 1 else plain
    scores = dot(points, widest[:, None])
    least_good = np.where(good, scores, np.inf).min(axis=1)
    most_bad = np.where(bad, scores, -np.inf).max(axis=1)
    separated = least_good > most_bad
    threshold = np.where(separated, least_good + most_bad, dot(plain, means[0] + means[1])) / 2
    return np.where(per_feature(separated), widest, plain), threshold


def _between_hulls(points: PerTry, good: Matrix, bad: Matrix) -> Matrix:
    """The shortest way from the rejected's convex hull to the accepted's, by pairwise Frank-Wolfe steps."""
    rows = np.arange(len(points))
    signed = points * per_feature(good.astype(float) - bad)
    shares = good / per_feature(good.sum(axis=1)) + bad / per_feature(bad.sum(axis=1))
    way = (signed * per_feature(shares)).sum(axis=1)
    for _ in range(_STEPS):
        for kind in (good, bad):
            along = dot(signed, way[:, None])
            taker = np.where(kind, along, np.inf).argmin(axis=1)
            giver = np.where(kind & (shares > 0), along, -np.inf).argmax(axis=1)
            turn = signed[rows, taker] - signed[rows, giver]
            passed = np.clip(ratio(-dot(way, turn), dot(turn, turn), 0.0), 0.0, shares[rows, giver])
            shares[rows, taker] += passed
            shares[rows, giver] -= passed
            way += per_feature(passed) * turn
    return way
