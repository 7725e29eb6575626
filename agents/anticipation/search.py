"""The rule that is best for the Institution once people have responded to it."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from gameable.agents.anticipation.directions import Candidate, Directions, Forecast, best_direction
from gameable.agents.anticipation.forecasts import (
    ExactForecast,
    MeanForecast,
    gains,
    has_closed_form,
    slow_people,
)
from gameable.agents.anticipation.groups import best_by_group, why_not_by_group
from gameable.agents.anticipation.rehearsal import TuningSample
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
_FEWEST_REHEARSED = 1_000


class RuleSearch:
    """Tunes a fitted `rule` for the people `among` those of a crowd, or for all of them.

    `crowds` are the same people under each behaviour, and the mean utility over those is maximised.
    `expects` is as `anticipate`.
    """

    def __init__(
        self,
        rule: Rule,
        crowds: Sequence[Crowd],
        among: PerPerson | None,
        expects: str,
        shrinkage: float = 0.0,
    ) -> None:
        self.rule, self.crowds, self.shrinkage = rule, crowds, shrinkage
        self.samples = [TuningSample.known_to(crowd, among, expects) for crowd in crowds]
        self.count = int(self.samples[0].counted.sum())
        self.exact = len(crowds) == 1 and has_closed_form(self.samples[0], crowds[0].parameters, rule)
        self.slow = slow_people(self.samples[0], rule)

    def sizes(self) -> tuple[int, int]:
        """The most people that directions are compared on, and the most that set the final threshold."""
        if self.exact or self.slow:
            return EXACT_SIZES if self.exact else ONE_BY_ONE_SIZES
        times = max(10 // self.samples[0].people.real.shape[-1] - 1, 1)
        return _REHEARSED_SIZES[0] * times, _REHEARSED_SIZES[1] * times

    def forecast(self, most: int, fewest: int = _FEWEST_REHEARSED) -> Forecast:
        """On at most so many people. Under `fewest` are rehearsed in copies, so that their luck evens out."""
        samples = [each.sampled(most) for each in self.samples]
        if self.exact:
            return ExactForecast(samples[0], self.crowds[0], self.rule, self.shrinkage)
        if not self.slow:
            samples = [each.repeated(fewest) for each in samples]
        return MeanForecast(samples, self.crowds, self.rule, self.shrinkage)

    def best_threshold(self) -> Rule:
        return self.forecast(self.sizes()[1]).tuned(self.rule).rule

    def best_of(self, finalists: Sequence[Candidate], directions: Directions, quick: Forecast) -> Rule:
        """The best of the directions that the `quick` forecast has judged, at its best threshold."""
        final, judged = quick, [each.tuned for each in finalists]
        if self.count > self.sizes()[0]:  # a direction that suited only the sample loses here
            final = self.forecast(self.sizes()[1])
            judged = [final.roughly_tuned(directions.rule(each.direction), each.tuned) for each in finalists]
        best = max(judged, key=lambda each: each.utility)
        return max(final.tuned(best.rule, best), best, key=lambda each: each.utility).rule


def best_rule(rule: Rule, crowd: Crowd, seen: PerPerson | None) -> Rule:
    """The learner's `rule` with its best thresholds, and for the learner `optimal` its best weights too."""
    p, by_group = crowd.parameters, crowd.parameters.group_thresholds != "same"
    search = RuleSearch(rule, [crowd], seen, p.anticipate)
    problem = why_not_by_group(search.samples[0].people, seen) if by_group else None
    if problem and not getattr(crowd.institution, "rule", rule).by_group:
        raise InputError(problem)
    if problem or not search.count:  # there is too little to go on, so the rule in force stays
        return without_shifts(getattr(crowd.institution, "rule", rule), crowd.people.source, p)

    def found() -> Rule:
        if p.weights is None and p.learner == "optimal" and isinstance(rule, LinearRule):
            best = _best_linear_rule(rule, search, seen)
        else:
            best = rule if by_group else search.best_threshold()
        return best_by_group(best, search.samples[0], crowd) if by_group else best

    # An exact search draws nothing, so runs with the same people in the same roles share it.
    drawn = digest(search.samples[0].kinds) if search.exact else crowd.streams.seeds
    settings = (
        p.key("fit", "response", "network", "mix")
        if p.anticipate == "actual" or p.explanation == "peers"
        else p.key("fit", "response")
    )
    return _shared(search, ("best rule", settings, drawn), found)


def _best_linear_rule(fitted: LinearRule, search: RuleSearch, seen: PerPerson | None) -> Rule:
    (crowd,), (sample,) = search.crowds, search.samples
    unmoved = TuningSample.known_to(crowd, seen, "none").sampled(EXACT_SIZES[0])
    directions, worth = Directions(fitted, unmoved.people), gains(unmoved.people, crowd.parameters)

    def best_unmoved() -> Vector:
        forecast = ExactForecast(unmoved, crowd, fitted)
        first = Candidate.at(directions.fitted, directions, forecast)
        smoothed = directions.smoothed_best(worth, first.tuned.accepted)
        return best_direction(directions, forecast, first, smoothed).direction

    # Against rational fakers with equal costs this direction stays the best, and elsewhere it is a start.
    start = _shared(search, ("best direction", digest(worth)), best_unmoved)
    if not sample.responds:
        return search.forecast(search.sizes()[1]).tuned(directions.rule(start)).rule
    quick = search.forecast(search.sizes()[0])
    first = Candidate.at(start, directions, quick)
    return search.best_of(
        [first, best_direction(directions, quick, first, directions.fitted)], directions, quick
    )


def _shared(search: RuleSearch, key: Hashable, make: Callable[[], Value]) -> Value:
    """Shares a search between runs with the same first fit and people. Users' classes may keep state."""
    crowd = search.crowds[0]
    if crowd.round > 1 or not crowd.mix.built_in:
        return make()
    source, (seed,) = crowd.people.source, crowd.streams.seeds
    people = source, draw_seed(source, crowd.parameters, seed), digest(search.samples[0].counted)
    return crowd.streams.cache.get((Same(search.rule), people, key), make)
