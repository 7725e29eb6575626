"""The values on which a model fails, so that searches can keep clear of them."""

import warnings
from collections.abc import Callable

import numpy as np

from gameable.core.arrays import Array
from gameable.core.errors import InputError
from gameable.core.estimators.classifier import Cases, Classifier


class Domain:
    """An encoder may refuse a code that it has not seen, and a logarithm a value below those observed."""

    def __init__(self, classifier: Classifier, sample: Cases) -> None:
        self._classifier, self._sample = classifier, sample
        schema = classifier.source.schema
        features = len(schema.names)
        self._low, self._high = np.full(features, -np.inf), np.full(features, np.inf)
        self._codes: dict[int, Array] = {}
        low, high = np.fmin.reduce(sample.values), np.fmax.reduce(sample.values)
        far = np.ceil(10 * (high - low + schema.unit))
        between = low + (high - low) / np.pi
        for feature in np.flatnonzero(schema.limits.step).tolist():
            between[feature] = _unseen_whole_number(sample.values[:, feature])
        if self._takes(between, low - far, high + far):
            return
        for feature, alone in enumerate(np.eye(features, dtype=bool)):
            if not self._takes(between, only=alone):
                self._codes[feature] = np.unique(sample.values[:, feature])
                continue
            if not self._takes(low - far, only=alone):
                self._low[feature] = low[feature]
            if not self._takes(high + far, only=alone):
                self._high[feature] = high[feature]

    def scores(self, score: Callable[[Cases], Array], cases: Cases, start: Array) -> Array:
        """The `score` of each case, and -inf where it has left its `start` for a value that would fail."""
        values = cases.values
        fails = (values < self._low) | (values > self._high)
        for feature, codes in self._codes.items():
            fails[:, feature] = ~np.isin(values[:, feature], codes)
        safe = ~(fails & (np.abs(values - start) > 0)).any(axis=-1)
        scores = np.full(len(values), -np.inf)
        if safe.any():
            with warnings.catch_warnings(action="ignore"):  # they would be about points that nobody reported
                scores[safe] = score(cases if safe.all() else cases.take(safe))
        return scores

    def _takes(self, *points: Array, only: Array = True) -> bool:
        """Whether the model can score someone whose features, or `only` some, are as in each of `points`."""
        cases = self._sample.take(np.zeros(len(points), dtype=int))
        try:
            with warnings.catch_warnings(action="ignore"):
                self._classifier.score(cases._replace(values=np.where(only, points, cases.values)))
        except InputError:
            return False
        return True


def _unseen_whole_number(column: Array) -> float:
    """One that lies between the column's values; the lowest of them if they leave no gap."""
    seen = np.unique(column)
    gaps = np.flatnonzero(np.diff(seen) > 1)
    return seen[gaps[0]] + 1 if gaps.size else seen[0]
