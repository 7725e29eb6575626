"""A points table in the terms of a `Rule`."""

from collections.abc import Mapping, Sequence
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
from gameable.core.rules.card.scorecard import Scorecard, spelling
from gameable.core.rules.card.tally import POINTS_ERROR, Tally, whole_table
from gameable.core.rules.rule import Cutoff, Rule
from gameable.core.rules.training import Training

_STANDARD_ERRORS = 3.0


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
    fills: Mapping[Any, Column]  # for each numeric feature, a value in every bin
    sign: int = 1  # -1 if the card's own points, which rise with the bad outcome, have been negated
    _checked: _Checked = field(default_factory=_Checked, repr=False)
    additive = True

    @cached_property
    def steepness(self) -> float:
        # A card of categories alone has no distances, and can still be made stricter.
        return float(np.linalg.norm(self.slopes * self.unit)) or self.tally.size

    @property
    def card(self) -> Self:
        return self

    def numbers(self, source: Source) -> dict[str, float]:
        return {"threshold": float(self.sign * self.threshold)}

    def cutoff(self, people: People, parameters: Parameters) -> Cutoff:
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
        bins = self.tally.bins(schema.center, schema.unit, self.slopes * schema.unit)
        weights = bins.weights[None, None]
        return Belief(weights, dot(weights, people.real) - self.score_of(people, people.real), bins=bins)

    def smallest_lies(self, reach: Reach) -> Lies:
        features, tally = reach.cases.source.schema.features, self.tally
        steps = {
            place: column.steps(derived=bool(features[tally.names[place]].formula))
            for place, column in tally.numeric()
            if column.open.any()
        }
        return additive_lies(reach, self.score, steps, POINTS_ERROR / 2 * tally.size)

    def fake_as_weighed(self, people: People) -> PerFeature:
        real, told = (
            self.tally.by_input(Cases.of_people(people, each)) for each in (people.real, people.reported)
        )
        gained = np.zeros(people.real.shape)
        for place, _ in self.tally.numeric():
            name = self.tally.names[place]
            gained[..., place] = told[name] - real[name]
        return ratio(gained, self.slopes * people.source.schema.unit, 0.0)

    def shifted(self, distance: Term) -> Self:
        return self.raised(np.asarray(distance).item() * self.steepness)

    def raised(self, score: float) -> Self:
        return replace(self, threshold=self.threshold + np.asarray(score).item())

    def notable_values(self, name: Any) -> Column:
        return self.fills.get(name, np.zeros(0))


class CardClassifier:
    """A rule's card as a fitted classifier of tables, for the search that serves any model."""

    classes_ = np.array([False, True])

    def __init__(self, rule: PointsRule) -> None:
        self.rule = rule
        self.feature_names_in_ = np.array([str(name) for name in rule.tally.columns], dtype=object)

    def decision_function(self, table: pd.DataFrame) -> Column:
        tally = self.rule.tally
        surplus = np.full(len(table), tally.base - self.rule.threshold + POINTS_ERROR * tally.size)
        for name, column in tally.columns.items():
            points = column.of_cells(table[str(name)])
            surplus += np.where(np.isnan(points), column.fewest, points)
        return surplus / self.rule.steepness

    def predict(self, table: pd.DataFrame) -> Column:
        return self.decision_function(table) >= 0


def points_rule(card: Scorecard, training: Training, parameters: Parameters) -> PointsRule:
    people = training.people
    source, everyone = people.source, Cases.everyone(people)
    card, threshold, sign = _higher_is_better(card, training, parameters)
    tally, schema = Tally.of_card(card, source), source.schema
    tally.check(everyone)
    if not card.confirmed:
        check_card(card, source, parameters, sign)
    slopes, fills = np.zeros(len(schema.names)), {}
    for place, column in tally.numeric():
        name, points = schema.names[place], column.points[column.open]
        if points.size:
            slopes[place] = (
                np.ptp(points) / schema.spread[place] * (1 if points.argmax() > points.argmin() else -1)
            )
        fills[name] = column.inside(schema.features[name].whole_step)
    return PointsRule(tally, threshold, slopes, schema.unit, fills, sign)


def _higher_is_better(
    card: Scorecard, training: Training, parameters: Parameters
) -> tuple[Scorecard, float, int]:
    """A fitted model's card says which way its points run, and where its own decision falls."""
    threshold = parameters.threshold
    if card.base_log_odds is None:
        assert threshold is not None
        return card, threshold, 1

    def with_points(points: Sequence[float], base: float) -> Scorecard:
        bins = tuple(each._replace(points=own) for each, own in zip(card.bins, points, strict=True))
        return replace(card, bins=bins, base=base, base_log_odds=None)

    log_odds = np.array([each.log_odds for each in card.bins])
    sign = _good_side(with_points(log_odds.tolist(), card.base_log_odds), training, parameters)
    if threshold is None:
        return with_points((sign * log_odds).tolist(), sign * card.base_log_odds), logit(parameters.cutoff), 1
    bins = pd.DataFrame([each for each in card.bins if not (each.other or each.text == "Any other value")])
    centred = bins.log_odds - bins.groupby("feature").log_odds.transform("mean")
    if sign * (centred @ bins.points) >= 0:
        return card, threshold, 1
    return with_points([-each.points for each in card.bins], -card.base), -threshold, -1


def _good_side(log_odds: Scorecard, training: Training, parameters: Parameters) -> int:
    """1 if the model's class 1 is the good outcome, and -1 if class 0 is."""
    if parameters.favorable_class is not None:
        if (named := spelling(parameters.favorable_class)) not in (0, 1):
            raise InputError(f"favorable_class must be 0 or 1, not {parameters.favorable_class!r}.")
        return 1 if named else -1
    source = training.people.source
    if source.table is not None:
        training = Training(People.arriving(source, source.draw(0, source.size)))
    people = training.people
    scores = Tally.of_card(log_odds, source).total(Cases.of_people(people, people.reported))
    good = people.qualified[0]
    agreement = (scores - scores.mean()) @ (good - good.mean())
    if abs(agreement) <= _STANDARD_ERRORS * scores.std() * good.std() * np.sqrt(len(good)):
        raise InputError(
            "The table does not show which of the scorecard's classes, 0 or 1, is the good outcome. "
            "Say which with `favorable_class` (--set favorable_class=0)."
        )
    return 1 if agreement > 0 else -1
