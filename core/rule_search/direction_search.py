"""A search over the directions of linear rules. The utility is a step function, so it uses no gradient."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from gameable.core.arrays import Array
from gameable.core.rule_search.directions import Directions
from gameable.core.rules import LinearRule, Rule

_WIDEST_TURN, _FINEST_TURN = 0.6, 0.004  # tangents of the angle
_TRIALS_PER_LEVEL = 8  # at least
_MOST_LEVELS = 10
_TRIALS_PER_CLIMB = 200
_TRIALS_PER_FEATURE, _MOST_TRIALS = 120, 800
_FEW_FEATURES = 5  # up to here, directions drawn at random have a chance of being good


class Tuned(NamedTuple):
    """A rule with the best threshold found for it, and the utility and share accepted that are expected."""

    rule: Rule
    utility: float
    accepted: float


class Forecast(Protocol):
    """What the Institution expects of rules."""

    trials: int  # how many directions it can afford to judge

    def tuned(self, rule: Rule, like: Tuned | None = None) -> Tuned:
        """`rule` at its best threshold, which is probably about as strict as that of `like`."""

    def glance(self, rule: LinearRule, like: Tuned) -> Tuned:
        """The same, but it may be hasty."""


class Found(NamedTuple):
    direction: Array
    tuned: Tuned

    @classmethod
    def at(cls, direction: Array, directions: Directions, forecast: Forecast) -> "Found":
        return cls(direction, forecast.tuned(directions.rule(direction)))


def best_direction(directions: Directions, forecast: Forecast, first: Found, other: Array) -> Found:
    """The best that a pattern search finds from two starts. Where nothing is better, it is `first`."""
    random = np.random.default_rng(0)  # so that the rule depends on what is forecast alone
    size = len(other)
    if size == 1:
        reverse = Found(-first.direction, forecast.tuned(directions.rule(-first.direction), first.tuned))
        return max(first, reverse, key=_utility)
    trials = min(forecast.trials, _TRIALS_PER_FEATURE * size, _MOST_TRIALS)
    found = [first]
    if not np.array_equal(other, first.direction):
        found.append(Found(other, forecast.glance(directions.rule(other), first.tuned)))
    if size <= _FEW_FEATURES and trials >= _TRIALS_PER_CLIMB / 2:
        like = max(found, key=_utility).tuned
        for direction in map(directions.tidied, _scattered(size, trials // 5, random)):
            found.append(Found(direction, forecast.glance(directions.rule(direction), like)))
        trials -= trials // 5
    found = sorted(found, key=_utility, reverse=True)[: max(trials // _TRIALS_PER_CLIMB, 1)]
    climbs = (_climb(each, directions, forecast, trials // len(found), random) for each in found)
    return max(climbs, key=_utility)


def _climb(
    best: Found, directions: Directions, forecast: Forecast, trials: int, random: np.random.Generator
) -> Found:
    """Turn one way and the other by ever smaller angles, and keep whatever is better."""
    levels = min(max(trials // _TRIALS_PER_LEVEL, 1), _MOST_LEVELS)
    for angle in np.geomspace(_WIDEST_TURN, _FINEST_TURN, _MOST_LEVELS)[:levels]:
        before = best
        for turn in islice(_turns(best.direction, directions, random), trials // levels // 2):
            for sign in (-1, 1):
                direction = directions.tidied(best.direction + sign * angle * random.uniform(0.4, 1) * turn)
                tried = forecast.glance(directions.rule(direction), best.tuned)
                if tried.utility > best.tuned.utility:
                    best = Found(direction, tried)
        if best is not before and levels > 1:
            retuned = forecast.tuned(directions.rule(best.direction), best.tuned)
            best = max(best, Found(best.direction, retuned), key=_utility)
    return best


def _turns(direction: Array, directions: Directions, random: np.random.Generator) -> Iterator[Array]:
    """Unit vectors at right angles to `direction`, the likeliest first."""

    def proposals() -> Iterator[Array]:
        yield from directions.strategic_turns(direction)
        axes = np.eye(len(direction))
        for axis in np.argsort(-np.abs(direction) * random.uniform(0.2, 1, len(direction))):
            yield axes[axis]
        while True:
            yield random.standard_normal(len(direction))

    for proposal in proposals():
        turn = proposal - (proposal @ direction) * direction
        if (length := np.linalg.norm(turn)) > 1e-6:
            yield turn / length


def _scattered(size: int, count: int, random: np.random.Generator) -> Array:
    """The axes, where biased people make no mistake, and directions from all around."""
    if size == 2:
        angles = 2 * np.pi * (np.arange(count) + 0.5) / count
        around = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        around = random.standard_normal((count, size))
    return np.vstack([np.eye(size), -np.eye(size), around])


def _utility(found: Found) -> float:
    return found.tuned.utility
