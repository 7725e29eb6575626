"""Following the rule over the rounds by what it does to a fixed sample, in memory that does not grow."""

from collections import deque
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Array
from gameable.core.norms import L2
from gameable.core.population import People
from gameable.core.rules import Rule
from gameable.core.streams import generator
from gameable.model.course import Track, distance

SAMPLE = 1000
_KEPT = 64
_OUTLIER = 10.0  # in spreads from the boundary; one wild value would magnify every tilt


class _Mark(NamedTuple):
    decisions: Array
    distances: Array | None  # to a linear boundary, in the features' spreads


class RuleTrail:
    """The sample is of the first applicants as they arrived."""

    def __init__(self, people: People) -> None:
        chosen = np.sort(generator(0, "trail").permutation(people.count)[:SAMPLE])
        self._sample = People.arriving(people.source, people.arrivals.only(chosen))
        self._recent: deque[_Mark] = deque(maxlen=_KEPT)
        self._spaced: list[_Mark] = []
        self._stride, self._count = 1, 0

    def add(self, rule: Rule) -> None:
        mark = self._mark(rule)
        self._recent.append(mark)
        if self._count % self._stride == 0:
            self._spaced.append(mark)
        if len(self._spaced) > _KEPT:
            self._spaced, self._stride = self._spaced[::2], 2 * self._stride
        self._count += 1

    @property
    def change(self) -> float:
        """How far the latest rule is from the first."""
        ends = [self._spaced[0], self._recent[-1]]
        return float(distance(*_rows(ends, by_decisions=_any_bent(ends))))

    @property
    def track(self) -> Track:
        by_decisions = _any_bent([*self._recent, *self._spaced])
        recent, spaced = (
            _rows(list(each), by_decisions=by_decisions) for each in (self._recent, self._spaced)
        )
        return Track(recent, spaced, self._stride, self._count - 1, by_decisions)

    def _mark(self, rule: Rule) -> _Mark:
        sample, linear = self._sample, rule.linear
        if linear is None:
            return _Mark(rule.accepts(sample, sample.real)[0], None)
        return _Mark(linear.accepts(sample, sample.real)[0], boundary_distances(rule, sample, sample.real))


def boundary_distances(rule: Rule, people: People, features: Array) -> Array | None:
    """How far past a linear boundary each person is, in the features' spreads. None if there is no such."""
    if (linear := rule.linear) is None:
        return None
    schema = people.source.schema
    steepness = L2.length(linear.weights * schema.spread / schema.unit).item()
    return -linear.explain(people).shortfall(features)[0] / steepness if steepness else None


def _any_bent(marks: list[_Mark]) -> bool:
    return any(mark.distances is None for mark in marks)


def _rows(marks: list[_Mark], *, by_decisions: bool) -> Array:
    if by_decisions:
        return np.array([mark.decisions for mark in marks], dtype=float)
    rows = np.array([mark.distances for mark in marks])
    return rows[:, np.abs(rows[0]) <= max(_OUTLIER, np.median(np.abs(rows[0])))]
