"""The rule that is best for the Institution once people have responded to it."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from gameable.agents.anticipation.directions import Candidate, Directions, Forecast, best_direction
from gameable.agents.anticipation.forecasts import (
    ExactForecast,
    RehearsedForecast,
    gains,
    has_closed_form,
    slow_people,
)
from gameable.agents.anticipation.rehearsal import TuningSample
from gameable.agents.crowd import Crowd
from gameable.core.arrays import PerPerson, Vector
from gameable.core.cache import Same, digest
from gameable.core.people.population import draw_seed
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule

Value = TypeVar("Value")

# The most people that directions are compared on, and the most that set the final threshold.
_EXACT = 50_000, 2_000_000
_REHEARSED = 4_000, 20_000  # for four features or more; fewer allow more people
_ONE_BY_ONE = 500, 1_000
_FEWEST_REHEARSED = 1_000


def best_rule(rule: Rule, crowd: Crowd, seen: PerPerson | None) -> Rule:
    """The learner's `rule` with its best threshold, and for the learner `optimal` its best weights too."""
    p = crowd.parameters
    sample = TuningSample.known_to(crowd, seen, p.anticipate)
    if not sample.counted.any():
        return getattr(crowd.institution, "rule", rule).shifted(-p.threshold_shift)

    def search() -> Rule:
        if p.weights is None and p.learner == "optimal" and isinstance(rule, LinearRule):
            return _best_linear_rule(rule, crowd, seen, sample)
        return _forecast(sample, crowd, rule, final=True).tuned(rule).rule

    # An exact search draws nothing, so runs with the same people in the same roles share it.
    drawn = digest(sample.kinds) if has_closed_form(sample, p, rule) else crowd.streams.seeds
    settings = (
        p.key("fit", "response", "network", "mix")
        if p.anticipate == "actual" or p.explanation == "peers"
        else p.key("fit", "response")
    )
    return _shared(crowd, rule, sample, ("best rule", settings, drawn), search)


def _best_linear_rule(fitted: LinearRule, crowd: Crowd, seen: PerPerson | None, sample: TuningSample) -> Rule:
    p = crowd.parameters
    unmoved = TuningSample.known_to(crowd, seen, "none").sampled(_EXACT[0])
    directions, worth = Directions(fitted, unmoved.people), gains(unmoved.people, p)

    def best_unmoved() -> Vector:
        forecast = ExactForecast(unmoved, crowd, fitted)
        first = Candidate.at(directions.fitted, directions, forecast)
        smoothed = directions.smoothed_best(worth, first.tuned.accepted)
        return best_direction(directions, forecast, first, smoothed).direction

    # Against rational fakers with equal costs this direction stays the best, and elsewhere it is a start.
    start = _shared(crowd, fitted, sample, ("best direction", digest(worth)), best_unmoved)
    final = _forecast(sample, crowd, fitted, final=True)
    if not sample.responds:
        return final.tuned(directions.rule(start)).rule
    sampled = sample.counted.sum() > _sizes(sample, crowd, fitted)[0]
    quick = _forecast(sample, crowd, fitted, final=False) if sampled else final
    first = Candidate.at(start, directions, quick)
    finalists = [first, best_direction(directions, quick, first, directions.fitted)]
    # A direction that suited only the sample loses here.
    judged = [
        final.roughly_tuned(directions.rule(each.direction), each.tuned) if sampled else each.tuned
        for each in finalists
    ]
    best = max(judged, key=lambda each: each.utility)
    return max(final.tuned(best.rule, best), best, key=lambda each: each.utility).rule


def _sizes(sample: TuningSample, crowd: Crowd, rule: Rule) -> tuple[int, int]:
    if has_closed_form(sample, crowd.parameters, rule):
        return _EXACT
    if slow_people(sample, rule):
        return _ONE_BY_ONE
    times = max(10 // sample.people.real.shape[-1] - 1, 1)
    return _REHEARSED[0] * times, _REHEARSED[1] * times


def _forecast(sample: TuningSample, crowd: Crowd, rule: Rule, *, final: bool) -> Forecast:
    fewer = sample.sampled(_sizes(sample, crowd, rule)[final])
    if has_closed_form(sample, crowd.parameters, rule):
        return ExactForecast(fewer, crowd, rule)
    if not slow_people(sample, rule):
        fewer = fewer.repeated(_FEWEST_REHEARSED)
    return RehearsedForecast(fewer, crowd, rule)


def _shared(
    crowd: Crowd, rule: Rule, sample: TuningSample, key: Hashable, make: Callable[[], Value]
) -> Value:
    """Shares a search between runs with the same first fit and people. Users' classes may keep state."""
    if crowd.round > 1 or not crowd.mix.built_in:
        return make()
    source, (seed,) = crowd.people.source, crowd.streams.seeds
    people = source, draw_seed(source, crowd.parameters, seed), digest(sample.counted)
    return crowd.streams.cache.get((Same(rule), people, key), make)
