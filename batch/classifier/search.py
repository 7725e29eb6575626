"""The search behind `StrategicClassifier`: the Institution's own, held close to a logistic fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.agents.anticipation.directions import (
    Candidate,
    Directions,
    Forecast,
    TunedRule,
    best_direction,
)
from gameable.agents.anticipation.forecasts import (
    ExactForecast,
    RehearsedForecast,
    gains,
    has_closed_form,
    slow_people,
)
from gameable.agents.anticipation.rehearsal import TuningSample
from gameable.agents.anticipation.thresholds import Attempt
from gameable.agents.crowd import Crowd
from gameable.core.arrays import Column, Vector, ratio
from gameable.core.rules.black_box.rules import NonLinearRule
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

# At an effort of 1: the most people that directions are compared on, and the most that set the threshold.
_REHEARSED, _EXACT, _ONE_BY_ONE = (8_000, 30_000), (50_000, 500_000), (500, 1_000)
_FEWEST = 4_000  # a smaller table is rehearsed in copies, so that luck evens out
_MOST_COPIES = 8
_MOST_DRAWS = 8
_PEOPLE_PER_TRIAL = 20  # few people cannot tell many directions apart
_FEWEST_TRIALS, _MOST_TRIALS = 8, 160
_HALVINGS = 4, 16


def representative(draws: pd.DataFrame, effort: float) -> list[dict[str, Any]]:
    """A few draws, at even quantiles of the direction in which the draws differ most."""
    count = min(len(draws), max(round(_MOST_DRAWS * effort), 3))
    ranks = draws.rank().to_numpy() - (len(draws) + 1) / 2
    order = np.argsort(ranks @ np.linalg.svd(ranks, full_matrices=False).Vh[0], kind="stable")
    chosen = draws.iloc[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]]
    return [{str(name): value for name, value in row.items()} for row in chosen.to_dict("records")]


def trained(setup: Setup, seed: int) -> Crowd:
    """The scenario's people, and an Institution that has made its first fit."""
    model = StrategicModel(setup, rng=seed)
    model.train()
    return model.crowd


def score_per_shift(rule: Any) -> float:
    """By how much an estimator's rule raises the score that it needs, per unit of its `shift`."""
    return float(rule.model.steepness if isinstance(rule, NonLinearRule) else rule.steepness)


class _MeanForecast(RehearsedForecast):
    """The mean of a rehearsal for each behaviour."""

    def __init__(
        self, samples: Sequence[TuningSample], crowds: Sequence[Crowd], shrinkage: float, effort: float
    ) -> None:
        super().__init__(samples[0], crowds[0], crowds[0].institution.learned, shrinkage)
        self._unit = crowds[0].people.source.schema.unit
        self._others = [
            (crowd, RehearsedForecast(sample, crowd, crowd.institution.learned, shrinkage))
            for sample, crowd in zip(samples[1:], crowds[1:], strict=True)
        ]
        self.halvings = int(np.clip(min(self.halvings + 2, _HALVINGS[1]) * effort, _HALVINGS[0], 40))
        self.trials //= len(crowds)

    def attempt(self, rule: Rule) -> Attempt:
        others = [each.attempt(self._in_coordinates_of(crowd, rule)) for crowd, each in self._others]
        return Attempt(*np.mean([super().attempt(rule), *others], axis=0).tolist())

    def _in_coordinates_of(self, crowd: Crowd, rule: Any) -> Rule:
        """A calibration may draw a feature's `unit`."""
        units = crowd.people.source.schema.unit / self._unit
        if (units == 1).all():
            return rule
        if isinstance(rule, LinearRule):
            return replace(rule, weights=rule.weights * units)
        own = crowd.institution.learned
        return own.shifted(ratio(rule.shift * score_per_shift(rule), score_per_shift(own), 0.0))


class Search:
    """`crowds` are the same people under each behaviour. Those who are `seen` count; by default all."""

    def __init__(
        self, crowds: Sequence[Crowd], shrinkage: float, effort: float, seen: Column | None = None
    ) -> None:
        self._crowds, self._shrinkage, self._effort = crowds, shrinkage, effort
        counted = None if seen is None else seen[None]
        self._samples = [TuningSample.known_to(crowd, counted, "actual") for crowd in crowds]
        self._count = int(self._samples[0].counted.sum())
        self._fitted: Rule = crowds[0].institution.learned
        self._exact = len(crowds) == 1 and has_closed_form(
            self._samples[0], crowds[0].parameters, self._fitted
        )
        self._slow = slow_people(self._samples[0], self._fitted)
        sizes = _EXACT if self._exact else _ONE_BY_ONE if self._slow else _REHEARSED
        self._sizes = [max(round(size * effort), _ONE_BY_ONE[0]) for size in sizes]

    def best_threshold(self) -> Rule:
        """The first fit, at its best threshold."""
        return self._forecast(self._sizes[1]).tuned(self._fitted).rule

    def best_linear_rule(self) -> LinearRule:
        """The best rule found from the first fit, which is linear."""
        assert isinstance(self._fitted, LinearRule)
        people = self._samples[0].sampled(_EXACT[0]).people
        directions, quick = Directions(self._fitted, people), self._forecast(self._sizes[0])
        affordable = np.clip(
            min(quick.trials, self._count // _PEOPLE_PER_TRIAL), _FEWEST_TRIALS, _MOST_TRIALS
        )
        quick.trials = int(affordable * self._effort)
        first = best = Candidate.at(directions.fitted, directions, quick)

        def better(direction: Vector) -> Candidate:
            tried = Candidate(direction, quick.roughly_tuned(directions.rule(direction), best.tuned))
            return max(best, tried, key=lambda each: each.tuned.utility)

        if len(first.direction) > 1:
            worth = gains(people, self._crowds[0].parameters, self._shrinkage)
            best = better(directions.smoothed_best(worth, first.tuned.accepted))
            for direction in list(directions.hardened(best.direction))[:: 1 if self._effort >= 0.5 else -2]:
                best = better(direction)
        if quick.trials >= _FEWEST_TRIALS:
            best = best_direction(directions, quick, best, best.direction)
        found, final = best.tuned, quick
        if self._count > self._sizes[0]:  # a direction that suited only the sample loses here
            final = self._forecast(self._sizes[1])
            judged = (
                final.roughly_tuned(directions.rule(each.direction), each.tuned) for each in (first, best)
            )
            found = max(judged, key=_utility)
        rule = max(final.tuned(found.rule, found), found, key=_utility).rule
        assert isinstance(rule, LinearRule)
        return rule

    def _forecast(self, most: int) -> Forecast:
        if self._exact:
            return ExactForecast(
                self._samples[0].sampled(most), self._crowds[0], self._fitted, self._shrinkage
            )
        samples = [each.sampled(most) for each in self._samples]
        if not self._slow:
            fewest = min(round(_FEWEST * self._effort / len(samples)) or 1, _MOST_COPIES * self._count)
            samples = [each.repeated(fewest) for each in samples]
        return _MeanForecast(samples, self._crowds, self._shrinkage, self._effort)


def _utility(tuned: TunedRule) -> float:
    return tuned.utility
