"""The Institution's rule: who is accepted, and what people are told about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from gameable.core.arrays import Array, dot
from gameable.core.norms import L2
from gameable.core.perception import Belief
from gameable.core.population import People
from gameable.core.schema import Schema

# People aim exactly at the boundary, so a score this share of its own size short of it still passes.
_ROUNDING = 1e-10


class Rule(Protocol):
    """Only a `LinearRule` serves several runs at once. Others see arrays with one run and no cells."""

    @property
    def linear(self) -> "LinearRule | None":
        """The rule's weights and threshold, if it has any."""

    def accepts(self, people: People, features: Array) -> Array:
        """Who is accepted with these `features`, which are in model coordinates."""

    def explain(self, people: People, explanation: str) -> Belief:
        """What each person is told, before noise and bias. Both arrays have a people axis."""

    def boundary(self, people: People, needed: Array) -> Belief:
        """The truest account of the way in from the real features, for at least the `needed` people."""

    def shifted(self, distance: Array) -> "Rule":
        """The rule with its boundary moved outwards by `distance`."""


def tolerance(belief: Belief, schema: Schema) -> Array:
    """The shortfall in score that is rounding error."""
    return _ROUNDING * (np.abs(belief.threshold) + dot(np.abs(belief.weights), schema.magnitude))


@dataclass(frozen=True, eq=False)
class LinearRule:
    """Accepts when weights·features + offset reaches the threshold, in model coordinates."""

    weights: Array  # (..., runs, 1, features)
    threshold: Array  # (..., runs, 1)
    offsets: Array | None = None  # (runs, rows of the table): the score of categories and missing cells

    @classmethod
    def of(cls, weights: Array, threshold: float, offsets: Array | None = None) -> Self:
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
    def steepness(self) -> Array:
        """The score gained per unit of distance."""
        return L2.length(self.weights)

    def accepts(self, people: People, features: Array) -> Array:
        truth = self.explain(people)
        return dot(self.weights, features) >= truth.threshold - tolerance(truth, people.source.schema)

    def explain(self, people: People, explanation: str = "weights") -> Belief:
        if self.offsets is None:
            return Belief(self.weights, self.threshold)
        return Belief(
            self.weights, self.threshold - np.take_along_axis(self.offsets, people.arrivals.rows, 1)
        )

    def boundary(self, people: People, needed: Array) -> Belief:
        return self.explain(people)

    def shifted(self, distance: Array) -> Self:
        return replace(self, threshold=self.threshold + distance * self.steepness)

    def scorecard(self, schema: Schema) -> tuple[Array, float]:
        """A single run's weights and threshold in the user's units, apart from the offsets."""
        weights = self.weights.reshape(-1) / schema.unit
        return weights, float(self.threshold.item() + weights @ schema.center)
