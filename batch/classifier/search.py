"""The search behind `StrategicClassifier`: the Institution's own, held close to a logistic fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gameable.agents.anticipation.directions import Directions, DirectionSearch, best_of
from gameable.agents.anticipation.forecasts import Forecast, RehearsedForecast
from gameable.agents.anticipation.rehearsal import Rehearsal
from gameable.agents.anticipation.search import EXACT_SIZES, ONE_BY_ONE_SIZES, RuleSearch
from gameable.agents.crowd import Crowd
from gameable.core.arrays import PerPerson
from gameable.core.errors import InputError
from gameable.core.people.frames import people_frame
from gameable.core.rules.black_box.fitting import is_fitted
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

# At an effort of 1.
_REHEARSED_SIZES, _EXACT_SIZES = (8_000, 30_000), (50_000, 500_000)
_FEWEST = 4_000
_MOST_COPIES = 8
_PEOPLE_PER_TRIAL = 20  # few people cannot tell many directions apart
_FEWEST_TRIALS, _MOST_TRIALS = 8, 160
_HALVINGS = 4, 16
_TUNING_SHARE, _MOST_TUNING = 0.3, 1_000


def trained(setup: Setup, seed: int) -> Crowd:
    """The scenario's people, and an Institution that has made its first fit."""
    model = StrategicModel(setup, rng=seed)
    model.train()
    return model.crowd


def fitted_estimator(setup: Setup, seed: int, effort: float) -> tuple[Rule, PerPerson | None]:
    """The rule of the scenario's estimator, and whom to tune its threshold on; None for everyone."""
    crowd, held_out = trained(setup, seed), None
    table, estimator = people_frame(crowd.people, crowd.people.real), setup.settings["learner"]
    if crowd.institution.learned.linear is None and not is_fitted(estimator, table.head(2)):
        # A flexible model recites the people that it was fitted to.
        share = min(_TUNING_SHARE, _MOST_TUNING * max(effort, 1) / len(table))
        crowd = trained(setup.varied({"holdout": share}), seed)
        held_out = crowd.institution.held_out(crowd)
    rule = crowd.institution.learned
    if rule.deciding_estimator is None or (held_out is not None and not held_out.any()):
        raise InputError("There are too few people of each class to fit the estimator and tune it.")
    return rule, held_out


class ClassifierSearch(RuleSearch):
    """Starts from the crowds' first fit. `effort` scales the rules tried and the people they are tried on."""

    def __init__(
        self, crowds: Sequence[Crowd], shrinkage: float, effort: float, among: PerPerson | None = None
    ) -> None:
        rehearsals = [Rehearsal.from_crowd(one, one.institution.learned, among, "actual") for one in crowds]
        super().__init__([replace(each, shrinkage=shrinkage) for each in rehearsals])
        usual = _EXACT_SIZES if self.exact else _REHEARSED_SIZES
        sizes = ONE_BY_ONE_SIZES if self.first.one_by_one else usual
        self.quick_size, self.final_size = (max(round(size * effort), ONE_BY_ONE_SIZES[0]) for size in sizes)
        self._effort = effort

    def forecast(self, most: int, fewest: int = _FEWEST) -> Forecast:
        fewest = min(round(fewest * self._effort / len(self.rehearsals)) or 1, _MOST_COPIES * self.count)
        forecast = super().forecast(most, fewest)
        if isinstance(forecast, RehearsedForecast):
            halvings = min(forecast.halvings + 2, _HALVINGS[1]) * self._effort
            forecast.halvings = int(np.clip(halvings, _HALVINGS[0], 40))
        return forecast

    def best_linear_rule(self) -> LinearRule:
        """The best rule found from the first fit, which is linear."""
        sample = self.first.sampled(EXACT_SIZES[0])
        assert isinstance(sample.fitted, LinearRule)
        directions, forecast = Directions(sample.fitted, sample.people), self.forecast(self.quick_size)
        affordable = min(forecast.trials, self.count // _PEOPLE_PER_TRIAL)
        forecast.trials = int(np.clip(affordable, _FEWEST_TRIALS, _MOST_TRIALS) * self._effort)
        quick = DirectionSearch(directions, forecast)
        first = best = quick.tuned(directions.fitted)
        if len(first.direction) > 1:
            unmoved = directions.smoothed_best(sample.gains, first.tuned.accepted)
            best = best_of(best, quick.roughly_tuned(unmoved, best.tuned))
            hardened = list(directions.hardened(best.direction))
            for direction in hardened if self._effort >= 0.5 else hardened[::-2]:
                best = best_of(best, quick.roughly_tuned(direction, best.tuned))
        if forecast.trials >= _FEWEST_TRIALS:
            best = quick.best_from(best, best.direction)
        rule = self.winner(quick, first, best)
        assert isinstance(rule, LinearRule)
        return rule
