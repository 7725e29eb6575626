"""Finding out, by asking it, whether a model is linear in the features that people can move."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector, per_feature
from gameable.core.errors import InputError
from gameable.core.logistic import logit
from gameable.core.people.frames import Cases
from gameable.core.rules.black_box.adapter import Classifier
from gameable.core.rules.linear import LinearRule, Offsets

_SAMPLE = 4096
_PROBES = 64  # for each feature
_CURVATURE = 1e-5  # as a share of the scores; this leaves room for a model that computes in float32
_LEAST_SLACK = 1e-9
_SATURATED = 15.0  # beyond these log-odds, a probability has too few digits left to measure a slope


@dataclass(frozen=True, eq=False)
class Linearity:
    """A model accepts when `score` reaches `needed`. Those who land exactly on `rule` are a hair beyond."""

    score: Callable[[Cases], Column]
    needed: float
    rule: LinearRule

    @property
    def steepness(self) -> float:
        return self.rule.steepness.item()


def find_linearity(classifier: Classifier, everyone: Cases) -> Linearity | None:
    scores = []
    if hasattr(classifier.estimator, "decision_function"):
        scores.append((classifier.margin, np.inf))
    if classifier.has_probabilities:
        scores.append((classifier.log_odds, _SATURATED))
    for score, measurable in scores:
        # A linear model has no trouble with any value.
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            test = _LinearityTest(classifier, score, measurable, everyone.sample(_SAMPLE))
            if found := test.linearity(everyone):
                return found
    return None


def _offsets(score: Callable[[Cases], Column], weights: Vector, usual: float, cases: Cases) -> Column:
    return score(cases) - cases.source.schema.coordinates(cases.values) @ weights - usual


class _LinearityTest:
    """Tests one of the model's scores. Changes are in model coordinates, and pay no heed to limits."""

    def __init__(
        self, classifier: Classifier, score: Callable[[Cases], Column], measurable: float, sample: Cases
    ) -> None:
        self.classifier, self.score, self.measurable = classifier, score, measurable
        self.schema, self.rng = sample.source.schema, np.random.default_rng(0)
        scores = score(sample)
        usable = np.abs(scores) < measurable
        self.sample, self.scores = sample.take(usable), scores[usable]
        self.usual_size = np.median(np.abs(self.scores))
        self.present = ~np.isnan(self.sample.values)

    def linearity(self, everyone: Cases) -> Linearity | None:
        weights = self._weights() if self.scores.size else None
        if weights is None or not weights.any():
            return None
        # Moving all features at once, for everyone, shows interactions, also with categories.
        people = np.arange(len(self.scores))
        changes = self._changes(people) * (self.schema.space.changeable | (weights != 0))
        if (errors := self._errors(people, changes, self._rises(people, changes), weights)) is None:
            return None
        size = np.abs(weights) @ self.schema.magnitude + self.usual_size
        slack = _LEAST_SLACK * size + 8 * float(np.quantile(errors, 0.9))
        if (needed := self._score_needed(weights, slack, size)) is None:
            return None
        scores = self.score(everyone)
        offsets = scores - self.schema.coordinates(everyone.values) @ weights
        measured = np.abs(scores) < self.measurable
        usual = np.median(offsets[measured])
        alike = (np.abs(offsets - usual) <= slack / 2 + 1e-12 * np.abs(scores))[measured].all()
        if not alike and everyone.rows is None:
            return None
        of_cases = partial(_offsets, self.score, weights, usual)
        by_row = np.zeros_like(offsets) if alike else offsets - usual
        # Other tables, and withheld cells, may have offsets where this one has none.
        plain = alike and not (self.schema.categories or self.schema.space.switches)
        by_case = None if plain else Offsets(everyone.source.frame, by_row[None], of_cases)
        return Linearity(self.score, needed, LinearRule.of(weights, needed + slack - usual, by_case))

    def _weights(self) -> Vector | None:
        """None if a movable feature is not linear. A fixed one, such as a code, then counts as an offset."""
        movable = self.schema.space.changeable
        weights = np.zeros(len(movable))
        for feature in np.argsort(~movable, kind="stable"):
            try:
                weight = self._weight(feature)
            except InputError:
                weight = None
            if weight is None and movable[feature]:
                return None
            weights[feature] = weight or 0.0
        return weights

    def _weight(self, feature: int) -> float | None:
        people = np.flatnonzero(self.present[:, feature])[:_PROBES]
        if not people.size:
            return 0.0
        alone = np.arange(self.present.shape[1]) == feature
        changes = self._changes(people) * alone
        rises = self._rises(people, changes)
        measured = np.isfinite(rises)
        if not measured.any():
            return None
        weight = float(np.median(rises[measured] / changes[measured, feature]))
        return None if self._errors(people, changes, rises, weight * alone) is None else weight

    def _changes(self, people: Column) -> Matrix:
        """Random changes of up to each feature's typical size. They are never whole steps."""
        shape = len(people), self.present.shape[1]
        sizes = self.rng.uniform(0.05, 1.0, shape) * self.rng.choice([-1, 1], shape)
        return sizes * self.schema.magnitude * self.present[people]

    def _changed(self, people: Column, changes: Matrix) -> Cases:
        cases = self.sample.take(people)
        return cases.with_values(cases.values + changes * self.schema.unit)

    def _rises(self, people: Column, changes: Matrix) -> Column:
        scores = self.score(self._changed(people, changes))
        return np.where(np.abs(scores) < self.measurable, scores - self.scores[people], np.nan)

    def _errors(self, people: Column, changes: Matrix, rises: Column, weights: Vector) -> Column | None:
        """How far the measured `rises` are from linear, or None if that is more than rounding error."""
        errors = np.abs(rises - changes @ weights)
        sizes = np.abs(self.scores[people]) + self.usual_size + np.abs(changes) @ np.abs(weights)
        measured = np.isfinite(rises)
        return errors[measured] if measured.any() and (errors <= _CURVATURE * sizes)[measured].all() else None

    def _score_needed(self, weights: Vector, slack: float, size: float) -> float | None:
        """The score at which the verdict flips, if that is the same for everyone."""
        ways = weights * self.present
        gains = ways @ weights
        # Those with ordinary scores, as an outlier's rounding error is larger than the slack.
        people = np.argsort(np.abs(self.scores), kind="stable")[: len(gains) // 2 + 1]
        people = people[gains[people] > 1e-6 * (weights @ weights)]
        if not people.size:
            return None

        def accepted_at(chosen: Column, scores: Column) -> Column:
            changes = ways[chosen] * per_feature((scores - self.scores[chosen]) / gains[chosen])
            return self.classifier.accepts(self._changed(chosen, changes))

        def flips_at(score: float) -> bool:
            some = people[:: len(people) // _PROBES + 1]
            sides = np.repeat([slack / 2, -slack / 2], len(some))
            return bool((accepted_at(np.tile(some, 2), score + sides) == (sides > 0)).all())

        if flips_at(usual := logit(self.classifier.cutoff)):
            return usual
        # A tuned threshold or a calibration has moved it, so close in on it with one person.
        low, high = -100 * (size + 1), 100 * (size + 1)
        for _ in range(12):
            scores = np.linspace(low, high, _PROBES)
            first = int(accepted_at(np.repeat(people[0], _PROBES), scores).argmax())
            low, high = scores[max(first - 1, 0)], scores[first]
            if high - low < slack / 100:
                break
        return float(high) if flips_at(high) else None
