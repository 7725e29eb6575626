"""The Institution's rule: who is accepted, and what people are told about it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Term, Vector, dot, ratio
from gameable.core.beliefs import Belief, tolerance
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move, Position
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L2
from gameable.core.people.frames import Cases, Indicators
from gameable.core.people.population import People, Source
from gameable.core.people.schema import Schema

_DONORS = 10  # values of a feature that stand for everyone's, under a rule that is not additive


class Rule(ABC):
    """What decides who is accepted. An Institution's `learn` returns one.

    A rule of your own defines `score`, `steepness`, `explain` and `shifted`; the rest follows from those.
    Features are in model coordinates, shaped (1, people, features).
    """

    additive = False  # whether the score is a sum of terms that each read one input

    @property
    def linear(self) -> "LinearRule | None":
        """The rule's weights and threshold, if it has any."""
        return None

    @property
    @abstractmethod
    def steepness(self) -> Term:
        """The score gained per unit of distance, on the whole."""

    @abstractmethod
    def score(self, cases: Cases) -> Column:
        """How far past the boundary each case is, in the units of `explain`'s weights. 0 is accepted.

        Parameters
        ----------
        cases : Cases
            `cases.frame()` is their table, in the data's own units.

        Returns
        -------
        ndarray of shape (cases,)
        """

    @abstractmethod
    def explain(self, people: People) -> Belief:
        """Weights and a threshold that describe the rule to each person, where they really stand."""

    @abstractmethod
    def shifted(self, distance: Term) -> "Rule":
        """The rule with its boundary moved outwards by `distance`."""

    def lead(self, people: People, features: PerFeature) -> PerPerson:
        """The `score` of people with these `features`."""
        return self.score(Cases.of(people, features))[None]

    def accepts(self, people: People, features: PerFeature) -> PerPerson:
        """Who is accepted with these `features`."""
        return self.lead(people, features) >= 0

    def raised(self, score: float) -> "Rule":
        """The rule that needs so much more `score`."""
        return self.shifted(ratio(score, self.steepness, 0.0))

    def explain_without(self, people: People, frozen: PerFeature) -> Belief:
        """As `explain`, with nothing said of the features that are `frozen` for each person."""
        whole = self.explain(people)
        hidden = whole.weights * frozen
        return Belief(whole.weights - hidden, whole.threshold - dot(hidden, people.real), whole.directed)

    def boundary(self, people: People, needed: PerPerson, frozen: PerFeature | None = None) -> Belief:
        """The truest account of the way in from the real features, for at least the `needed` people."""
        return self.explain(people) if frozen is None else self.explain_without(people, frozen)

    def best_response(self, belief: Belief, gap: PerPerson, costs: Costs, position: Position) -> Move:
        """The best move that gains `gap`, for someone who holds this `belief` about the rule."""
        return belief.way_in(gap, costs, position)

    def notable_values(self, name: Any) -> Column:
        """Values of a numeric input that are worth trying in a blank, beside its usual ones."""
        return np.zeros(0)

    def contributions(self, people: People, needed: PerPerson) -> Matrix:
        """(people, inputs): the score less its mean with one input as others report it, where `needed`."""
        cases = Cases.of(people, people.reported)
        chosen = np.arange(len(cases)) if self.additive else np.flatnonzero(needed)
        own, inputs = cases.take(chosen), people.source.schema.features
        contributions = np.zeros((len(cases), len(inputs)))
        for place, name in enumerate(inputs if chosen.size else ()):
            donors = _donors(cases, name, 1 if self.additive else _DONORS)
            asked = own.take(np.tile(np.arange(len(own)), len(donors)))
            scores = self.score(asked.with_input_of(name, cases.take(np.repeat(donors, len(own)))))
            contributions[chosen, place] = -scores.reshape(len(donors), -1).mean(axis=0)
        if chosen.size:
            contributions[chosen] += self.score(own)[:, None]
        return contributions - contributions.mean(axis=0) if self.additive else contributions


def fitted_steepness(examples: Matrix, scores: Column) -> float:
    """The score gained per unit of distance, by its least-squares linear fit."""
    # One wild outlier would flatten its feature's slope.
    examples = np.clip(examples, *np.quantile(examples, [0.001, 0.999], axis=0, method="nearest"))
    return float(np.linalg.norm(np.linalg.lstsq(examples - examples.mean(axis=0), scores - scores.mean())[0]))


def _donors(cases: Cases, name: Any, count: int) -> Column:
    """Cases at evenly spaced quantiles of one input. A single one has a value if any has."""
    source = cases.source
    if name in source.schema.names:
        column = cases.values[:, source.schema.names.index(name)]
    else:
        assert source.table is not None
        column = pd.factorize(source.table[name])[0][cases.rows_for(name)]
    order = np.argsort(column, kind="stable")
    return order[:1] if count == 1 else order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]


@dataclass(frozen=True, eq=False)
class Offsets:
    """What categories and missing cells add to a linear score."""

    frame: pd.DataFrame | None  # the table that `by_row` is for
    by_row: np.ndarray  # (runs, rows)
    of_cases: Callable[[Cases], Column]  # for a single run; divided by `scale`
    scale: float = 1.0

    def of(self, people: People, features: PerFeature) -> PerPerson:
        rows, switches = people.arrivals.rows, people.switches_with(features)
        if people.source.frame is not self.frame or rows is None:
            return self.scale * self.of_cases(Cases.of(people, features))[None]
        offsets = np.take_along_axis(self.by_row, rows, 1)
        if switches is not None and (liars := np.flatnonzero((switches != AS_IS).any(axis=-1))).size:
            offsets[0, liars] = self.scale * self.of_cases(Cases.of(people, features).take(liars))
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
        return cls(
            np.array(weights, dtype=float).reshape(1, 1, -1), np.full((1, 1), threshold, dtype=float), offsets
        )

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
        if source.table is not None and (people.arrivals.missing is not None or schema.limits.switches):
            blanks = partial(_score_of_blanks, weights, schema)
            offsets = Offsets(source.frame, blanks(source.table)[None], partial(_of_frame, blanks))
        return cls.of(weights * schema.unit, threshold - weights @ schema.center, offsets)

    @classmethod
    def fitted(cls, coefficients: Vector, threshold: float, source: Source) -> Self:
        """`coefficients` are those of the numeric features, and then of the source's `Indicators`."""
        numeric, indicators = len(source.schema.names), Indicators.of(source)
        if indicators is None:
            return cls.of(coefficients, threshold)
        levels = coefficients[numeric:]
        of_cases = partial(_of_frame, partial(_score_of_levels, indicators, levels))
        return cls.of(
            coefficients[:numeric],
            threshold,
            Offsets(source.frame, (indicators.by_row @ levels)[None], of_cases),
        )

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
        lead = dot(self.weights[0], cases.source.schema.coordinates(cases.values)) - self.threshold[0]
        return lead if self.offsets is None else lead + self.offsets.scale * self.offsets.of_cases(cases)

    def lead(self, people: People, features: PerFeature) -> PerPerson:
        return -self.truth(people, features).shortfall(features)

    def accepts(self, people: People, features: PerFeature) -> PerPerson:
        truth = self.truth(people, features)
        return dot(self.weights, features) >= truth.threshold - tolerance(truth, people.source.schema)

    def explain(self, people: People) -> Belief:
        return self.truth(people, people.real)

    def shifted(self, distance: Term) -> Self:
        return self.raised(distance * self.steepness)

    def raised(self, score: Term) -> Self:
        return replace(self, threshold=self.threshold + score)

    def contributions(self, people: People, needed: PerPerson) -> Matrix:
        if self.offsets is not None or people.source.schema.categories:
            return super().contributions(people, needed)
        return (self.weights * (people.reported - people.reported.mean(axis=-2, keepdims=True)))[0]

    def truth(self, people: People, features: PerFeature) -> Belief:
        """The rule for people with these `features`, whose offsets are taken off the threshold."""
        threshold = (
            self.threshold if self.offsets is None else self.threshold - self.offsets.of(people, features)
        )
        return Belief(self.weights, threshold)

    def scorecard(self, schema: Schema) -> tuple[Vector, float]:
        """A single run's weights and threshold in the user's units, apart from the offsets."""
        weights = self.weights.reshape(-1) / schema.unit
        return weights, float(self.threshold.item() + weights @ schema.center)


def _of_frame(score: Callable[[pd.DataFrame], Column], cases: Cases) -> Column:
    return score(cases.frame())


def _score_of_levels(indicators: Indicators, levels: Vector, table: pd.DataFrame) -> Column:
    return indicators.of_table(table) @ levels


def _score_of_blanks(weights: Vector, schema: Schema, table: pd.DataFrame) -> Column:
    """A missing cell scores as the column's median, and a missing code as the number it is."""
    scores = table[list(schema.names)].isna().to_numpy() @ (weights * (schema.median - schema.center))
    for name, weight, center in zip(schema.names, weights, schema.center, strict=True):
        for code in schema.features[name].missing_codes:
            scores += table[name].isin([code]).to_numpy(dtype=float) * weight * (code - center)
    return scores


@dataclass(frozen=True, eq=False)
class Training:
    """What one fit sees: the `reported` features and `qualified` of the people of a single run."""

    people: People
    previous: Rule | None = None  # the rule being replaced, before any shift; None in round 1

    @property
    def qualified(self) -> PerPerson:
        return self.people.qualified[0]

    @property
    def one_class(self) -> bool:
        return bool(self.qualified.all() or not self.qualified.any())

    def fallback(self) -> Rule:
        """The rule when there is nothing to tell apart: the last one, or else accept all or none."""
        if self.previous is not None:
            return self.previous
        return LinearRule.of(np.zeros(self.people.real.shape[-1]), -1.0 if self.qualified.any() else 1.0)
