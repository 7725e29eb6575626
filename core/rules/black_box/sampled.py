"""What a sample of the population shows of a model that is not linear: its scale, and where it fails."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.errors import InputError
from gameable.core.logistic import logistic
from gameable.core.people.frames import Cases
from gameable.core.rules.black_box.adapter import Classifier
from gameable.core.rules.black_box.trees.readers import tree_reader

if TYPE_CHECKING:
    from gameable.core.rules.black_box.trees.ensemble import Ensemble

_EXAMPLES = 4096
_OUTLIER = 30.0  # in typical sizes; a wilder example would send searches far astray
_BITS_KEPT = 20
_BYTES_PER_PERSON = 2000  # about what a forest and the explanations kept for it take
_TINY = np.finfo(float).tiny


class Domain:
    """An encoder may refuse a code that it has not seen, and a logarithm a value below those observed."""

    def __init__(self, classifier: Classifier, everyone: Cases) -> None:
        schema, values = everyone.source.schema, everyone.values
        self.low, self.high = np.full(len(schema.names), -np.inf), np.full(len(schema.names), np.inf)
        self.codes: dict[int, Column] = {}

        def takes(*points: Vector, only: Vector | bool = True) -> bool:
            """Whether it can score someone whose features, or `only` some, are as in each of `points`."""
            cases = everyone.take(np.zeros(len(points), dtype=int))
            try:
                with warnings.catch_warnings(action="ignore"):
                    classifier.score(cases.with_values(np.where(only, points, cases.values)))
            except InputError:
                return False
            return True

        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        far, between = np.ceil(10 * (high - low + schema.unit)), low + (high - low) / np.pi
        for feature in np.flatnonzero(schema.space.step).tolist():
            between[feature] = _unseen_whole_number(values[:, feature])
        if takes(between, low - far, high + far):
            return
        for feature, alone in enumerate(np.eye(len(low), dtype=bool)):
            if not takes(between, only=alone):
                self.codes[feature] = np.unique(values[:, feature])
                continue
            if not takes(low - far, only=alone):
                self.low[feature] = low[feature]
            if not takes(high + far, only=alone):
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


def _unseen_whole_number(column: Column) -> float:
    """One that lies between the column's values; the lowest of them if they leave no gap."""
    seen = np.unique(column)
    gaps = np.flatnonzero(np.diff(seen) > 1)
    return seen[gaps[0]] + 1 if gaps.size else seen[0]


class BlackBox:
    """A classifier, which accepts from a `score` of `needed`."""

    def __init__(self, classifier: Classifier, everyone: Cases) -> None:
        self.classifier, self.everyone, schema = classifier, everyone, everyone.source.schema
        self.score = classifier.score
        self.sample = sample = everyone.sample(_EXAMPLES)
        examples = schema.coordinates(np.where(np.isnan(sample.values), schema.median, sample.values))
        reach = _OUTLIER * schema.magnitude
        self.examples = np.clip(examples, -reach, reach)
        self.example_scores = scores = classifier.score(sample)
        self.domain = Domain(classifier, everyone)
        self.nbytes = _BYTES_PER_PERSON * len(everyone)  # read by `Cache`

        self.needed = classifier.usual_score_needed
        accepted = classifier.accepts(sample)
        # A tuned threshold, or probabilities fitted apart from the verdict: then `predict` must be asked.
        self._own_threshold = bool((accepted != (scores >= self.needed)).any())
        if self._own_threshold:
            ranked = np.sort(scores)
            self.needed = float(ranked[max((~accepted).sum() - 1, 0) :][:2].mean())
        # Log-odds do not level off as probabilities do. This keeps them finite for a unanimous forest.
        distances = np.minimum(scores, 1 - scores)
        self._padding = max(distances[distances > 0].min(initial=0.05), 1e-12)

    @cached_property
    def ensemble(self) -> "Ensemble | None":
        """The model as a sum of trees, if it can be read as one. Only this imports the compiler."""
        if (reader := tree_reader(self.classifier.estimator)) is None:
            return None
        from gameable.core.rules.black_box.trees.ensemble import Ensemble

        return Ensemble.read(self, reader)

    def __getstate__(self) -> dict[str, Any]:
        """The trees are read again where they are needed."""
        return {name: each for name, each in vars(self).items() if name != "ensemble"}

    @cached_property
    def steepness(self) -> float:
        """The model's score gained per unit of distance."""
        return _fitted_steepness(self.examples, self.example_scores)

    @cached_property
    def surplus_steepness(self) -> float:
        return _fitted_steepness(self.examples, np.asarray(self._stretched(self.example_scores)))

    def surplus(self, cases: Cases, raised_by: float) -> Column:
        """How far past the score that is needed each case is: in log-odds, if there are probabilities."""
        verdicts = self.classifier.accepts(cases) if self._own_threshold and not raised_by else None
        return self.surplus_of(self.score(cases), raised_by, verdicts)

    def surplus_of(self, scores: np.ndarray, raised_by: float, accepted: Column | None = None) -> np.ndarray:
        """The `surplus` of the model's own `scores`, which give the verdicts unless those are given too."""
        needed = self.needed + raised_by
        accepted = scores >= needed if accepted is None else accepted
        surplus = _rounded(self._stretched(scores) - self._stretched(needed))
        return np.where(accepted, np.maximum(surplus, 0.0), np.minimum(surplus, -_TINY))

    def raise_for(self, surplus: float, raised_by: float) -> float:
        """By how much the score needed must be raised in all, for this `surplus` to become 0."""
        stretched = self._stretched(self.needed + raised_by) + surplus
        if self.classifier.has_probabilities:
            stretched = logistic(np.asarray(stretched)) * (1 + 2 * self._padding) - self._padding
        return float(stretched - self.needed)

    def _stretched(self, scores: Column | float) -> Column | float:
        if not self.classifier.has_probabilities:
            return scores
        scores = np.clip(scores, 0.0, 1.0)
        return np.log(scores + self._padding) - np.log(1 - scores + self._padding)


def _fitted_steepness(examples: Matrix, scores: Column) -> float:
    """The score gained per unit of distance, by its least-squares linear fit."""
    # One wild outlier would flatten its feature's slope.
    examples = np.clip(examples, *np.quantile(examples, [0.001, 0.999], axis=0, method="nearest"))
    return float(np.linalg.norm(np.linalg.lstsq(examples - examples.mean(axis=0), scores - scores.mean())[0]))


def _rounded(scores: Column | float) -> Column:
    """Without the last bits, which a model's matrix products or threads set differently in each batch."""
    fraction, exponent = np.frexp(scores)
    return np.ldexp(np.rint(np.ldexp(fraction, _BITS_KEPT)), exponent - _BITS_KEPT)
