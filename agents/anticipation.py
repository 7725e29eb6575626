"""The rule that is best for the Institution once people have responded to it."""

import hashlib
from collections.abc import Callable, Hashable
from typing import TypeVar

from gameable.agents.crowd import Crowd
from gameable.agents.forecasts import RehearsedForecast, SweptForecast, gains, slow_people, sweep_is_exact
from gameable.agents.rehearsal import Audience
from gameable.core.arrays import Array
from gameable.core.entry import draw_seed
from gameable.core.memo import Same, as_key
from gameable.core.rule_search.direction_search import Forecast, Found, best_direction
from gameable.core.rule_search.directions import Directions
from gameable.core.rules import LinearRule, Rule

Value = TypeVar("Value")

# The most people that directions are compared on, and the most that set the final threshold.
_SWEPT = 50_000, 2_000_000
_REHEARSED = 4_000, 20_000  # for four features or more; fewer allow more people
_ONE_BY_ONE = 500, 1_000
_FEWEST_REHEARSED = 1_000

_APPLIED_LATER = ("threshold_shift", "rounds", "turnover", "track_people")
_THE_MIX = ("imitator_share", "perceiver_share", "imitation", "prelec_gamma", "network", "homophily")
_OBJECTS = ("data", "learner", "network", "agent_classes")


def best_rule(rule: Rule, crowd: Crowd, seen: Array | None) -> Rule:
    """The learner's `rule` with its best threshold, and for the learner `optimal` its best weights too."""
    p = crowd.parameters
    audience = Audience.known_to(crowd, seen, p.anticipate)
    if not audience.counted.any():
        return getattr(crowd.institution, "rule", rule).shifted(-p.threshold_shift)

    def search() -> Rule:
        if p.weights is None and p.learner == "optimal" and isinstance(rule, LinearRule):
            return _best_linear_rule(rule, crowd, seen, audience)
        return _forecast(audience, crowd, rule, final=True).tuned(rule).rule

    # An exact search draws nothing, so runs with the same people in the same roles share it.
    drawn = _digest(audience.kinds) if sweep_is_exact(audience, p, rule) else crowd.streams.seeds
    ignored = _APPLIED_LATER if p.anticipate == "actual" else _APPLIED_LATER + _THE_MIX
    settings = tuple(
        as_key(value) if name in _OBJECTS else repr(value) for name, value in p if name not in ignored
    )
    return _shared(crowd, rule, audience, ("best rule", settings, drawn), search)


def _best_linear_rule(fitted: LinearRule, crowd: Crowd, seen: Array | None, audience: Audience) -> Rule:
    p = crowd.parameters
    unmoved = Audience.known_to(crowd, seen, "none").sampled(_SWEPT[0])
    directions = Directions(fitted, unmoved.people)

    def best_unmoved() -> Array:
        forecast = SweptForecast(unmoved, crowd, fitted)
        first = Found.at(directions.fitted, directions, forecast)
        smoothed = directions.smoothed_best(gains(unmoved.people, p), first.tuned.accepted)
        return best_direction(directions, forecast, first, smoothed).direction

    # Against rational fakers with equal costs this direction stays the best, and elsewhere it is a start.
    start = _shared(crowd, fitted, audience, ("best direction", p.tp_gain, p.fp_loss), best_unmoved)
    final = _forecast(audience, crowd, fitted, final=True)
    if not audience.responds:
        return final.tuned(directions.rule(start)).rule
    sampled = audience.counted.sum() > _sizes(audience, crowd, fitted)[0]
    quick = _forecast(audience, crowd, fitted, final=False) if sampled else final
    first = Found.at(start, directions, quick)
    finalists = [first, best_direction(directions, quick, first, directions.fitted)]
    # A direction that suited only the sample loses here.
    judged = [
        final.glance(directions.rule(each.direction), each.tuned) if sampled else each.tuned
        for each in finalists
    ]
    best = max(judged, key=lambda each: each.utility)
    return max(final.tuned(best.rule, best), best, key=lambda each: each.utility).rule


def _sizes(audience: Audience, crowd: Crowd, rule: Rule) -> tuple[int, int]:
    if sweep_is_exact(audience, crowd.parameters, rule):
        return _SWEPT
    if slow_people(audience, rule):
        return _ONE_BY_ONE
    times = max(10 // audience.people.real.shape[-1] - 1, 1)
    return _REHEARSED[0] * times, _REHEARSED[1] * times


def _forecast(audience: Audience, crowd: Crowd, rule: Rule, *, final: bool) -> Forecast:
    sample = audience.sampled(_sizes(audience, crowd, rule)[final])
    if sweep_is_exact(audience, crowd.parameters, rule):
        return SweptForecast(sample, crowd, rule)
    if not slow_people(audience, rule):
        sample = sample.repeated(_FEWEST_REHEARSED)
    return RehearsedForecast(sample, crowd, rule)


def _shared(crowd: Crowd, rule: Rule, audience: Audience, key: Hashable, make: Callable[[], Value]) -> Value:
    """Shares a search between runs with the same first fit and people. Users' classes may keep state."""
    if crowd.round > 1 or not crowd.cast.built_in:
        return make()
    source, (seed,) = crowd.people.source, crowd.streams.seeds
    people = source, draw_seed(source, crowd.parameters, seed), _digest(audience.counted)
    return crowd.streams.memo.get((Same(rule), people, key), make)


def _digest(array: Array) -> bytes:
    return hashlib.blake2b(array.tobytes()).digest()
