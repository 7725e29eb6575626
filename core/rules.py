"""The Institution's rule: who is accepted, and what people are told about it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gameable.core.arrays import Column, PerFeature, PerPerson, Term, Vector, dot
from gameable.core.norms import L2
from gameable.core.population import People
from gameable.core.response.beliefs import Belief, tolerance
from gameable.core.response.costs import Costs
from gameable.core.response.moves import Move, Position
from gameable.core.schema import Schema


class Rule(ABC):
    """Only a `LinearRule` serves several runs at once. Others see arrays with one run and no cells."""

    @property
    def linear(self) -> "LinearRule | None":
        """The rule's weights and threshold, if it has any."""
        return None

    @abstractmethod
    def accepts(self, people: People, features: PerFeature) -> PerPerson:
        """Who is accepted with these `features`, which are in model coordinates."""

    @abstractmethod
    def explain(self, people: People) -> Belief:
        """Weights and a threshold that describe the rule for each person. Both have a people axis."""

    @abstractmethod
    def shifted(self, distance: Term) -> "Rule":
        """The rule with its boundary moved outwards by `distance`."""

    def boundary(self, people: People, needed: PerPerson) -> Belief:
        """The truest account of the way in from the real features, for at least the `needed` people."""
        return self.explain(people)

    def best_response(self, belief: Belief, gap: PerPerson, costs: Costs, position: Position) -> Move:
        """The best move that gains `gap`, for someone who holds this `belief` about the rule."""
        return belief.way_in(gap, costs, position)


@dataclass(frozen=True, eq=False)
class LinearRule(Rule):
    """Accepts when weights·features + offset reaches the threshold, in model coordinates."""

    weights: PerFeature  # (..., runs, 1, features)
    threshold: PerPerson  # (..., runs, 1)
    offsets: np.ndarray | None = None  # (runs, rows of the table): the score of categories and missing cells

    @classmethod
    def of(cls, weights: Vector, threshold: float, offsets: Column | None = None) -> Self:
        """The rule of a single run."""
        return cls(
            np.array(weights, dtype=float).reshape(1, 1, -1),
            np.full((1, 1), threshold, dtype=float),
            None if offsets is None else offsets[None],
        )

    @classmethod
    def stacked(cls, runs: Sequence[Self]) -> Self:
        if len(runs) == 1:
            return runs[0]
        width = max((0 if run.offsets is None else run.offsets.shape[1]) for run in runs)
        offsets = [np.zeros((1, width)) if run.offsets is None else run.offsets for run in runs]
        return cls(
            np.concatenate([run.weights for run in runs]),
            np.concatenate([run.threshold for run in runs]),
            np.concatenate(offsets) if width else None,
        )

    @property
    def linear(self) -> Self:
        return self

    @cached_property
    def steepness(self) -> PerPerson:
        """The score gained per unit of distance."""
        return L2.length(self.weights)

    def accepts(self, people: People, features: PerFeature) -> PerPerson:
        truth = self.explain(people)
        return dot(self.weights, features) >= truth.threshold - tolerance(truth, people.source.schema)

    def explain(self, people: People) -> Belief:
        if self.offsets is None:
            return Belief(self.weights, self.threshold)
        assert people.arrivals.rows is not None  # only a table's rows have offsets
        return Belief(
            self.weights, self.threshold - np.take_along_axis(self.offsets, people.arrivals.rows, 1)
        )

    def shifted(self, distance: Term) -> Self:
        return replace(self, threshold=self.threshold + distance * self.steepness)

    def scorecard(self, schema: Schema) -> tuple[Vector, float]:
        """A single run's weights and threshold in the user's units, apart from the offsets."""
        weights = self.weights.reshape(-1) / schema.unit
        return weights, float(self.threshold.item() + weights @ schema.center)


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
