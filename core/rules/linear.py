"""A linear rule: weights, a threshold, and what categories and blanks add."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Term, Vector, dot
from gameable.core.beliefs.belief import Belief, tolerance
from gameable.core.exposure.additive import additive_lies
from gameable.core.exposure.curves import Line
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.logistic import logistic, logit
from gameable.core.norms import L2
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.indicators import Indicators
from gameable.core.people.population import People, Source
from gameable.core.people.schema import Schema
from gameable.core.rules.rule import Cutoff, Rule, centred


@dataclass(frozen=True, eq=False)
class Offsets:
    """What categories and missing cells add to a linear score."""

    frame: pd.DataFrame | None  # the table that `by_row` is for
    by_row: np.ndarray  # (runs, rows)
    unscaled: Callable[[Cases], Column]  # for a single run
    scale: float = 1.0

    def of_cases(self, cases: Cases) -> Column:
        return self.scale * self.unscaled(cases)

    def of_people(self, people: People, features: PerFeature) -> PerPerson:
        rows = people.arrivals.rows
        if people.source.frame is not self.frame or rows is None:
            return self.of_cases(Cases.of_people(people, features))[None]
        offsets = np.take_along_axis(self.by_row, rows, 1)
        if people.switches_with(features) is not None and (liars := np.flatnonzero(people.lie.switched)).size:
            offsets[0, liars] = self.of_cases(Cases.of_people(people, features).take(liars))
        return offsets

    def times(self, factor: float) -> "Offsets":
        return replace(self, by_row=self.by_row * factor, scale=self.scale * factor)


@dataclass(frozen=True, eq=False)
class LinearRule(Rule):
    """Accepts when weights·features reaches a threshold. Make one with `of` or `in_own_units`.

    Attributes
    ----------
    weights : ndarray of shape (..., runs, 1, features)
        In model coordinates. Only a linear rule can serve several runs at once.
    threshold : ndarray of shape (..., runs, 1)
    """

    weights: PerFeature
    threshold: PerPerson
    offsets: Offsets | None = None
    additive = True

    @classmethod
    def of(cls, weights: ArrayLike, threshold: float, offsets: Offsets | None = None) -> Self:
        """The rule with these numbers, in model coordinates, which are those of `people.reported`.

        Parameters
        ----------
        weights : array-like of shape (features,)
        threshold : float
        """
        weights = np.array(weights, dtype=float).reshape(1, 1, -1)
        return cls(weights, np.full((1, 1), threshold, dtype=float), offsets)

    @classmethod
    def in_own_units(cls, weights: ArrayLike, threshold: float, people: People) -> Self:
        """The rule with these numbers in the data's own units. A missing cell scores as its median.

        Parameters
        ----------
        weights : array-like of shape (features,)
            One for each numeric feature.
        threshold : float
        people : People
            Such as `training.people`, whose coordinates are used.
        """
        source, weights = people.source, np.asarray(weights, dtype=float)
        schema, offsets = source.schema, None
        if source.table is not None and (people.arrivals.missing is not None or schema.space.switches):
            blanks = partial(_score_of_blanks, weights, schema)
            offsets = Offsets(source.frame, blanks(Cases.everyone(people))[None], blanks)
        return cls.of(weights * schema.unit, threshold - weights @ schema.center, offsets)

    @classmethod
    def fitted(cls, coefficients: Vector, threshold: float, source: Source) -> Self:
        """`coefficients` are those of the numeric features, and then of the source's `Indicators`."""
        numeric, indicators = len(source.schema.names), Indicators.of_source(source)
        if indicators is None:
            return cls.of(coefficients, threshold)
        levels = coefficients[numeric:]
        of_cases = partial(_score_of_levels, indicators, levels)
        offsets = Offsets(source.frame, (indicators.by_row @ levels)[None], of_cases)
        return cls.of(coefficients[:numeric], threshold, offsets)

    @classmethod
    def stacked(cls, runs: Sequence[Self]) -> Self:
        if len(runs) == 1:
            return runs[0]
        offsets = next((run.offsets for run in runs if run.offsets is not None), None)
        if offsets is not None:
            none = np.zeros_like(offsets.by_row)
            by_row = np.concatenate([none if run.offsets is None else run.offsets.by_row for run in runs])
            offsets = replace(offsets, by_row=by_row)
        weights, thresholds = zip(*((run.weights, run.threshold) for run in runs), strict=True)
        return cls(np.concatenate(weights), np.concatenate(thresholds), offsets)

    @property
    def linear(self) -> Self:
        return self

    @cached_property
    def steepness(self) -> PerPerson:
        return L2.length(self.weights)

    def score(self, cases: Cases) -> Column:
        surplus = dot(self.weights[0], cases.source.schema.coordinates(cases.values)) - self.threshold[0]
        return surplus if self.offsets is None else surplus + self.offsets.of_cases(cases)

    def score_of(self, people: People, features: PerFeature) -> PerPerson:
        return -self.truth(people, features).shortfall(features)

    def passes(self, people: People, features: PerFeature) -> PerPerson:
        truth = self.truth(people, features)
        return dot(self.weights, features) >= truth.threshold - tolerance(truth, people.source.schema)

    def passes_cases(self, cases: Cases) -> Column:
        return self.score(cases) >= -self._tolerance(cases.source.schema)

    def smallest_lies(self, reach: Reach) -> Lies:
        schema = reach.cases.source.schema
        lines = {place: Line(each) for place, each in enumerate(self.scorecard(schema)[0].tolist()) if each}
        # A little of the tolerance, so that whole steps meet a whole threshold and sizes stay exact.
        return additive_lies(reach, self.score, lines, self._tolerance(schema) / 1000)

    def _tolerance(self, schema: Schema) -> float:
        return tolerance(Belief(self.weights, self.threshold), schema).item()

    def explain(self, people: People) -> Belief:
        return self.truth(people, people.real)

    def shifted(self, distance: Term) -> Self:
        return self.raised(distance * self.steepness)

    def raised(self, score: Term) -> Self:
        return replace(self, threshold=self.threshold + score)

    def in_other_units(self, stretch: Vector) -> Self:
        return self if (stretch == 1).all() else replace(self, weights=self.weights / stretch)

    def threshold_and_weights(self, source: Source) -> dict[str, float]:
        weights, threshold = self.scorecard(source.schema)
        named = zip(source.schema.names, weights.tolist(), strict=True)
        return {"threshold": threshold, **{f"weight_{name}": weight for name, weight in named}}

    def published_cutoff(self, people: People, parameters: Parameters) -> Cutoff | None:
        p, learner = parameters, parameters.made_by
        if p.weights is not None and not p.anticipates:
            return Cutoff("score", self.scorecard(people.source.schema)[1])
        if p.anticipates or not (learner.linear and learner.has_probabilities):
            return None
        log_odds = logit(p.cutoff) + p.threshold_shift * self.steepness.item()
        return Cutoff("probability", float(logistic(log_odds)))

    def contributions(self, people: People, needed: PerPerson) -> Matrix:
        schema = people.source.schema
        if self.offsets is not None or len(schema.features) > len(schema.names):
            return super().contributions(people, needed)
        return self.weights[0] * centred(people.reported[0], people)

    def truth(self, people: People, features: PerFeature) -> Belief:
        """The rule for people with these `features`, whose offsets are taken off the threshold."""
        if self.offsets is None:
            return Belief(self.weights, self.threshold)
        return Belief(self.weights, self.threshold - self.offsets.of_people(people, features))

    def scorecard(self, schema: Schema) -> tuple[Vector, float]:
        """A single run's weights and threshold in the user's units, apart from the offsets."""
        weights = self.weights.reshape(-1) / schema.unit
        return weights, float(self.threshold.item() + weights @ schema.center)


def _score_of_levels(indicators: Indicators, levels: Vector, cases: Cases) -> Column:
    return indicators.of_table(cases.frame()) @ levels


def _score_of_blanks(weights: Vector, schema: Schema, cases: Cases) -> Column:
    """A missing cell scores as the column's median, and a missing code as the number it is."""
    table = cases.frame().reindex(columns=list(schema.names))
    scores = table.isna().to_numpy() @ (weights * (schema.median - schema.center))
    for name, weight, center in zip(schema.names, weights, schema.center, strict=True):
        for code in schema.features[name].missing_codes if weight else ():
            scores += table[name].isin([code]).to_numpy(dtype=float) * weight * (code - center)
    return scores
