"""Asking a model that can only be scored what it would say of nearby points, for many people at once."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerTry, Vector, dot, per_feature, ratio
from gameable.core.errors import InputError
from gameable.core.logistic import logistic
from gameable.core.moves.position import Position
from gameable.core.moves.space import in_whole_steps
from gameable.core.norms import Norm
from gameable.core.people.frames import Cases
from gameable.core.people.population import People
from gameable.core.rules.black_box.adapter import Classifier
from gameable.core.rules.rule import fitted_steepness

if TYPE_CHECKING:
    from gameable.core.rules.black_box.trees.ensemble import Ensemble

# (points shaped (rows, features), the row of `Position` that each belongs to) -> scores; >= 0 accepts.
# The score is -inf for a point that the model cannot judge.
Score = Callable[[Matrix, Column], Column]

# Trees may split exactly on an observed value or a bound. A continuous move stops this much short of
# where it was aimed, so that rounding error cannot carry it across such a split.
_SHORT_OF_AIM = 1 - 1e-7 * np.pi
_ROWS_PER_CALL = 100_000

_EXAMPLES = 4096
_OUTLIER = 30.0  # in typical sizes; a wilder example would send searches far astray
_BITS_KEPT = 20
_BYTES_PER_PERSON = 2000  # about what a forest and the explanations kept for it take
_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Spread:
    """Where the population lies. Every field is shaped (features,)."""

    low: Vector
    high: Vector
    width: Vector  # the interquartile range, or the standard deviation where that is 0

    @classmethod
    def from_examples(cls, examples: Matrix) -> Self:
        low, lower, upper, high = np.quantile(examples, [0, 0.25, 0.75, 1], axis=0)
        width = np.where(upper > lower, upper - lower, examples.std(axis=0))
        constant = high == low
        return cls(low - constant, high + constant, np.where(constant, 1.0, width))


class Prober:
    """Scores moves from where people stand. `people` are row numbers; moves are (people, tries, features)."""

    def __init__(self, score: Score, position: Position, spread: Spread, norm: Norm) -> None:
        self.score, self.position, self.spread, self.norm = score, position, spread, norm
        self.real, self.step = position.real, position.space.step
        self.up, self.down = position.room(np.True_), position.room(np.False_)

    def scores(self, people: Column, moves: PerTry, wanted: PerTry | bool = True) -> PerTry:
        """The score after each `wanted` move, and -inf for the others."""
        scores = np.full(moves.shape[:2], -np.inf)
        rows, tries = np.nonzero(np.broadcast_to(wanted, scores.shape))
        for start in range(0, len(rows), _ROWS_PER_CALL):
            part = rows[start : start + _ROWS_PER_CALL], tries[start : start + _ROWS_PER_CALL]
            owners = people[part[0]]
            scores[part] = self.score(self.real[owners] + moves[part], owners)
        return scores

    def allowed(self, people: Column, moves: PerTry) -> PerTry:
        """The nearest moves that break no limit."""
        moves = in_whole_steps(moves, self.step, np.rint)
        moves = np.clip(moves, -self.down[people, None], self.up[people, None])
        return np.where(self.step > 0, moves, moves * _SHORT_OF_AIM)

    def cheapest(self, people: Column, weights: Matrix, gains: PerTry) -> PerTry:
        """About the shortest allowed moves that raise `weights`·z by each of `gains` (people, tries)."""
        room = np.where(weights > 0, self.up[people], self.down[people])
        room = np.where(weights != 0, np.minimum(room, 1e30), 0.0)  # infinity times 0 would be NaN
        sizes, room = (
            np.repeat(part, gains.shape[1], axis=0) for part in (np.abs(weights) * (room > 0), room)
        )
        gaps = gains.ravel()
        moves = self.norm.fill(sizes, room, gaps)
        coarse = self.step > self.spread.width / 20
        if coarse.any():
            # Rounding these matters, so the other features make up what it loses or gains.
            whole = in_whole_steps(moves, self.step, lambda steps: np.floor(steps + 0.6)) * coarse
            rest = np.maximum(gaps - dot(sizes, whole), 0.0)
            moves = whole + self.norm.fill(sizes * ~coarse, room * ~coarse, rest)
        return self.allowed(people, moves.reshape(*gains.shape, -1) * np.sign(weights)[:, None])

    def reach(self, people: Column, scale: Column | float) -> tuple[Matrix, Matrix]:
        """Probe lengths down and up: `scale` widths, in whole steps, within bounds and the observed range.

        A model may fail outside that range, for instance on the logarithm of a negative amount.
        """
        spread, space, real = self.spread, self.position.space, self.real[people]
        length = in_whole_steps(scale * spread.width, self.step, np.ceil)
        down, up = (
            in_whole_steps(np.clip(room, 0.0, length), self.step, lambda steps: np.floor(steps + 1e-6))
            for room in (
                real - np.maximum(spread.low, space.low),
                np.minimum(spread.high, space.high) - real,
            )
        )
        if self.position.missing is None:
            return down, up
        present = ~self.position.missing[people]
        return down * present, up * present


def one_at_a_time(changes: Matrix, features: Vector) -> PerTry:
    """For each of the numbered `features`, the move that makes only that one of `changes`."""
    return changes[:, None] * (np.arange(changes.shape[-1]) == per_feature(features))


def slope(rise: Matrix, run: Matrix) -> Matrix:
    """`rise / run`, and 0 where nothing was measured."""
    return ratio(np.where(np.isfinite(rise), rise, 0.0), run, 0.0)


class Domain:
    """An encoder may refuse a code that it has not seen, and a logarithm a value below those observed."""

    def __init__(self, classifier: Classifier, sample: Cases) -> None:
        self._classifier, self.sample = classifier, sample
        schema = classifier.source.schema
        features = len(schema.names)
        self.low, self.high = np.full(features, -np.inf), np.full(features, np.inf)
        self.codes: dict[int, Column] = {}
        low, high = np.fmin.reduce(sample.values), np.fmax.reduce(sample.values)
        far = np.ceil(10 * (high - low + schema.unit))
        between = low + (high - low) / np.pi
        for feature in np.flatnonzero(schema.space.step).tolist():
            between[feature] = _unseen_whole_number(sample.values[:, feature])
        if self._takes(between, low - far, high + far):
            return
        for feature, alone in enumerate(np.eye(features, dtype=bool)):
            if not self._takes(between, only=alone):
                self.codes[feature] = np.unique(sample.values[:, feature])
                continue
            if not self._takes(low - far, only=alone):
                self.low[feature] = low[feature]
            if not self._takes(high + far, only=alone):
                self.high[feature] = high[feature]

    def scores(self, score: Callable[[Cases], Column], cases: Cases, start: Matrix) -> Column:
        """The `score` of each case, and -inf where it has left its `start` for a value that would fail."""
        values = cases.values
        fails = (values < self.low) | (values > self.high)
        for feature, codes in self.codes.items():
            fails[:, feature] = ~np.isin(values[:, feature], codes)
        # A formula may have lost its value.
        safe = ~((fails & (np.abs(values - start) > 0)) | (np.isnan(values) & ~np.isnan(start))).any(axis=-1)
        scores = np.full(len(values), -np.inf)
        if safe.any():
            with warnings.catch_warnings(action="ignore"):  # they would be about points that nobody reported
                scores[safe] = score(cases if safe.all() else cases.take(safe))
        return scores

    def _takes(self, *points: Vector, only: Vector | bool = True) -> bool:
        """Whether the model can score someone whose features, or `only` some, are as in each of `points`."""
        cases = self.sample.take(np.zeros(len(points), dtype=int))
        try:
            with warnings.catch_warnings(action="ignore"):
                self._classifier.score(cases.with_values(np.where(only, points, cases.values)))
        except InputError:
            return False
        return True


def _unseen_whole_number(column: Column) -> float:
    """One that lies between the column's values; the lowest of them if they leave no gap."""
    seen = np.unique(column)
    gaps = np.flatnonzero(np.diff(seen) > 1)
    return seen[gaps[0]] + 1 if gaps.size else seen[0]


class BlackBox:
    """A classifier, and what a sample of the population shows of it."""

    def __init__(self, classifier: Classifier, everyone: Cases) -> None:
        self.classifier, schema = classifier, classifier.source.schema
        self.sample = sample = everyone.sample(_EXAMPLES)
        examples = schema.coordinates(np.where(np.isnan(sample.values), schema.median, sample.values))
        reach = _OUTLIER * schema.magnitude
        self.examples = np.clip(examples, -reach, reach)
        self.example_scores = scores = classifier.score(sample)
        self.domain = Domain(classifier, everyone)
        self.nbytes = _BYTES_PER_PERSON * len(everyone.values)  # read by `Cache`

        self.score_needed = classifier.usual_score_needed
        accepted = classifier.accepts(sample)
        # A tuned threshold, or probabilities fitted apart from the verdict: then `predict` must be asked.
        self._own_threshold = bool((accepted != (scores >= self.score_needed)).any())
        if self._own_threshold:
            ranked = np.sort(scores)
            self.score_needed = float(ranked[max((~accepted).sum() - 1, 0) :][:2].mean())
        # Log-odds do not level off as probabilities do. This keeps them finite for a unanimous forest.
        distances = np.minimum(scores, 1 - scores)
        self._padding = max(distances[distances > 0].min(initial=0.05), 1e-12)

    @cached_property
    def ensemble(self) -> "Ensemble | None":
        """The model as a sum of trees, if it can be read as one. Only this imports the compiler."""
        from gameable.core.rules.black_box.trees.ensemble import Ensemble

        return Ensemble.read(self)

    def __getstate__(self) -> dict[str, Any]:
        """The trees are read again where they are needed."""
        return {name: each for name, each in vars(self).items() if name != "ensemble"}

    @cached_property
    def steepness(self) -> float:
        """The model's score gained per unit of distance."""
        return fitted_steepness(self.examples, self.example_scores)

    @cached_property
    def surplus_steepness(self) -> float:
        return fitted_steepness(self.examples, np.asarray(self._stretched(self.example_scores)))

    def search_problem(
        self, people: People, chosen: Column, judge: Callable[[Cases], Column], frozen: PerFeature | None
    ) -> tuple[Score, Position]:
        """What `judge` says of the points that the `chosen` people could move to, and where they stand."""
        people = people.only(chosen)
        schema, arrivals = people.source.schema, people.arrivals
        arrived = Cases.of_people(people, arrivals.start)

        def score(points: Column, owners: Column) -> Column:
            start = arrived.take(owners)
            cases = start.changed(schema.space.moved(start.values, points - arrivals.start[0, owners]))
            return self.domain.scores(judge, cases, start.values)

        missing = None if arrivals.missing is None else arrivals.missing[0]
        return score, Position(
            people.real[0],
            schema.space.as_seen,
            missing,
            frozen=None if frozen is None else frozen[0, chosen],
        )

    def surplus(self, cases: Cases, raised_by: float) -> Column:
        """How far past the score that is needed each case is: in log-odds, if there are probabilities."""
        asks = self._own_threshold and not raised_by
        return self.surplus_of(
            self.classifier.score(cases), raised_by, self.classifier.accepts(cases) if asks else None
        )

    def surplus_of(self, scores: np.ndarray, raised_by: float, accepted: Column | None = None) -> np.ndarray:
        """The `surplus` of the model's own `scores`, which give the verdicts unless those are given too."""
        needed = self.score_needed + raised_by
        accepted = scores >= needed if accepted is None else accepted
        surplus = _rounded(self._stretched(scores) - self._stretched(needed))
        return np.where(accepted, np.maximum(surplus, 0.0), np.minimum(surplus, -_TINY))

    def raise_for(self, surplus: float, raised_by: float) -> float:
        """By how much the score needed must be raised in all, for this `surplus` to become 0."""
        stretched = self._stretched(self.score_needed + raised_by) + surplus
        if self.classifier.has_probabilities:
            stretched = logistic(np.asarray(stretched)) * (1 + 2 * self._padding) - self._padding
        return float(stretched - self.score_needed)

    def _stretched(self, scores: Column | float) -> Column | float:
        if not self.classifier.has_probabilities:
            return scores
        scores = np.clip(scores, 0.0, 1.0)
        return np.log(scores + self._padding) - np.log(1 - scores + self._padding)


def _rounded(scores: Column | float) -> Column:
    """Without the last bits, which a model's matrix products or threads set differently in each batch."""
    fraction, exponent = np.frexp(scores)
    return np.ldexp(np.rint(np.ldexp(fraction, _BITS_KEPT)), exponent - _BITS_KEPT)
