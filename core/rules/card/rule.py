"""A points table in the terms of a `Rule`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakSet

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature, Term, Vector, dot, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError
from gameable.core.exposure.additive import additive_lies
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.logistic import logistic, logit
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.population import People, Source
from gameable.core.rules.card.checks import check_card
from gameable.core.rules.card.meaning import bins_by_input
from gameable.core.rules.card.tally import POINTS_ERROR, NumberPoints, Tally, whole_table
from gameable.core.rules.names import spelling
from gameable.core.rules.rule import Cutoff, Rule
from gameable.core.rules.training import EVIDENT, Training, agreement


class _Checked(WeakSet[Source]):
    """The sources whose tables are known to have a bin for every cell. A copy starts empty."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Checked, ()


@dataclass(frozen=True, eq=False)
class PointsRule(Rule):
    """Accepts at or above `threshold` points.

    A feature's weight is its range of points over its spread. The weights turn distances, such as noise and
    a margin, into points, and they are what a perceiver misjudges. The way in is found on the bins.
    """

    tally: Tally
    threshold: float
    slopes: Vector  # the weights, in the user's units
    unit: Vector
    sign: int = 1  # -1 if the card's own points, which rise with the bad outcome, have been negated
    _checked: _Checked = field(default_factory=_Checked, repr=False)
    additive = True

    @cached_property
    def steepness(self) -> float:
        # A card of categories alone has no distances, and can still be made stricter.
        return float(np.linalg.norm(self.slopes * self.unit)) or self.tally.size

    def threshold_and_weights(self, source: Source) -> dict[str, float]:
        return {"threshold": float(self.sign * self.threshold)}

    def published_cutoff(self, people: People, parameters: Parameters) -> Cutoff:
        if parameters.threshold is None:  # a fitted model's card, which adds up log odds
            return Cutoff("probability", float(logistic(np.asarray(self.threshold))))
        totals = self.tally.total(Cases.everyone(people))
        whole = np.allclose(totals, totals.round())  # then 565.01 asks for 566
        return Cutoff("points", self.sign * float(np.ceil(self.threshold) if whole else self.threshold))

    def score(self, cases: Cases) -> Column:
        source = cases.source
        if source.table is not None and source not in self._checked:
            self.tally.check(whole_table(source))
            self._checked.add(source)
        surplus = self.tally.total(cases) - self.threshold
        return np.where(np.abs(surplus) <= POINTS_ERROR * self.tally.size, 0.0, surplus)

    def explain(self, people: People) -> Belief:
        schema = people.source.schema
        bins = self.tally.in_coordinates(schema, self.slopes * schema.unit)
        weights = bins.weights[None, None]
        return Belief(weights, dot(weights, people.real) - self.score_of(people, people.real), bins=bins)

    def smallest_lies(self, reach: Reach) -> Lies:
        schema, tally = reach.cases.source.schema, self.tally
        steps = {
            place: column.steps(derived=bool(schema.features[schema.names[place]].formula))
            for place, column in tally.numeric.items()
            if column.open.any()
        }
        return additive_lies(reach, self.score, steps, POINTS_ERROR / 2 * tally.size)

    def fake_as_weighed(self, people: People) -> PerFeature:
        real, told = (
            self.tally.by_input(Cases.of_people(people, each)) for each in (people.real, people.reported)
        )
        schema, gained = people.source.schema, np.zeros(people.real.shape)
        for place in self.tally.numeric:
            gained[..., place] = told[schema.names[place]] - real[schema.names[place]]
        return ratio(gained, self.slopes * schema.unit, 0.0)

    def shifted(self, distance: Term) -> Self:
        return self.raised(np.asarray(distance).item() * self.steepness)

    def raised(self, score: float) -> Self:
        return replace(self, threshold=self.threshold + np.asarray(score).item())

    def notable_values(self, name: Any) -> Column:
        column = self.tally.columns.get(name)
        return column.inside() if isinstance(column, NumberPoints) else np.zeros(0)


def points_rule(training: Training, parameters: Parameters) -> PointsRule:
    card, source, schema = parameters.learner, training.people.source, training.people.source.schema
    tally, threshold, sign = Tally(bins_by_input(card, source), card.base, schema), parameters.threshold, 1
    if card.base_log_odds is not None:
        # A fitted model's card says where its own decision falls, and which way its points run.
        of_class_1 = tally.with_points(lambda each: each.log_odds, card.base_log_odds, schema)
        good = _good_side(of_class_1, training, parameters)
        if threshold is None:
            tally = tally.with_points(lambda each: good * each.log_odds, good * card.base_log_odds, schema)
            threshold = logit(parameters.cutoff)
        elif good * _rise_with_log_odds(tally) < 0:
            tally, sign = tally.with_points(lambda each: -each.points, -card.base, schema), -1
    assert threshold is not None
    tally.check(Cases.everyone(training.people))
    if not card.confirmed:
        check_card(card, tally, source, parameters, sign)
    slopes = np.zeros(len(schema.names))
    for place, column in tally.numeric.items():
        if (points := column.points[column.open]).size:
            direction = 1 if points.argmax() > points.argmin() else -1
            slopes[place] = np.ptp(points) / schema.spread[place] * direction
    return PointsRule(tally, sign * threshold, slopes, schema.unit, sign)


def _rise_with_log_odds(tally: Tally) -> float:
    """Positive if, within features, the bins with the higher log-odds have the more points."""
    bins = pd.DataFrame([each for own in tally.bins.values() for each in own if not each.other])
    return (bins.log_odds - bins.groupby("feature").log_odds.transform("mean")) @ bins.points


def _good_side(log_odds: Tally, training: Training, parameters: Parameters) -> int:
    """1 if the model's class 1 is the good outcome, and -1 if class 0 is."""
    if parameters.favorable_class is not None:
        if (named := spelling(parameters.favorable_class)) not in (0, 1):
            raise InputError(f"favorable_class must be 0 or 1, not {parameters.favorable_class!r}.")
        return 1 if named else -1
    source = training.people.source
    if source.table is not None:
        training = Training(People.arriving(source, source.draw(0, source.size)))
    evidence = agreement(log_odds.total(training.cases), training.qualified)
    if abs(evidence) < EVIDENT:
        raise InputError(
            "The table does not show which of the scorecard's classes, 0 or 1, is the good outcome. "
            "Say which with `favorable_class` (--set favorable_class=0)."
        )
    return 1 if evidence > 0 else -1
