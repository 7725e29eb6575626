"""The rule that is best for the Institution once people have responded to it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

from gameable.agents.anticipation.directions import Candidate, Directions, DirectionSearch, best_of
from gameable.agents.anticipation.forecasts import ExactForecast, Forecast, RehearsedForecast
from gameable.agents.anticipation.groups import best_by_group, why_not_by_group
from gameable.agents.anticipation.rehearsal import FEWEST_REHEARSED, Rehearsal
from gameable.agents.crowd import Crowd
from gameable.core.arrays import PerPerson, Vector
from gameable.core.cache import Same, digest
from gameable.core.errors import InputError
from gameable.core.people.population import draw_seed
from gameable.core.rules.groups import without_shifts
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule

Value = TypeVar("Value")

EXACT_SIZES = 50_000, 2_000_000
_REHEARSED_SIZES = 4_000, 20_000  # for four features or more; fewer allow more people
ONE_BY_ONE_SIZES = 500, 1_000


class RuleSearch:
    """Tunes a fitted rule for the mean of `rehearsals`, which are of the same people under each behaviour."""

    def __init__(self, rehearsals: Sequence[Rehearsal]) -> None:
        self.rehearsals, self.first = rehearsals, rehearsals[0]
        self.count = int(self.first.counted.sum())
        self.exact = len(rehearsals) == 1 and self.first.has_closed_form
        # The most people that directions are compared on, and the most that set the final threshold.
        if self.exact or self.first.one_by_one:
            self.quick_size, self.final_size = EXACT_SIZES if self.exact else ONE_BY_ONE_SIZES
        else:
            times = max(10 // self.first.people.real.shape[-1] - 1, 1)
            self.quick_size, self.final_size = (size * times for size in _REHEARSED_SIZES)

    def forecast(self, most: int, fewest: int = FEWEST_REHEARSED) -> Forecast:
        """On at most so many people. Under `fewest` are rehearsed in copies."""
        if self.exact:
            return ExactForecast(self.first.sampled(most))
        return RehearsedForecast([each.sampled(most).repeated(fewest) for each in self.rehearsals])

    def best_threshold(self) -> Rule:
        return self.forecast(self.final_size).tuned(self.first.fitted).rule

    def winner(self, quick: DirectionSearch, *finalists: Candidate) -> Rule:
        """The best of the directions that the `quick` search has found, at its best threshold."""
        final = quick
        if self.count > self.quick_size:  # a direction that suited only the sample loses here
            final = DirectionSearch(quick.directions, self.forecast(self.final_size))
            finalists = tuple(final.roughly_tuned(*each) for each in finalists)
        best = best_of(*finalists).tuned
        return max(final.forecast.tuned(best.rule, best), best, key=lambda each: each.utility).rule


def best_rule(rule: Rule, crowd: Crowd, seen: PerPerson | None) -> Rule:
    """The learner's `rule` with its best thresholds, and for the learner `optimal` its best weights too."""
    p, by_group = crowd.parameters, crowd.parameters.group_thresholds != "same"
    rehearsal = Rehearsal.from_crowd(crowd, rule, seen, p.anticipate)
    in_force = getattr(crowd.institution, "rule", rule)
    problem = why_not_by_group(rehearsal) if by_group else None
    if problem and not in_force.by_group:
        raise InputError(problem)
    if problem or not rehearsal.counted.any():  # there is too little to go on
        return without_shifts(in_force, crowd.people.source, p)
    search = RuleSearch([rehearsal])

    def found() -> Rule:
        if p.weights is None and p.learner == "optimal" and isinstance(rule, LinearRule):
            best = _best_linear_rule(rule, search, Rehearsal.from_crowd(crowd, rule, seen, "none"))
        else:
            best = rule if by_group else search.best_threshold()
        return best_by_group(replace(rehearsal, fitted=best)) if by_group else best

    # An exact search draws nothing, so runs with the same people in the same roles share it.
    drawn = digest(rehearsal.kinds) if search.exact else crowd.streams.seeds
    social = ("network", "mix") if p.anticipate == "actual" or p.explanation == "peers" else ()
    return _shared(rehearsal, ("best rule", p.key("fit", "response", *social), drawn), found)


def _best_linear_rule(fitted: LinearRule, search: RuleSearch, unmoved: Rehearsal) -> Rule:
    unmoved = unmoved.sampled(EXACT_SIZES[0])
    directions = Directions(fitted, unmoved.people)

    def best_unmoved() -> Vector:
        exact = DirectionSearch(directions, ExactForecast(unmoved))
        first = exact.tuned(directions.fitted)
        return exact.best_from(first, directions.smoothed_best(unmoved.gains, first.tuned.accepted)).direction

    # Against rational fakers with equal costs this direction stays the best, and elsewhere it is a start.
    start = _shared(search.first, ("best direction", digest(unmoved.gains)), best_unmoved)
    if not search.first.responds:
        return search.forecast(search.final_size).tuned(directions.rule(start)).rule
    quick = DirectionSearch(directions, search.forecast(search.quick_size))
    first = quick.tuned(start)
    return search.winner(quick, first, quick.best_from(first, directions.fitted))


def _shared(rehearsal: Rehearsal, key: Hashable, make: Callable[[], Value]) -> Value:
    """Shares a search between runs with the same first fit and people. Users' classes may keep state."""
    crowd = rehearsal.run
    if crowd.round > 1 or not crowd.mix.built_in:
        return make()
    source, (seed,) = crowd.people.source, crowd.streams.seeds
    people = source, draw_seed(source, crowd.parameters, seed), digest(rehearsal.counted)
    return crowd.streams.cache.get((Same(rehearsal.fitted), people, key), make)
