"""The search behind `StrategicClassifier`: the Institution's own, held close to a logistic fit."""

from collections.abc import Sequence

import numpy as np

from gameable.agents.anticipation.directions import Candidate, Directions, Forecast, best_direction
from gameable.agents.anticipation.forecasts import RehearsedForecast, gains
from gameable.agents.anticipation.search import EXACT_SIZES, ONE_BY_ONE_SIZES, RuleSearch
from gameable.agents.crowd import Crowd
from gameable.core.arrays import PerPerson, Vector
from gameable.core.rules.linear import LinearRule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

# At an effort of 1.
_REHEARSED_SIZES, _EXACT_SIZES = (8_000, 30_000), (50_000, 500_000)
_FEWEST = 4_000
_MOST_COPIES = 8
_PEOPLE_PER_TRIAL = 20  # few people cannot tell many directions apart
_FEWEST_TRIALS, _MOST_TRIALS = 8, 160
_HALVINGS = 4, 16


def trained(setup: Setup, seed: int) -> Crowd:
    """The scenario's people, and an Institution that has made its first fit."""
    model = StrategicModel(setup, rng=seed)
    model.train()
    return model.crowd


class ClassifierSearch(RuleSearch):
    """Starts from the crowds' first fit. `effort` scales the rules tried and the people they are tried on."""

    def __init__(
        self, crowds: Sequence[Crowd], shrinkage: float, effort: float, among: PerPerson | None = None
    ) -> None:
        super().__init__(crowds[0].institution.learned, crowds, among, "actual", shrinkage)
        self._effort = effort

    def sizes(self) -> tuple[int, int]:
        usual = _EXACT_SIZES if self.exact else ONE_BY_ONE_SIZES if self.slow else _REHEARSED_SIZES
        quick, final = (max(round(size * self._effort), ONE_BY_ONE_SIZES[0]) for size in usual)
        return quick, final

    def forecast(self, most: int, fewest: int = _FEWEST) -> Forecast:
        fewest = min(round(fewest * self._effort / len(self.crowds)) or 1, _MOST_COPIES * self.count)
        forecast = super().forecast(most, fewest)
        if isinstance(forecast, RehearsedForecast):
            halvings = min(forecast.halvings + 2, _HALVINGS[1]) * self._effort
            forecast.halvings = int(np.clip(halvings, _HALVINGS[0], 40))
        return forecast

    def best_linear_rule(self) -> LinearRule:
        """The best rule found from the first fit, which is linear."""
        assert isinstance(self.rule, LinearRule)
        people = self.samples[0].sampled(EXACT_SIZES[0]).people
        directions, quick = Directions(self.rule, people), self.forecast(self.sizes()[0])
        affordable = np.clip(min(quick.trials, self.count // _PEOPLE_PER_TRIAL), _FEWEST_TRIALS, _MOST_TRIALS)
        quick.trials = int(affordable * self._effort)
        first = best = Candidate.at(directions.fitted, directions, quick)

        def better(direction: Vector) -> Candidate:
            tried = Candidate(direction, quick.roughly_tuned(directions.rule(direction), best.tuned))
            return max(best, tried, key=lambda each: each.tuned.utility)

        if len(first.direction) > 1:
            worth = gains(people, self.crowds[0].parameters, self.shrinkage)
            best = better(directions.smoothed_best(worth, first.tuned.accepted))
            for direction in list(directions.hardened(best.direction))[:: 1 if self._effort >= 0.5 else -2]:
                best = better(direction)
        if quick.trials >= _FEWEST_TRIALS:
            best = best_direction(directions, quick, best, best.direction)
        rule = self.best_of([first, best], directions, quick)
        assert isinstance(rule, LinearRule)
        return rule
