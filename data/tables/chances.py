"""The chance of a good outcome in a user's table: the law fitted to known outcomes, and the unknown ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gameable.core.arrays import Column, PerFeature, PerPerson, Vector, dot
from gameable.core.errors import counted
from gameable.core.logistic import fit_logistic, logistic
from gameable.core.parameters import Parameters
from gameable.core.people.indicators import Indicators, design_matrix
from gameable.core.people.population import People, Source
from gameable.core.rules.chance import RuleChance, rule_chance
from gameable.core.rules.training import Training

_MAX_FITTED_ROWS = 100_000
_TAKEN_FROM = {
    "outcome": "the chances given as `outcome`",
    "model": "the model's own probabilities",
    "score": "a logistic fit of the known outcomes on the score, which extrapolates and may be far off",
    "none": "nothing",
}


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """Logistic in the arcsinh of each standardized feature, so that outliers do not steer it."""

    source: Source
    weights: Vector
    intercept: float
    offsets: Column | None

    @classmethod
    def fitted(cls, training: Training) -> Self:
        people, qualified, weight = training.people, training.qualified, training.weight
        source, rows = people.source, people.arrivals.rows
        assert rows is not None
        chosen = np.arange(len(qualified))
        if len(chosen) > _MAX_FITTED_ROWS:
            sample = np.random.default_rng(0).choice(chosen, _MAX_FITTED_ROWS, replace=False)
            chosen = np.union1d(sample, [qualified.argmin(), qualified.argmax()])
        indicators, numeric = Indicators.of_source(source, with_hidden=True), len(source.schema.names)
        inputs = design_matrix(
            _outcome_inputs(source, people.real[0, chosen]), indicators and indicators.by_row[rows[0, chosen]]
        )
        coefficients, intercept = fit_logistic(
            inputs, qualified[chosen], None if weight is None else weight[chosen]
        )
        offsets = None if indicators is None else indicators.by_row @ coefficients[numeric:]
        return cls(source, coefficients[:numeric], intercept, offsets)

    def chance(self, real: PerFeature, rows: PerPerson | None) -> PerPerson:
        log_odds = dot(self.weights, _outcome_inputs(self.source, real)) + self.intercept
        return logistic(log_odds if self.offsets is None else log_odds + self.offsets[rows])


def _outcome_inputs(source: Source, features: PerFeature) -> PerFeature:
    """The same whatever `standardize` and `unit` say, as those describe effort and not outcomes."""
    schema = source.schema
    inputs = features - (schema.median - schema.center) / schema.unit
    inputs *= schema.unit / schema.spread
    return np.arcsinh(inputs, out=inputs)


@dataclass(frozen=True, eq=False)
class UnknownOutcomes:
    """Where the chances come from for the rows whose outcome a table does not record."""

    known: Column  # by row
    stated: Column  # the rows that `outcome` gives a chance
    fitted_to: People  # the whole table that the first rule is fitted to
    parameters: Parameters

    @cached_property
    def by_rule(self) -> RuleChance:
        """Found when first needed, as it may take a fit."""
        return rule_chance(Training(self.fitted_to), self.parameters)

    @cached_property
    def origin(self) -> Column:
        """For each row: `known`, or that its chance is from `outcome`, the `model`, the `score` or `none`."""
        last = "none" if (self.known | self.stated).all() else self.by_rule.origin
        return np.select([self.known, self.stated], ["known", "outcome"], last)

    @property
    def extrapolates(self) -> bool:
        return bool((self.origin == "score").any())

    @property
    def sentence(self) -> str:
        """To be shown beside any figure that counts good or bad outcomes."""
        rows = {origin: np.count_nonzero(self.origin == origin) for origin in _TAKEN_FROM}
        used = {_TAKEN_FROM[origin]: int(count) for origin, count in rows.items() if count}
        sources = ", and from ".join(
            f"{words} ({counted(count, 'row')})" if len(used) > 1 else words for words, count in used.items()
        )
        unseen = " The model was fitted to the known outcomes alone, so it may misjudge the others."
        return (
            f"The outcome is unknown in {np.count_nonzero(~self.known):,} of "
            f"{counted(len(self.known), 'row')}, so bad rates and utilities rest on outcomes drawn "
            f"from {sources}.{unseen if rows['model'] and self.by_rule.fitted_here else ''}"
        )
