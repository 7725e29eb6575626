"""Linear rules as unit vectors, and a search over them that needs no gradient of the utility."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from gameable.agents.anticipation.forecasts import Forecast, TunedRule
from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.people.population import People
from gameable.core.rules.linear import LinearRule

# Prelec's curve is infinitely steep at 0, so a search could exploit weights that are nearly nothing.
_NEGLIGIBLE = 1e-3
_OUTLIER = 10.0  # in spreads
_BLURS = (0.3, 0.1)  # in standard deviations of the score

# How dear a fakeable weight is made, beside the squared change of the score.
_HARDENINGS = (0.003, 0.03, 0.3, 30.0)
_FINE_STEP = 0.05  # in units of effort

_WIDEST_TURN, _FINEST_TURN = 0.6, 0.004  # tangents of the angle
_TRIALS_PER_LEVEL = 8  # at least
_MOST_LEVELS = 10
_TRIALS_PER_CLIMB = 200
_TRIALS_PER_FEATURE, _MOST_TRIALS = 120, 800
_FEW_FEATURES = 5  # up to here, directions drawn at random have a chance of being good


class Directions:
    """The rules that can be made from a `fitted` one.

    Categories keep their fitted scores relative to each other: together they are one last coordinate.
    """

    def __init__(self, fitted: LinearRule, people: People) -> None:
        offsets = fitted.offsets
        self._offsets = offsets if offsets is not None and offsets.by_row.any() else None
        self._people = people
        schema = people.source.schema
        self._features, self._seen = len(schema.names), ~schema.space.hidden
        self._scale = schema.spread / schema.unit
        if self._offsets is not None:
            self._scale = np.append(self._scale, np.sqrt(12) * self._offsets.by_row.std() or 1.0)
        scaled = np.append(fitted.weights, 1.0)[: len(self._scale)] * self._scale
        self._size = float(np.linalg.norm(scaled)) or 1.0
        self.fitted = self.tidied(scaled)

    def tidied(self, vector: Vector) -> Vector:
        """The nearest direction that has no negligible weight and does not turn categories upside down."""
        vector = vector.copy()
        vector[self._features :] = np.maximum(vector[self._features :], 0.0)
        vector[: self._features][~self._seen] = 0.0
        if not vector.any():
            vector[self._seen.argmax()] = 1.0
        vector[np.abs(vector) < _NEGLIGIBLE * np.linalg.norm(vector)] = 0.0
        return vector / np.linalg.norm(vector)

    def rule(self, direction: Vector) -> LinearRule:
        """The rule with this direction, on the scale of the fitted one and with a threshold of 0."""
        weights = direction * self._size / self._scale
        offsets = None if self._offsets is None else self._offsets.times(weights[-1])
        return LinearRule.of(weights[: self._features], 0.0, offsets)

    def strategic_turns(self, direction: Vector) -> list[Vector]:
        """Turns that responses often call for: to or from what can be faked or improved, and against bias."""
        space = self._people.source.schema.space
        classes = space.fakeable, space.improvable, space.movable & (space.step == 0)
        padding = np.zeros(len(direction) - self._features)
        sharpened = direction * np.abs(direction)
        return [sharpened, *(direction * np.append(each, padding) for each in classes)]

    def hardened(self, direction: Vector) -> Iterator[Vector]:
        """Directions that score people most like this one, and lean ever less on what is easily faked.

        Unequal fakes are noise in the fakeable features, and a ridge on their weights is its remedy.
        """
        space, covariance = self._people.source.schema.space, self._covariance
        ease = space.fakeable / (self._scale[: self._features] * space.scaled(np.ones(self._features))) ** 2
        coarse = space.step > _FINE_STEP
        for dear in [ease, ease * ~coarse] if (ease * coarse).any() else [ease]:
            if dear.any():
                ridge = np.diag(np.append(dear / dear[dear > 0].mean(), np.zeros(len(direction) - len(dear))))
                for strength in _HARDENINGS:
                    yield self.tidied(np.linalg.solve(covariance + strength * ridge, covariance @ direction))

    def smoothed_best(self, gain: Column, accepted_share: float) -> Vector:
        """The direction that is best if nobody responds and the boundary is blurred, by gradient ascent."""
        from scipy.optimize import minimize
        from scipy.special import expit

        columns, covariance = self._columns, self._covariance
        gain = gain / (np.abs(gain).sum() or 1.0)

        def loss(point: Vector, blur: float) -> tuple[float, Vector]:
            pull = covariance @ point[:-1]
            spread = np.sqrt(point[:-1] @ pull)
            score = columns @ point[:-1] / spread
            accepted = expit((score - point[-1]) / blur)
            slope = gain * accepted * (1 - accepted) / blur
            turn = (slope @ columns - (slope @ score) * pull / spread) / spread
            return -float(gain @ accepted), -np.append(turn, -slope.sum())

        start = self.fitted / np.sqrt(self.fitted @ covariance @ self.fitted)
        point = np.append(start, np.quantile(columns @ start, 1 - accepted_share))
        for blur in _BLURS:
            point = minimize(loss, point, (blur,), "L-BFGS-B", jac=True, options={"maxiter": 50}).x
        return self.tidied(point[:-1])

    @cached_property
    def _columns(self) -> Matrix:
        columns = self._people.without_hidden().reported[0]
        if self._offsets is not None:
            categories = self._offsets.of_people(self._people, self._people.reported)[0]
            columns = np.column_stack([columns, categories])
        columns = np.clip((columns - np.median(columns, axis=0)) / self._scale, -_OUTLIER, _OUTLIER)
        return columns - columns.mean(axis=0)

    @cached_property
    def _covariance(self) -> Matrix:
        return self._columns.T @ self._columns / len(self._columns) + 1e-6 * np.eye(len(self._scale))


class Candidate(NamedTuple):
    direction: Vector
    tuned: TunedRule


def best_of(*candidates: Candidate) -> Candidate:
    """Of equals, the first."""
    return max(candidates, key=_utility)


class DirectionSearch:
    """A pattern search among the `directions`, each judged by the `forecast`."""

    def __init__(self, directions: Directions, forecast: Forecast) -> None:
        self.directions, self.forecast = directions, forecast
        self._random = np.random.default_rng(0)  # so that the rule depends on what is forecast alone

    def tuned(self, direction: Vector, like: TunedRule | None = None) -> Candidate:
        return Candidate(direction, self.forecast.tuned(self.directions.rule(direction), like))

    def roughly_tuned(self, direction: Vector, like: TunedRule) -> Candidate:
        return Candidate(direction, self.forecast.roughly_tuned(self.directions.rule(direction), like))

    def best_from(self, first: Candidate, other: Vector) -> Candidate:
        """The best that is found from two starts. Where nothing is better, it is `first`."""
        size = len(other)
        if size == 1:
            return best_of(first, self.tuned(-first.direction, first.tuned))
        trials = min(self.forecast.trials, _TRIALS_PER_FEATURE * size, _MOST_TRIALS)
        starts = [first]
        if not np.array_equal(other, first.direction):
            starts.append(self.roughly_tuned(other, first.tuned))
        if size <= _FEW_FEATURES and trials >= _TRIALS_PER_CLIMB / 2:
            like, scattered = best_of(*starts).tuned, _scattered(size, trials // 5, self._random)
            starts += [self.roughly_tuned(self.directions.tidied(each), like) for each in scattered]
            trials -= trials // 5
        starts = sorted(starts, key=_utility, reverse=True)[: max(trials // _TRIALS_PER_CLIMB, 1)]
        return best_of(*(self._climb(each, trials // len(starts)) for each in starts))

    def _climb(self, best: Candidate, trials: int) -> Candidate:
        """Turns one way and the other by ever smaller angles, and keeps whatever is better."""
        levels = min(max(trials // _TRIALS_PER_LEVEL, 1), _MOST_LEVELS)
        for angle in np.geomspace(_WIDEST_TURN, _FINEST_TURN, _MOST_LEVELS)[:levels]:
            before = best
            for turn in islice(self._turns(best.direction), trials // levels // 2):
                for sign in (-1, 1):
                    turned = best.direction + sign * angle * self._random.uniform(0.4, 1) * turn
                    best = best_of(best, self.roughly_tuned(self.directions.tidied(turned), best.tuned))
            if best is not before and levels > 1:
                best = best_of(best, self.tuned(best.direction, best.tuned))
        return best

    def _turns(self, direction: Vector) -> Iterator[Vector]:
        """Unit vectors at right angles to `direction`, the likeliest first."""
        for proposal in self._proposals(direction):
            turn = proposal - (proposal @ direction) * direction
            if (length := np.linalg.norm(turn)) > 1e-6:
                yield turn / length

    def _proposals(self, direction: Vector) -> Iterator[Vector]:
        size = len(direction)
        yield from self.directions.strategic_turns(direction)
        yield from np.eye(size)[np.argsort(-np.abs(direction) * self._random.uniform(0.2, 1, size))]
        while True:
            yield self._random.standard_normal(size)


def _scattered(size: int, count: int, random: np.random.Generator) -> Matrix:
    """The axes, where biased people make no mistake, and directions from all around."""
    if size == 2:
        angles = 2 * np.pi * (np.arange(count) + 0.5) / count
        around = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        around = random.standard_normal((count, size))
    return np.vstack([np.eye(size), -np.eye(size), around])


def _utility(found: Candidate) -> float:
    return found.tuned.utility
